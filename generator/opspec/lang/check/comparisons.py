"""Types comparisons, tests for None and tests of membership."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from opspec.diagnostics import suggest
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check import gates, mappings
from opspec.lang.check.syntax import Comparison

if TYPE_CHECKING:
    from opspec.lang.check.expressions import Typer

_MAX_REPEATED_NODES = 200_000  # in the copies of `a` that `a in [b, c, ...]` is printed with

_OPERATORS: dict[type[ast.cmpop], Comparison] = {
    ast.Eq: Comparison.EQUAL,
    ast.NotEq: Comparison.NOT_EQUAL,
    ast.Lt: Comparison.LESS,
    ast.LtE: Comparison.LESS_OR_EQUAL,
    ast.Gt: Comparison.GREATER,
    ast.GtE: Comparison.GREATER_OR_EQUAL,
    ast.In: Comparison.IN,
    ast.NotIn: Comparison.NOT_IN,
    ast.Is: Comparison.IS,
    ast.IsNot: Comparison.IS_NOT,
}
# What an operator becomes when its operands change places.
_MIRRORED = {
    Comparison.EQUAL: Comparison.EQUAL,
    Comparison.NOT_EQUAL: Comparison.NOT_EQUAL,
    Comparison.LESS: Comparison.GREATER,
    Comparison.LESS_OR_EQUAL: Comparison.GREATER_OR_EQUAL,
    Comparison.GREATER: Comparison.LESS,
    Comparison.GREATER_OR_EQUAL: Comparison.LESS_OR_EQUAL,
}
_TESTS_FOR_NONE = (Comparison.IS, Comparison.EQUAL)
_TESTS_FOR_PRESENCE = (Comparison.IS_NOT, Comparison.NOT_EQUAL)


def chain(typer: Typer, node: ast.Compare) -> ir.Expr:
    """`a < b < c` becomes `a < b and b < c`."""
    for inner in node.comparators[:-1]:
        _repeated(typer, inner)
    tests = []
    left = node.left
    for operator, right in zip(node.ops, node.comparators, strict=True):
        tests.append(_comparison(typer, node, left, _OPERATORS[type(operator)], right))
        left = right
    if len(tests) == 1:
        return tests[0]
    return ir.Logic(types.BOOL, ir.Connective.AND, tuple(tests), span=typer.span(node))


def _repeated(typer: Typer, node: ast.expr) -> ir.Expr:
    """An operand that is printed more than once. Nesting those would make the output grow exponentially."""
    if typer.repeating and not isinstance(node, ast.Name | ast.Constant):
        raise typer.fault("limit", "this is compared inside another comparison", node, "give it a name first")
    before, typer.repeating = typer.repeating, True
    try:
        return typer.infer(node)
    finally:
        typer.repeating = before


def _comparison(typer: Typer, node: ast.Compare, left: ast.expr, operator: Comparison, right: ast.expr) -> ir.Expr:
    if isinstance(left, ast.Name) and left.id in gates.SUBJECTS:
        return gates.comparison(typer.snippet, node, left, operator, right)
    if isinstance(right, ast.Name) and right.id == BuiltinName.SOC and operator in _MIRRORED:
        return gates.comparison(typer.snippet, node, right, _MIRRORED[operator], left)
    if isinstance(right, ast.Constant) and right.value is None and operator in _TESTS_FOR_NONE + _TESTS_FOR_PRESENCE:
        return _is_none(typer, node, left, negated=operator in _TESTS_FOR_PRESENCE)
    if operator in (Comparison.IS, Comparison.IS_NOT):
        raise typer.fault("type", "`is` compares with None only", node, "use `==`")
    if operator in (Comparison.IN, Comparison.NOT_IN) and (options := _written_out(typer, right)):
        return _membership(typer, node, left, options, negated=operator is Comparison.NOT_IN)
    test = typer.builtin(operator, node, [left, right])
    _check_option(typer, test.args[0], test.args[1], right)
    return test


def _is_none(typer: Typer, node: ast.Compare, subject: ast.expr, *, negated: bool) -> ir.IsNone:
    value = typer.infer(subject)
    if isinstance(value, ir.Var):
        value = replace(value, type=value.declared)  # testing it again is allowed
    if not value.type.optional or value.type == types.NONE:
        raise typer.fault("type", f"`{ast.unparse(subject)}` is not optional", subject, "drop the test")
    return ir.IsNone(types.BOOL, value, negated, span=typer.span(node))


def _written_out(typer: Typer, node: ast.expr) -> list[ast.expr]:
    """The items of a list that is written item by item, or the keys of a mapping; none for anything else."""
    if isinstance(node, ast.Dict):
        return mappings.keys_of(typer, node)
    if isinstance(node, ast.List | ast.Tuple) and not any(isinstance(item, ast.Starred) for item in node.elts):
        return node.elts
    return []


def _check_option(typer: Typer, value: ir.Expr, option: ir.Expr, node: ast.expr) -> None:
    """Refuses to compare an enum input with a string that is not one of its values."""
    if value.type == types.STR and isinstance(value, ir.Var) and isinstance(option, ir.Const):
        allowed = typer.scope.numbers(value.name)
        if allowed and option.value not in allowed:
            hint = suggest(str(option.value), map(str, allowed))
            raise typer.fault("bad-value", f"`{value.name}` is never {option.value!r}", node, hint)


def _membership(
    typer: Typer, node: ast.Compare, subject: ast.expr, options: Sequence[ast.expr], *, negated: bool
) -> ir.Expr:
    """`a in [b, c]` is a `Member` if the options are constants of a's own type, and otherwise `a == b or a == c`."""
    value = _repeated(typer, subject)
    if (len(ir.walk([value])) - 1) * (len(options) - 1) > _MAX_REPEATED_NODES:
        raise typer.fault("limit", "this is too long to compare with so many values", subject, "give it a name first")
    name = BuiltinName.NOT_EQUAL if negated else BuiltinName.EQUAL
    tests = [typer.builtin(name, node, [subject, option], [value, typer.infer(option)]) for option in options]
    constants = []
    for test, option in zip(tests, options, strict=True):
        left, right = test.args
        _check_option(typer, value, right, option)
        if isinstance(right, ir.Const) and left is value:
            constants.append(right)
    if len(tests) == 1:
        return tests[0]
    if len(constants) == len(tests):
        return ir.Member(types.BOOL, value, tuple(constants), negated, span=typer.span(node))
    connective = ir.Connective.AND if negated else ir.Connective.OR
    return ir.Logic(types.BOOL, connective, tuple(tests), span=typer.span(node))
