"""Reads and replaces the parts of a statement or an expression that tensors pass through."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from opspec.lang import ir
from opspec.lang.builtins import BuiltinName, Sharing


def holds_tensors(value: ir.Expr) -> bool:
    return value.type.holds_tensors


def sharing_of(value: ir.Expr) -> Sharing | None:
    """None unless the value is a built-in's tensors."""
    return value.builtin.sharing if isinstance(value, ir.Apply) and holds_tensors(value) else None


def is_view(value: ir.Expr) -> bool:
    """Whether the value always has the memory of its first argument."""
    return sharing_of(value) in (Sharing.VIEW, Sharing.REARRANGED)


def acting_call(statement: ir.Statement) -> ir.Apply | ir.Call | None:
    """The built-in or the function that the statement calls for what it does, or that writes to an argument."""
    if not isinstance(statement, ir.Effect | ir.Assign | ir.Unpack) or not isinstance(
        statement.value, ir.Apply | ir.Call
    ):
        return None
    return statement.value if isinstance(statement, ir.Effect) or ir.written_arguments(statement.value) else None


def arguments(statement: ir.Statement) -> Sequence[ir.Expr]:
    """The values that a statement launches, writes or names, without those of the statements inside it."""
    if isinstance(statement, ir.Launch | ir.OpCall):
        return statement.args
    if call := acting_call(statement):
        return call.args
    if isinstance(statement, ir.Assign | ir.Unpack | ir.Append):
        return (statement.value,)
    if isinstance(statement, ir.For):
        return (statement.source,)
    return ()


def with_arguments(statement: ir.Statement, values: Sequence[ir.Expr]) -> ir.Statement:
    """The statement with other `arguments`."""
    if isinstance(statement, ir.Launch | ir.OpCall):
        return replace(statement, args=tuple(values))
    if isinstance(statement, ir.Effect | ir.Assign | ir.Unpack) and (call := acting_call(statement)):
        return replace(statement, value=replace(call, args=tuple(values)))
    if isinstance(statement, ir.Assign | ir.Unpack | ir.Append):
        return replace(statement, value=values[0])
    if isinstance(statement, ir.For):
        return replace(statement, source=values[0])
    return statement


def sources(value: ir.Expr) -> Sequence[ir.Expr]:
    """The expressions that a value may take its tensors from."""
    if isinstance(value, ir.Apply | ir.Call):
        return value.args
    if isinstance(value, ir.ListOf):
        return value.items
    if isinstance(value, ir.Conditional):
        return (value.then, value.otherwise)
    if isinstance(value, ir.Comprehension):
        return (value.source, value.item)
    return ()


def with_sources(value: ir.Expr, change: Callable[[ir.Expr], ir.Expr]) -> ir.Expr:
    """The value with a change to each of its `sources`."""
    if isinstance(value, ir.Apply | ir.Call):
        return replace(value, args=tuple(map(change, value.args)))
    if isinstance(value, ir.ListOf):
        return replace(value, items=tuple(map(change, value.items)))
    if isinstance(value, ir.Conditional):
        return replace(value, then=change(value.then), otherwise=change(value.otherwise))
    if isinstance(value, ir.Comprehension):
        return replace(value, source=change(value.source), item=change(value.item))
    return value


def tensors_read(value: ir.Expr) -> Iterator[ir.Var]:
    """The names whose elements the value depends on. A shape or a dtype depends on none."""
    acts = (isinstance(value, ir.Apply) and value.builtin.acts) or (isinstance(value, ir.Call) and value.function.acts)
    if not acts and (not holds_tensors(value) or sharing_of(value) is Sharing.NEW):
        return
    if isinstance(value, ir.Var):
        yield value
    for source in sources(value):
        yield from tensors_read(source)


def copy_source(statement: ir.Statement) -> ir.Expr | None:
    """What the statement copies, if it is `target.copy_(source)`."""
    match statement:
        case ir.Effect(value=ir.Apply(builtin=builtin, args=(_, source))) if builtin.name == BuiltinName.COPY:
            return source
    return None
