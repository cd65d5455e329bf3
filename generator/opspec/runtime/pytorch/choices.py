"""`a if test else b` for symbolic sizes, as a formula that holds whichever way the comparison goes."""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..contracts.numbers import maximum, minimum
from .traced import SYMBOLIC, OpenComparison, formula


def _is_of_ints(test: OpenComparison) -> bool:
    return all(isinstance(side, int | torch.SymInt) for side in (test.left, test.right))


def simple_choice(test: OpenComparison, a: Any, b: Any) -> Any:
    """`a if test else b`, where that is one of the two, their least or their greatest. Otherwise None."""
    if formula(a) == formula(b):
        return b
    if not _is_of_ints(test):
        return None
    gap = formula(test.right) - formula(test.left)
    difference = formula(a) - formula(b)
    if test.operator is operator.eq:
        # Where the two sides are equal, so are `a` and `b`, and `b` serves for both outcomes.
        return b if difference in (gap, -gap) or _vanishes(difference, test) else None
    # The comparison is then itself one of `a` with `b`.
    if difference in (gap, gap - 1):
        return maximum(a, b)
    return minimum(a, b) if -difference in (gap, gap - 1) else None


def _vanishes(difference: Any, equality: OpenComparison) -> bool:
    """Whether the formula is zero wherever the equality holds."""
    if isinstance(difference, int):
        return False
    symbol, value = equality.left, equality.right
    if not isinstance(symbol, SYMBOLIC):
        symbol, value = value, symbol
    try:
        return bool(difference.subs(formula(symbol), formula(value)) == 0)
    except ZeroDivisionError:
        return False


def is_broadcast(test: OpenComparison, a: Any, b: Any) -> bool:
    """Whether this chooses between two sizes by whether one is 1. ATen takes an unbacked size not to broadcast."""
    is_one = test.operator is operator.eq and formula(test.right) == 1 and not test.is_backed
    return is_one and isinstance(a, SYMBOLIC) and formula(b) == formula(test.left)


def arithmetic_choice(test: OpenComparison, a: Any, b: Any) -> Any:
    """`a if test else b` as arithmetic. Every backend has min and max, which is not so of `torch.sym_ite`."""
    # An index taken from a size has made it constant since the comparison was put.
    for outcome, size in ((True, a), (False, b)):
        if statically_known_true(test.outcome(outcome)):
            return size
    gap = test.right - test.left
    if test.operator is operator.lt:
        holds = _is_positive(gap)
    elif test.operator is operator.le:
        holds = 1 - _is_positive(-gap)
    else:
        holds = 1 - _is_positive(maximum(gap, -gap))
    return holds * a + (1 - holds) * b


def _is_positive(number: Any) -> Any:
    """1 or 0."""
    whole = math.ceil(number) if isinstance(number, torch.SymFloat) else number
    return minimum(maximum(whole, 0), 1)
