"""Changes to what a form returns."""

from __future__ import annotations

from collections.abc import Iterator

from opspec.lang import ir
from opspec.review.diff.changes import (
    ACCEPTED,
    REFUSED,
    CallEffect,
    Change,
    EffectKind,
    Evidence,
    Impact,
    Subject,
    breaking_if,
    now_or_no_longer,
)
from opspec.review.diff.mathematics import device_meaning
from opspec.review.diff.pairs import Pair, Side
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import Overload
from opspec.spec.model.tensors import Output


def match_outputs(old: Overload, new: Overload) -> dict[str, str]:
    """An output that takes the place of one that is gone is that one, renamed."""
    old_names = [output.name for output in old.outputs]
    new_names = [output.name for output in new.outputs]
    matched = {name: name for name in old_names if name in new_names}
    for was, now in zip(old_names, new_names, strict=False):
        if was not in new_names and now not in old_names:
            matched[was] = now
    return matched


def compare_outputs(pair: Pair) -> Iterator[Change]:
    old, new = pair.old.overload, pair.new.overload
    old_names = [output.name for output in old.outputs]
    new_names = [output.name for output in new.outputs]
    was, now = ", ".join(old_names), ", ".join(new_names)
    if [pair.outputs.get(name) for name in old_names] != new_names:
        is_reordered = sorted(old_names) == sorted(new_names)
        message = "the outputs are in another order" if is_reordered else "it returns other outputs"
        yield Change(Impact.BREAKING, Subject.OUTPUT, message, was=was, now=now)
    elif old_names != new_names and _schema_names_outputs(pair.old):
        yield Change(Impact.BREAKING, Subject.OUTPUT, "the outputs have other names in the schema", was=was, now=now)
    if old.named_outputs != new.named_outputs and pair.new.form.kind is not FormKind.INPLACE:
        message = f"the schema {now_or_no_longer(new.named_outputs)} names the outputs"
        yield Change(breaking_if(old.named_outputs), Subject.OUTPUT, message)
    by_name = {output.name: output for output in new.outputs}
    for output in old.outputs:
        if output.name in pair.outputs:
            yield from _compare_output(pair, output, by_name[pair.outputs[output.name]])


def _schema_names_outputs(side: Side) -> bool:
    if side.form.kind is FormKind.FUNCTIONAL:
        return side.overload.named_outputs
    return side.form.kind is FormKind.OUT


def _compare_output(pair: Pair, old: Output, new: Output) -> Iterator[Change]:
    name = f"`{new.name}`"
    always = ir.Rule(ir.TRUE, "always", new.span)

    def compare(
        subject: Subject, what: str, was: ir.Rule, now: ir.Rule, grave: EffectKind, *mild: EffectKind
    ) -> Iterator[Change]:
        if pair.old.scope.rule(was) != pair.new.scope.rule(now):
            effects = (CallEffect(grave, new.name), REFUSED, *(CallEffect(kind, new.name) for kind in mild), ACCEPTED)
            yield pair.rewritten(subject, what, was, now, effects)
        elif pair.old.worded.rule(was) != pair.new.worded.rule(now):
            message = f"an error message in the rule for {what} changed"
            yield Change(Impact.COMPATIBLE, Subject.CHECK, message, now.span)

    yield from compare(Subject.SHAPE, f"the shape of {name}", old.shape, new.shape, EffectKind.SHAPE)
    yield from compare(Subject.DTYPE, f"the dtype of {name}", old.dtype, new.dtype, EffectKind.DTYPE)
    present = old.present_if or always, new.present_if or always
    yield from compare(Subject.OUTPUT, f"when {name} is present", *present, EffectKind.PRESENCE)
    written = old.written_if or always, new.written_if or always
    effects = EffectKind.NO_LONGER_WRITTEN, EffectKind.NOW_WRITTEN
    yield from compare(Subject.OUTPUT, f"when {name} is written", *written, *effects)

    if old.present_if and new.present_if and old.absent is not new.absent:
        message = f"what stands for an absent {name} changed"
        evidence = Evidence((CallEffect(EffectKind.PRESENCE, new.name),))
        yield Change(
            Impact.BREAKING, Subject.OUTPUT, message, new.span, was=old.absent, now=new.absent, evidence=evidence
        )
    old_alias = pair.inputs.get(old.alias, old.alias) if old.alias else None
    if old_alias != new.alias:
        was, now = (f"the input {each.alias}" if each.alias else "a new tensor" for each in (old, new))
        yield Change(Impact.BREAKING, Subject.OUTPUT, f"which tensor {name} is changed", new.span, was=was, now=now)
    yield from device_meaning(pair, old, new)
