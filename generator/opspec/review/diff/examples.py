"""Gives each change a call that shows it, and the impact that the call proves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opspec.emit.python.loading import Contracts
from opspec.review import calls
from opspec.review.diff.changes import (
    ACCEPTED,
    REFUSED,
    CallEffect,
    Change,
    EffectKind,
    Evidence,
    Example,
    Impact,
    Subject,
)
from opspec.review.diff.pairs import Pair
from opspec.review.diff.search import Disagreement, Search, launch_texts
from opspec.runtime.contracts.calls import format_call
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.plan import Plan


@dataclass
class _Inquiry:
    """The best example so far for one change."""

    evidence: Evidence
    effect: CallEffect | None = None
    call: Disagreement | None = None

    @property
    def is_over(self) -> bool:
        """Where the example decides the impact, only the gravest effect ends the search."""
        return self.effect is not None and (not self.evidence.decides or self.effect == self.evidence.effects[0])

    def consider(self, call: Disagreement, is_claimed: bool) -> None:
        for effect in self.evidence.effects:
            if effect == self.effect:
                return
            if effect in call.effects and self._is_concerned(effect, call, is_claimed):
                self.effect, self.call = effect, call
                return

    def _is_concerned(self, effect: CallEffect, call: Disagreement, is_claimed: bool) -> bool:
        evidence = self.evidence
        if evidence.socs and call.env.soc not in evidence.socs:
            return False
        if evidence.route and evidence.route is not call.after.route:
            return False
        if effect not in (REFUSED, ACCEPTED) or (evidence.socs and not evidence.errors):
            return True
        # A rule can fail inside a function that it calls, so an error that no change claims may be any rule's.
        return self.claims(call) or not is_claimed

    def claims(self, call: Disagreement) -> bool:
        return call.error is not None and any(errors.include(call.error) for errors in self.evidence.errors)


def illustrate(pair: Pair, changes: Sequence[Change], old: Contracts, new: Contracts) -> list[Change]:
    inquiries = {position: _Inquiry(change.evidence) for position, change in enumerate(changes) if change.evidence}
    illustrated = list(changes)
    if not inquiries:
        return illustrated
    search = Search(pair, old, new)
    first_refused = None
    for call in search.disagreements():
        if first_refused is None and REFUSED in call.effects:
            first_refused = call
        is_claimed = any(inquiry.claims(call) for inquiry in inquiries.values())
        for inquiry in inquiries.values():
            if not inquiry.is_over:
                inquiry.consider(call, is_claimed)
        if all(inquiry.is_over for inquiry in inquiries.values()):
            break

    for position, inquiry in inquiries.items():
        if inquiry.effect and inquiry.call:
            change = changes[position]
            impact = inquiry.effect.impact if inquiry.evidence.decides else change.impact
            illustrated[position] = replace(
                change, impact=impact, example=_example(search, inquiry.effect, inquiry.call)
            )
    if first_refused and all(change.impact is not Impact.BREAKING for change in illustrated):
        example = _example(search, REFUSED, first_refused)
        illustrated.append(Change(Impact.BREAKING, Subject.CHECK, "a call that worked is now refused", example=example))
    return illustrated


def _example(search: Search, effect: CallEffect, call: Disagreement) -> Example:
    call = search.plainest(effect, call)
    old_effect = effect
    if effect.output is not None:
        old_name = next(was for was, now in search.pair.outputs.items() if now == effect.output)
        old_effect = CallEffect(effect.kind, old_name)
    return Example(
        call=format_call(search.new, call.args),
        on=calls.env_text(call.env),
        before=_answer(search.old, old_effect, call.before, call.after),
        after=_answer(search.new, effect, call.after, call.before),
    )


def _answer(contract: Contract, effect: CallEffect, plan: Plan, other: Plan) -> str:
    """The part of one side's plan that shows the effect."""
    outputs = dict(zip(contract.output_names, plan.outputs, strict=False))
    if effect.output is not None:
        return calls.output_text(effect.output, outputs[effect.output])
    if plan.error:
        return f"{calls.cause(plan.error)}: {calls.error_text(plan.error)}"
    if effect.kind is EffectKind.WORDS:
        return "; ".join(f"warns: {warning}" for warning in plan.warnings) or "no warning"
    if effect.kind is EffectKind.LAUNCHES:
        return _differing_launches(plan, other)
    return ", ".join(calls.output_text(name, output) for name, output in outputs.items()) or "works"


def _differing_launches(plan: Plan, other: Plan) -> str:
    route = calls.route_text(plan)
    if route == calls.route_text(other):
        launches = launch_texts(plan)
        shown = [launch for launch in launches if launch not in launch_texts(other)] or launches
    else:
        shown = [launch.kernel.name for launch in plan.launches]
    if plan.hand_written and not shown:
        return route
    return f"{route}: {'; '.join(shown) or 'no launch'}"
