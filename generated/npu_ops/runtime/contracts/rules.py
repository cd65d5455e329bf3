"""The Python side of the rule language's built-ins. OpSpecRules.h is the C++ side."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

from ...target.dtypes import ACL_CODES, ACL_NAME_OF_CODE, DTYPES, Category, can_cast, promote, storage_dtype
from ...target.socs import Soc
from .budget import SHORT, Item, check_length, counted, each, reserve, spend
from .errors import CheckError, ContractError, DomainError, text
from .numbers import (
    absolute,
    add,
    ascending,
    ceil,
    ceil_div,
    floor,
    greatest,
    least,
    maximum,
    minimum,
    multiply,
    negate,
    prod,
    sqrt,
    subtract,
    to_float,
    to_int,
    total,
)
from .tensor import Number, Shape, Tensor, broadcasts_to, replace, result_type, scalar_dtype, wrap_dim

__all__ = [
    "CheckError",
    "DomainError",
    "Soc",
    "absolute",
    "add",
    "ascending",
    "broadcasts_to",
    "builtins",
    "can_cast",
    "ceil",
    "ceil_div",
    "counted",
    "each",
    "floor",
    "greatest",
    "least",
    "maximum",
    "minimum",
    "multiply",
    "negate",
    "prod",
    "promote",
    "replace",
    "result_type",
    "spend",
    "sqrt",
    "storage_dtype",
    "subtract",
    "text",
    "to_float",
    "to_int",
    "total",
    "wrap_dim",
]

DEVICE_SETTING = "<a setting of the device>"  # a launch argument whose value the contract does not predict


def range(start: int, stop: int, step: int = 1) -> Shape:
    items = builtins.range(start, stop, step)
    if abs(stop - start) > SHORT:
        reserve(-((start - stop) // step))  # `len` cannot count past 63 bits
    return tuple(items)


def repeat(items: Shape, times: int) -> Shape:
    if len(items) * times > SHORT:
        reserve(len(items) * times)
    return items * times if items else ()


def concat(first: tuple[Item, ...], second: tuple[Item, ...]) -> tuple[Item, ...]:
    if len(first) + len(second) > SHORT:
        reserve(len(first) + len(second))
    return (*first, *second)


def append(items: list[Item], item: Item) -> None:
    check_length(len(items) + 1)
    items.append(item)


def _category(value: str | Number) -> int:
    return DTYPES[value if isinstance(value, str) else scalar_dtype(value)].category


def is_bool(value: str | Number) -> bool:
    return _category(value) == Category.BOOL


def is_integral(value: str | Number) -> bool:
    return _category(value) <= Category.INTEGRAL


def is_floating(value: str | Number) -> bool:
    return _category(value) == Category.FLOATING


def is_complex(value: str | Number) -> bool:
    return _category(value) == Category.COMPLEX


def itemsize(dtype: str) -> int:
    return DTYPES[dtype].itemsize


def torch_code(dtype: str) -> int:
    return DTYPES[dtype].torch_code


def acl_dtype(dtype: str | int) -> str:
    if isinstance(dtype, str):
        return DTYPES[dtype].acl
    if dtype not in ACL_NAME_OF_CODE:
        raise ValueError(f"{dtype} is not the code of a dtype that CANN has")
    return ACL_NAME_OF_CODE[dtype]


def acl_code(dtype: str) -> int:
    return ACL_CODES[dtype]


def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    first = tensors[0]
    if any(replace(tensor.shape, dim, 0) != replace(first.shape, dim, 0) for tensor in tensors):
        raise ValueError(f"cat needs equal sizes outside axis {dim}")
    shape = replace(first.shape, dim, total([tensor.shape[dim] for tensor in tensors]))
    return Tensor(shape, result_type(*tensors), label=f"cat({', '.join(tensor.label for tensor in tensors)})")


def empty_with_format(shape: Shape, dtype: str, source: Tensor) -> Tensor:
    return Tensor(shape, dtype, format=source.format, label="empty")


def format_cast(tensor: Tensor, format: str) -> Tensor:
    return tensor.replace(format=format, label=f"format_cast({tensor.label}, {format})", origin=None)


def wrap(tensor: Tensor, dtype: str) -> Tensor:
    if dtype.startswith(("int4", "float4")) and not tensor.shape:
        raise ValueError(f"{tensor.label} has no axis to hold pairs of {dtype}")
    return tensor.replace(wrapped=dtype)


def host(values: Shape | Number, dtype: str) -> Tensor:
    shape = (len(values),) if isinstance(values, tuple) else ()
    return Tensor(shape, dtype, value=values, label=f"host({text(values)})")


def expect_rank(name: str, value: Tensor | tuple[Tensor, ...] | None, rank: int, exactly: bool) -> None:
    for tensor in _present(value):
        if tensor.ndim < rank or (exactly and tensor.ndim > rank):
            wanted = rank if exactly else f"at least {rank}"
            raise DomainError(f"{name} must have {wanted} dimensions, but has the shape {text(tensor.shape)}")


def expect(
    name: str,
    value: Tensor | tuple[Tensor, ...] | None,
    shape: Shape | None = None,
    dtypes: tuple[str, ...] = (),
    target: Shape | None = None,
) -> None:
    """Holds a tensor input to its shape, its dtypes, and the shape that it must broadcast to."""
    for tensor in _present(value):
        if shape is not None and (len(tensor.shape) != len(shape) or tensor.shape != shape):
            raise DomainError(f"{name} must have the shape {text(shape)}, but has {text(tensor.shape)}")
        if dtypes and tensor.dtype not in dtypes:
            raise DomainError(f"{name} must be {' or '.join(dtypes)}, but is {tensor.dtype}")
        if target is not None and not broadcasts_to(tensor.shape, target):
            raise DomainError(f"{name} must broadcast to {text(target)}, but has the shape {text(tensor.shape)}")


def expect_range(name: str, value: Any, low: Any = None, high: Any = None) -> None:
    """A tensor's `value` is a function that gives its extremes, where the caller has its values to hand."""
    for item in _present(value):
        numbers = (
            (item.value() if callable(item.value) else _present(item.value)) if isinstance(item, Tensor) else (item,)
        )
        for number in numbers:
            if low is not None and number < low:
                raise DomainError(f"{name} must be at least {text(low)}, but got {text(number)}")
            if high is not None and number > high:
                raise DomainError(f"{name} must be at most {text(high)}, but got {text(number)}")


def _present(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


def written(output: Any, what: str) -> Any:
    """An output for a gradient to read. The backward pass gives None for one whose `written_if` is false."""
    if output is None:
        raise ContractError(f"the backward reads {what}, which the device leaves unwritten for this call")
    return output
