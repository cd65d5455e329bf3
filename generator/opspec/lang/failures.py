"""Which errors a rule can raise, as far as its own text shows."""

from __future__ import annotations

from collections.abc import Iterable

from opspec.lang import ir
from opspec.lang.builtins import NEVER, SLICES, BuiltinName, ErrorKind, ErrorKinds

DIVISIONS = frozenset({BuiltinName.DIVIDE, BuiltinName.FLOOR_DIVIDE, BuiltinName.MODULO, BuiltinName.CEIL_DIV})
_NO_LONGER = SLICES | {BuiltinName.REPLACE, BuiltinName.SORTED}  # than the list that they are given


def failures(roots: Iterable[ir.Node]) -> ErrorKinds:
    """Every kind of error that the roots, or the functions that they call, can raise."""
    found: set[ErrorKind] = set()
    for node in ir.walk(roots):
        if isinstance(node, ir.Apply):
            found |= own_failures(node)
        elif isinstance(node, ir.Call):
            found |= node.function.raises
        elif isinstance(node, ir.Require | ir.Launch | ir.OpCall):
            found.add(ErrorKind.CHECK)
        elif isinstance(node, ir.Append):
            found.add(ErrorKind.VALUE)  # the list may grow too long
    return frozenset(found)


def own_failures(node: ir.Apply) -> ErrorKinds:
    """What the built-in itself can raise, once its arguments have values."""
    builtin = node.builtin
    if not builtin.raises:
        return NEVER
    if builtin.name in DIVISIONS and _is_positive(node.args[1]):
        return NEVER
    if builtin.name == BuiltinName.ADD and node.type.is_list and _is_short(node):
        return NEVER
    return builtin.raises


def _is_positive(node: ir.Expr) -> bool:
    return isinstance(node, ir.Const) and isinstance(node.value, int | float) and node.value > 0


def _is_short(items: ir.Expr) -> bool:
    """Whether a list is made of shapes and of items written out, which keeps it far below the limit on length."""
    if not isinstance(items, ir.Apply):
        return isinstance(items, ir.ListOf)
    if items.builtin.name == BuiltinName.ADD:
        return all(map(_is_short, items.args))
    if items.builtin.name in _NO_LONGER:
        return _is_short(items.args[0])
    return items.builtin.name == BuiltinName.SHAPE
