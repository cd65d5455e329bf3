"""Which types fit which, the choice among a built-in's signatures, and what follows from a test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.builtin_table import BUILTINS
from opspec.lang.builtins import Builtin, BuiltinName, Syntax
from opspec.lang.types import Type

# By the type that each takes and the type that it gives.
_CONVERSIONS = {
    (builtin.params[0], builtin.result): builtin
    for signatures in BUILTINS.values()
    for builtin in signatures
    if builtin.syntax is Syntax.CONVERSION
}

_OPPOSITE: dict[str, str] = {
    BuiltinName.EQUAL: BuiltinName.NOT_EQUAL,
    BuiltinName.LESS: BuiltinName.GREATER_OR_EQUAL,
    BuiltinName.GREATER: BuiltinName.LESS_OR_EQUAL,
    BuiltinName.IN: BuiltinName.NOT_IN,
}
_OPPOSITE |= {opposite: name for name, opposite in _OPPOSITE.items()}


def convert(value: ir.Expr, wanted: Type) -> ir.Expr | None:
    """The value as the wanted type, or None if it does not fit. A present value fits an optional type as it is."""
    found = value.type
    if found == wanted:
        return value
    if found == types.NONE:
        return ir.Const(wanted, None, span=value.span) if wanted.optional else None
    if found.optional:
        return None
    wanted = wanted.required
    if found == wanted:
        return value
    if isinstance(value, ir.ListOf) and wanted.item is not None:
        items = _convert_each(value.items, [wanted.item_type] * len(value.items))
        return None if items is None else ir.ListOf(wanted, items, span=value.span)
    if isinstance(value, ir.ListOf) and wanted.members:
        items = _convert_each(value.items, wanted.members)
        return None if items is None else ir.ListOf(wanted, items, span=value.span)
    if isinstance(value, ir.Const) and (found, wanted) == (types.INT, types.FLOAT):
        assert isinstance(value.value, int)
        return ir.Const(wanted, float(value.value), span=value.span)
    if conversion := _CONVERSIONS.get((found, wanted)):
        return ir.Apply(wanted, conversion, (value,), span=value.span)
    return None


def _convert_each(values: Sequence[ir.Expr], wanted: Sequence[Type]) -> tuple[ir.Expr, ...] | None:
    """None unless every value fits its type."""
    if len(values) != len(wanted):
        return None
    converted = []
    for value, own in zip(values, wanted, strict=True):
        fitted = convert(value, own)
        if fitted is None:
            return None
        converted.append(fitted)
    return tuple(converted)


def common_type(values: Sequence[ir.Expr]) -> Type | None:
    """The first of the values' types that all of them fit."""
    optional = any(value.type.optional for value in values)
    for candidate in dict.fromkeys(value.type.or_none if optional else value.type for value in values):
        if all(convert(value, candidate) for value in values):
            return candidate
    return None


def apply(name: str, *args: ir.Expr, span: Span | None = None) -> ir.Apply | None:
    """The first signature that the arguments match exactly, else the first that they convert to.

    With no `span`, the result takes that of its first argument.
    """
    if span is None and args:
        span = args[0].span
    signatures: list[Builtin] = BUILTINS.get(name, [])
    given = tuple(arg.type for arg in args)
    for builtin in signatures:
        if builtin.params == given:
            return ir.Apply(builtin.result, builtin, args, span=span)
    for builtin in signatures:
        converted = _convert_each(args, builtin.params)
        if converted is not None:
            return ir.Apply(builtin.result, builtin, converted, span=span)
    return None


def built(name: str, *args: ir.Expr, span: Span | None = None) -> ir.Apply:
    """`apply` for rules that opspec writes itself, whose arguments must fit."""
    result = apply(name, *args, span=span)
    assert result is not None, name
    return result


def negation(test: ir.Expr) -> ir.Expr:
    """The opposite test, without a `not` where there is a plainer way to write it."""
    if isinstance(test, ir.IsNone | ir.Member | ir.InFamilies):
        return replace(test, negated=not test.negated)
    if isinstance(test, ir.Apply):
        name = test.builtin.name
        if name == BuiltinName.NOT:
            return test.args[0]
        if name in _OPPOSITE and types.FLOAT not in test.builtin.params:  # with a NaN, both `<` and `>=` are false
            return built(_OPPOSITE[name], *test.args, span=test.span)
    return built(BuiltinName.NOT, test)


def negated_operands(test: ir.Expr) -> ir.Expr:
    """The negation by De Morgan's laws, which reads better in a check than `not (a or b)`."""
    if not isinstance(test, ir.Logic):
        return negation(test)
    operator = ir.Connective.OR if test.operator is ir.Connective.AND else ir.Connective.AND
    return ir.Logic(test.type, operator, tuple(map(negated_operands, test.operands)), span=test.span)


def present_when(test: ir.Expr, outcome: bool) -> frozenset[str]:
    """The optionals that are certainly there when the test has this outcome."""
    if isinstance(test, ir.IsNone) and isinstance(test.value, ir.Var) and test.negated == outcome:
        return frozenset({test.value.name})
    if isinstance(test, ir.Apply) and test.builtin.name == BuiltinName.NOT:
        return present_when(test.args[0], not outcome)
    if isinstance(test, ir.Logic):
        first, *rest = (present_when(operand, outcome) for operand in test.operands)
        # A true `and` and a false `or` give that outcome to every operand; otherwise any one of them may have it.
        holds_for_all = outcome == (test.operator is ir.Connective.AND)
        return first.union(*rest) if holds_for_all else first.intersection(*rest)
    return frozenset()
