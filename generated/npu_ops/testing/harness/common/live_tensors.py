"""Descriptors that hold elements, so that a contract's steps compute when they are run on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from ....runtime.contracts import rules
from ....runtime.contracts.tensor import Number, Shape, Tensor
from ....runtime.pytorch.device import DTYPE_NAMES


class LiveTensor(Tensor):
    """`data` is a CPU tensor, whose shape, dtype and strides the descriptor has.

    `copied` is the copy that it is or views, with that copy's original, where a write may have to reach the original.
    """

    __slots__ = ("copied", "data")

    def __init__(self, like: Tensor, data: torch.Tensor, copied: tuple[torch.Tensor, LiveTensor] | None = None) -> None:
        super().__init__(**{name: getattr(like, name) for name in Tensor.__slots__})
        self.copied = copied
        self.hold(data)

    def hold(self, data: torch.Tensor) -> None:
        self.data = data
        self.shape, self.dtype = tuple(data.shape), DTYPE_NAMES[data.dtype]
        self.given_strides = None if data.is_contiguous() else tuple(data.stride())
        self.storage_offset = int(data.storage_offset())

    def write_through(self) -> None:
        if self.copied:
            copy, original = self.copied
            original.data.copy_(copy.reshape(original.shape))
            original.write_through()

    def replace(self, **changes: Any) -> Tensor:
        """A change of shape or dtype is a step on the way to a result, which then gets its own elements."""
        changed = super().replace(**changes)
        return changed if {"shape", "dtype"} & changes.keys() else LiveTensor(changed, self.data, self.copied)

    def chunk(self, chunks: int, dim: int) -> tuple[Tensor, ...]:
        return tuple(LiveTensor(self, part, self.copied) for part in self.data.chunk(chunks, dim))

    def upload(self) -> Tensor:
        return LiveTensor(super().upload(), self.data.clone())

    def to(self, dtype: str) -> Tensor:
        return self._itself_or_copy(super().to(dtype), self.data.to(getattr(torch, dtype)))

    def contiguous(self) -> Tensor:
        return self._itself_or_copy(super().contiguous(), self.data.contiguous())

    def reshape(self, shape: Shape) -> Tensor:
        return self._itself_or_copy(super().reshape(shape), self.data.reshape(shape))

    def _itself_or_copy(self, like: Tensor, data: torch.Tensor) -> Tensor:
        is_itself = data.untyped_storage() is self.data.untyped_storage()
        return LiveTensor(like, data, self.copied if is_itself else (data, self))

    def sum(self, dims: Shape, keepdim: bool) -> Tensor:
        return LiveTensor(super().sum(dims, keepdim), self.data.sum(dims, keepdim)) if dims else self

    def new_empty(self, shape: Shape, dtype: str) -> Tensor:
        return unwritten(super().new_empty(shape, dtype))

    def new_zeros(self, shape: Shape, dtype: str) -> Tensor:
        return filled(super().new_zeros(shape, dtype), 0)

    def new_ones(self, shape: Shape, dtype: str) -> Tensor:
        return filled(super().new_ones(shape, dtype), 1)

    def new_scalar(self, value: Number, dtype: str) -> Tensor:
        return filled(super().new_scalar(value, dtype), value)


def _as_torch_does(name: str, *, is_view: bool) -> Callable[..., Tensor]:
    def method(self: LiveTensor, *args: Any) -> Tensor:
        like = getattr(Tensor, name)(self, *args)
        return LiveTensor(like, getattr(self.data, name)(*map(operand, args)), self.copied if is_view else None)

    return method


for _name in ("view", "expand", "permute", "transpose", "unsqueeze", "squeeze", "narrow"):
    setattr(LiveTensor, _name, _as_torch_does(_name, is_view=True))
for _name in ("clone", "sum_to_size", "__neg__", "__add__", "__sub__", "__mul__", "__truediv__"):
    setattr(LiveTensor, _name, _as_torch_does(_name, is_view=False))
for _name in ("__radd__", "__rsub__", "__rmul__", "__rtruediv__"):
    setattr(LiveTensor, _name, _as_torch_does(_name, is_view=False))


def operand(value: Any) -> Any:
    """An argument of steps, as torch takes it."""
    if isinstance(value, tuple):
        return [operand(item) for item in value]
    if isinstance(value, LiveTensor):
        return value.data.item() if value.is_number else value.data
    return value


def unwritten(like: Tensor) -> LiveTensor:
    """Its bytes are those that the simulator fills new memory with."""
    data = torch.empty_strided(like.shape, like.strides, dtype=getattr(torch, like.dtype))
    torch.empty(0, dtype=torch.uint8).set_(data.untyped_storage()).fill_(0xFF)
    return LiveTensor(like, data)


def filled(like: Tensor, value: Number) -> LiveTensor:
    return LiveTensor(like, torch.full(like.shape, value, dtype=getattr(torch, like.dtype)))


def _cat(tensors: Sequence[LiveTensor], dim: int) -> Tensor:
    return LiveTensor(rules.cat(tensors, dim), torch.cat([tensor.data for tensor in tensors], dim))


def _host(values: Shape | Number, dtype: str, compiled_in: bool | None = None) -> Tensor:
    return LiveTensor(rules.host(values, dtype), torch.tensor(values).to(getattr(torch, dtype)))


_MAKING_TENSORS = {
    "cat": _cat,
    "host": _host,
    "empty": lambda shape, dtype: unwritten(rules.empty(shape, dtype)),
    "empty_with_format": lambda shape, dtype, source: unwritten(rules.empty_with_format(shape, dtype, source)),
    "zeros": lambda shape, dtype: filled(rules.zeros(shape, dtype), 0),
    "device_scalar": lambda value, dtype: filled(rules.device_scalar(value, dtype), value),
}
LIVE_RULES = SimpleNamespace(**(vars(rules) | _MAKING_TENSORS))  # stands for the module `rules`
