"""A contract's outputs for torch's own values."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ...target.env import Env
from ..contracts.contract import Contract
from ..contracts.errors import ContractError
from ..contracts.signature import Argument, Output, Outputs, tensors_among
from ..contracts.tensor import Tensor
from .device import describe, device_of, env_on
from .sizes import is_symbolic
from .values import map_items, tensors_in

_STAND_INS_FOR_FLOAT64 = ("float32", "float16", "bfloat16")


def leading_tensor(args: Sequence[Any]) -> torch.Tensor:
    """An argument that is on the outputs' device. A CPU scalar may come before it."""
    first = args[0]
    if isinstance(first, torch.Tensor) and first.shape:
        return first
    tensors = tensors_in(args)
    return next((tensor for tensor in tensors if device_of(tensor).type != "cpu"), tensors[0])


def infer_like(contract: Contract, leading: torch.Tensor, args: Sequence[Any]) -> Outputs:
    """The outputs on the leading tensor's device, for sizes that may be symbolic."""
    device = device_of(leading)
    env = env_on(device)
    described = [describe(arg) for arg in args]
    infer = infer_on_cpu if device.type == "cpu" else Contract.infer
    if type(leading) is torch.Tensor or not is_symbolic(described):
        return infer(contract, env, described)
    from . import symbolic

    return symbolic.infer(functools.partial(infer, contract, env), described)


def infer_on_cpu(contract: Contract, env: Env, args: Sequence[Argument]) -> Outputs:
    """As `Contract.infer`, but float64 may stand for another floating dtype, and is then kept."""
    try:
        return contract.infer(env, args)
    except ContractError:
        if not any(tensor.dtype == "float64" for tensor in tensors_among(args)):
            raise
        for stand_in in _STAND_INS_FOR_FLOAT64:
            try:
                outputs = contract.infer(env, _without_float64(args, stand_in))
            except ContractError:
                continue
            return tuple(_back_to_float64(output, stand_in) for output in outputs)
        raise


def _without_float64(args: Sequence[Argument], stand_in: str) -> list[Argument]:
    def narrowed(tensor: Tensor) -> Tensor:
        return tensor.replace(dtype=stand_in) if tensor.dtype == "float64" else tensor

    return [map_items(arg, Tensor, narrowed) for arg in args]


def _back_to_float64(output: Output | None, stand_in: str) -> Output | None:
    if output is not None and output.dtype in (stand_in, "float32"):
        return output._replace(dtype="float64")
    return output
