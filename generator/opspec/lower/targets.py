"""Sends the outputs of an out= or in-place variant into the caller's tensors."""

from __future__ import annotations

from dataclasses import replace

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lower.admission import requirements
from opspec.lower.blocks import with_each_step
from opspec.lower.memory.names import FreshNames
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Overload
from opspec.spec.model.targets import dtype_checks, same_shape
from opspec.spec.model.tensors import Output, holders


def resizes(overload: Overload, form: Form) -> list[ir.Statement]:
    """An out= target takes its output's shape. An in-place one must have it already, which a check sees to."""
    if form.kind is not FormKind.OUT:
        return []
    targets = holders(overload.outputs, form.params)
    statements: list[ir.Statement] = []
    for output in overload.outputs:
        if output.shape:
            resize = ir.Resize(targets[output.name], output.shape.expr, span=output.span)
            present = output.present_if
            statements.append(ir.If(present.expr, (resize,), (), span=output.span) if present else resize)
    return statements


def copy_into_targets(steps: ir.Block, overload: Overload, form: Form) -> ir.Block:
    """Turns each assignment to an output into a copy, since the caller keeps the tensor that it passed."""
    if form.kind is FormKind.FUNCTIONAL:
        return steps
    targets = holders(overload.outputs, form.params)
    outputs = {output.name: output for output in overload.outputs}
    names = FreshNames([*(param.name for param in form.params), *overload.lets], steps)

    def copied(statement: ir.Statement) -> list[ir.Statement]:
        if not (isinstance(statement, ir.Assign) and statement.name in targets):
            return [statement]
        output, target, value = outputs[statement.name], targets[statement.name], statement.value
        # The target has the size of the bound so far, and what is assigned may be smaller.
        is_bounded = output.shape is not None and any(
            name in overload.value_sizes for name in ir.reads([output.shape.expr])
        )
        if is_bounded and form.kind is FormKind.OUT:
            output = replace(output, shape=None)
        if not output.from_steps:
            return [ir.Effect(built(BuiltinName.COPY, target, value), span=statement.span)]
        span = statement.span or output.span
        if isinstance(value, ir.Apply) and value.builtin.name in (BuiltinName.NEW_EMPTY, BuiltinName.EMPTY):
            *_, shape, dtype = value.args
            return _fitted(form, output, target, shape, dtype, span)
        result = ir.Var(types.TENSOR, names.fresh(f"new_{output.name.strip('_')}"), types.TENSOR, span=span)
        shape, dtype = built(BuiltinName.SHAPE, result), built(BuiltinName.DTYPE, result)
        return [
            ir.Assign(result.name, types.TENSOR, value, span=span),
            *_fitted(form, output, target, shape, dtype, span),
            ir.Effect(built(BuiltinName.COPY, target, result), span=span),
        ]

    return with_each_step(steps, copied)


def _fitted(
    form: Form, output: Output, target: ir.Var, shape: ir.Expr, dtype: ir.Expr, span: Span
) -> list[ir.Statement]:
    """Holds the target to whichever of the output's shape and dtype only the steps know."""
    assert form.variant is not None
    checks = list(dtype_checks(form.variant, target, ir.Rule(dtype, "", span), span)) if output.dtype is None else []
    if output.shape is None and form.kind is FormKind.INPLACE:
        checks.append(same_shape(target, ir.Rule(shape, "", span), span))
    statements = requirements(checks)
    if output.shape is None and form.kind is FormKind.OUT:
        tensors = [param for param in form.params if param.type.base is BaseType.TENSOR and param.name != target.name]
        read = tuple(param.var for param in tensors if not param.written_to)
        written = tuple(param.var for param in tensors if param.written_to)
        statements += [ir.CheckOverlap(target, shape, read, written, span=span), ir.Resize(target, shape, span=span)]
    return statements
