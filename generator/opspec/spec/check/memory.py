"""Adds to a backend's steps the run-time copies that keep memory apart, where the alias analysis cannot prove it is.

- A write to what may be an input that is not mutated goes to a private copy.
- A write to what may be a copy of a mutated input is passed on to that input.
- An input that may be the out= target is copied, if the steps read it after they have begun to write the target.
- An output has a new tensor's strides, and shares no memory with an input or another output.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from opspec.lang import ir, types
from opspec.lang.builtin_table import AS_OUTPUT, EACH_UNSHARED, NOTED, UNSHARED, WRITE_THROUGH
from opspec.lang.builtins import Sharing
from opspec.lang.check.conversions import built
from opspec.lang.types import TENSOR, TENSORS
from opspec.spec.check.aliases import (
    Aliases,
    Context,
    Memory,
    Site,
    State,
    arguments,
    holds_tensors,
    result_of,
)
from opspec.spec.model.op import Input, Output

_Tree = TypeVar("_Tree", ir.Expr, ir.Block)
_VIEWS = (Sharing.VIEW, Sharing.REARRANGED)


def keep_apart(
    steps: ir.Block, params: Sequence[Input], outputs: Sequence[Output], lets: Mapping[str, ir.Expr], context: Context
) -> ir.Block:
    names = _Names([*(param.name for param in params), *lets], [*steps, *lets.values()])
    # A `let` that holds tensors is followed as a local.
    locals_ = {name: names.fresh(f"local_{name.strip('_')}") for name, value in lets.items() if holds_tensors(value)}
    if not locals_:
        return _Rewriter(steps, params, outputs, names, context).rewritten()
    values = ir.Values({local: _renamed(lets[name], locals_) for name, local in locals_.items()})
    body = values.place(_renamed(steps, locals_))
    rewritten = _Rewriter(body, params, outputs, names, context).rewritten()
    bindings = [each for each in body if isinstance(each, ir.Assign) and each.name in locals_.values()]
    if not all(binding in rewritten for binding in bindings):
        return rewritten
    # None of them needs a copy, so they are `let`s again.
    rest = tuple(statement for statement in rewritten if statement not in bindings)
    return _renamed(rest, {local: name for name, local in locals_.items()})


class _Names:
    def __init__(self, given: Sequence[str], roots: Sequence[ir.Node]) -> None:
        self.given, self.roots = given, roots

    @functools.cached_property
    def taken(self) -> set[str]:
        named = ir.Var | ir.Assign | ir.For | ir.Comprehension
        used = {node.name for node in ir.walk(self.roots) if isinstance(node, named)}
        return {*self.given, *used, *ir.functions(self.roots)}

    def fresh(self, wanted: str) -> str:
        name, count = wanted, 1
        while name in self.taken:
            count += 1
            name = f"{wanted}{count}"
        self.taken.add(name)
        return name


def tensor_list(values: Sequence[ir.Expr]) -> ir.Expr:
    """One list of these tensors, optional tensors and lists."""
    lists = [value for value in values if value.type == TENSORS]
    single = tuple(value for value in values if value.type != TENSORS)
    if single or not lists:
        lists.insert(0, ir.ListOf(TENSORS, single))
    return functools.reduce(lambda first, second: built("+", first, second), lists)


def as_output(value: ir.Expr, others: Sequence[ir.Expr]) -> ir.Expr:
    return ir.Apply(value.type, AS_OUTPUT, (value, tensor_list(others)))


def _unshared(value: ir.Expr, others: Sequence[ir.Expr]) -> ir.Expr:
    return ir.Apply(value.type, EACH_UNSHARED if value.type == TENSORS else UNSHARED, (value, tensor_list(others)))


def _with_arguments(statement: ir.Statement, values: Sequence[ir.Expr]) -> ir.Statement:
    match statement:
        case ir.Launch() | ir.OpCall():
            return replace(statement, args=tuple(values))
        case ir.Effect(value=ir.Apply() as write):
            return ir.Effect(replace(write, args=tuple(values)))
        case ir.Assign() | ir.Append():
            return replace(statement, value=values[0])
        case ir.For():
            return replace(statement, source=values[0])
    return statement


def _with_parts(value: ir.Expr, change: Callable[[ir.Expr], ir.Expr]) -> ir.Expr:
    """The value with a change to each expression that it takes its tensors from."""
    match value:
        case ir.Apply(args=args) | ir.Call(args=args):
            return replace(value, args=tuple(map(change, args)))
        case ir.ListOf(items=items):
            return replace(value, items=tuple(map(change, items)))
        case ir.Conditional(then=then, otherwise=otherwise):
            return replace(value, then=change(then), otherwise=change(otherwise))
        case ir.Comprehension(source=source, item=item):
            return replace(value, source=change(source), item=change(item))
    return value


def _renamed(tree: _Tree, names: dict[str, str]) -> _Tree:
    def rename(node: ir.Node) -> ir.Node:
        return replace(node, name=names.get(node.name, node.name)) if isinstance(node, ir.Var) else node

    return ir.rewrite(tree, rename)


def _statements(block: ir.Block) -> Iterator[ir.Statement]:
    for statement in block:
        yield statement
        if isinstance(statement, ir.If):
            yield from _statements((*statement.then, *statement.otherwise))
        elif isinstance(statement, ir.For):
            yield from _statements(statement.body)


def _tensors_read(value: ir.Expr) -> Iterator[ir.Var]:
    """The names whose elements the value depends on. A shape or a dtype depends on none."""
    if not holds_tensors(value) or result_of(value) is Sharing.NEW:
        return
    match value:
        case ir.Var():
            yield value
        case ir.Apply(args=parts) | ir.Call(args=parts) | ir.ListOf(items=parts):
            for part in parts:
                yield from _tensors_read(part)
        case ir.Conditional(then=first, otherwise=second) | ir.Comprehension(source=first, item=second):
            yield from _tensors_read(first)
            yield from _tensors_read(second)


class _Rewriter:
    def __init__(
        self, steps: ir.Block, params: Sequence[Input], outputs: Sequence[Output], names: _Names, context: Context
    ) -> None:
        self.steps, self.params, self.outputs, self.fresh = steps, params, outputs, names.fresh
        self.targets = frozenset(param.name for param in params if param.target)
        self.aliases = Aliases(steps, [param.name for param in params if param.written_to], context)
        self.private: set[Site] = set()  # where a read-only input's memory gets a name through which it is written
        self.followed: set[Site] = set()  # the possible copies of a mutated input that are written
        self.endangered: set[str] = set()  # inputs that a write to a target could spoil before they are read
        copied_back: set[Site] = set()
        for statement in _statements(steps):
            state = self.aliases.before(statement)
            written = self.aliases.written_by(statement, state)
            self.private |= {use.entry for use in written.uses if use.entry and use.input not in self.aliases.mutated}
            self.followed |= written.copies
            if written.inputs & self.aliases.mutated and (source := self.copy_source(statement, state)):
                copied_back |= source.copies - written.copies
            if self.targets:
                self.note_reads(statement, state, writes_target=bool(written.inputs & self.targets))
        self.followed -= copied_back
        self.copies = ir.Var(TENSORS, self.fresh("copies") if self.followed else "", TENSORS)

    def copy_source(self, statement: ir.Statement, state: State) -> Memory | None:
        match statement:
            case ir.Effect(value=ir.Apply(builtin=builtin, args=(_, source))) if builtin.name == ".copy_()":
                return self.aliases.memory(source, state)
        return None

    def note_reads(self, statement: ir.Statement, state: State, *, writes_target: bool) -> None:
        for value in arguments(statement):
            if state.written & self.targets:
                for name in _tensors_read(value):
                    self.endangered |= self.aliases.memory(name, state).inputs
            elif writes_target and (memory := self.aliases.memory(value, state)).may_be_rearranged:
                self.endangered |= memory.inputs

    def inputs(self, names: Collection[str]) -> list[ir.Expr]:
        return [param.var for param in self.params if param.name in names]

    def read_only(self, memory: Memory) -> list[ir.Expr]:
        """The inputs that are not mutated, and whose memory comes in directly and not by way of a local."""
        return self.inputs({use.input for use in memory.uses if use.entry is None} - self.aliases.mutated)

    def rewritten(self) -> ir.Block:
        block = self.block(self.steps)
        if self.followed:
            block = (ir.Assign(self.copies.name, TENSORS, ir.ListOf(TENSORS, ())), *block)
        return self.with_inputs_kept(block)

    def with_inputs_kept(self, block: ir.Block) -> ir.Block:
        kept = [param.var for param in self.params if param.name in self.endangered and not param.written_to]
        if not kept:
            return block
        names = {input.name: self.fresh(f"kept_{input.name.strip('_')}") for input in kept}
        copies = [ir.Assign(names[each.name], each.type, _unshared(each, self.inputs(self.targets))) for each in kept]
        return (*copies, *_renamed(block, names))

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(new for statement in block for new in self.statement(statement))

    def statement(self, node: ir.Statement) -> list[ir.Statement]:
        state = self.aliases.before(node)
        match node:
            case ir.If():
                return [replace(node, then=self.block(node.then), otherwise=self.block(node.otherwise))]
            case ir.Finish():
                return [node if self.targets else self.finish(node, state)]
            case ir.Launch() | ir.Effect() | ir.OpCall():
                return self.write(node, state)
        values = [self.value(value, state, private=id(node) in self.private) for value in arguments(node)]
        changed = _with_arguments(node, values)
        return [replace(changed, body=self.block(changed.body)) if isinstance(changed, ir.For) else changed]

    def value(self, value: ir.Expr, state: State, *, private: bool) -> ir.Expr:
        """The value with its copies noted. If `private`, no read-only input's memory comes into it."""
        if not holds_tensors(value) or not (private or self.followed):
            return value
        is_followed = id(value) in self.followed
        # The copy is made before any view is taken, so that the view keeps its strides.
        passes_on = is_followed or result_of(value) in _VIEWS or isinstance(value, ir.Conditional | ir.ListOf)
        changed = _with_parts(value, lambda part: self.value(part, state, private=private and passes_on))
        if is_followed and isinstance(value, ir.Apply | ir.Call) and isinstance(changed, ir.Apply | ir.Call):
            position = self.aliases.copied_position(value)
            args = [self.noted(arg) if index == position else arg for index, arg in enumerate(changed.args)]
            return self.noted(replace(changed, args=tuple(args)))
        if private and not passes_on and (inputs := self.read_only(self.aliases.memory(value, state))):
            return _unshared(changed, inputs)
        return changed

    def noted(self, value: ir.Expr) -> ir.Expr:
        return ir.Apply(TENSOR, NOTED, (value, self.copies))

    def write(self, node: ir.Launch | ir.Effect | ir.OpCall, state: State) -> list[ir.Statement]:
        before: list[ir.Statement] = []
        after: list[ir.Statement] = []
        values, strided = [], set()
        positions = self.aliases.written_positions(node)
        for index, given in enumerate(arguments(node)):
            value = self.value(given, state, private=index in positions)
            memory = self.aliases.memory(given, state) if index in positions else Memory()
            if memory.copies & self.followed:
                value, name = self.named(value, before)
                after.append(ir.Effect(ir.Apply(types.VOID, WRITE_THROUGH, (name, self.copies))))
            if memory.may_be_strided:
                strided.add(index)
            values.append(value)
        source = self.copy_source(node, state)
        if source and source.may_be_rearranged and source.inputs & self.aliases.written_by(node, state).inputs:
            values[1] = _unshared(values[1], self.inputs(source.inputs & self.aliases.mutated))
        changed = _with_arguments(node, values)
        if isinstance(changed, ir.Launch):
            changed = replace(changed, in_place=changed.in_place | strided)
        if isinstance(node, ir.OpCall) and id(node) in self.private:
            passed = {name for value in node.args for name in self.aliases.memory(value, state).inputs}
            for result in (ir.Var(TENSOR, name, TENSOR) for name in node.targets if name != "_"):
                private = _unshared(result, self.inputs(passed - self.aliases.mutated))
                after.append(ir.Assign(result.name, TENSOR, private))
        return [*before, changed, *after]

    def named(self, value: ir.Expr, assignments: list[ir.Statement]) -> tuple[ir.Expr, ir.Var]:
        """The value as a view of a name, and that name. It adds the name's assignment if one is needed."""
        if isinstance(value, ir.Apply) and value.builtin.sharing in _VIEWS:
            base, name = self.named(value.args[0], assignments)
            return replace(value, args=(base, *value.args[1:])), name
        if not isinstance(value, ir.Var):
            local = self.fresh("written")
            assignments.append(ir.Assign(local, value.type, value))
            value = ir.Var(value.type, local, value.type)
        return value, value

    def finish(self, node: ir.Finish, state: State) -> ir.Finish:
        made = {index: self.aliases.memory(node.results[index], state) for index in self.made_positions()}
        results = list(node.results)
        settled: list[int] = []
        # Of two outputs that share memory, the one that was allocated keeps it.
        for index in sorted(made, key=lambda index: len(made[index].bindings)):
            memory = made[index]
            others = self.inputs(
                {use.input for use in memory.uses if use.entry not in self.private or use.input in self.aliases.mutated}
            )
            others += [node.results[other] for other in settled if made[other].bindings & memory.bindings]
            if others or memory.may_be_strided:
                results[index] = as_output(node.results[index], others)
            settled.append(index)
        return ir.Finish(tuple(results))

    def made_positions(self) -> list[int]:
        return [index for index, output in enumerate(self.outputs) if not output.alias]
