"""What an out= or in-place variant adds to its overload: a name, the caller's tensors, and checks on them."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opspec.diagnostics import Span, fault
from opspec.lang import ir
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.checks import Check, CheckOrigin
from opspec.spec.model.op import TargetDtype, Variant
from opspec.spec.model.schema import SchemaType
from opspec.spec.model.tensors import Input, Output
from opspec.spec.read.fields import VARIANT_FIELDS
from opspec.spec.read.nodes import Table

# What PyTorch's schema parser takes for a keyword, and the attributes that an op has beside its overloads.
_NOT_OVERLOADS = {*keyword.kwlist, "NoneType", "Ellipsis", "op", "overloads"}
_TARGET = SchemaType.parse("Tensor(a!)")


def overload_name(text: Text) -> str:
    """The name as the model has it, which is empty for `default`."""
    if not re.fullmatch(r"(?!.*__)[A-Za-z][A-Za-z0-9_]{0,59}", text.value) or text.value in _NOT_OVERLOADS:
        advice = "use letters, digits and `_`, and no keyword"
        raise fault("bad-name", f"`{text.value}` cannot be an overload's name", text.span, advice)
    return "" if text.value == "default" else text.value


def variant_name(kind: FormKind, overload: Table, own_name: str) -> str:
    """Unless the spec names it, an out= variant is `out`, and an in-place one is named as its overload is."""
    spelled = overload.text(kind) or overload.table(kind).text("overload")
    if spelled is not None and spelled.value.lower() != "true":
        return overload_name(spelled)
    return "out" if kind is FormKind.OUT else own_name


def read_variant(kind: FormKind, table: Table) -> Variant:
    usual = TargetDtype.SAME if kind is FormKind.OUT else TargetDtype.CASTABLE
    return Variant(TargetDtype(table.string("dtype", usual)), frozenset(table.entries.keys() & VARIANT_FIELDS.keys()))


def with_targets(kind: FormKind, inputs: Sequence[Input], outputs: Sequence[Output], span: Span) -> list[Input]:
    """The variant's parameters."""
    if not outputs or any(output.present_if or output.alias for output in outputs):
        advice = "write the variant as an overload of its own"
        raise fault("bad-value", f"`{kind}` needs outputs that are always present and are not aliases", span, advice)
    if kind is FormKind.OUT:
        return [*inputs, *(Input(output.name, _TARGET, output.span, keyword=True, target=True) for output in outputs)]
    first, *others = inputs
    if len(outputs) != 1 or not first.is_plain_tensor or first.keyword:
        advice = "mark the inputs that it writes as `mutated` instead"
        raise fault("bad-value", "`inplace` needs one output, and a tensor as the first input", span, advice)
    return [replace(first, type=_TARGET, target=True, cpu_scalar=False), *others]


def target_checks(
    kind: FormKind, variant: Variant, params: Sequence[Input], outputs: Sequence[Output], span: Span
) -> Iterator[Check]:
    """Holds each target to its output's rules, except where the rule is the target's own shape or dtype."""
    targets = [param for param in params if param.target]
    for target, output in zip(targets, outputs, strict=True):
        if kind is FormKind.INPLACE and output.shape.expr != built(BuiltinName.SHAPE, target.var):
            yield _same_shape(target, output.shape, span)
        if output.dtype.expr == built(BuiltinName.DTYPE, target.var):
            continue
        if variant.dtype is TargetDtype.SAME:
            yield _same_dtype(target, output.dtype, span)
        elif variant.dtype is TargetDtype.CASTABLE:
            yield _castable_dtype(target, output.dtype, span)


def _same_shape(target: Input, wanted: ir.Rule, span: Span) -> Check:
    shape = built(BuiltinName.SHAPE, target.var)
    rule = ir.Rule(built(BuiltinName.EQUAL, shape, wanted.expr), f"{target.name}.shape == {wanted.text}", span)
    message = (f"{target.name} has the shape ", shape, ", but the result has ", wanted.expr)
    return Check(rule, message, CheckOrigin.TARGET)


def _same_dtype(target: Input, wanted: ir.Rule, span: Span) -> Check:
    dtype = built(BuiltinName.DTYPE, target.var)
    rule = ir.Rule(built(BuiltinName.EQUAL, dtype, wanted.expr), f"{target.name}.dtype == {wanted.text}", span)
    if isinstance(wanted.expr, ir.Const):
        return Check(rule, (f"{target.name} must be {wanted.expr.value}, but is ", dtype), CheckOrigin.TARGET)
    return Check(rule, (f"{target.name} must be ", wanted.expr, ", but is ", dtype), CheckOrigin.TARGET)


def _castable_dtype(target: Input, result: ir.Rule, span: Span) -> Check:
    dtype = built(BuiltinName.DTYPE, target.var)
    rule = ir.Rule(
        built(BuiltinName.CAN_CAST, result.expr, dtype), f"can_cast({result.text}, {target.name}.dtype)", span
    )
    message = ("the result is ", result.expr, f", which cannot be cast to {target.name}'s ", dtype)
    return Check(rule, message, CheckOrigin.TARGET)
