"""What a simulated process is told, as environment variables. The native stand-in reads some of them too."""

import os
from dataclasses import dataclass
from pathlib import Path

from opspec.errors import UserError
from opspec.runtime.backports import Self, StrEnum
from opspec.target.cann import cann_order
from opspec.target.env import Env
from opspec.target.socs import Soc, find_soc, has_aclop

_FAMILIES_WITH_GRAPHS = ("Ascend310P", "A2", "A3", "Ascend950")  # as torch_npu's IsCaptureSupported has them


class TraceFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def env_variables(env: Env) -> dict[str, str]:
    """The variables that say which device and CANN are simulated."""
    try:
        cann_order(env.cann)
    except ValueError as error:
        raise UserError(str(error)) from None
    return {
        "OPSPEC_SIM_SOC": "Ascend910B4-1" if env.soc == Soc.Ascend910B4_1 else env.soc.name,
        "OPSPEC_SIM_JIT": str(int(env.jit)),
        "OPSPEC_SIM_CANN": env.cann,
        "OPSPEC_SIM_GRAPHS": str(int(env.family in _FAMILIES_WITH_GRAPHS)),
        "OPSPEC_SIM_MISSING": ",".join(sorted(env.missing)),
        # Under any mode but 0, the default JIT mode reaches only the first thread, and not autograd's.
        "ACL_OP_INIT_MODE": "0" if has_aclop(env.soc) else "2",
    }


@dataclass(frozen=True)
class SimulatorSettings:
    env: Env
    library: Path
    prototypes: Path  # the folder that `standin.shipped_prototypes` gives
    kernels: Path | None
    values: bool  # whether a kernel that cannot be computed is an error
    trace: TraceFormat | None
    trace_file: Path | None

    def variables(self) -> dict[str, str]:
        return {
            **env_variables(self.env),
            "OPSPEC_SIM_LIBRARY": str(self.library),
            "OPSPEC_SIM_KERNELS": str(self.kernels or ""),
            "OPSPEC_SIM_PROTOTYPES": str(self.prototypes),
            "OPSPEC_SIM_VALUES": str(int(self.values)),
            "OPSPEC_SIM_TRACE": self.trace or "",
            "OPSPEC_SIM_TRACE_FILE": str(self.trace_file or ""),
        }

    @classmethod
    def current(cls) -> Self:
        if "OPSPEC_SIM_LIBRARY" not in os.environ:
            raise UserError("this process has no simulated device", "run it as `opspec sim -- COMMAND`")

        def read(name: str) -> str:
            return os.environ[f"OPSPEC_SIM_{name}"]

        missing = frozenset(filter(None, read("MISSING").split(",")))
        return cls(
            env=Env(soc=find_soc(read("SOC")), jit=read("JIT") == "1", missing=missing, cann=read("CANN")),
            library=Path(read("LIBRARY")),
            prototypes=Path(read("PROTOTYPES")),
            kernels=Path(read("KERNELS")) if read("KERNELS") else None,
            values=read("VALUES") == "1",
            trace=TraceFormat(read("TRACE")) if read("TRACE") else None,
            trace_file=Path(read("TRACE_FILE")) if read("TRACE_FILE") else None,
        )
