"""Which types fit which, and the choice among a built-in's signatures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.builtins import Builtin, Syntax
from opspec.lang.types import Type

_IMPLICIT = {
    (found.params[0], found.result): found
    for signatures in BUILTINS.values()
    for found in signatures
    if found.syntax is Syntax.CONVERSION
}


def convert(value: ir.Expr, wanted: Type) -> ir.Expr | None:
    """The value as the wanted type, or None if it does not fit. A present value fits an optional type as it is."""
    found = value.type
    if found == wanted:
        return value
    if found == types.NONE:
        return ir.Const(wanted, None) if wanted.optional else None
    if found.optional:
        return None
    wanted = wanted.required
    if found == wanted:
        return value
    if isinstance(value, ir.ListOf) and wanted.item:
        items = [convert(item, wanted.item_type) for item in value.items]
        return None if None in items else ir.ListOf(wanted, tuple(item for item in items if item))
    if isinstance(value, ir.Const) and isinstance(value.value, int) and (found, wanted) == (types.INT, types.FLOAT):
        return ir.Const(wanted, float(value.value))
    builtin = _IMPLICIT.get((found, wanted))
    return ir.Apply(wanted, builtin, (value,)) if builtin else None


def common_type(values: Sequence[ir.Expr]) -> Type | None:
    """The type that all the values fit."""
    optional = any(value.type.optional for value in values)
    for candidate in dict.fromkeys(value.type.or_none if optional else value.type for value in values):
        if all(convert(value, candidate) for value in values):
            return candidate
    return None


def apply(name: str, *args: ir.Expr) -> ir.Apply | None:
    """The first signature that the arguments match exactly, else the first that they convert to."""
    signatures: list[Builtin] = BUILTINS.get(name, [])
    given = tuple(arg.type for arg in args)
    for builtin in signatures:
        if builtin.params == given:
            return ir.Apply(builtin.result, builtin, args)
    for builtin in signatures:
        if len(builtin.params) == len(args):
            converted = tuple(filter(None, map(convert, args, builtin.params)))
            if len(converted) == len(args):
                return ir.Apply(builtin.result, builtin, converted)
    return None


def built(name: str, *args: ir.Expr) -> ir.Apply:
    """For rules that the checker writes itself."""
    result = apply(name, *args)
    assert result is not None, name
    return result


def negation(test: ir.Expr) -> ir.Expr:
    match test:
        case ir.IsNone() | ir.Member() | ir.InFamilies():
            return replace(test, negated=not test.negated)
        case ir.Apply(builtin=builtin, args=(operand,)) if builtin.name == "not":
            return operand
        case ir.Apply(builtin=builtin, args=args) if builtin.name in _OPPOSITE and types.FLOAT not in builtin.params:
            return built(_OPPOSITE[builtin.name], *args)
    return built("not", test)


def negated_operands(test: ir.Expr) -> ir.Expr:
    """The negation by De Morgan's laws, which reads better in a check than `not (a or b)`."""
    if isinstance(test, ir.Logic):
        operator = ir.Connective.OR if test.operator is ir.Connective.AND else ir.Connective.AND
        return ir.Logic(test.type, operator, tuple(map(negated_operands, test.operands)))
    return negation(test)


_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "in": "not in", "not in": "in"}


def present_when(test: ir.Expr, outcome: bool) -> frozenset[str]:
    """The optionals that are certainly there when the test has this outcome."""
    match test:
        case ir.IsNone(value=ir.Var(name=name), negated=negated) if negated == outcome:
            return frozenset({name})
        case ir.Apply(builtin=builtin, args=(operand,)) if builtin.name == "not":
            return present_when(operand, not outcome)
        case ir.Logic(operator=operator, operands=operands):
            each = [present_when(operand, outcome) for operand in operands]
            return each[0].union(*each) if (operator is ir.Connective.AND) == outcome else each[0].intersection(*each)
    return frozenset()
