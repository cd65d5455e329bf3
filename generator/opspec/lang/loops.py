"""A comprehension as the loop that it stands for."""

from __future__ import annotations

from opspec.lang import ir
from opspec.lang.check.conversions import negation
from opspec.runtime.backports import assert_never


def assignment(variable: ir.Var, value: ir.Expr) -> ir.Assign:
    return ir.Assign(variable.name, variable.type, value, span=value.span)


def as_loop(node: ir.Comprehension, result: ir.Var, before_test: ir.Block = (), before_item: ir.Block = ()) -> ir.Block:
    """Statements that leave the node's value in `result`. In each turn the blocks run before its test and its item."""
    start, step = _reduction(node.reduction, result, node.item)
    body: ir.Block = (*before_item, step)
    if node.test is not None:
        body = (*before_test, ir.If(node.test, body, (), span=node.span))
    return ir.Assign(result.name, result.type, start, span=node.span), ir.For(
        node.name, node.source, body, span=node.span
    )


def _reduction(reduction: ir.Reduction, result: ir.Var, item: ir.Expr) -> tuple[ir.Expr, ir.Statement]:
    """The result's value before the loop, and what the loop does with each item."""
    stop = ir.Jump(ir.JumpKind.BREAK, span=item.span)
    match reduction:
        case ir.Reduction.LIST:
            return ir.ListOf(result.type, ()), ir.Append(result, item, bounded=True, span=item.span)
        case ir.Reduction.ANY:
            return ir.FALSE, ir.If(item, (assignment(result, ir.TRUE), stop), (), span=item.span)
        case ir.Reduction.ALL:
            return ir.TRUE, ir.If(negation(item), (assignment(result, ir.FALSE), stop), (), span=item.span)
        case _:
            assert_never(reduction)
