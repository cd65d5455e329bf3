"""Sizes that may be symbolic. What handles symbols imports sympy, which is slow, so it is loaded only for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..contracts.strides import contiguous_strides
from ..contracts.tensor import Tensor
from .compat import guard_or_false

_SYMBOLS = (torch.SymInt, torch.SymFloat)


def is_symbolic(described: Sequence[object]) -> bool:
    """Whether any size or number among the descriptors is a symbol."""
    for value in described:
        if type(value) is int:
            continue
        if isinstance(value, Tensor):
            found = is_symbolic(value.shape)
            if not found and (value.given_strides or value.is_number or type(value.storage_offset) is not int):
                found = is_symbolic((value.given_strides, value.storage_offset, value.value))
        elif isinstance(value, tuple):
            found = is_symbolic(value)
        else:
            found = isinstance(value, _SYMBOLS)
        if found:
            return True
    return False


def same_shape(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """False where the answer depends on data."""
    if not is_symbolic((a, b)):
        return a == b
    from torch.fx.experimental.symbolic_shapes import sym_eq

    return guard_or_false(sym_eq(tuple(a), tuple(b)))


def unusual_strides(tensor: torch.Tensor) -> tuple[int, ...] | None:
    """Its strides, unless they are certainly those of a new tensor. It adds no guard."""
    strides, usual = tensor.stride(), contiguous_strides(tensor.shape)
    if not is_symbolic(strides + usual):
        return None if strides == usual else strides
    from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

    return None if statically_known_true(sym_eq(strides, usual)) else strides


def rules_on_sizes(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a rule function that gives a size or a shape, as a contract would call it."""
    if not is_symbolic(args):
        return function(*args)
    from . import symbolic

    return symbolic.call(function, args)
