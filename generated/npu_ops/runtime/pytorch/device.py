"""The environment that references and fakes assume, and torch's values as the contracts' descriptors."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from ...target.cann import installed_cann
from ...target.env import Env
from ...target.options import OPTIONS
from ...target.socs import Soc
from ..contracts.tensor import Tensor
from .compat import RELEASE
from .options import current_options
from .sizes import unusual_strides

DTYPE_NAMES = {
    dtype: str(dtype).removeprefix("torch.") for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)
}
_NAMED_TYPES = frozenset({torch.dtype, torch.memory_format, torch.layout, torch.device, torch.Generator})
_DEFAULT = Env(torch=RELEASE)
_chosen: Env | None = None  # not a context variable: autograd runs a backward pass on threads of its own


def get_env() -> Env:
    return env_on(torch.device("cpu"), OPTIONS)


def set_env(env: Env | None) -> None:
    """Chooses the environment. With none chosen, CPU tensors assume an Ascend910B1, and NPU tensors their device.

    The options are then those that torch and torch_npu have at the time of each call.
    """
    global _chosen
    _chosen = env


@contextmanager
def using_env(env: Env) -> Iterator[None]:
    before = _chosen
    set_env(env)
    try:
        yield
    finally:
        set_env(before)


def env_on(device: torch.device, options_read: Collection[str]) -> Env:
    """The environment for tensors on this device. Its options are looked up only for rules that read some."""
    if _chosen is not None:
        return _chosen
    env = _npu_env() if device.type == "npu" else _DEFAULT
    return replace(env, options=current_options()) if options_read else env


@functools.cache
def _npu_env() -> Env:
    npu = importlib.import_module("torch_npu").npu
    cann = installed_cann(npu.utils.get_cann_version("CANN"))
    return Env(Soc(npu.utils.get_soc_version()), cann=cann, torch=_DEFAULT.torch)


def device_of(tensor: torch.Tensor) -> torch.device:
    """Inside a Meta kernel, a fake tensor's `device` is meta."""
    return getattr(tensor, "fake_device", None) or tensor.device


def describe(value: Any) -> Any:
    """A tensor as a descriptor, a list as a tuple, and a dtype or the like as its name."""
    if isinstance(value, (list, tuple)):
        return tuple(map(describe, value))
    described = describe_shape(value)
    if isinstance(value, torch.Tensor):
        described.given_strides = unusual_strides(value)
        described.storage_offset = value.storage_offset()
    return described


def describe_shape(value: Any) -> Any:
    """As `describe`, but quicker: a tensor is taken to be laid out as a new one is."""
    if isinstance(value, torch.Tensor):
        shape = value.shape
        is_cpu_scalar = not shape and device_of(value).type == "cpu"
        # Every fake passes through here, and keywords would make the call slower.
        return Tensor(shape, DTYPE_NAMES[value.dtype], value.requires_grad, "ND", is_cpu_scalar)
    if isinstance(value, (list, tuple)):
        return tuple(map(describe_shape, value))
    return _name(value) if type(value) in _NAMED_TYPES else value


def _name(value: object) -> str:
    if isinstance(value, torch.Generator):
        return "generator"
    if isinstance(value, torch.device):
        return "cpu" if value.type == "cpu" else "npu"
    return str(value).removeprefix("torch.")
