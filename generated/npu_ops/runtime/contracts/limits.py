"""Which numbers a kernel's narrow parameters can hold. OpSpecRules.h prints its own test from the same table."""

from __future__ import annotations

import math

from ...target.dtypes import DTYPES, Category
from .tensor import Number

# The nearest numbers that a dtype does not hold. A float from there on rounds to infinity.
LIMITS: dict[str, tuple[float, float]] = {
    **{f"int{bits}": (-(2 ** (bits - 1)) - 1, 2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (-1, 2**bits) for bits in (8, 16, 32, 64)},
    "float16": (-65520.0, 65520.0),
    "bfloat16": (-float.fromhex("0x1.ffp127"), float.fromhex("0x1.ffp127")),
    "float32": (-float.fromhex("0x1.ffffffp127"), float.fromhex("0x1.ffffffp127")),
}

# The C types of a prototype that are narrower than a rule's int or float, each with the dtype of its range.
NARROW_TYPES = {
    "int8_t": "int8",
    "uint8_t": "uint8",
    "int32_t": "int32",
    "uint32_t": "uint32",
    "uint64_t": "uint64",
    "float": "float32",
    "float[]": "float32",
}


def fits(value: Number, dtype: str) -> bool:
    """Whether the value becomes a `dtype` without wrapping around, and without overflowing to infinity."""
    if dtype not in LIMITS or isinstance(value, complex):
        return True
    low, high = LIMITS[dtype]
    if low < value < high:
        return True
    return DTYPES[dtype].category == Category.FLOATING and not math.isfinite(value)
