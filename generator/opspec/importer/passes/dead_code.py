"""Drops the values that nothing reads, which `check` would refuse."""

from collections.abc import Iterable
from dataclasses import replace

from opspec.importer.passes.body import head_of, statements_in, with_each_statement
from opspec.importer.simplify import negated
from opspec.lang import ir
from opspec.lang.builtins import ErrorKind


def without_dead_code(block: ir.Block, kept: Iterable[str] = ()) -> ir.Block:
    """`kept` are names that are read after the block."""
    live = set(kept)
    while True:
        count = len(live)
        swept = _swept(block, live)
        if len(live) == count:
            return swept


def with_checks_kept(block: ir.Block) -> ir.Block:
    """A helper whose result nothing reads is still called, if it has checks."""
    needed = without_dead_code(block)
    live = set(ir.reads(needed))
    calls = [node for node in ir.walk(needed) if isinstance(node, ir.Call)]

    def kept(statement: ir.Statement) -> list[ir.Statement]:
        if isinstance(statement, ir.Assign | ir.Unpack) and live.isdisjoint(ir.bound_by(statement)):
            call = statement.value
            if isinstance(call, ir.Call) and ErrorKind.CHECK in call.function.raises and call not in calls:
                return [ir.Effect(call, span=statement.span)]
        return [statement]

    return with_each_statement(block, kept)


def _swept(block: ir.Block, live: set[str]) -> ir.Block:
    """Goes backwards, and adds to `live` what each statement that stays reads."""
    kept = []
    for statement in reversed(block):
        if (needed := _needed(statement, live)) is not None:
            live.update(ir.reads(head_of(needed)))
            kept.append(needed)
    return tuple(reversed(kept))


def _needed(statement: ir.Statement, live: set[str]) -> ir.Statement | None:
    """What must stay of the statement."""
    match statement:
        case ir.Assign() if statement.name not in live:
            return ir.Effect(statement.value, span=statement.span) if _acts(statement.value) else None
        case ir.Unpack() | ir.OpCall():
            targets = tuple(name if name in live else "_" for name in statement.targets)
            if isinstance(statement, ir.Unpack) and not live.intersection(targets):
                return ir.Effect(statement.value, span=statement.span) if _acts(statement.value) else None
            return replace(statement, targets=targets)
        case ir.Append() if statement.target.name not in live:
            return None
        case ir.If():
            otherwise, then = _swept(statement.otherwise, live), _swept(statement.then, live)
            if not then:
                return (
                    replace(statement, test=negated(statement.test), then=otherwise, otherwise=())
                    if otherwise
                    else None
                )
            return replace(statement, then=then, otherwise=otherwise)
        case ir.For():
            before = set(live)
            body = _swept(statement.body, live)
            if all(isinstance(each, ir.If | ir.Jump) for each in statements_in(body)):
                live.intersection_update(before)
                return None
            return replace(statement, body=body)
    return statement


def _acts(value: ir.Expr) -> bool:
    """Whether it is a call that can stand as a statement."""
    if isinstance(value, ir.Call):
        return value.function.acts
    return isinstance(value, ir.Apply) and value.builtin.acts and value.type.holds_tensors
