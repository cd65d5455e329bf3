"""What can be said of a rule from the SoC alone."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from opspec.lang import ir, types
from opspec.target.socs import FAMILY_OF, Soc

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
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
        case ir.Const(value=bool(value)):
            return value
        case ir.InFamilies(families=families, negated=negated):
            return (FAMILY_OF[soc] in families) != negated
        case ir.Apply(builtin=builtin, args=(operand,)) if builtin.name == "not":
            inner = truth_on(operand, soc)
            return None if inner is None else not inner
        case ir.Apply(builtin=builtin, args=args) if builtin.params == (types.SOC, types.SOC):
            left, right = (arg.value if isinstance(arg, ir.Const) else soc for arg in args)
            return COMPARISONS[builtin.name](left, right)
        case ir.Logic(operator=word, operands=operands):
            decisive = word == "or"
            values = [truth_on(operand, soc) for operand in operands]
            return decisive if decisive in values else None if None in values else not decisive
    return None
