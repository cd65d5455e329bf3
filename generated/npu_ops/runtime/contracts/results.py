"""Goes between what a contract says of its outputs and the values that its steps hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .signature import FromSteps, Output, OutputList, OutputNumber, Result
from .tensor import Tensor
from .unpredicted import UNPREDICTED, is_predicted

# Makes a size that depends on values, given its upper bound if it has one.
NewSize = Callable[[int | None], int]


def as_value(result: Result, label: str) -> Any:
    """What steps hold after they have called an op with this result."""
    if isinstance(result, Output):
        shape = [UNPREDICTED if axis in result.open_axes else size for axis, size in enumerate(result.shape)]
        return Tensor(shape, result.dtype, label=label, given_strides=result.strides)
    if isinstance(result, OutputList):
        return tuple(as_value(item, f"{label}[{index}]") for index, item in enumerate(result.items))
    if isinstance(result, OutputNumber):
        return UNPREDICTED if result.value is None else result.value
    return None


def from_value(value: Any, stated: FromSteps, new_size: NewSize | None) -> Result:
    """The result that steps have made, with what the rules state of it."""
    if value is None:
        return None
    if isinstance(value, tuple):
        return OutputList(tuple(_from_tensor(item, stated, new_size) for item in value))
    if isinstance(value, Tensor):
        return _from_tensor(value, stated, new_size)
    return OutputNumber(None if value is UNPREDICTED else value)


def _from_tensor(tensor: Tensor, stated: FromSteps, new_size: NewSize | None) -> Output:
    shape = tensor.shape if stated.shape is None else stated.shape
    unknown = tuple(axis for axis, size in enumerate(shape) if size is UNPREDICTED)
    sizes = list(shape)
    for axis in unknown:
        sizes[axis] = new_size(None) if new_size else 0
    dtype = stated.dtype or tensor.dtype
    return Output(tuple(sizes), dtype, stated.written, stated.strides, () if new_size else unknown, is_bounded=False)


def with_open_axes(bounded: Result, unknown: Result) -> Result:
    """`bounded` has upper bounds where `unknown` has unpredicted sizes."""
    if isinstance(bounded, Output) and isinstance(unknown, Output):
        return bounded._replace(open_axes=tuple(axis for axis, size in enumerate(unknown.shape) if size is UNPREDICTED))
    if isinstance(bounded, OutputList) and isinstance(unknown, OutputList):
        items = map(with_open_axes, bounded.items, unknown.items)
        return OutputList(tuple(item for item in items if isinstance(item, Output)))
    return bounded


def tensors_of(result: Result) -> tuple[Output, ...]:
    if isinstance(result, OutputList):
        return result.items
    return (result,) if isinstance(result, Output) else ()


def is_as_declared(value: Any, declared: Result) -> bool:
    if isinstance(declared, Output):
        return isinstance(value, Tensor) and value.dtype == declared.dtype and _may_be(value.shape, declared)
    if isinstance(declared, OutputList):
        has_length = isinstance(value, tuple) and len(value) == len(declared.items)
        return has_length and all(map(is_as_declared, value, declared.items))
    if isinstance(declared, OutputNumber):
        return declared.value is None or value is UNPREDICTED or bool(value == declared.value)
    return value is None


def _may_be(shape: tuple[int, ...], declared: Output) -> bool:
    if is_predicted(*shape):
        return declared.admits(shape)
    if len(shape) != len(declared.shape):
        return False
    return declared.admits(
        [own if is_predicted(own) else size for own, size in zip(shape, declared.shape, strict=True)]
    )
