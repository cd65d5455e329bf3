"""The rule language's arithmetic. Ints are held to 64 bits, as in C++, and symbolic sizes stay symbolic.

Python's own `float`, `min` and `math.sqrt` would make a traced size constant. Contracts import no torch, so these
functions use the `__sym_...__` methods that torch's symbolic numbers have.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from .budget import SHORT

_REAL = (int, float)
_INT_END = 1 << 63


def _checked(value: int) -> int:
    if type(value) is int and not -_INT_END <= value < _INT_END:
        raise ValueError("a rule's int does not fit in 64 bits")
    return value


def add(a: int, b: int) -> int:
    return _checked(a + b)


def subtract(a: int, b: int) -> int:
    return _checked(a - b)


def multiply(a: int, b: int) -> int:
    return _checked(a * b)


def negate(a: int) -> int:
    return _checked(-a)


def absolute(a: int) -> int:
    return _checked(abs(a))


def ceil_div(a: int, b: int) -> int:
    if type(a) is not int and type(b) is int and b > 0:
        return (a + (b - 1)) // b  # the form that torch's own shape functions give, and can simplify
    return _checked(-(-a // b))


def total(items: Sequence[int]) -> int:
    return _checked(sum(items))


def prod(items: Sequence[int]) -> int:
    if len(items) <= SHORT:
        return _checked(math.prod(items))
    # The exact product of a long list could have millions of digits.
    return 0 if any(type(item) is int and item == 0 for item in items) else functools.reduce(multiply, items)


def floor(value: float) -> int:
    return _checked(math.floor(value))


def ceil(value: float) -> int:
    return _checked(math.ceil(value))


def to_int(value: Any) -> int:
    return _checked(math.trunc(_real(value) if isinstance(value, complex) else value))


def to_float(value: Any) -> float:
    if isinstance(value, _REAL):
        return float(value)
    if isinstance(value, complex):
        return _real(value)
    converted: float = value.__sym_float__() if hasattr(value, "__sym_float__") else value
    return converted


def _real(value: complex) -> float:
    if value.imag:
        raise ValueError(f"{value} is not a real number")
    return value.real


def sqrt(value: Any) -> float:
    root: float = math.sqrt(value) if isinstance(value, _REAL) else value.__sym_sqrt__()
    return root


def minimum(a: Any, b: Any) -> Any:
    if not isinstance(a, _REAL):
        return a.__sym_min__(b)
    if not isinstance(b, _REAL):
        return b.__sym_min__(a)
    return b if b < a else a


def maximum(a: Any, b: Any) -> Any:
    if not isinstance(a, _REAL):
        return a.__sym_max__(b)
    if not isinstance(b, _REAL):
        return b.__sym_max__(a)
    return b if b > a else a


def least(items: Sequence[int]) -> int:
    if not items:
        raise ValueError("min of an empty list")
    return functools.reduce(minimum, items)


def greatest(items: Sequence[int]) -> int:
    if not items:
        raise ValueError("max of an empty list")
    return functools.reduce(maximum, items)


def ascending(items: Sequence[int]) -> tuple[int, ...]:
    if len(items) > SHORT or all(type(item) is int for item in items):
        return tuple(sorted(items))
    # An insertion sort made of min and max never asks which of two symbolic sizes is the larger.
    result: list[int] = []
    for item in items:
        for index, placed in enumerate(result):
            result[index], item = minimum(placed, item), maximum(placed, item)
        result.append(item)
    return tuple(result)
