"""Allocates the outputs of a functional form.

An output is allocated before the first step, unless the steps assign it. Then it is allocated only on the paths that
read it or return it before they have assigned it, so that no memory is taken just to be dropped.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from opspec.lang import ir
from opspec.lower.blocks import always_leaves, each_statement, hands_over
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.backend import Backend
from opspec.spec.model.op import Form, Overload
from opspec.spec.model.tensors import Output


def allocate_outputs(steps: ir.Block, overload: Overload, form: Form, backend: Backend) -> ir.Block:
    if form.kind is not FormKind.FUNCTIONAL:
        return steps
    outputs = [output for output in overload.outputs if not output.alias]
    placer = _Placer({output.name: _allocation(output, backend.formats.get(output.name)) for output in outputs})
    deferred = _deferred(outputs, steps)
    at_once = placer.allocate({output.name for output in outputs} - deferred)
    return (*at_once, *placer.block(steps))


def _allocation(output: Output, tensor_format: ir.Rule | None) -> ir.Block:
    """The statements that give an output its first value. There are none if the steps must assign it."""
    span, declared = output.span, output.rule_type
    absent = ir.Assign(output.name, declared, ir.Const(declared, None, span=span), span=span)
    if output.value:
        return (ir.Assign(output.name, declared, output.value.expr, span=span),)
    if output.allocated_shape is None or output.dtype is None:
        return (absent,) if output.left_out_by_steps else ()
    allocate = ir.Allocate(
        name=output.name,
        shape=output.allocated_shape,
        dtype=output.dtype.expr,
        format=tensor_format.expr if tensor_format else None,
        strides=output.strides.expr if output.strides else None,
        appends=output.each is not None,
        span=span,
    )
    if output.each:
        empty = ir.Assign(output.name, declared, ir.ListOf(declared, (), span=span), span=span)
        return empty, ir.For(output.each.name, output.each.source.expr, (allocate,), span=span)
    if output.present_if is None or not output.may_be_none:
        return (allocate,)
    return absent, ir.If(output.present_if.expr, (allocate,), (), span=span)


def _deferred(outputs: Sequence[Output], steps: ir.Block) -> set[str]:
    """The outputs whose allocation waits. One that may be absent waits only if it is assigned outside any branch."""
    statements = list(each_statement(steps))
    if any(map(hands_over, statements)):
        return {output.name for output in outputs}
    somewhere, at_top_level = _assigned(statements), _assigned(steps)
    return {output.name for output in outputs if output.name in (at_top_level if output.present_if else somewhere)}


def _assigned(statements: Iterable[ir.Statement]) -> set[str]:
    return {name for statement in statements for name in ir.bound_by(statement)}


class _Placer:
    """Walks the steps in order, and knows at each point which outputs have no tensor yet."""

    def __init__(self, allocations: dict[str, ir.Block]) -> None:
        self.allocations = allocations
        self.missing = frozenset(allocations)

    def allocate(self, names: Collection[str]) -> list[ir.Statement]:
        """Allocates those of the names that are missing, in the order of the outputs."""
        needed = [name for name in self.allocations if name in names and name in self.missing]
        self.missing = self.missing.difference(needed)
        return [statement for name in needed for statement in self.allocations[name]]

    def block(self, block: ir.Block) -> ir.Block:
        placed: list[ir.Statement] = []
        for statement in block:
            placed += self.statement(statement) if self.missing else [statement]
        return tuple(placed)

    def statement(self, statement: ir.Statement) -> list[ir.Statement]:
        if isinstance(statement, ir.If):
            return self.branch(statement)
        if isinstance(statement, ir.For):
            return self.loop(statement)
        if isinstance(statement, ir.Finish):
            return [*self.allocate(self.missing), statement]
        before = self.allocate(set(ir.reads([statement])))
        self.missing -= _assigned([statement])
        return [*before, statement]

    def branch(self, branch: ir.If) -> list[ir.Statement]:
        """If both arms go on, each ends by allocating the outputs that only the other has."""
        before = self.allocate(set(ir.reads([branch.test])))
        missing_at_start = self.missing
        then, missing_after_then = self.arm(branch.then, missing_at_start)
        otherwise, missing_after_otherwise = self.arm(branch.otherwise, missing_at_start)
        if always_leaves(then):
            self.missing = missing_after_otherwise
        elif always_leaves(otherwise):
            self.missing = missing_after_then
        else:
            self.missing = missing_after_then
            then = (*then, *self.allocate(missing_after_then - missing_after_otherwise))
            self.missing = missing_after_otherwise
            otherwise = (*otherwise, *self.allocate(missing_after_otherwise - missing_after_then))
        return [*before, replace(branch, then=then, otherwise=otherwise)]

    def arm(self, block: ir.Block, missing: frozenset[str]) -> tuple[ir.Block, frozenset[str]]:
        """A nested block with its allocations, and the outputs that are still missing at its end."""
        self.missing = missing
        return self.block(block), self.missing

    def loop(self, loop: ir.For) -> list[ir.Statement]:
        """The body may run many times or never, so whatever it reads or assigns is allocated first."""
        before = self.allocate({*ir.reads([loop]), *_assigned(each_statement(loop.body))})
        missing_at_start = self.missing
        body = self.block(loop.body)
        self.missing = missing_at_start
        return [*before, replace(loop, body=body)]
