"""Walks and rewrites the IR."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TypeVar, cast

from opspec.diagnostics import Span
from opspec.lang.builtins import AtenOp, BuiltinName, Feature
from opspec.lang.ir import expressions as expr
from opspec.lang.ir import statements as stmt
from opspec.lang.ir.expressions import Expr
from opspec.lang.ir.statements import Block, Function, Node, Statement
from opspec.lang.records import remembered
from opspec.lang.types import TENSOR, Type
from opspec.runtime.backports import assert_never

_Tree = TypeVar("_Tree", bound=Node | tuple[Node, ...])
_WITH_A_CALL = (stmt.Assign, stmt.Unpack, stmt.Effect)


def children(node: Node) -> Sequence[Node]:
    """The nodes directly inside a node. The commonest classes come first, as the cases are tried in turn."""
    match node:
        case stmt.Launch():
            return node.args if node.workspace is None else (*node.args, node.workspace)
        case expr.ListOf():
            return node.items
        case stmt.Allocate():
            return _present(node.shape, node.dtype, node.format, node.strides)
        case stmt.Finish():
            return node.results
        case stmt.FallBack():
            return ()
        case expr.Call():
            return node.args
        case expr.IsNone() | expr.Member() | stmt.Assign() | stmt.Unpack() | stmt.Effect():
            return (node.value,)
        case stmt.Return():
            return _present(node.value)
        case expr.Conditional():
            return (node.test, node.then, node.otherwise)
        case expr.Logic():
            return node.operands
        case stmt.Require():
            return [node.test, *[part for part in node.message if not isinstance(part, str)]]
        case stmt.If():
            return (node.test, *node.then, *node.otherwise)
        case expr.Apply() | stmt.OpCall():
            return node.args
        case expr.Var() | expr.Const() | expr.InFamilies() | expr.Gate() | stmt.Jump() | stmt.Warn():
            return ()
        case expr.Comprehension():
            return _present(node.source, node.test, node.item)
        case stmt.For():
            return (node.source, *node.body)
        case stmt.Append():
            return (node.target, node.value)
        case stmt.Resize():
            return (node.target, node.shape)
        case stmt.ExpectRank():
            return (node.subject,)
        case stmt.ExpectTensor():
            return _present(node.subject, node.shape, node.dtypes, node.broadcasts_to)
        case stmt.ExpectRange():
            return _present(node.subject, node.low, node.high)
        case stmt.ExpectSizes():
            return (node.shape,)
        case stmt.CheckOverlap():
            return _present(node.target, node.shape, *node.read, *node.written)
        case _:
            assert_never(node)


def _present(*nodes: Node | None) -> list[Node]:
    return [node for node in nodes if node is not None]


def walk(roots: Iterable[Node]) -> list[Node]:
    """The roots and everything inside them, level by level, but not the bodies of the functions that they call."""
    nodes = list(roots)
    for node in nodes:
        # Three in four of all nodes are of these classes, and every stage walks.
        if type(node) is expr.Apply:
            nodes += node.args
        elif type(node) is not expr.Var and type(node) is not expr.Const:
            nodes += children(node)
    return nodes


def rewrite(tree: _Tree, change: Callable[[Node], Node]) -> _Tree:
    """A node or a block with `change` applied to every node in it, from the leaves up.

    `change` must give a node that can stand where the old one stood, such as a `Var` for the target of an `Append`.
    """

    def rewritten(part: object) -> object:
        if type(part) is tuple:
            return tuple([rewritten(item) for item in part])
        if not isinstance(part, expr.Located):
            return part
        kind: type = type(part)
        return change(kind(*[rewritten(getattr(part, name)) for name in _positional_fields(kind)], span=part.span))

    return cast(_Tree, rewritten(tree))


@functools.cache
def _positional_fields(kind: type) -> list[str]:
    """All but the span."""
    return [field.name for field in fields(kind) if not field.kw_only]


def placed(tree: _Tree, span: Span) -> _Tree:
    """What opspec has written itself, with `span` on each of its nodes that has none."""
    return rewrite(tree, lambda node: node if node.span else replace(node, span=span))


def reads(roots: Iterable[Node]) -> list[str]:
    """The names that the roots read, once for each place."""
    return [node.name for node in walk(roots) if type(node) is expr.Var]


def functions(roots: Iterable[Node]) -> dict[str, Function]:
    """Every function that the roots call, directly or not."""
    found: dict[str, Function] = {}
    pending = [_called_by(roots)]
    for called in pending:
        for function in called:
            if function.name not in found:
                found[function.name] = function
                pending.append(_callees(function))
    return found


def _called_by(roots: Iterable[Node]) -> list[Function]:
    return [node.function for node in walk(roots) if type(node) is expr.Call]


@remembered
def _callees(function: Function) -> list[Function]:
    return _called_by(function.body)


def walk_through_calls(roots: Iterable[Node]) -> list[Node]:
    """Like `walk`, with the body of each function that is called, once."""
    nodes = list(roots)
    own = walk(nodes)
    calls = [node for node in own if type(node) is expr.Call]
    if not calls:
        return own
    for function in functions(calls).values():
        nodes += function.body
    return walk(nodes)


def reads_env(roots: Iterable[Node]) -> bool:
    """Whether they depend on the SoC, the JIT switch, the kernels present or a version."""
    return any(
        type(node) in (expr.InFamilies, expr.Gate)
        or (type(node) is expr.Apply and node.builtin.reads_env)
        or (type(node) is expr.Call and node.function.reads_env)
        for node in walk(roots)
    )


def reads_requires_grad(roots: Iterable[Node]) -> bool:
    return any(
        (type(node) is expr.Apply and node.builtin.name == BuiltinName.REQUIRES_GRAD)
        or (type(node) is expr.Call and node.function.reads_requires_grad)
        for node in walk(roots)
    )


def acts(roots: Iterable[Node]) -> bool:
    """Whether they do something on the device, as only steps may."""
    return any(
        type(node) in (stmt.Launch, stmt.OpCall, stmt.Warn)
        or (type(node) is expr.Apply and node.builtin.acts)
        or (type(node) is expr.Call and node.function.acts)
        for node in walk(roots)
    )


def has_feature(nodes: Iterable[Node], feature: Feature) -> bool:
    """Whether one of these very nodes is a built-in that has it."""
    return any(type(node) is expr.Apply and node.builtin.feature is feature for node in nodes)


def written_arguments(value: Expr) -> tuple[int, ...]:
    """The positions of the arguments that a call writes to. The checker has made each such call a statement."""
    if type(value) is expr.Apply:
        return value.builtin.writes
    return value.function.writes if type(value) is expr.Call else ()


def _call_of(statement: Node) -> Expr | None:
    return statement.value if isinstance(statement, _WITH_A_CALL) else None


def acting_function(statement: Node) -> Function | None:
    """The shared function that the statement calls, if that does something on the device."""
    call = _call_of(statement)
    return call.function if isinstance(call, expr.Call) and call.function.acts else None


def hands_to_aten(statement: Node) -> bool:
    call = _call_of(statement)
    return isinstance(call, expr.Apply) and isinstance(call.builtin.origin, AtenOp) and call.builtin.origin.takes_over


def bound_by(statement: Node) -> dict[str, Type]:
    """The locals that the statement itself assigns, with their types."""
    match statement:
        case stmt.Assign():
            return {statement.name: statement.type}
        case stmt.Allocate() if not statement.appends:
            return {statement.name: TENSOR}
        case stmt.OpCall() | stmt.Unpack():
            return {name: kind for name, kind in zip(statement.targets, statement.types, strict=True) if name != "_"}
    return {}


class Values:
    """Gives the assignments of named values just before their first use, so that none is dead and checks guard them."""

    def __init__(self, lets: Mapping[str, Expr]) -> None:
        self.pending = dict(lets)

    def needed_by(self, *roots: Node) -> Iterator[stmt.Assign]:
        if not self.pending:
            return
        for name in reads(roots):
            if name in self.pending:
                value = self.pending.pop(name)
                yield from self.needed_by(value)
                yield stmt.Assign(name, value.type, value, span=value.span)

    def place(self, statements: Iterable[Statement]) -> Block:
        block: list[Statement] = []
        for statement in statements:
            block += self.needed_by(statement)
            block.append(statement)
        return tuple(block)
