"""Runs a kernel's model on CPU tensors, with no device. The test harness follows an op's steps with it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from opspec.runtime.contracts.kernel import Kernel, Param
from opspec.runtime.contracts.kinds import Role
from opspec.sim import device, memory, modelling
from opspec.sim.known import borrowed_model
from opspec.sim.shipped import Run
from opspec.target.dtypes import PER_BYTE
from opspec.target.env import Env
from opspec.target.socs import Soc


class WrongItemSize(ValueError):
    """A tensor cannot be seen as the dtype that a launch gives it."""


def model_of(kernel: Kernel) -> Run | None:
    """It takes the arguments in the order of the kernel's parameters. Outside the simulator it is the shipped one."""
    if device.running is not None:
        known = device.running.kernels.get(kernel.name)
        return None if known is None else known.model
    # The kernel is of a generated package, whose enums are not opspec's.
    params = tuple(Param(each.name, each.type, Role(each.role), each.optional) for each in kernel.params)
    return borrowed_model(kernel.name, params, None)


def compute(model: Run, args: Sequence[object], env: Env) -> None:
    if device.running is None:
        modelling.running.env = lambda: Env(Soc(env.soc), env.jit, env.missing, env.cann)
    with torch.no_grad():
        model(args)


def as_argument(tensor: Tensor, acl_dtype: str, acl_format: str) -> Tensor:
    """The tensor as a model sees it, when the kernel is told that it has this dtype and format."""
    dtype = memory.torch_dtype(acl_dtype)
    if tensor.dtype == dtype:
        seen = tensor.detach()
    elif acl_dtype in PER_BYTE or tensor.itemsize == dtype.itemsize:
        seen = tensor.view(dtype)
    else:
        raise WrongItemSize(f"a tensor of {tensor.dtype} is passed as {acl_dtype}")
    vars(seen).update(acl_dtype=acl_dtype, acl_format=acl_format, acl_storage_shape=tuple(seen.shape), acl_address=0)
    return seen


def reported_shape(argument: Tensor) -> tuple[int, ...]:
    """The shape that the model has given an output whose size depends on values."""
    shape: tuple[int, ...] = vars(argument).get("acl_reported_shape", tuple(argument.shape))
    return shape
