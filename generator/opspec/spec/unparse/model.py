"""Writes a checked op back as a spec. Checking that text gives an equal op."""

from __future__ import annotations

import string
from collections.abc import Mapping

from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.backend import Backend
from opspec.spec.model.checks import Check, CheckOrigin
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import Form, Op, Overload, TargetDtype
from opspec.spec.model.tensors import Input, Output
from opspec.spec.unparse.drafts import (
    BackendDraft,
    CalleeParameter,
    Callees,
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
        overloads=[_overload(overload) for overload in op.overloads],
        waivers={warning: waiver.reason for warning, waiver in op.waivers.items()},
        callees=Callees(op.kernels, _callee_parameters(op.callees)),
    )
    return spec_text(draft)


def _callee_parameters(callees: Mapping[str, Op]) -> dict[str, list[CalleeParameter]]:
    forms = [form for callee in callees.values() for _, form in callee.forms()]
    return {form.name: [_callee_parameter(param) for param in form.params] for form in forms}


def _callee_parameter(param: Input) -> CalleeParameter:
    return CalleeParameter(name=param.name, keyword=param.keyword, default=param.default)


def _overload(overload: Overload) -> OverloadDraft:
    annotated = [each.name for each in overload.inputs if each.type.annotated]
    aliases = dict(zip(annotated, string.ascii_lowercase, strict=False))
    return OverloadDraft(
        name=overload.name,
        doc=overload.doc,
        inputs=[_input(each, aliases.get(each.name, "")) for each in overload.inputs],
        where=[rule.expr for rule in overload.where],
        examples=[example.text for example in overload.examples],
        sizes={name: sizes for name, sizes in overload.dimensions.items() if sizes},
        # The checker makes the dimensions' rules from the shape patterns.
        lets={name: rule.expr for name, rule in overload.lets.items() if name not in overload.dimensions},
        unsupported=overload.unsupported,
        outputs=[_output(output) for output in overload.outputs],
        named_outputs=overload.named_outputs,
        forms=[_form(form) for form in overload.forms],
        reference=_python(overload.reference),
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
        name=declared.name,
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
        cpu_scalar=declared.cpu_scalar,
        on_device=declared.on_device,
        differentiable=declared.differentiable,
    )


def _output(output: Output) -> OutputDraft:
    return OutputDraft(
        name=output.name,
        tensor=output.alias or NewTensor(output.shape.expr, output.dtype.expr, output.like or ""),
        doc=output.doc,
        present_if=_expr(output.present_if),
        absent=output.absent,
        written_if=_expr(output.written_if),
        on_device=output.on_device,
        differentiable=output.differentiable,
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
        return CheckDraft(check.rule.expr, ())
    return CheckDraft(check.rule.expr, check.message)


def _backend(backend: Backend | None) -> BackendDraft | None:
    if backend is None:
        return None
    draft = BackendDraft(
        steps=backend.steps,
        formats={output: rule.expr for output, rule in backend.formats.items()},
        internal_formats=backend.internal_formats,
    )
    if fallback := backend.fallback:
        listed = fallback.when_missing if fallback.lists_kernels else None
        draft.fallback = FallbackDraft(listed, _expr(fallback.also_when))
    return draft
