"""Loads the compiled library that runs this package's ops on NPU tensors."""

import ctypes
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import torch

# Dropping a Library would unregister its kernels.
_libraries: list[torch.library.Library] = []


def load(package: str) -> None:
    """Gives the ops, which must be defined already, their NPU kernels. Without torch_npu it does nothing."""
    if "torch_npu" not in sys.modules and importlib.util.find_spec("torch_npu") is None:
        return
    variable = f"{package.upper()}_LIBRARY"
    installed = Path(__file__).with_name("_library" + sysconfig.get_config_var("EXT_SUFFIX"))
    if path := os.environ.get(variable) or (installed if installed.exists() else None):
        _register(package, Path(path).absolute())
        reason = f"{path} was built without it"
    else:
        reason = "the package's library is not built"
    advice = f"Run `pip install --no-build-isolation` on the generated folder, or set {variable} to what `opspec build` prints."
    _refuse_the_rest(package, f"{reason}. {advice}")


def _register(package: str, path: Path) -> None:
    torch_npu = importlib.import_module("torch_npu")
    try:
        register = ctypes.PyDLL(str(path)).opspec_load
    except (OSError, AttributeError) as error:
        raise ImportError(f"{package} cannot load its library: {error}. Build it again.") from None
    register.argtypes = [ctypes.c_char_p, ctypes.py_object]
    register.restype = ctypes.c_char_p
    if failure := register(package.encode(), torch_npu._C._npu_getOption):
        raise ImportError(f"{path} does not match {package}: {failure.decode()}. Build it again.")


def _refuse_the_rest(package: str, reason: str) -> None:
    """torch_npu would otherwise run an op that has no NPU kernel on the CPU, and copy the results back."""
    library = torch.library.Library(package, "IMPL", "PrivateUse1")
    _libraries.append(library)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith(f"{package}::") and has_kernel(name, "CPU") and not has_kernel(name, "PrivateUse1"):
            library.impl(name, _refusal(f"{name} cannot run on NPU tensors: {reason}"))


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(message)

    return refuse
