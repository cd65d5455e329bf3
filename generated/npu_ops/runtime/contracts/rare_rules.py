"""The Python side of the built-ins that few specs need. OpSpecSteps.h is the C++ side."""

from __future__ import annotations

import ctypes
import string
import struct
from collections.abc import Mapping
from typing import TypeVar

from ...target.dtypes import DTYPE_OF_CODE
from ...target.formats import FORMATS
from .numbers import multiply
from .tensor import Number, Shape, Tensor

Key = TypeVar("Key")
Found = TypeVar("Found")

_TO_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def upper(text: str) -> str:
    return text.translate(_TO_UPPER)


def lower(text: str) -> str:
    return text.translate(_TO_LOWER)


def byte_count(text: str) -> int:
    return len(text.encode())


def find(text: str, part: str) -> int:
    return text.encode().find(part.encode())


def lookup(mapping: Mapping[Key, Found], key: Key, default: Found | None = None) -> Found:
    """Keys are compared one by one, since a symbolic size has no hash."""
    for option, value in mapping.items():
        if key == option:
            return value
    if default is None:
        raise IndexError("a mapping has no such key")
    return default


def number(numbers: Mapping[Key, int], value: Key) -> int:
    """The op's checks refuse a value that is not listed. Before they have run, it counts as the last."""
    *_, last = numbers.values()
    return lookup(numbers, value, last)


def _power_of_two(count: int) -> int:
    if not 0 <= count <= 62:
        raise ValueError("a shift must be by 0 to 62 bits")
    return 1 << count


def shift_left(value: int, count: int) -> int:
    return multiply(value, _power_of_two(count))


def shift_right(value: int, count: int) -> int:
    return value // _power_of_two(count)


def to_float32(value: float) -> float:
    """The nearest float32. One that is too large becomes infinite."""
    return ctypes.c_float(value).value


def float_bits(value: float) -> int:
    """The 32 bits of the nearest float32, as a number that is not negative."""
    return int.from_bytes(struct.pack("<f", to_float32(value)), "little")


def equals_number(scalar: Number, number: float) -> bool:
    """As for ATen's Scalar, a bool equals no number."""
    return not isinstance(scalar, bool) and scalar == number


def as_uint64(value: int) -> int:
    return value % (1 << 64)


def format_code(name: str) -> int:
    return FORMATS[name].code


def torch_dtype(code: int) -> str:
    if code not in DTYPE_OF_CODE:
        raise ValueError(f"{code} is not the code of a dtype that torch has")
    return DTYPE_OF_CODE[code]


def empty(shape: Shape, dtype: str) -> Tensor:
    return Tensor(shape, dtype, label="empty")


def default_dtype() -> str:
    """Contracts take torch's default for it, as they do where a Python float is promoted."""
    return "float32"


def device_scalar(value: Number, dtype: str) -> Tensor:
    return Tensor((), dtype, label=f"scalar({value})")


def given(value: Found | None) -> Found:
    if value is None:
        raise ValueError("an optional value is needed, but is not given")
    return value


def zeros(shape: Shape, dtype: str) -> Tensor:
    return Tensor(shape, dtype, label="zeros")
