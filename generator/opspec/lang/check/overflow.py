"""Chooses checked arithmetic wherever ints could pass 64 bits."""

from __future__ import annotations

import math
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtin_table import CHECKED_ARITHMETIC
from opspec.lang.builtins import BuiltinName

INT_END = 1 << 63
_MAX_COUNT = 1 << 32  # of axes, or of items in a list
_MAX_SIZE = 1 << 56  # of an axis or a tensor: no machine addresses more bytes


def guarded(node: ir.Apply) -> ir.Apply:
    """The same operation, made to raise on overflow unless its operands are known to be too small for that."""
    if _is_int_arithmetic(node) and _magnitude(node) >= INT_END:
        return replace(node, builtin=CHECKED_ARITHMETIC[node.builtin.name])
    return node


def _is_int_arithmetic(node: ir.Apply) -> bool:
    return node.type == types.INT and node.builtin.name in CHECKED_ARITHMETIC


def _magnitude(node: ir.Expr) -> int:
    """A bound on an int's absolute value."""
    if isinstance(node, ir.Const) and isinstance(node.value, int):
        return abs(node.value)
    if not isinstance(node, ir.Apply):
        return INT_END
    match node.builtin.name:
        case BuiltinName.MULTIPLY:
            return min(math.prod(map(_magnitude, node.args)), INT_END)
        case BuiltinName.ADD | BuiltinName.SUBTRACT | BuiltinName.NEGATE | BuiltinName.ABS:
            return min(sum(map(_magnitude, node.args)), INT_END)
        case BuiltinName.MIN | BuiltinName.MAX if len(node.args) == 2:
            return max(map(_magnitude, node.args))
        case BuiltinName.LEN | BuiltinName.NDIM | BuiltinName.ITEMSIZE:
            return _MAX_COUNT
        case BuiltinName.SIZE | BuiltinName.NUMEL:
            return _MAX_SIZE
        case BuiltinName.FLOOR_DIVIDE:
            return _magnitude(node.args[0])
        case BuiltinName.MODULO | BuiltinName.WRAP_DIM:
            return _magnitude(node.args[1])
        case _:
            return INT_END
