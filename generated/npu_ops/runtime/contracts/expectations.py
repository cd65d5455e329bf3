"""Holds an argument to its domain. The extension's domain.h raises the same messages."""

from __future__ import annotations

from typing import cast

from ...target.dtypes import can_cast
from .errors import DomainError, InputAspect, text
from .signature import items_of, tensors_among
from .tensor import Number, Shape, Tensor, broadcasts_to


def expect_rank(name: str, value: Tensor | tuple[Tensor | None, ...] | None, rank: int, exactly: bool) -> None:
    for tensor in tensors_among([value]):
        if tensor.ndim < rank or (exactly and tensor.ndim > rank):
            wanted = rank if exactly else f"at least {rank}"
            message = f"{name} must have {wanted} dimensions, but has the shape {text(tensor.shape)}"
            raise DomainError(message, subject=(name, InputAspect.SHAPE))


def expect(
    name: str,
    value: Tensor | tuple[Tensor | None, ...] | None,
    shape: Shape | None = None,
    dtypes: tuple[str, ...] = (),
    target: Shape | None = None,
) -> None:
    """Holds a tensor input to its shape, its dtypes, and the shape that it must broadcast to."""
    for tensor in (value,) if isinstance(value, Tensor) else tensors_among([value]):
        if shape is not None and (len(tensor.shape) != len(shape) or tensor.shape != shape):
            message = f"{name} must have the shape {text(shape)}, but has {text(tensor.shape)}"
            raise DomainError(message, subject=(name, InputAspect.SHAPE))
        if dtypes and tensor.dtype not in dtypes and not _is_number_for(tensor, dtypes):
            message = f"{name} must be {' or '.join(dtypes)}, but is {tensor.dtype}"
            raise DomainError(message, subject=(name, InputAspect.DTYPE))
        if target is not None and not broadcasts_to(tensor.shape, target):
            message = f"{name} must broadcast to {text(target)}, but has the shape {text(tensor.shape)}"
            raise DomainError(message, subject=(name, InputAspect.SHAPE))


def _is_number_for(tensor: Tensor, dtypes: tuple[str, ...]) -> bool:
    """A Python number has no dtype of its own, so it needs only to fit one."""
    return tensor.is_number and any(can_cast(tensor.dtype, dtype) for dtype in dtypes)


def expect_range(
    name: str,
    value: Tensor | float | tuple[Tensor | float, ...] | None,
    low: float | None = None,
    high: float | None = None,
) -> None:
    """Holds a number, or what is known of a tensor's elements, to its bounds."""
    for item in items_of(value):
        for number in _known_numbers(item):
            if isinstance(number, complex):
                raise DomainError(f"{name} must be a real number", subject=(name, InputAspect.RANGE))
            if low is not None and number < low:
                message = f"{name} must be at least {text(low)}, but got {text(number)}"
                raise DomainError(message, subject=(name, InputAspect.RANGE))
            if high is not None and number > high:
                message = f"{name} must be at most {text(high)}, but got {text(number)}"
                raise DomainError(message, subject=(name, InputAspect.RANGE))


def _known_numbers(item: object) -> tuple[Number, ...]:
    content = item
    if isinstance(item, Tensor):
        content = item.value() if callable(item.value) else item.value
    return cast("tuple[Number, ...]", items_of(content))
