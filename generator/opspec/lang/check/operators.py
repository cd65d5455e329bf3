"""Types arithmetic, `not`, `and`, `or` and conditional expressions."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built, common_type, present_when

if TYPE_CHECKING:
    from opspec.lang.check.expressions import Typer

_ARITHMETIC: dict[type[ast.operator], str] = {
    ast.Add: BuiltinName.ADD,
    ast.Sub: BuiltinName.SUBTRACT,
    ast.Mult: BuiltinName.MULTIPLY,
    ast.Div: BuiltinName.DIVIDE,
    ast.FloorDiv: BuiltinName.FLOOR_DIVIDE,
    ast.Mod: BuiltinName.MODULO,
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
}


def binary(typer: Typer, node: ast.BinOp) -> ir.Expr:
    name = _ARITHMETIC.get(type(node.op))
    if name is None:
        raise typer.outside(node)
    left, right = typer.infer(node.left), typer.infer(node.right)
    if isinstance(node.op, ast.BitAnd | ast.BitOr) and types.BOOL in (left.type, right.type):
        raise typer.fault("syntax", f"`{name}` works on the bits of ints", node, "write `and` or `or`")
    return typer.builtin(name, node, [node.left, node.right], [left, right])


def unary(typer: Typer, node: ast.UnaryOp) -> ir.Expr:
    if isinstance(node.op, ast.Not):
        return built(BuiltinName.NOT, typer.typed(node.operand, types.BOOL), span=typer.span(node))
    if not isinstance(node.op, ast.USub):
        raise typer.outside(node)
    operand = typer.infer(node.operand)
    if isinstance(operand, ir.Const) and operand.type in (types.INT, types.FLOAT):
        assert isinstance(operand.value, int | float)
        return ir.Const(operand.type, -operand.value, span=typer.span(node))
    return typer.builtin(BuiltinName.NEGATE, node, [node.operand], [operand])


def logic(typer: Typer, node: ast.BoolOp) -> ir.Logic:
    """Each operand is guarded by those before it, since it is reached only if they did not decide the result."""
    is_and = isinstance(node.op, ast.And)
    before = typer.present
    operands = []
    try:
        for value in node.values:
            operand = typer.typed(value, types.BOOL)
            operands.append(operand)
            typer.present |= present_when(operand, is_and)
    finally:
        typer.present = before
    connective = ir.Connective.AND if is_and else ir.Connective.OR
    return ir.Logic(types.BOOL, connective, tuple(operands), span=typer.span(node))


def conditional(typer: Typer, node: ast.IfExp) -> ir.Conditional:
    test = typer.typed(node.test, types.BOOL)
    with typer.assuming(test, True):
        then = typer.infer(node.body)
    with typer.assuming(test, False):
        otherwise = typer.infer(node.orelse)
    return choice(typer, node, test, then, otherwise)


def choice(typer: Typer, node: ast.expr, test: ir.Expr, then: ir.Expr, otherwise: ir.Expr) -> ir.Conditional:
    """A conditional whose branches are converted to one type."""
    common = common_type([then, otherwise])
    if common is None:
        message = f"one branch is {then.type} and the other {otherwise.type}"
        raise typer.fault("type", message, node, "give both the same type")
    result = typer.storable(common, node)
    then, otherwise = typer.fit(then, result, node), typer.fit(otherwise, result, node)
    return ir.Conditional(result, test, then, otherwise, span=typer.span(node))
