"""Writes the spec of an op, stating once whatever its overloads or its variants share."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opspec.lang import ir
from opspec.lang.unparse.expressions import message_template, rule_text
from opspec.lang.unparse.statements import steps_text
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.spec.model.checks import KeptAtDefault, RefusedMode
from opspec.spec.model.op import NEWEST, OLDEST, Difference, Tolerance, Version
from opspec.spec.unparse.calls import call_text
from opspec.spec.unparse.drafts import (
    BackendDraft,
    Callees,
    CheckDraft,
    FallbackDraft,
    FormDraft,
    GradientDraft,
    OpDraft,
    OverloadDraft,
)
from opspec.spec.unparse.layout import (
    NO_ENTRIES,
    Fields,
    Prose,
    Section,
    Value,
    as_lines,
    document,
    flag,
    remarked,
    without_blanks,
)
from opspec.spec.unparse.tensors import inputs_section, literal, optional_rule, outputs_section

# The keys that move up to the op when all its overloads agree, and stand before or after `overloads`.
_SHARED_BEFORE = ("exposed", "versions", "inputs", "keyword_inputs", "outputs")
_SHARED_AFTER = ("acl_op", "domain", "reference")
# How a variant says that it lacks what its overload has.
_NOTHING: Fields = {
    "checks": [],
    "op_api": "none",
    "acl_op": "none",
    "versions": ["{}.{}".format(*OLDEST), "newest"],
    "exposed": "false",
    "differences": [],
}


def spec_text(op: OpDraft) -> str:
    fields: Fields = {"op": op.name, "doc": Prose(as_lines(op.doc)), "aten": flag(op.aten)}
    overloads = {overload.name or "default": _overload(overload, op) for overload in op.overloads}
    if list(overloads) == ["default"]:
        fields |= overloads["default"]
    else:
        before = _take_shared(list(overloads.values()), _SHARED_BEFORE)
        after = _take_shared(list(overloads.values()), _SHARED_AFTER)
        fields |= {**before, "overloads": Section(dict(overloads)), **after}
    fields["waive"] = dict(op.waivers)
    return document(without_blanks(fields), op.comments)


def _take_shared(overloads: Sequence[Fields], keys: Sequence[str]) -> Fields:
    """Removes from the overloads those of the keys that they all write alike, and gives them."""
    shared: Fields = {}
    if len(overloads) == 1:
        return shared
    for key in keys:
        # Mappings are equal in any order, but the order of inputs and outputs counts.
        spellings = {document({key: fields.get(key, "")}) for fields in overloads}
        if key in overloads[0] and len(spellings) == 1:
            for fields in overloads:
                shared[key] = fields.pop(key)
    return shared


def _overload(overload: OverloadDraft, op: OpDraft) -> Fields:
    main = overload.forms[0]
    own = {form.kind: _form(form, overload, op.callees) for form in overload.forms}
    usual = _inherited(overload.forms, own)
    fields: Fields = {
        "doc": "" if overload.doc == op.doc else Prose(as_lines(overload.doc)),
        "exposed": usual["exposed"],
        "versions": usual["versions"],
        "inputs": inputs_section([draft for draft in overload.inputs if not draft.keyword]),
        "keyword_inputs": inputs_section([draft for draft in overload.inputs if draft.keyword]),
        "where": [rule_text(rule) for rule in overload.where],
        "examples": list(overload.examples),
        "sizes": {name: literal(tuple(sizes)) for name, sizes in overload.sizes.items()},
        "let": Section({name: rule_text(value) for name, value in overload.lets.items()}),
        "unsupported": [_unsupported(mode) for mode in overload.unsupported],
        "checks": usual["checks"],
        "value_sizes": Section({name: rule_text(bound) for name, bound in overload.value_sizes.items()}),
        "outputs": outputs_section(overload.outputs),
        "named_outputs": flag(overload.named_outputs),
        "symint": "" if overload.symint is None else str(overload.symint).lower(),
        "autocast": str(overload.autocast or ""),
        "op_api": usual["op_api"],
        "acl_op": usual["acl_op"],
        "domain": "kernels" if overload.open_domain else "",
        "reference": overload.reference,
        "oracle": overload.oracle,
        "prepare": overload.prepare,
        "canonical": overload.canonical,
        "tolerance": _tolerances(overload.tolerance),
        "differences": usual["differences"],
        "functional": "" if main.kind is FormKind.FUNCTIONAL else "false",
    }
    for form in overload.forms:
        if form.kind is not FormKind.FUNCTIONAL:
            fields[form.kind.value] = _variant(form, own[form.kind], usual)
    fields["backward"] = Section({", ".join(each.inputs): _gradient(each, op.callees) for each in overload.backward})
    if not overload.outputs and not any(draft.type.annotated or draft.mutated for draft in overload.inputs):
        fields["outputs"] = NO_ENTRIES
    return without_blanks(fields | overload.verbatim)


def _form(form: FormDraft, overload: OverloadDraft, callees: Callees) -> Fields:
    """The keys that a variant may replace."""
    outputs = [output.name for output in overload.outputs]
    return {
        "checks": [_check(check) for check in form.checks],
        "op_api": _backend(form.op_api, outputs, replace(callees, route=Route.OP_API)),
        "acl_op": _backend(form.acl_op, outputs, replace(callees, route=Route.ACL_OP)),
        "versions": [] if form.versions == (OLDEST, NEWEST) else [_release(each) for each in form.versions],
        "exposed": flag(form.exposed),
        "differences": [_difference(difference) for difference in form.differences],
    }


def _inherited(forms: Sequence[FormDraft], own: Mapping[FormKind, Fields]) -> Fields:
    """The overload's value for each key is that of the first form which does not state the key itself."""
    usual: Fields = {}
    for key in _NOTHING:
        heir = next((form for form in forms if key not in (form.own_keys or ())), None)
        usual[key] = "" if heir is None else own[heir.kind][key]
    return usual


def _variant(form: FormDraft, own: Fields, usual: Fields) -> Value:
    name = form.overload or "default"
    fields = without_blanks({"dtype": form.target_dtype or ""})
    for key, value in own.items():
        is_own = value != usual[key] if form.own_keys is None else key in form.own_keys
        if is_own:
            fields[key] = value or _NOTHING[key]
    return {"overload": name, **fields} if fields else name


def _release(release: Version) -> str:
    return "newest" if release == NEWEST else "{}.{}".format(*release)


def _check(check: CheckDraft) -> Fields:
    code = "" if check.code is ir.ErrorCode.PARAM else str(check.code)
    message = Prose(message_template(check.message))
    return without_blanks({"require": rule_text(check.test), "message": message, "code": code})


def _unsupported(mode: KeptAtDefault | RefusedMode) -> Value:
    if isinstance(mode, KeptAtDefault):
        return mode.input
    return {"when": rule_text(mode.when.expr), "message": Prose(message_template(mode.message))}


def _tolerances(tolerances: Mapping[str, Tolerance]) -> Fields:
    fields: Fields = {}
    for output, tolerance in tolerances.items():
        pair: Fields = {"rtol": repr(tolerance.rtol), "atol": repr(tolerance.atol)}
        fields |= pair if output == "*" else {output: pair}
    return fields


def _difference(difference: Difference) -> Fields:
    return without_blanks(
        {
            "what": list(difference.what),
            "route": str(difference.route or ""),
            "when": optional_rule(difference.when),
            "reason": Prose(difference.reason),
        }
    )


def _backend(backend: BackendDraft | None, outputs: Sequence[str], callees: Callees) -> Value:
    if backend is None:
        return ""
    if backend.steps is None:
        return "hand_written"
    steps = steps_text(backend.steps, functools.partial(call_text, callees), outputs, backend.comments)
    fields: Fields = {
        "fallback": _fallback(backend.fallback),
        "internal_formats": flag(backend.internal_formats),
        "formats": _formats(backend, outputs),
        "steps": remarked(as_lines(steps), backend.todo),
    }
    return Section(without_blanks(fields))


def _formats(backend: BackendDraft, outputs: Sequence[str]) -> Value:
    formats = {output: rule_text(rule) for output, rule in backend.formats.items()}
    if formats.keys() == set(outputs) and len(set(formats.values())) == 1:
        return formats[outputs[0]]
    return formats


def _fallback(fallback: FallbackDraft | None) -> Value:
    if fallback is None:
        return ""
    fields = without_blanks({"also_when": optional_rule(fallback.also_when)})
    if fallback.when_missing is not None:
        fields["when_missing"] = list(fallback.when_missing)
    return {"to": "acl_op", **fields} if fields else "acl_op"


def _gradient(gradient: GradientDraft, callees: Callees) -> str:
    if isinstance(gradient.value, ir.OpCall):
        return call_text(callees, gradient.value)
    return rule_text(gradient.value)
