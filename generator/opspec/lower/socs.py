"""What can be said of a rule from the SoC alone."""

from __future__ import annotations

import operator
from collections.abc import Callable

from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.runtime.backports import assert_never
from opspec.target.socs import FAMILY_OF, Soc

COMPARISONS: dict[str, Callable[..., bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def truth_on(expr: ir.Expr, soc: Soc) -> bool | None:
    """The rule's value on this SoC, or None if it depends on more."""
    match expr:
        case ir.Const():
            return expr.value if isinstance(expr.value, bool) else None
        case ir.InFamilies():
            return (FAMILY_OF[soc] in expr.families) != expr.negated
        case ir.Apply():
            return _truth_of_builtin(expr, soc)
        case ir.Logic():
            return _truth_of_logic(expr, soc)
        case ir.Var() | ir.ListOf() | ir.Conditional() | ir.IsNone() | ir.Member():
            return None
        case ir.Gate() | ir.Comprehension() | ir.Call():
            return None
        case _:
            assert_never(expr)


def _truth_of_builtin(expr: ir.Apply, soc: Soc) -> bool | None:
    if expr.builtin.name == BuiltinName.NOT:
        operand = truth_on(expr.args[0], soc)
        return None if operand is None else not operand
    if expr.builtin.params == (types.SOC, types.SOC):
        left, right = expr.args
        return COMPARISONS[expr.builtin.name](_soc_value(left, soc), _soc_value(right, soc))
    return None


def _soc_value(operand: ir.Expr, current: Soc) -> Soc:
    """An operand is a SoC's name, or else `soc`."""
    return operand.value if isinstance(operand, ir.Const) and isinstance(operand.value, Soc) else current


def _truth_of_logic(expr: ir.Logic, soc: Soc) -> bool | None:
    decisive = expr.operator is ir.Connective.OR  # the value with which one operand settles the whole
    values = [truth_on(operand, soc) for operand in expr.operands]
    if decisive in values:
        return decisive
    return None if None in values else not decisive
