"""Changes to what a form returns."""

from __future__ import annotations

from collections.abc import Iterator

from opspec.lang import ir, types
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

_NO_RULE = ir.Const(types.NONE, None)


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
    if str(old.type) != str(new.type):
        is_alike = old.type.rule_type.required == new.type.rule_type.required
        message = f"the type of {name} changed"
        yield Change(breaking_if(not is_alike), Subject.OUTPUT, message, new.span, was=str(old.type), now=str(new.type))
        if not is_alike:
            return
    yield from _compare_rules(pair, old, new)
    if new.left_out_by_steps and not old.may_be_none:
        yield Change(Impact.BREAKING, Subject.OUTPUT, f"the steps may now leave {name} out", new.span)
    elif old.left_out_by_steps and not new.may_be_none:
        yield Change(Impact.COMPATIBLE, Subject.OUTPUT, f"the steps may no longer leave {name} out", new.span)
    if old.present_if and new.present_if and old.absent is not new.absent:
        message = f"what stands for an absent {name} changed"
        evidence = Evidence((CallEffect(EffectKind.PRESENCE, new.name),))
        yield Change(
            Impact.BREAKING, Subject.OUTPUT, message, new.span, was=old.absent, now=new.absent, evidence=evidence
        )
    old_alias = {**pair.outputs, **pair.inputs}.get(old.alias, old.alias) if old.alias else None
    if old_alias != new.alias:
        was, now = (f"the same as {each.alias}" if each.alias else "a new tensor" for each in (old, new))
        yield Change(Impact.BREAKING, Subject.OUTPUT, f"which tensor {name} is changed", new.span, was=was, now=now)
    yield from device_meaning(pair, old, new)


def _compare_rules(pair: Pair, old: Output, new: Output) -> Iterator[Change]:
    name = f"`{new.name}`"

    def compare(
        subject: Subject, what: str, was: ir.Rule, now: ir.Rule, grave: EffectKind, *mild: EffectKind
    ) -> Iterator[Change]:
        if pair.old.scope.item_rule(old, was) != pair.new.scope.item_rule(new, now):
            effects = (CallEffect(grave, new.name), REFUSED, *(CallEffect(kind, new.name) for kind in mild), ACCEPTED)
            yield pair.rewritten(subject, what, was, now, tuple(sorted(effects, key=lambda each: each.impact.rank)))
        elif pair.old.worded.item_rule(old, was) != pair.new.worded.item_rule(new, now):
            message = f"an error message in the rule for {what} changed"
            yield Change(Impact.COMPATIBLE, Subject.CHECK, message, now.span)

    def unstated(words: str, stands_for: ir.Expr = _NO_RULE) -> ir.Rule:
        return ir.Rule(stands_for, words, new.span)

    by_steps, contiguous, always = unstated("as the steps give it"), unstated("contiguous"), unstated("always", ir.TRUE)
    sources = old.each.source if old.each else by_steps, new.each.source if new.each else by_steps
    yield from compare(Subject.SHAPE, f"what {name} has an item for", *sources, EffectKind.SHAPE)
    shapes = old.shape or by_steps, new.shape or by_steps
    yield from compare(Subject.SHAPE, f"the shape of {name}", *shapes, EffectKind.SHAPE, EffectKind.BOUND)
    dtypes = old.dtype or by_steps, new.dtype or by_steps
    yield from compare(Subject.DTYPE, f"the dtype of {name}", *dtypes, EffectKind.DTYPE)
    strides = old.strides or contiguous, new.strides or contiguous
    yield from compare(Subject.OUTPUT, f"the strides of {name}", *strides, EffectKind.STRIDES)
    values = old.value or by_steps, new.value or by_steps
    yield from compare(Subject.OUTPUT, f"the value of {name}", *values, EffectKind.NUMBER)
    present = old.present_if or always, new.present_if or always
    yield from compare(Subject.OUTPUT, f"when {name} is present", *present, EffectKind.PRESENCE)
    written = old.written_if or always, new.written_if or always
    effects = EffectKind.NO_LONGER_WRITTEN, EffectKind.NOW_WRITTEN
    yield from compare(Subject.OUTPUT, f"when {name} is written", *written, *effects)
