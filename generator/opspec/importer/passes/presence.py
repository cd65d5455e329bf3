"""Drops each `given(x)` where `check` can see that `x` is there, and puts one wherever it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace

from opspec.importer.cpp.conversions import without_given
from opspec.importer.templates import rule
from opspec.lang import ir
from opspec.lang.check.conversions import present_when

Present = frozenset[str]


def guarded(expr: ir.Expr, present: Present = frozenset()) -> ir.Expr:
    inner = without_given(expr)
    if inner is not expr and isinstance(inner, ir.Var):
        expr = replace(inner, type=inner.declared.required)
    match expr:
        case ir.Var() if expr.declared.optional and not expr.type.optional and expr.name not in present:
            return rule("given(x)", x=replace(expr, type=expr.declared))
        case ir.Var() | ir.Const():
            return expr
        case ir.IsNone(value=ir.Var()):
            return expr
        case ir.Conditional():
            then, otherwise = (present | present_when(expr.test, outcome) for outcome in (True, False))
            arms = guarded(expr.then, then), guarded(expr.otherwise, otherwise)
            return replace(expr, test=guarded(expr.test, present), then=arms[0], otherwise=arms[1])
        case ir.Logic():
            operands = []
            for operand in expr.operands:
                operands.append(guarded(operand, present))
                present |= present_when(operand, expr.operator is ir.Connective.AND)
            return replace(expr, operands=tuple(operands))
        case ir.Comprehension() if expr.test is not None:
            item = guarded(expr.item, present | present_when(expr.test, True))
            return replace(expr, source=guarded(expr.source, present), test=guarded(expr.test, present), item=item)
    return replace(expr, **{each.name: _part(getattr(expr, each.name), present) for each in fields(expr)})  # type: ignore[arg-type]


def _part(value: object, present: Present) -> object:
    if type(value) is tuple:
        return tuple(_part(item, present) for item in value)
    return guarded(value, present) if isinstance(value, ir.Expr) else value


def guarded_message(message: Sequence[ir.MessagePart], present: Present) -> ir.Message:
    return tuple(each if isinstance(each, str) else guarded(each, present) for each in message)


def guarded_block(block: ir.Block, present: Present = frozenset()) -> ir.Block:
    return _block(block, present)[0]


def _block(block: ir.Block, present: Present) -> tuple[ir.Block, Present | None]:
    """With what is known after it, which is None if no way gets there."""
    result: list[ir.Statement] = []
    for statement in block:
        if isinstance(statement, ir.If):
            then, after_then = _block(statement.then, present | present_when(statement.test, True))
            otherwise, after_otherwise = _block(statement.otherwise, present | present_when(statement.test, False))
            result.append(replace(statement, test=guarded(statement.test, present), then=then, otherwise=otherwise))
            going_on = [each for each in (after_then, after_otherwise) if each is not None]
            if not going_on:
                return tuple(result), None
            present = going_on[0].intersection(*going_on)
        elif isinstance(statement, ir.For):
            source = guarded(statement.source, present)
            present -= {name for each in ir.walk(statement.body) for name in ir.bound_by(each)}
            result.append(replace(statement, source=source, body=guarded_block(statement.body, present)))
        else:
            statement = _with_narrowed_value(statement, present)
            parts = {each.name: _part(getattr(statement, each.name), present) for each in fields(statement)}
            result.append(replace(statement, **parts))  # type: ignore[arg-type]
            if isinstance(statement, ir.Return | ir.Finish | ir.Jump | ir.FallBack) or ir.hands_to_aten(statement):
                return tuple(result), None
            present = _after(result[-1], present)
    return tuple(result), present


def _with_narrowed_value(statement: ir.Statement, present: Present) -> ir.Statement:
    """`check` takes an optional that is there for its value, so a copy of one must state that it is optional too."""
    if isinstance(statement, ir.Assign) and isinstance(value := statement.value, ir.Var) and value.name in present:
        return replace(statement, value=replace(value, type=value.type.required))
    return statement


def _after(statement: ir.Statement, present: Present) -> Present:
    if isinstance(statement, ir.Require):
        return present | present_when(statement.test, True)
    if isinstance(statement, ir.Assign) and not statement.value.type.optional:
        return present | {statement.name}
    return present - ir.bound_by(statement).keys()
