"""The environment in which a command gets the real torch_npu on a simulated device. Nothing here imports torch."""

import ctypes
import importlib
import os
import site
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from opspec.errors import UserError
from opspec.host import vendor
from opspec.sim import standin
from opspec.sim.prototypes import ALL
from opspec.sim.settings import SimulatorSettings, TraceFormat
from opspec.target.env import Env


def environment(
    env: Env,
    *,
    kernels: Path | None = None,
    generated: Path | None = None,
    trace: Literal["text", "json"] | None = None,
    trace_file: Path | None = None,
    values: bool = True,
    caching: bool = False,
    more_kernels: bytes = b"",
) -> dict[str, str]:
    """This process's environment, changed so that torch_npu runs on `env`, with a project's table `kernels` if any.

    A trace goes to standard error, or to `trace_file`, which is emptied now. Without `values`, a kernel that has no
    model leaves its outputs unwritten instead of raising. Without `caching`, torch_npu's caching allocator is off,
    which is slower, but gives each tensor a block of its own whose bounds can be checked. The aclnn kernels that
    `more_kernels` names exist too, with no declaration.
    """
    kernels = kernels.absolute() if kernels else None
    trace_file = trace_file.absolute() if trace and trace_file else None
    try:
        declarations = kernels.read_bytes() if kernels else b""
    except OSError as error:
        raise UserError(f"cannot read {kernels}: {error.strerror}", "run `opspec generate`") from None
    packages = vendor.locate()
    vendor.warn_of_unlike_builds(packages)
    prototypes = standin.shipped_prototypes()
    library = standin.build(
        packages / "torch_npu", (prototypes / ALL).read_bytes() + declarations + b" " + more_kernels
    )

    settings = SimulatorSettings(
        env=env,
        library=library,
        prototypes=prototypes,
        kernels=kernels,
        values=values,
        trace=TraceFormat(trace) if trace else None,
        trace_file=trace_file,
    )
    variables = os.environ | settings.variables()
    # These must not lead torch_npu to the kernels of an installed CANN.
    variables |= {"ASCEND_HOME_PATH": str(library.parent), "ASCEND_OPP_PATH": str(library.parent / "opp")}
    variables.pop("ASCEND_CUSTOM_OPP_PATH", None)
    variables.setdefault("PYTORCH_NO_NPU_MEMORY_CACHING", "0" if caching else "1")
    _prepend(variables, "LD_LIBRARY_PATH", library.parent)
    if str(packages) not in (*site.getsitepackages(), site.getusersitepackages()):
        _prepend(variables, "PYTHONPATH", packages)
    if kernels:
        _prepend(variables, "PYTHONPATH", generated or kernels.parent.parent)
    if trace_file:
        try:
            trace_file.write_text("")
        except OSError as error:
            raise UserError(f"cannot write the trace to {trace_file}: {error.strerror}") from None
    return variables


def enter(variables: Mapping[str, str]) -> None:
    """Makes this process a simulated one, given an `environment`. It must not have imported torch_npu."""
    if "torch_npu" in sys.modules and variables != os.environ:
        raise UserError("torch_npu is already imported, so it cannot be simulated", "use `opspec sim -- COMMAND`")
    os.environ.pop("ASCEND_CUSTOM_OPP_PATH", None)
    os.environ.update(variables)
    folders = variables.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:0] = [folder for folder in folders if folder and folder not in sys.path]
    # It is too late for LD_LIBRARY_PATH, but a library that is loaded is found by its names.
    ctypes.CDLL(str(SimulatorSettings.current().library.with_name(standin.LOADER)))
    if "torch" in sys.modules:  # which would have imported it
        importlib.import_module("torch_npu")


def _prepend(variables: dict[str, str], name: str, folder: Path) -> None:
    if os.pathsep in str(folder):
        raise UserError(f"{folder} cannot go on {name}, because it holds a `{os.pathsep}`", "use another folder")
    before = variables.get(name)
    variables[name] = f"{folder}{os.pathsep}{before}" if before else str(folder)
