"""Writes a checked op back as a spec. Checking that text gives an equal op."""

from __future__ import annotations

import string

from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.backend import Backend
from opspec.spec.model.checks import Check, CheckOrigin
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Form, Op, Overload, TargetDtype
from opspec.spec.model.tensors import Input, Output
from opspec.spec.unparse.calls import callees_of
from opspec.spec.unparse.drafts import (
    BackendDraft,
    CheckDraft,
    FallbackDraft,
    FormDraft,
    GradientDraft,
    InputDraft,
    NewTensor,
    OpDraft,
    OutputDraft,
    OverloadDraft,
)
from opspec.spec.unparse.ops import spec_text

_USUAL_TARGET_DTYPES = {FormKind.OUT: TargetDtype.SAME, FormKind.INPLACE: TargetDtype.CASTABLE}


def op_text(op: Op) -> str:
    draft = OpDraft(
        name=op.name,
        doc=op.doc,
        aten=op.aten,
        overloads=[_overload(overload, is_aten=op.aten) for overload in op.overloads],
        waivers={warning: waiver.reason for warning, waiver in op.waivers.items()},
        callees=callees_of(op.kernels, op.callees),
    )
    return spec_text(draft)


def _overload(overload: Overload, *, is_aten: bool) -> OverloadDraft:
    annotated = [each.name for each in overload.inputs if each.type.annotated]
    aliases = dict(zip(annotated, string.ascii_lowercase, strict=False))
    derived = {*overload.dimensions, *overload.value_sizes}
    is_symint = overload.forms[0].symint
    is_symint_by_default = not is_aten and any(each.type.base is BaseType.SYM_INT for each in overload.inputs)
    return OverloadDraft(
        name=overload.name,
        doc=overload.doc,
        inputs=[_input(each, aliases.get(each.name, "")) for each in overload.inputs],
        where=[rule.expr for rule in overload.where],
        examples=[example.text for example in overload.examples],
        sizes={name: sizes for name, sizes in overload.dimensions.items() if sizes},
        # The checker makes the dimensions' rules from the shape patterns.
        lets={name: rule.expr for name, rule in overload.lets.items() if name not in derived},
        value_sizes={name: overload.lets[name].expr for name in overload.value_sizes},
        symint=None if is_symint == is_symint_by_default else is_symint,
        autocast=overload.autocast,
        unsupported=overload.unsupported,
        outputs=[_output(output) for output in overload.outputs],
        named_outputs=overload.named_outputs,
        forms=[_form(form) for form in overload.forms],
        open_domain=overload.open_domain,
        reference="kernels" if overload.follows_kernels else _python(overload.reference),
        oracle=_python(overload.oracle),
        prepare=_python(overload.prepare),
        canonical=_python(overload.canonical),
        tolerance=overload.tolerance,
        backward=[GradientDraft(gradient.inputs, gradient.value) for gradient in overload.backward],
    )


def _python(code: Code | str | None) -> str:
    return code.text if isinstance(code, Code) else code or ""


def _expr(rule: ir.Rule | None) -> ir.Expr | None:
    return None if rule is None else rule.expr


def _input(declared: Input, alias: str) -> InputDraft:
    return InputDraft(
        name=declared.schema_name,
        type=declared.type,
        alias=alias,
        default=declared.default_text,
        keyword=declared.keyword,
        doc=declared.doc,
        like=declared.like or "",
        domain=declared.stated_domain,
        values=declared.values,
        samples=declared.samples,
        mutated=_expr(declared.mutated),
        cpu_scalar=declared.cpu_scalar and not declared.takes_number,
        takes_number=declared.takes_number,
        on_host=declared.on_host,
        on_device=declared.on_device,
        differentiable=declared.differentiable,
    )


def _output(output: Output) -> OutputDraft:
    return OutputDraft(
        name=output.name,
        tensor=output.alias or NewTensor(_expr(output.shape), _expr(output.dtype), output.like or ""),
        type=output.type,
        each=(output.each.name, output.each.source.expr) if output.each else None,
        value=_expr(output.value),
        strides=_expr(output.strides),
        left_out_by_steps=output.left_out_by_steps,
        doc=output.doc,
        present_if=_expr(output.present_if),
        absent=output.absent,
        written_if=_expr(output.written_if),
        on_device=output.on_device,
        differentiable=output.differentiable or output.is_number,
    )


def _form(form: Form) -> FormDraft:
    draft = FormDraft(
        kind=form.kind,
        overload=form.overload,
        checks=[_check(check) for check in form.checks if check.origin is CheckOrigin.CHECKS],
        op_api=_backend(form.op_api),
        acl_op=_backend(form.acl_op),
        versions=form.versions,
        exposed=form.exposed,
        differences=form.differences,
    )
    if form.variant is not None:
        draft.own_keys = form.variant.own_keys
        if form.variant.dtype is not _USUAL_TARGET_DTYPES[form.kind]:
            draft.target_dtype = form.variant.dtype
    return draft


def _check(check: Check) -> CheckDraft:
    """The default message quotes the rule as it was typed, so it is stated where the rule is now spelt otherwise."""
    if check.has_default_message and check.rule.text == rule_text(check.rule.expr):
        return CheckDraft(check.rule.expr, (), check.code)
    return CheckDraft(check.rule.expr, check.message, check.code)


def _backend(backend: Backend | None) -> BackendDraft | None:
    if backend is None:
        return None
    draft = BackendDraft(
        steps=backend.steps,
        formats={output: rule.expr for output, rule in backend.formats.items()},
        internal_formats=backend.internal_formats,
        comments=backend.comments,
    )
    if fallback := backend.fallback:
        listed = fallback.when_missing if fallback.lists_kernels else None
        draft.fallback = FallbackDraft(listed, _expr(fallback.also_when))
    return draft
