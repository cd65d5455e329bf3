"""Ways through nested statements that the passes share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from opspec.lang import ir


def each_statement(block: ir.Block) -> Iterator[ir.Statement]:
    """The block's statements and those inside them, in the order that they are written."""
    for statement in block:
        yield statement
        if isinstance(statement, ir.If):
            yield from each_statement((*statement.then, *statement.otherwise))
        elif isinstance(statement, ir.For):
            yield from each_statement(statement.body)


def with_each_step(block: ir.Block, change: Callable[[ir.Statement], Iterable[ir.Statement]]) -> ir.Block:
    """The block with a replacement for each statement, at any depth, that holds no others."""

    def changed(statement: ir.Statement) -> Iterable[ir.Statement]:
        if isinstance(statement, ir.If):
            then, otherwise = with_each_step(statement.then, change), with_each_step(statement.otherwise, change)
            return [replace(statement, then=then, otherwise=otherwise)]
        if isinstance(statement, ir.For):
            return [replace(statement, body=with_each_step(statement.body, change))]
        return change(statement)

    return tuple(new for statement in block for new in changed(statement))


def always_leaves(block: ir.Block) -> bool:
    """Whether every way through the block ends in a return, `break` or `continue`. Nothing ever follows those."""
    if not block:
        return False
    last = block[-1]
    if isinstance(last, ir.If):
        return always_leaves(last.then) and always_leaves(last.otherwise)
    return isinstance(last, ir.Finish | ir.Jump | ir.Return) or hands_over(last)


def hands_over(statement: ir.Statement) -> bool:
    """Whether `acl_op` takes the call here, whatever kernels there are."""
    return isinstance(statement, ir.FallBack) and statement.kernel is None
