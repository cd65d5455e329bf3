"""The Python side of the rule language's built-ins. OpSpecRules.h is the C++ side.

Generated code reaches every built-in as `rules.<name>`, so those that are defined elsewhere are listed in `__all__`.
"""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import TypeVar

from ...target.dtypes import ACL_CODES, ACL_NAME_OF_CODE, DTYPES, PER_BYTE, Category, can_cast, promote, storage_dtype
from ...target.socs import Soc
from .budget import SHORT, Item, check_length, counted, each, reserve, spend
from .errors import CheckError, ContractError, DomainError, text
from .expectations import expect, expect_range, expect_rank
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
from .rare_rules import (
    as_uint64,
    byte_count,
    default_dtype,
    device_scalar,
    empty,
    equals_number,
    find,
    float_bits,
    format_code,
    given,
    lookup,
    lower,
    number,
    shift_left,
    shift_right,
    to_float32,
    torch_dtype,
    upper,
    zeros,
)
from .strides import strides_for
from .tensor import Number, Shape, Tensor, broadcasts_to, replace, result_type, scalar_dtype, wrap_dim

__all__ = [
    "CheckError",
    "DomainError",
    "Soc",
    "absolute",
    "add",
    "as_uint64",
    "ascending",
    "broadcasts_to",
    "builtins",
    "byte_count",
    "can_cast",
    "ceil",
    "ceil_div",
    "counted",
    "default_dtype",
    "device_scalar",
    "each",
    "empty",
    "equals_number",
    "expect",
    "expect_range",
    "expect_rank",
    "find",
    "float_bits",
    "floor",
    "format_code",
    "given",
    "greatest",
    "least",
    "lookup",
    "lower",
    "maximum",
    "minimum",
    "multiply",
    "negate",
    "number",
    "prod",
    "promote",
    "replace",
    "result_type",
    "shift_left",
    "shift_right",
    "spend",
    "sqrt",
    "storage_dtype",
    "strides_for",
    "subtract",
    "text",
    "to_float",
    "to_float32",
    "to_int",
    "torch_dtype",
    "total",
    "upper",
    "wrap_dim",
    "zeros",
]

Saved = TypeVar("Saved")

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


def times(count: int, items: Shape) -> Shape:
    """`count * items`, whose operands are evaluated in that order."""
    return repeat(items, count)


def concat(first: tuple[Item, ...], second: tuple[Item, ...]) -> tuple[Item, ...]:
    if len(first) + len(second) > SHORT:
        reserve(len(first) + len(second))
    return (*first, *second)


def append(items: list[Item], item: Item) -> None:
    check_length(len(items) + 1)
    items.append(item)


def _category(value: str | Number) -> Category:
    """Of a dtype, or of a number."""
    dtype = value if isinstance(value, str) else scalar_dtype(value)
    return DTYPES[dtype].category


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
    """CANN's name for a dtype of torch's, or for the number by which an `int` argument gives one."""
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


def empty_with_format(shape: Shape, dtype: str, source: Tensor | str) -> Tensor:
    return Tensor(shape, dtype, format=source if isinstance(source, str) else source.format, label="empty")


def format_cast(tensor: Tensor, format: str) -> Tensor:
    return tensor.replace(format=format, label=f"format_cast({tensor.label}, {format})", origin=None)


def wrap(tensor: Tensor | tuple[Tensor, ...] | None, dtype: str) -> Tensor | tuple[Tensor, ...] | None:
    """The tensor, or each of a list, as one that a kernel is told has this dtype of CANN's."""
    if tensor is None:
        return None
    return tuple(_wrapped(item, dtype) for item in tensor) if isinstance(tensor, tuple) else _wrapped(tensor, dtype)


def _wrapped(tensor: Tensor, dtype: str) -> Tensor:
    if dtype in PER_BYTE and not tensor.shape:
        raise ValueError(f"{tensor.label} has no axis to hold pairs of {dtype}")
    return tensor.replace(wrapped=dtype)


def host(values: Shape | Number, dtype: str, compiled_in: bool | None = None) -> Tensor:
    """Numbers that an aclop kernel takes as an input in host memory. Only CANN's compiler heeds `compiled_in`."""
    shape = (len(values),) if isinstance(values, tuple) else ()
    return Tensor(shape, dtype, value=values, label=f"host({text(values)})")


def written(output: Saved | None, what: str) -> Saved:
    """An output for a gradient to read. The backward pass gives None for one whose `written_if` is false."""
    if output is None:
        raise ContractError(f"the backward reads {what}, which the device leaves unwritten for this call")
    return output
