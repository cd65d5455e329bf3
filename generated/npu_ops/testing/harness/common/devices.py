"""The device that this process has: a real NPU, or the simulator, which can also record launches."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
from collections.abc import Iterator

from ....runtime.contracts.plan import Plan
from ....runtime.pytorch import native
from ....runtime.pytorch.library import OPS
from ....target.cann import installed_cann
from ....target.env import Env
from ....target.socs import Soc, has_aclop, soc_of_device
from ...cases.environments import hideable
from .recorded import Misfit, RecordedLaunch


class Hardware:
    """A real NPU. `env` is what the process finds there."""

    hides_kernels = False
    is_simulated = False

    def __init__(self, jit: bool | None = None) -> None:
        """`jit` sets the JIT mode, where the SoC has a choice."""
        self._vendor = importlib.import_module("torch_npu")
        if jit is not None and has_aclop(soc_of_device(self._vendor.npu.get_device_name())):
            self._vendor.npu.set_compile_mode(jit_compile=jit)
        self.env = self._find_env()

    def _find_env(self) -> Env:
        npu = self._vendor.npu
        npu.init()
        name = npu.get_device_name()
        soc = soc_of_device(name)
        kernels = {name for op in OPS.values() for name in hideable(op.contract)}
        missing = frozenset(name for name in kernels if not native.has_kernel(name))
        cann = installed_cann(self._vendor._C._get_cann_version("CANN"))
        return Env(soc, not npu.is_jit_compile_false(), missing, cann)

    def without_model(self, plan: Plan) -> list[str]:
        """The planned kernels that give no values."""
        return []

    def gives_values(self, plan: Plan) -> bool:
        return plan.error is None and not plan.hand_written and not self.without_model(plan)

    @contextlib.contextmanager
    def record(
        self, *, values: bool = True, refusals: bool = True, models: bool = True
    ) -> Iterator[list[RecordedLaunch] | None]:
        """Waits for the block's launches, so that their errors are raised here. Gives them, where they can be seen."""
        try:
            yield None
        finally:
            self._vendor.npu.synchronize()


class Simulator(Hardware):
    """The simulator, in a process that `opspec` has started. It knows which kernels give values."""

    is_simulated = True

    def _find_env(self) -> Env:
        self._session = importlib.import_module("opspec.sim.session")
        env = self._session.env()
        self.hides_kernels = bool(env.missing)
        self._running = importlib.import_module("opspec.sim.device").running
        self._kernels = self._running.kernels
        # Contracts do not follow ATen's casts and copies into their kernels, and the harness makes such calls itself.
        self._kernels.waive_shipped_refusals()
        return Env(Soc(env.soc), env.jit, env.missing, env.cann)

    @property
    def model_failures(self) -> int:
        """How many launches so far had a model that failed, and so wrote nothing."""
        return int(self._running.model_failures)

    def has_model(self, kernel: str) -> bool:
        found = self._kernels.get(kernel)
        return found is not None and found.model is not None

    def without_model(self, plan: Plan) -> list[str]:
        return sorted({launch.kernel.name for launch in plan.launches if not self.has_model(launch.kernel.name)})

    @contextlib.contextmanager
    def record(
        self, *, values: bool = True, refusals: bool = True, models: bool = True
    ) -> Iterator[list[RecordedLaunch] | None]:
        with self._session.record(values, refusals, models) as launches:
            yield launches

    def is_declared_by_spec(self, kernel: str) -> bool:
        own = self._kernels.own.get(kernel)
        return own is not None and not own.is_listed

    def misfits(self, launch: RecordedLaunch) -> list[Misfit]:
        """The ways in which the launch does not fit CANN's own prototype."""
        own = self._kernels.own.get(launch.kernel)
        return list(importlib.import_module("opspec.sim.misfits").misfits(launch, own))

    def take_lookups(self) -> set[str]:
        """The aclnn kernels looked for since the last call."""
        names: set[str] = self._session.take_lookups()
        return names


def current() -> Hardware | None:
    if "OPSPEC_SIM_LIBRARY" in os.environ:
        return Simulator()
    if importlib.util.find_spec("torch_npu") and importlib.import_module("torch_npu").npu.is_available():
        return Hardware()
    return None
