"""Adds to a backend's steps the run-time copies that keep memory apart, where the alias analysis cannot prove it is.

- A write to what may be an input that is not mutated goes to a private copy.
- A write to what may be a copy of a mutated input is passed on to that input.
- An input that may be the out= target is copied, if the steps read it after they have begun to write the target.
- An output has a new tensor's strides, and shares no memory with an input or another output.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace

from opspec.lang import ir
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lang.records import record
from opspec.lang.types import TENSORS
from opspec.lower.blocks import each_statement
from opspec.lower.memory.aliases import Aliases, Context
from opspec.lower.memory.facts import Site, State, Use
from opspec.lower.memory.hazards import find_hazards
from opspec.lower.memory.helpers import as_output, noted, tensor_list, unshared, write_through
from opspec.lower.memory.names import FreshNames, renamed
from opspec.lower.memory.operands import (
    acting_call,
    arguments,
    copy_source,
    holds_tensors,
    is_view,
    with_arguments,
    with_sources,
)
from opspec.spec.model.backend import Backend
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.tensors import Output


def keep_apart(steps: ir.Block, op: Op, overload: Overload, form: Form, backend: Backend) -> ir.Block:
    lets = {name: rule.expr for name, rule in overload.lets.items()}
    names = FreshNames([*(param.name for param in form.params), *lets], [*steps, *lets.values()])
    context = Context(backend.kernels, op.callees)
    params = [_Argument(param.var, is_written=param.written_to, is_target=param.target) for param in form.params]
    # A `let` that holds tensors is followed as a local.
    local_of = {name: names.fresh(f"local_{name.strip('_')}") for name, value in lets.items() if holds_tensors(value)}
    if not local_of:
        return _Rewriter(steps, params, overload.outputs, names, context).rewritten()
    values = ir.Values({local: renamed(lets[name], local_of) for name, local in local_of.items()})
    body = values.place(renamed(steps, local_of))
    rewritten = _Rewriter(body, params, overload.outputs, names, context).rewritten()
    bindings = [each for each in body if isinstance(each, ir.Assign) and each.name in local_of.values()]
    if not all(binding in rewritten for binding in bindings):
        return rewritten
    # None of them needs a copy, so they are `let`s again.
    rest = tuple(statement for statement in rewritten if statement not in bindings)
    return renamed(rest, {local: name for name, local in local_of.items()})


def keep_function_apart(function: ir.Function, op: Op) -> ir.Block:
    """A function's parameters are to it what an op's inputs are, and those that it writes to are mutated."""
    params = [
        _Argument(ir.Var(param.type, param.name, param.type), is_written=index in function.writes)
        for index, param in enumerate(function.params)
    ]
    names = FreshNames([param.name for param in function.params], function.body)
    return _Rewriter(function.body, params, (), names, Context(op.kernels, op.callees)).rewritten()


def _private_copy(name: str, source: ir.Var, targets: Sequence[ir.Expr]) -> ir.Assign:
    value = tensor_list([source], source.span) if source.type.is_list and source.type.optional else source
    return ir.Assign(name, value.type, unshared(value, targets), span=source.span)


@record
class _Argument:
    """An input of a form, or a parameter of a function."""

    var: ir.Var
    is_written: bool
    is_target: bool = False


class _Rewriter:
    def __init__(
        self,
        steps: ir.Block,
        params: Sequence[_Argument],
        outputs: Sequence[Output],
        names: FreshNames,
        context: Context,
    ) -> None:
        self.steps = steps
        self.params = params
        self.outputs = outputs
        self.names = names
        self.targets = frozenset(param.var.name for param in params if param.is_target)
        self.aliases = Aliases(steps, [param.var.name for param in params if param.is_written], context)
        self.hazards = find_hazards(steps, self.aliases, self.targets)
        # The local that holds the followed copies at run time. Without any, it is never read.
        copies = names.fresh("copies") if self.hazards.followed else ""
        self.copies = ir.Var(TENSORS, copies, TENSORS, span=steps[0].span)

    def rewritten(self) -> ir.Block:
        block = self.block(self.steps)
        if self.hazards.followed:
            span = self.copies.span
            block = (ir.Assign(self.copies.name, TENSORS, ir.ListOf(TENSORS, (), span=span), span=span), *block)
        return self.with_inputs_kept(block)

    def inputs(self, names: Collection[str]) -> list[ir.Expr]:
        """The named inputs, in the order of the parameters."""
        return [param.var for param in self.params if param.var.name in names]

    def with_inputs_kept(self, block: ir.Block) -> ir.Block:
        """Makes the block read each endangered input through a local that shares no memory with the targets."""
        kept = [
            param.var for param in self.params if param.var.name in self.hazards.endangered and not param.is_written
        ]
        if not kept:
            return block
        local_of = {each.name: self.names.fresh(f"kept_{each.name.strip('_')}") for each in kept}
        targets = self.inputs(self.targets)
        copies = [_private_copy(local_of[each.name], each, targets) for each in kept]
        optional_lists = {each.name for each in kept if each.type.is_list and each.type.optional}

        def reading_copy(node: ir.Node) -> ir.Node:
            if isinstance(node, ir.CheckOverlap):  # it is about the caller's own tensors
                return renamed((node,), {local: name for name, local in local_of.items()})[0]
            if not isinstance(node, ir.Var) or node.name not in local_of:
                return node
            if node.name not in optional_lists:
                return replace(node, name=local_of[node.name])
            # No local is an optional list. The input itself says whether it is there.
            return node if node.type.optional else ir.Var(TENSORS, local_of[node.name], TENSORS, span=node.span)

        return (*copies, *ir.rewrite(block, reading_copy))

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(new for statement in block for new in self.statement(statement))

    def statement(self, node: ir.Statement) -> list[ir.Statement]:
        state = self.aliases.before(node)
        if isinstance(node, ir.If):
            return [replace(node, then=self.block(node.then), otherwise=self.block(node.otherwise))]
        if isinstance(node, ir.Finish):
            return [node] if self.targets else self.finish(node, state)
        if isinstance(node, ir.Launch | ir.OpCall) or acting_call(node):
            return self.write(node, state)
        private = id(node) in self.hazards.private
        if isinstance(node, ir.Unpack):
            value = self.value(node.value, state, private=False)
            return [replace(node, value=value), *(self.private_results(node, state) if private else ())]
        changed = with_arguments(node, [self.value(value, state, private=private) for value in arguments(node)])
        if isinstance(changed, ir.For):
            changed = replace(changed, body=self.block(changed.body))
        return [changed]

    def value(self, value: ir.Expr, state: State, *, private: bool) -> ir.Expr:
        """The value with its copies noted. If `private`, no read-only input's memory comes into it."""
        if not holds_tensors(value) or not (private or self.hazards.followed):
            return value
        is_followed = id(value) in self.hazards.followed
        # The copy is made before any view is taken, so that the view keeps its strides.
        passes_on = is_followed or is_view(value) or isinstance(value, ir.Conditional | ir.ListOf)
        changed = with_sources(value, lambda source: self.value(source, state, private=private and passes_on))
        if is_followed and isinstance(changed, ir.Apply | ir.Call):
            return self.with_original_noted(changed)
        if private and not passes_on:
            # What comes in by way of a local was made private where that was assigned.
            direct = {use.input for use in self.aliases.memory(value, state).uses if use.entry is None}
            if (read_only := self.inputs(direct - self.aliases.mutated)) and not value.type.members:
                return unshared(changed, read_only)
        return changed

    def with_original_noted(self, copy: ir.Apply | ir.Call) -> ir.Expr:
        position = self.aliases.copied_position(copy)
        args = [noted(arg, self.copies) if index == position else arg for index, arg in enumerate(copy.args)]
        return noted(replace(copy, args=tuple(args)), self.copies)

    def write(self, node: ir.Statement, state: State) -> list[ir.Statement]:
        """A statement that writes to some of its arguments, with what must come before and after it."""
        before: list[ir.Statement] = []
        after: list[ir.Statement] = []
        given = arguments(node)
        written = {index: self.aliases.memory(given[index], state) for index in self.aliases.written_positions(node)}
        values = [self.value(value, state, private=index in written) for index, value in enumerate(given)]
        for index, memory in written.items():
            if memory.copies & self.hazards.followed:
                values[index], name = self.named(values[index], before)
                after.append(write_through(name, self.copies))
        if overlapped := self.overlapped_by_copy(node, state):
            target, source = values
            values = [target, unshared(source, overlapped)]
        changed = with_arguments(node, values)
        if isinstance(changed, ir.Launch):
            strided = {index for index, memory in written.items() if memory.may_be_strided}
            changed = replace(changed, in_place=changed.in_place | strided)
        if id(node) in self.hazards.private:
            after += self.private_results(node, state)
        return [*before, changed, *after]

    def overlapped_by_copy(self, node: ir.Statement, state: State) -> list[ir.Expr]:
        """The mutated inputs that the source of a `copy_` may be, if it may be its own target in another order."""
        source = copy_source(node)
        if source is None:
            return []
        memory = self.aliases.memory(source, state)
        if not (memory.may_be_rearranged and memory.inputs & self.aliases.written_by(node, state).inputs):
            return []
        return self.inputs(memory.inputs & self.aliases.mutated)

    def private_results(self, call: ir.Statement, state: State) -> list[ir.Statement]:
        """Parts the results of a call from the read-only inputs that were passed to it."""
        passed = {name for value in arguments(call) for name in self.aliases.memory(value, state).inputs}
        read_only = self.inputs(passed - self.aliases.mutated)
        results = [
            ir.Var(kind, name, kind, span=call.span) for name, kind in ir.bound_by(call).items() if kind.holds_tensors
        ]
        return [ir.Assign(each.name, each.type, unshared(each, read_only), span=call.span) for each in results]

    def named(self, value: ir.Expr, assignments: list[ir.Statement]) -> tuple[ir.Expr, ir.Var]:
        """The value as a view of a name, and that name. It adds the name's assignment if one is needed."""
        if isinstance(value, ir.Apply) and is_view(value):
            viewed, *rest = value.args
            base, name = self.named(viewed, assignments)
            return replace(value, args=(base, *rest)), name
        if not isinstance(value, ir.Var):
            local = self.names.fresh("written")
            assignments.append(ir.Assign(local, value.type, value, span=value.span))
            value = ir.Var(value.type, local, value.type, span=value.span)
        return value, value

    def finish(self, node: ir.Finish, state: State) -> list[ir.Statement]:
        """Returns each output that the op makes as a tensor of its own."""
        positions = [index for index, output in enumerate(self.outputs) if not output.alias and not output.is_number]
        made = {index: self.aliases.memory(node.results[index], state) for index in positions}
        results = list(node.results)
        before: list[ir.Statement] = []
        settled: list[int] = []
        # Of two outputs that share memory, the one that was allocated keeps it.
        for index in sorted(made, key=lambda index: len(made[index].bindings)):
            memory = made[index]
            others = self.inputs({use.input for use in memory.uses if not self.was_made_private(use)})
            others += [node.results[other] for other in settled if made[other].bindings & memory.bindings]
            output = self.outputs[index]
            # Only the tensors that were allocated for it are known to have an output's own strides, or to be apart.
            is_allocated = {site for site, _ in memory.bindings} <= self.allocations
            if output.each and output.strides and not is_allocated:
                before += self.with_item_strides(output, others)
            elif others or memory.may_be_strided or ((output.strides or output.type.is_list) and not is_allocated):
                own = as_output(node.results[index], others, output.strides.expr if output.strides else None)
                if any(each.alias == output.name for each in self.outputs):  # which must return the same copy
                    before.append(ir.Assign(output.name, own.type, own, span=node.span))
                else:
                    results[index] = own
            settled.append(index)
        return [*before, replace(node, results=tuple(results))]

    @functools.cached_property
    def allocations(self) -> set[Site]:
        """The statements that make a tensor to an output's rules, or give a name no tensor at all."""
        sites = set()
        for statement in each_statement(self.steps):
            match statement:
                case ir.Allocate() | ir.Assign(value=ir.Const() | ir.ListOf(items=())):
                    sites.add(id(statement))
        return sites

    def with_item_strides(self, output: Output, others: Sequence[ir.Expr]) -> list[ir.Statement]:
        """Statements that give each item of a list output the strides of its turn of the output's loop."""
        assert output.each is not None and output.strides is not None
        assigned = ir.Var(TENSORS, output.name, TENSORS)
        name = self.names.fresh(f"laid_out_{output.name.strip('_')}")
        laid_out = ir.Var(TENSORS, name, TENSORS)
        item = built(BuiltinName.ITEM, assigned, built(BuiltinName.LEN, laid_out))
        append = ir.Append(laid_out, as_output(item, (), output.strides.expr), bounded=True)
        statements: ir.Block = (
            ir.Assign(name, TENSORS, ir.ListOf(TENSORS, ())),
            ir.For(output.each.name, output.each.source.expr, (append,)),
            ir.Assign(output.name, TENSORS, unshared(laid_out, others) if others else laid_out),
        )
        return list(ir.placed(statements, output.span))

    def was_made_private(self, use: Use) -> bool:
        return use.entry in self.hazards.private and use.input not in self.aliases.mutated
