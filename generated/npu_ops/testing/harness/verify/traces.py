"""What one run of an op did."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from ..common import generators
from ..common.compare import first_line
from ..common.devices import Simulator
from ..common.form import Values
from ..common.recorded import RecordedLaunch
from ..results import Watch


@dataclass(frozen=True)
class Raised:
    """An error, without the traceback that would keep the call's tensors alive."""

    kind: type[Exception]
    text: str


@dataclass
class CallTrace:
    given: Values
    results: Values = field(default_factory=dict)
    launches: list[RecordedLaunch] = field(default_factory=list)
    error: Raised | None = None
    copies: dict[int, str] = field(default_factory=dict)  # by address, tensors that stand for an argument
    generators: dict[str, Hashable] = field(default_factory=dict)  # the state in which it leaves each
    result_prefix: str = ""  # before a result's name, where an argument has the same

    def raised(self, kind: type[Exception]) -> bool:
        return self.error is not None and issubclass(self.error.kind, kind)

    @property
    def crashed(self) -> bool:
        return self.raised(ChildProcessError)

    @property
    def ending(self) -> str:
        return "returns" if self.error is None else self.error.text

    @property
    def is_accepted(self) -> bool:
        """Whether the call returns, and no kernel's declaration refuses a launch."""
        return self.error is None and not any(launch.refused for launch in self.launches)


@dataclass(frozen=True)
class Tracer:
    """Runs calls with the kernels' refusals off, so that launches can be compared on every SoC."""

    device: Simulator
    watch: Watch

    def run(self, key: str, given: Values, call: Callable[[], Values], *, models: bool = False) -> CallTrace:
        """`key` tells the call from all others. Without `models`, the kernels write nothing."""
        trace = CallTrace(given)
        try:
            with self.watch(key), self.device.record(values=False, refusals=False, models=models) as seen:
                trace.launches = seen if seen is not None else []
                trace.results = call()
            trace.generators = generators.states(given, "npu")
        except Exception as error:
            trace.error = Raised(type(error), first_line(error))
        return trace
