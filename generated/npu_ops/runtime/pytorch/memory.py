"""Refuses an out= or in-place target that overlaps other arguments. OpSpecMemory.h is the device's side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ..contracts.contract import Contract
from ..contracts.errors import ContractError
from ..contracts.kinds import FormKind
from ..contracts.signature import Output, Outputs
from ..contracts.strides import contiguous_strides
from .values import tensors_in


class _Axis(NamedTuple):
    size: int
    stride: int


def check_overlap(contract: Contract, args: Sequence[Any], outputs: Outputs) -> None:
    """A target may be exactly a tensor that is only read. If it must be resized, it may share no storage."""
    if contract.kind == FormKind.FUNCTIONAL:
        return
    # The device too tests what is only read before what is written, and so names the same argument.
    read_first = sorted(range(len(args)), key=lambda position: contract.inputs[position].mutated)
    for position, output in zip(contract.target_positions, outputs, strict=True):
        if not isinstance(output, Output):
            continue  # as on the device, the items of a list are not tested
        name, target = contract.inputs[position].name, args[position]
        if _overlaps_itself(target):
            raise ContractError(f"{name} has elements that share their memory; clone it first")
        is_resized = target.shape != output.shape
        for other_position in read_first:
            if other_position == position:
                continue
            other = contract.inputs[other_position]
            for tensor in tensors_in([args[other_position]]):
                if _conflicts(target, tensor, is_resized=is_resized, may_coincide=not other.mutated):
                    raise ContractError(f"{name} shares memory with {other.name}; clone one of them first")


def _overlaps_itself(tensor: torch.Tensor) -> bool:
    return tensor.numel() > 0 and any(axis.size > 1 and axis.stride == 0 for axis in _axes(tensor))


def _conflicts(target: torch.Tensor, other: torch.Tensor, *, is_resized: bool, may_coincide: bool) -> bool:
    if other.untyped_storage() is not target.untyped_storage():
        return False
    if is_resized:
        return True
    return not (_apart(target, other) or (may_coincide and _coincide(target, other)))


def has_output_layout(tensor: torch.Tensor, strides: Sequence[int] | None) -> bool:
    """Whether it has the fake's strides and offset. A contiguous tensor may not, on an axis of size 1."""
    wanted = contiguous_strides(tensor.shape) if strides is None else tuple(strides)
    return tensor.stride() == wanted and tensor.storage_offset() == 0


def _axes(tensor: torch.Tensor) -> list[_Axis]:
    return list(map(_Axis, tensor.shape, tensor.stride()))


def _first_byte(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.itemsize


def _extent(tensor: torch.Tensor, period: int = 0) -> int:
    """The bytes from the first element to the end of the last, without the axes that step by a multiple of `period`."""
    extent = tensor.itemsize
    for axis in _axes(tensor):
        step = axis.stride * tensor.itemsize
        if period == 0 or step % period != 0:
            extent += (axis.size - 1) * step
    return extent


def _apart(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether one ends before the other starts, or they take different parts of each row, as column slices do."""
    distance = _first_byte(b) - _first_byte(a)
    if not a.numel() or not b.numel() or distance >= _extent(a) or -distance >= _extent(b):
        return True
    rows = [stride * a.itemsize for stride in a.stride() if stride]
    return any(_extent(a, row) <= distance % row <= row - _extent(b, row) for row in rows)


def _coincide(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether they are the same elements in the same order."""
    if (_first_byte(a), a.itemsize, a.numel()) != (_first_byte(b), b.itemsize, b.numel()):
        return False
    return (a.is_contiguous() and b.is_contiguous()) or _axes(a) == _axes(b)
