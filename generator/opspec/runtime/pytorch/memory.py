"""Refuses an out= or in-place target that overlaps other arguments. OpSpecMemory.h is the device's side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.errors import ContractError
from ..contracts.signature import Output


def check_overlap(contract: Contract, args: Sequence[Any], outputs: Sequence[Output | None]) -> None:
    """A target may be exactly a tensor that is only read. If it must be resized, it may share no storage."""
    if contract.kind == "functional":
        return
    tensors = [
        (input, tensor)
        for input, arg in zip(contract.inputs, args, strict=True)
        for tensor in (arg if isinstance(arg, list | tuple) else [arg])
        if isinstance(tensor, torch.Tensor)
    ]
    targets = tensors[:1] if contract.kind == "inplace" else [pair for pair in tensors if pair[0].target]
    read_first = sorted(tensors, key=lambda pair: pair[0].mutated)
    for (receiver, target), output in zip(targets, outputs, strict=True):
        assert output is not None
        if target.numel() and any(size > 1 and not stride for size, stride in _axes(target)):
            raise ContractError(f"{receiver.name} has elements that share their memory; clone it first")
        for input, other in read_first:
            if input is receiver or other.untyped_storage() is not target.untyped_storage():
                continue
            may_coincide = not input.mutated
            harmless = _apart(target, other) or (may_coincide and _coincide(target, other))
            if target.shape != output.shape or not harmless:
                raise ContractError(f"{receiver.name} shares memory with {input.name}; clone one of them first")


def has_output_layout(tensor: torch.Tensor) -> bool:
    """Whether it has the fake's strides and offset. A contiguous tensor may not, on an axis of size 1."""
    expected = 1
    for size, stride in reversed(_axes(tensor)):
        if stride != expected:
            return False
        expected *= max(size, 1)
    return tensor.storage_offset() == 0


def _axes(tensor: torch.Tensor) -> list[tuple[int, int]]:
    return list(zip(tensor.shape, tensor.stride(), strict=True))


def _first_byte(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.itemsize


def _extent(tensor: torch.Tensor, period: int = 0) -> int:
    """The bytes from the first element to the end of the last, without the axes that step by a multiple of `period`."""
    steps = [(size - 1, stride * tensor.itemsize) for size, stride in _axes(tensor)]
    return tensor.itemsize + sum(count * step for count, step in steps if not period or step % period)


def _apart(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether one ends before the other starts, or they take different parts of each row, as column slices do."""
    distance = _first_byte(b) - _first_byte(a)
    if not a.numel() or not b.numel() or distance >= _extent(a) or -distance >= _extent(b):
        return True
    rows = [stride * a.itemsize for stride in a.stride() if stride]
    return any(_extent(a, row) <= distance % row <= row - _extent(b, row) for row in rows)


def _coincide(a: torch.Tensor, b: torch.Tensor) -> bool:
    if (_first_byte(a), a.itemsize, a.numel()) != (_first_byte(b), b.itemsize, b.numel()):
        return False
    return (a.is_contiguous() and b.is_contiguous()) or _axes(a) == _axes(b)
