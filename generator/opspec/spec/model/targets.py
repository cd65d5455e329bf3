"""The checks that hold an out= or in-place variant's targets to its outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built, negation
from opspec.lang.unparse.expressions import rule_text
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.checks import Check, CheckOrigin
from opspec.spec.model.op import TargetDtype, Variant
from opspec.spec.model.tensors import Input, Output


def target_checks(
    kind: FormKind, variant: Variant, params: Sequence[Input], outputs: Sequence[Output], span: Span
) -> Iterator[Check]:
    """Holds each target to its output's rules, except where the rule is the target's own shape or dtype."""
    targets = [param for param in params if param.target]
    for target, output in zip(targets, outputs, strict=True):
        if output.each:
            yield from _item_checks(target, output, span)
            continue
        if kind is FormKind.INPLACE and output.shape and output.shape.expr != built(BuiltinName.SHAPE, target.var):
            yield same_shape(target.var, output.shape, span)
        if output.dtype and output.dtype.expr != built(BuiltinName.DTYPE, target.var):
            checks = dtype_checks(variant, target.var, output.dtype, span)
            yield from (_only_if(output.present_if, check) for check in checks)


def target_shape(output: Output, target: ir.Var) -> ir.Expr | None:
    """What an out= target is resized to. That of an absent output is left as it is."""
    if output.shape is None or output.present_if is None:
        return output.allocated_shape
    own = built(BuiltinName.SHAPE, target)
    return ir.Conditional(types.INTS, output.present_if.expr, output.shape.expr, own, span=output.span)


def _only_if(condition: ir.Rule | None, check: Check) -> Check:
    if condition is None:
        return check
    test = ir.Logic(types.BOOL, ir.Connective.OR, (negation(condition.expr), check.rule.expr), span=check.rule.span)
    return replace(check, rule=ir.Rule(test, f"not ({condition.text}) or {check.rule.text}", check.rule.span))


def dtype_checks(variant: Variant, target: ir.Var, dtype: ir.Rule, span: Span) -> Iterator[Check]:
    if variant.dtype is TargetDtype.SAME:
        yield _same_dtype(target, dtype, span)
    elif variant.dtype is TargetDtype.CASTABLE:
        yield _castable_dtype(target, dtype, span)


def _item_checks(target: Input, output: Output, span: Span) -> Iterator[Check]:
    """The output's loop runs over the target's items."""
    assert output.each is not None
    item = ir.Var(types.TENSOR, output.each.name, types.TENSOR, span=span)
    for key, rule in ((BuiltinName.SHAPE, output.shape), (BuiltinName.DTYPE, output.dtype)):
        if rule and rule.expr != built(key, item):
            equal = built(BuiltinName.EQUAL, built(key, item), rule.expr)
            test = ir.Comprehension(types.BOOL, ir.Reduction.ALL, item.name, target.var, None, equal, span=span)
            message = f"each item of {target.name} must have the result's {key.removeprefix('.')}"
            yield Check(ir.Rule(test, rule_text(test), span), (message,), CheckOrigin.TARGET)


def same_shape(target: ir.Var, wanted: ir.Rule, span: Span) -> Check:
    shape = built(BuiltinName.SHAPE, target)
    rule = ir.Rule(built(BuiltinName.EQUAL, shape, wanted.expr), f"{target.name}.shape == {wanted.text}", span)
    message = (f"{target.name} has the shape ", shape, ", but the result has ", wanted.expr)
    return Check(rule, message, CheckOrigin.TARGET)


def _same_dtype(target: ir.Var, wanted: ir.Rule, span: Span) -> Check:
    dtype = built(BuiltinName.DTYPE, target)
    rule = ir.Rule(built(BuiltinName.EQUAL, dtype, wanted.expr), f"{target.name}.dtype == {wanted.text}", span)
    if isinstance(wanted.expr, ir.Const):
        return Check(rule, (f"{target.name} must be {wanted.expr.value}, but is ", dtype), CheckOrigin.TARGET)
    return Check(rule, (f"{target.name} must be ", wanted.expr, ", but is ", dtype), CheckOrigin.TARGET)


def _castable_dtype(target: ir.Var, result: ir.Rule, span: Span) -> Check:
    dtype = built(BuiltinName.DTYPE, target)
    rule = ir.Rule(
        built(BuiltinName.CAN_CAST, result.expr, dtype), f"can_cast({result.text}, {target.name}.dtype)", span
    )
    message = ("the result is ", result.expr, f", which cannot be cast to {target.name}'s ", dtype)
    return Check(rule, message, CheckOrigin.TARGET)
