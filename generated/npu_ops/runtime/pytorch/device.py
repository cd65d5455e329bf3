"""The environment that references and fakes assume, and torch's values as the contracts' descriptors."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ...target.cann import installed_cann
from ...target.env import Env
from ...target.socs import Soc
from ..contracts.tensor import Tensor

DTYPE_NAMES = {
    dtype: str(dtype).removeprefix("torch.") for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)
}
_MAJOR, _MINOR, *_ = torch.__version__.split(".")
_DEFAULT = Env(torch=(int(_MAJOR), int(_MINOR)))
_chosen: Env | None = None  # not a context variable: autograd runs a backward pass on threads of its own


def get_env() -> Env:
    return _chosen or _DEFAULT


def set_env(env: Env | None) -> None:
    """Chooses the environment. With none chosen, CPU tensors assume an Ascend910B1, and NPU tensors their device."""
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


def env_on(device: torch.device) -> Env:
    """The environment for tensors on this device."""
    if _chosen is not None:
        return _chosen
    return _npu_env() if device.type == "npu" else _DEFAULT


@functools.cache
def _npu_env() -> Env:
    npu = importlib.import_module("torch_npu").npu
    cann = installed_cann(npu.utils.get_cann_version("CANN"))
    return Env(Soc(npu.utils.get_soc_version()), cann=cann, torch=_DEFAULT.torch)


def device_of(tensor: torch.Tensor) -> torch.device:
    """Inside a Meta kernel, a fake tensor's `device` is meta."""
    return getattr(tensor, "fake_device", None) or tensor.device


def describe(value: Any) -> Any:
    """A tensor as a descriptor, a list as a tuple and a dtype as its name."""
    if isinstance(value, torch.Tensor):
        shape = value.shape
        is_cpu_scalar = not shape and device_of(value).type == "cpu"
        # Every fake passes through here, and keywords would make the call slower.
        return Tensor(shape, DTYPE_NAMES[value.dtype], value.requires_grad, "ND", is_cpu_scalar)
    if isinstance(value, list | tuple):
        return tuple(map(describe, value))
    return DTYPE_NAMES[value] if isinstance(value, torch.dtype) else value
