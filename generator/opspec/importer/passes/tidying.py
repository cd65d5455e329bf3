"""Puts a value in the place of its name wherever the name says no more, and straightens what is left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from opspec.importer.passes.body import Body, head_of, is_pure, size_of, statements_in, with_blocks
from opspec.importer.passes.dead_code import without_dead_code
from opspec.importer.passes.names import with_names
from opspec.importer.simplify import chosen, joined, negated, simpler
from opspec.lang import ir, types
from opspec.lang.builtins import ErrorKind
from opspec.lang.failures import failures

_TINY = 2  # nodes of a value that is repeated rather than named, such as `x.shape`
_SHORT = 12  # and of one that is written where it is used, if that is once


def tidied(block: ir.Block, body: Body, kept: Iterable[str] = ()) -> ir.Block:
    """`kept` are names that must stay."""
    kept = frozenset(kept)
    while True:
        block = without_dead_code(block, kept)
        inlined = _Inliner(block, body, kept).run()
        changed = _straightened(inlined, kept, _carried(inlined))
        if changed == block:
            return block
        block = changed


def _carried(block: ir.Block) -> frozenset[str]:
    """The names that a loop assigns and that are also assigned outside it, so that their values outlive a turn."""
    everywhere = _assignments(block)
    loops = (_assignments(each.body) for each in statements_in(block) if isinstance(each, ir.For))
    return frozenset(name for inside in loops for name, count in inside.items() if count < everywhere[name])


def _assignments(block: ir.Block) -> Counter[str]:
    return Counter(name for each in statements_in(block) for name in _assigned(each))


def is_worth_a_name(value: ir.Expr, reads: int, *, is_named: bool) -> bool:
    """`is_named` says whether the C++ has a name for it."""
    size = size_of(value)
    if isinstance(value, ir.ListOf) and value.type == types.BOOLS:
        return False  # calls take a mask only as it is written
    return size > _TINY and (reads > 1 or (is_named and size > _SHORT))


class _Inliner:
    def __init__(self, block: ir.Block, body: Body, kept: frozenset[str]) -> None:
        self.block = block
        self.body = body
        self.kept = kept
        self.reads = Counter(ir.reads(block))
        self.assignments = _assignments(block)
        self.values: dict[str, ir.Expr] = {}

    def run(self) -> ir.Block:
        return self.inlined(self.block)

    def inlined(self, block: ir.Block) -> ir.Block:
        result: list[ir.Statement] = []
        for position, statement in enumerate(block):
            statement = with_blocks(self.substituted(statement), self.inlined)
            following = block[position + 1 : position + 2]
            if isinstance(statement, ir.Assign) and self.can_go(statement, following):
                self.values[statement.name] = statement.value
            else:
                result.append(statement)
        return tuple(result)

    def substituted(self, statement: ir.Statement) -> ir.Statement:
        if self.values.keys().isdisjoint(ir.reads(head_of(statement))):
            return statement

        def replaced(node: ir.Node) -> ir.Node:
            return self.values.get(node.name, node) if isinstance(node, ir.Var) else simpler(node)

        if isinstance(statement, ir.If):
            return replace(statement, test=ir.rewrite(statement.test, replaced))
        if isinstance(statement, ir.For):
            return replace(statement, source=ir.rewrite(statement.source, replaced))
        return ir.rewrite(statement, replaced)

    def can_go(self, statement: ir.Assign, following: ir.Block) -> bool:
        name, value = statement.name, statement.value
        if name in self.kept or self.assignments[name] > 1 or name not in self.body.values:
            return False
        reads, is_named = self.reads[name], name in self.body.hints
        if value.type.optional and not isinstance(value, ir.Var | ir.Const) and (reads > 1 or is_named):
            return False  # only a name can be guarded
        is_read_next = reads == 1 and any(_always_reads(each, name) for each in following)
        if not is_pure(value):
            return is_read_next and not is_named and not _is_written_by(following[0], name)
        is_steady = name not in self.body.pinned and not self.body.pinned.intersection(ir.reads([value]))
        if not is_read_next and (not is_steady or ErrorKind.CHECK in failures([value])):
            return False
        if value.type == types.SCALAR and _is_conversion(value):
            return not any(
                isinstance(each, ir.Launch) and name in ir.reads([each]) for each in statements_in(self.block)
            )
        return not is_worth_a_name(value, reads, is_named=is_named)


def _is_conversion(value: ir.Expr) -> bool:
    return isinstance(value, ir.Apply) and value.builtin.name == "as Scalar"


def _assigned(statement: ir.Statement) -> list[str]:
    return [statement.target.name] if isinstance(statement, ir.Append) else list(ir.bound_by(statement))


def _always_reads(statement: ir.Statement, name: str) -> bool:
    """Whether the statement reads the name, and not under a condition or for each item of a list."""
    heads: list[ir.Node] = [statement.test] if isinstance(statement, ir.Require) else head_of(statement)
    for node in heads:
        if isinstance(node, ir.Var) and node.name == name:
            return True
        if isinstance(node, ir.Conditional | ir.Logic | ir.Comprehension):
            heads.append(ir.children(node)[0])
        else:
            heads += ir.children(node)
    return False


def _is_written_by(statement: ir.Statement, name: str) -> bool:
    """A launch or a write wants a name for what it may write to."""
    is_write = isinstance(statement, ir.Effect) and ir.written_arguments(statement.value)
    return isinstance(statement, ir.Launch) or bool(is_write)


def _straightened(block: ir.Block, kept: frozenset[str], carried: frozenset[str]) -> ir.Block:
    statements: list[ir.Statement] = []
    for statement in _with_copies_joined(block, kept):
        inside = kept | carried if isinstance(statement, ir.For) else kept
        statement = with_blocks(statement, partial(_straightened, kept=inside, carried=carried))
        statements += _branches(statement) if isinstance(statement, ir.If) else [statement]
        statements[-2:] = _last_two(tuple(statements[-2:]))
    return tuple(statements)


def _with_copies_joined(block: ir.Block, kept: frozenset[str]) -> ir.Block:
    """`a = f(); g(a); b = a` at the end of an arm as `b = f(); g(b)`."""
    for position in reversed(range(len(block))):
        match block[position]:
            case ir.Assign(name=name, value=ir.Var(name=source), type=kind) if source not in kept:
                before, after = block[:position], block[position + 1 :]
                first = next((i for i, each in enumerate(before) if _binds(each, source)), None)
                if first is None or source in ir.reads(after) or name in ir.reads(before[first:]):
                    continue
                if any(name in _assigned(each) for each in statements_in(before[first:])):
                    continue
                joined_block = tuple(_retyped(each, name, kind) for each in with_names(before, {source: name}))
                return _with_copies_joined((*joined_block, *after), kept)
    return block


def _binds(statement: ir.Statement, name: str) -> bool:
    """Whether the name starts here, or in both arms of this `if`."""
    if isinstance(statement, ir.If):
        return all(any(_binds(each, name) for each in arm) for arm in (statement.then, statement.otherwise))
    return isinstance(statement, ir.Assign | ir.Unpack) and name in ir.bound_by(statement)


def _retyped(statement: ir.Statement, name: str, kind: types.Type) -> ir.Statement:
    if isinstance(statement, ir.Assign) and statement.name == name:
        return replace(statement, type=kind)
    return with_blocks(statement, lambda block: tuple(_retyped(each, name, kind) for each in block))


def _branches(branch: ir.If) -> list[ir.Statement]:
    match branch.test, branch.then, branch.otherwise:
        case ir.Const(value=holds), then, otherwise:
            return list(then if holds else otherwise)
        case test, (ir.Assign() as first,), (ir.Assign() as second,) if first.name == second.name:
            if not ir.acts([first, second]) and not first.type.is_list:
                return [replace(first, value=chosen(test, first.value, second.value, first.type), span=branch.span)]
        case test, (ir.If(otherwise=()) as inner,), ():
            return [replace(branch, test=joined(ir.Connective.AND, test, inner.test), then=inner.then)]
        case ir.Apply(args=(_,)) as test, then, otherwise if otherwise and test.builtin.name == "not":
            if not isinstance(otherwise[0], ir.If):
                return [replace(branch, test=negated(test), then=otherwise, otherwise=then)]
    return [branch]


def _last_two(statements: ir.Block) -> ir.Block:
    """`check` does not know that `require(False, ...)` ends a way, so that is put first."""
    match statements:
        case (
            ir.If(otherwise=(), then=(*_, ir.Return() | ir.Finish())) as branch,
            ir.Require(test=ir.FALSE) as raising,
        ):
            return (replace(raising, test=branch.test), *branch.then)
        case (
            ir.If(otherwise=(), then=(ir.Return(value=ir.Const() as first),)) as branch,
            ir.Return(value=second) as last,
        ):
            if second is not None and second.type == types.BOOL and first.type == types.BOOL:
                return (replace(last, value=chosen(branch.test, first, second, types.BOOL)),)
    return statements
