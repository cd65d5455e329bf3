"""The dtypes in which models compute."""

import functools

import torch
from torch import Tensor

_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}


def wide(tensor: Tensor) -> Tensor:
    """16-bit floats as 32-bit ones, in which the device accumulates, and for which the CPU has every op."""
    return tensor.to(_WIDER[tensor.dtype]) if tensor.dtype in _WIDER else tensor


def promoted(*tensors: Tensor) -> list[Tensor]:
    """The tensors in their common dtype, made `wide`. CANN promotes operands where ATen wants them alike."""
    common = functools.reduce(torch.promote_types, [tensor.dtype for tensor in tensors])
    return [tensor.to(_WIDER.get(common, common)) for tensor in tensors]
