"""Loads the compiled library that runs this package's ops on NPU tensors."""

import ctypes
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import torch

from .binding import bind, c_strings
from .namespace import DEFINED

_guard_domains: Callable[[bool], bool] | None = None  # the loaded library's switch, which gives its previous state


def load(package: str) -> None:
    """Gives the ops, which must be defined already, their NPU kernels. Without torch_npu it does nothing."""
    if "torch_npu" not in sys.modules and importlib.util.find_spec("torch_npu") is None:
        return
    variable = f"{package.upper()}_LIBRARY"
    if path := _library_path(variable):
        _register(package, Path(path).absolute())
        reason = f"{path} was built without it"
    else:
        reason = "the package's library is not built"
    advice = f"Install the generated folder with pip, or set {variable} to the path that `opspec build` prints."
    _refuse_the_rest(f"{reason}. {advice}")


def _library_path(variable: str) -> str | None:
    """The library that the environment variable names, or else the one that pip has installed in the package."""
    if chosen := os.environ.get(variable):
        return chosen
    installed = Path(__file__).parents[2] / ("_native" + sysconfig.get_config_var("EXT_SUFFIX"))
    return str(installed) if installed.exists() else None


@contextmanager
def without_domain_guard() -> Iterator[None]:
    """Runs the ops as they run inside op-plugin, which leaves the domain to the kernels. It affects every thread."""
    if _guard_domains is None:
        yield
        return
    before = _guard_domains(False)
    try:
        yield
    finally:
        _guard_domains(before)


def _register(package: str, path: Path) -> None:
    global _guard_domains
    native = importlib.import_module("torch_npu")._C
    try:
        library = ctypes.PyDLL(str(path))
        register, options_changed = library.opspec_load, library.opspec_options_changed
        _guard_domains = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_bool)(("opspec_guard_domains", library))
    except (OSError, AttributeError) as error:
        raise ImportError(f"{package} cannot load its library: {error}. Build it again.") from None
    register.argtypes = [ctypes.POINTER(ctypes.c_char_p), ctypes.py_object]
    register.restype = ctypes.c_char_p
    if failure := register(c_strings(DEFINED), native._npu_getOption):
        raise ImportError(f"{path} does not match {package}: {failure.decode()}. Build it again.")
    _watch_options(native, options_changed)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    bind(library, {name.partition(".")[0] for name in DEFINED if has_kernel(name, "PrivateUse1")})


def _watch_options(native: Any, options_changed: Callable[[], object]) -> None:
    """The library caches options such as the JIT mode. Every setter in torch_npu goes through `_npu_setOption`."""
    set_option = native._npu_setOption

    def set_option_and_tell(options: dict[str, str]) -> None:
        try:
            set_option(options)
        finally:
            options_changed()

    native._npu_setOption = set_option_and_tell


def _refuse_the_rest(reason: str) -> None:
    """torch_npu would otherwise run an op that has no NPU kernel on the CPU, and copy the results back."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for name in DEFINED:
        if has_kernel(name, "CPU") and not has_kernel(name, "PrivateUse1"):
            torch.library.impl(name, "PrivateUse1", _refusal(f"{name} cannot run on NPU tensors: {reason}"))


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(message)

    return refuse
