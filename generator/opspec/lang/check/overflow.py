"""Chooses checked arithmetic wherever ints could pass 64 bits."""

from __future__ import annotations

import math
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtin_table import CHECKED_ARITHMETIC

_INT_END = 1 << 63
_MAX_COUNT = 1 << 32  # of axes, or of items in a list
_MAX_SIZE = 1 << 56  # of an axis or a tensor: no machine addresses more bytes


def guarded(node: ir.Expr) -> ir.Expr:
    """The same operation, made to raise on overflow unless its operands are known to be too small for that."""
    if isinstance(node, ir.Apply) and _is_int_arithmetic(node) and _magnitude(node) >= _INT_END:
        return replace(node, builtin=CHECKED_ARITHMETIC[node.builtin.name])
    return node


def _is_int_arithmetic(node: ir.Apply) -> bool:
    return node.type == types.INT and node.builtin.name in CHECKED_ARITHMETIC


def _magnitude(node: ir.Expr) -> int:
    """A bound on an int's absolute value."""
    if isinstance(node, ir.Const) and isinstance(node.value, int):
        return abs(int(node.value))
    if not isinstance(node, ir.Apply):
        return _INT_END
    name = node.builtin.name
    if _is_int_arithmetic(node):
        operands = list(map(_magnitude, node.args))
        return min(math.prod(operands) if name == "*" else sum(operands), _INT_END)
    if name in ("min", "max") and len(node.args) == 2:
        return max(map(_magnitude, node.args))
    if name in ("len", ".ndim", "itemsize"):
        return _MAX_COUNT
    if name in ("size", ".numel()"):
        return _MAX_SIZE
    if name == "//":
        return _magnitude(node.args[0])
    if name in ("%", "wrap_dim"):
        return _magnitude(node.args[1])
    return _INT_END
