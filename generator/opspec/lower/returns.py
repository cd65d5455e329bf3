"""Makes every way through the steps end by returning the op's outputs."""

from __future__ import annotations

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lower.blocks import always_leaves, with_each_step
from opspec.spec.model.op import Form, Overload
from opspec.spec.model.tensors import Output, holders


def with_final_return(steps: ir.Block, span: Span) -> ir.Block:
    """Adds the `return` that steps may leave out at their end."""
    return steps if always_leaves(steps) else (*steps, ir.Finish((), span=span))


def return_outputs(steps: ir.Block, overload: Overload, form: Form) -> ir.Block:
    """Fills in what each `return` gives."""
    held_in = holders(overload.outputs, form.params)
    results = tuple(_result(output, held_in[output.name]) for output in overload.outputs)

    def filled(statement: ir.Statement) -> list[ir.Statement]:
        return [ir.Finish(results, span=statement.span) if isinstance(statement, ir.Finish) else statement]

    return with_each_step(steps, filled)


def _result(output: Output, holder: ir.Var) -> ir.Expr:
    """An alias's input is always there, so the test for its presence is made as it is returned."""
    if output.alias and output.present_if:
        optional = types.TENSOR.or_none
        return ir.Conditional(
            type=optional,
            test=output.present_if.expr,
            then=holder,
            otherwise=ir.Const(optional, None, span=output.span),
            span=output.span,
        )
    return holder
