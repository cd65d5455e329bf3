"""Loads the compiled library that runs this package's ops on NPU tensors."""

import ctypes
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import torch

from .. import settings
from .binding import bind, c_strings
from .namespace import DEFINED, PACKAGE

_VARIABLE = f"{PACKAGE.upper()}_LIBRARY"
_is_registered = torch._C._dispatch_has_kernel_for_dispatch_key

_guard_domains: Callable[[bool], bool] | None = None  # the loaded library's switch, which gives its previous state
_has_kernel: Callable[[bytes], bool] | None = None


def open_library() -> None:
    """Call it before the ops are defined, since the library may be the project's own, with hand-written ops in it.

    If one of those has the name of one of ours, it is then we who find out, and not a static initialiser, which aborts.
    """
    if _has_torch_npu() and (path := _library_path()):
        _open(path)


def load(package: str) -> None:
    """Gives the ops, which must be defined already, their NPU kernels. Without torch_npu it does nothing."""
    if not _has_torch_npu():
        return
    advice = f"Install the generated folder with pip, or set {_VARIABLE} to the path that `opspec build` prints."
    if path := _library_path():
        _register(package, path)
        reason = f"{path} was built without it"
    elif _is_in_own_module():
        reason = f"the module {settings.LIBRARY}, which is to hold its C++, was not found"
        advice = f"Install that, or set {_VARIABLE} to the path that `opspec build` prints."
    else:
        reason = "the package's library is not built"
    _refuse_the_rest(f"{reason}. {advice}")


def has_kernel(name: str) -> bool:
    """Whether the ops would find this aclnn kernel, in CANN or in a custom library."""
    if _has_kernel is None:
        raise RuntimeError(f"{PACKAGE} has no library to ask for kernels: set {_VARIABLE}, or install it with pip")
    return _has_kernel(name.encode())


def _has_torch_npu() -> bool:
    return "torch_npu" in sys.modules or importlib.util.find_spec("torch_npu") is not None


def _library_path() -> Path | None:
    """The library that the variable names, or the one that pip has installed in the package, or the project's own."""
    if chosen := os.environ.get(_VARIABLE):
        return Path(chosen).absolute()
    installed: Path = Path(__file__).parents[2] / ("_native" + sysconfig.get_config_var("EXT_SUFFIX"))
    if installed.exists():
        return installed
    return _module_file(settings.LIBRARY) if _is_in_own_module() else None


def _is_in_own_module() -> bool:
    """Set to nothing, the variable keeps the project's own library from being loaded."""
    return bool(settings.LIBRARY) and _VARIABLE not in os.environ


def _module_file(module: str) -> Path | None:
    """It imports none of the packages above the module, since they may import this one."""
    top, *inner = module.split(".")
    spec = importlib.util.find_spec(top)
    for name in inner:
        if spec is None or spec.submodule_search_locations is None:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, list(spec.submodule_search_locations))
    return Path(spec.origin) if spec and spec.origin else None


def _open(path: Path) -> ctypes.PyDLL:
    importlib.import_module("torch_npu")  # which loads the libraries that this one needs
    try:
        return ctypes.PyDLL(str(path))
    except OSError as error:
        raise ImportError(f"{PACKAGE} cannot load its library: {error}. Build it again.") from None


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
    global _guard_domains, _has_kernel
    library = _open(path)
    native = importlib.import_module("torch_npu")._C
    try:
        register, options_changed = library.opspec_load, library.opspec_options_changed
        _guard_domains = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_bool)(("opspec_guard_domains", library))
        _has_kernel = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)(("opspec_has_kernel", library))
    except AttributeError as error:
        advice = "Build it again, with the generated ops linked in and their `opspec_*` functions exported."
        raise ImportError(f"{package} cannot load its library: {error}. {advice}") from None
    register.argtypes = [ctypes.POINTER(ctypes.c_char_p), ctypes.py_object]
    register.restype = ctypes.c_char_p
    if failure := register(c_strings(DEFINED), native._npu_getOption):
        raise ImportError(f"{path} does not match {package}: {failure.decode()}. Build it again.")
    _watch_options(native, options_changed)
    bind(library, {name.partition(".")[0] for name in DEFINED if _is_registered(name, "PrivateUse1")})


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
    for name in DEFINED:
        if _is_registered(name, "CPU") and not _is_registered(name, "PrivateUse1"):
            torch.library.impl(name, "PrivateUse1", _refusal(f"{name} cannot run on NPU tensors: {reason}"))


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(message)

    return refuse
