"""Sizes that may be symbolic. What handles symbols imports sympy, which is slow, so it is loaded only for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..contracts.tensor import Tensor

_SYMBOLS = (torch.SymInt, torch.SymFloat)


def is_symbolic(described: Sequence[Any]) -> bool:
    """Whether any size or number among the descriptors is a symbol."""
    for value in described:
        if type(value) is int:
            continue
        if isinstance(value, Tensor):
            value = value.shape
        if is_symbolic(value) if isinstance(value, tuple) else isinstance(value, _SYMBOLS):
            return True
    return False


def same_shape(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """False where the answer depends on data."""
    if not is_symbolic((a, b)):
        return a == b
    from torch.fx.experimental.symbolic_shapes import guard_or_false, sym_eq

    return guard_or_false(sym_eq(tuple(a), tuple(b)))


def rules_on_sizes(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a rule function that gives a size or a shape, as a contract would call it."""
    if not is_symbolic(args):
        return function(*args)
    from . import symbolic as _symbolic

    return _symbolic.call(function, args)
