"""What one run of an op did."""

from __future__ import annotations

import contextlib
import os
import resource
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..common import generators, tensors
from ..common.compare import first_line
from ..common.devices import Simulator
from ..common.form import Values
from ..common.recorded import RecordedLaunch
from ..results import Watch

MAX_CALL_BYTES = 4 << 30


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
    has_values: bool = False  # every launch computed its outputs. Otherwise they hold whatever their memory did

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
        failures = self.device.model_failures
        try:
            with self.watch(key), self.device.record(values=False, refusals=False, models=models) as seen:
                trace.launches = seen if seen is not None else []
                with bounded_memory():
                    results = call()
            for tensor in tensors.flat(results):
                str(tensor.dtype)  # An adapter can make a tensor of no dtype, on which any use raises.
            trace.results = results
            trace.generators = generators.states(given, "npu")
            are_modelled = all(not each.refused and self.device.has_model(each.kernel) for each in trace.launches)
            trace.has_values = models and are_modelled and self.device.model_failures == failures
        except Exception as error:
            trace.error = Raised(type(error), first_line(error))
        return trace


@contextlib.contextmanager
def bounded_memory() -> Iterator[None]:
    """An adapter that reads past a table may take what it finds for a length, and fill the machine's memory."""
    if "expandable_segments" in os.environ.get("PYTORCH_NPU_ALLOC_CONF", ""):
        yield  # Each of those reserves more addresses than the device has memory.
        return
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    pages = int(Path("/proc/self/statm").read_bytes().split()[0])
    limit = pages * resource.getpagesize() + MAX_CALL_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit if soft == resource.RLIM_INFINITY else min(soft, limit), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
