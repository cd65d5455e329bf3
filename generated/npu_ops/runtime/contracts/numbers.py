"""The rule language's arithmetic. Ints are held to 64 bits, as in C++, and symbolic sizes stay symbolic.

Python's own `float`, `min` and `math.sqrt` would make a traced size constant. Contracts import no torch, so these
functions use the `__sym_...__` methods that torch's symbolic numbers have. As in torch's own annotations, `int` and
`float` here stand for the symbolic numbers too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TypeVar

from .budget import SHORT

Real = TypeVar("Real", int, float)

_PLAIN = (int, float)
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
    if any(type(item) is int and item == 0 for item in items):
        return 0
    return functools.reduce(multiply, items)


def floor(value: float) -> int:
    return _checked(math.floor(value))


def ceil(value: float) -> int:
    return _checked(math.ceil(value))


def to_int(value: complex) -> int:
    real = _real(value) if isinstance(value, complex) else value
    return _checked(math.trunc(real))


def to_float(value: complex) -> float:
    if isinstance(value, _PLAIN):
        return float(value)
    if hasattr(value, "__sym_float__"):
        symbol: float = value.__sym_float__()
        return symbol
    return _real(value) if isinstance(value, complex) else value


def _real(value: complex) -> float:
    if value.imag:
        raise ValueError(f"{value} is not a real number")
    return value.real


def sqrt(value: float) -> float:
    if isinstance(value, _PLAIN):
        return math.sqrt(value)
    return value.__sym_sqrt__()


def minimum(a: Real, b: Real) -> Real:
    if not isinstance(a, _PLAIN):
        return a.__sym_min__(b)
    if not isinstance(b, _PLAIN):
        return b.__sym_min__(a)
    return b if b < a else a


def maximum(a: Real, b: Real) -> Real:
    if not isinstance(a, _PLAIN):
        return a.__sym_max__(b)
    if not isinstance(b, _PLAIN):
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
