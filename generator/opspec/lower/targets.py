"""Sends the outputs of an out= or in-place variant into the caller's tensors."""

from __future__ import annotations

from opspec.lang import ir
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lower.blocks import with_each_step
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import Form, Overload
from opspec.spec.model.tensors import holders


def resizes(overload: Overload, form: Form) -> list[ir.Statement]:
    """An out= target takes its output's shape. An in-place one must have it already, which a check sees to."""
    if form.kind is not FormKind.OUT:
        return []
    targets = holders(overload.outputs, form.params)
    return [ir.Resize(targets[output.name], output.shape.expr, span=output.span) for output in overload.outputs]


def copy_into_targets(steps: ir.Block, overload: Overload, form: Form) -> ir.Block:
    """Turns each assignment to an output into a copy, since the caller keeps the tensor that it passed."""
    if form.kind is FormKind.FUNCTIONAL:
        return steps
    targets = holders(overload.outputs, form.params)

    def copied(statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, ir.Assign) and statement.name in targets:
            return ir.Effect(built(BuiltinName.COPY, targets[statement.name], statement.value), span=statement.span)
        return statement

    return with_each_step(steps, copied)
