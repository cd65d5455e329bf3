"""The kernels file: what it must hold, and loading it."""

import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

from opspec.runtime.contracts.kinds import Role
from opspec.target.env import Env


class LaunchRefused(Exception):
    """A kernel does not accept a launch."""


class ParamEntry(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def role(self) -> Role: ...
    @property
    def optional(self) -> bool: ...


class KernelEntry(Protocol):
    """A value of the file's `KERNELS`. Without a model, the kernel is checked and recorded but computes nothing."""

    @property
    def name(self) -> str: ...
    @property
    def params(self) -> Sequence[ParamEntry]: ...
    @property
    def model(self) -> Callable[..., Mapping[str, object]] | None: ...
    @property
    def refusal(self) -> Callable[[Env, dict[str, object]], str | None]: ...


class ProjectKernels(dict[str, KernelEntry]):
    """The `KERNELS` of a project, which add to the shipped ones."""


@cache
def load(path: Path) -> Mapping[str, KernelEntry]:
    """The file's `KERNELS`. It is a module of its folder's package, so it may import its neighbours."""
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}.{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    kernels: Mapping[str, KernelEntry] = module.KERNELS
    return kernels
