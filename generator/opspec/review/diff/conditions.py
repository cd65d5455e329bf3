"""Changes to the conditions that a call must meet: checks, the domain's rules, and what a kernel requires."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from opspec.lang import ir
from opspec.lang.unparse.expressions import message_text
from opspec.review.diff.changes import (
    ACCEPTED,
    REFUSED,
    Change,
    Evidence,
    Impact,
    RuleErrors,
    Subject,
    now_or_no_longer,
)
from opspec.review.diff.meaning import Key, MeaningScope, operands
from opspec.review.diff.pairs import Pair, Side
from opspec.runtime.contracts.errors import CheckError, DomainError


@dataclass(frozen=True)
class CallCondition:
    noun: str  # what a message calls it
    rule: ir.Rule
    parts: frozenset[Key]  # of its `and`s, so that splitting or joining conditions changes nothing
    errors: RuleErrors
    wording: Hashable = None  # differs if the words of its error do
    message: str = ""
    code: ir.ErrorCode | None = None

    @property
    def is_check(self) -> bool:
        return self.errors.kind is CheckError


def parts_of(scope: MeaningScope, rule: ir.Rule) -> frozenset[Key]:
    return frozenset(map(scope.expr, operands(rule.expr, ir.Connective.AND)))


def compare_checks(pair: Pair) -> Iterator[Change]:
    old, new = _conditions(pair.old), _conditions(pair.new)
    yield from compare_conditions(pair, Subject.CHECK, old, new)
    for now in new:
        same = [was for was in old if was.parts == now.parts]
        if same and all(was.is_check != now.is_check for was in same):
            message = f"the C++ {now_or_no_longer(now.is_check)} enforces `{now.rule.text}`"
            yield Change(Impact.BEHAVIOURAL, Subject.CHECK, message, now.rule.span)
        elif same and all(was.wording != now.wording for was in same):
            message = f"the message of the check `{now.rule.text}` changed"
            yield Change(Impact.COMPATIBLE, Subject.CHECK, message, now.rule.span, was=same[0].message, now=now.message)
        if now.code and same and all(was.code not in (None, now.code) for was in same):
            message = f"the error code of the check `{now.rule.text}` changed"
            yield Change(Impact.COMPATIBLE, Subject.CHECK, message, now.rule.span, was=str(same[0].code), now=now.code)


def _conditions(side: Side) -> list[CallCondition]:
    # The check that `values` gives is at its input's place, and is compared with that input.
    input_places = {declared.span for declared in side.overload.inputs}
    found = []
    for check in (*side.form.checks, *side.form.target_checks):
        if check.rule.span in input_places:
            continue
        longest_words = max((part for part in check.message if isinstance(part, str)), key=len, default="")
        found.append(
            CallCondition(
                noun="check",
                rule=check.rule,
                parts=parts_of(side.scope, check.rule),
                errors=RuleErrors(CheckError, longest_words),
                wording=(side.worded.message(check.message), side.worded.rule(check.rule)),
                message=message_text(check.message),
                code=check.code,
            )
        )
    for rule in side.overload.where:
        found.append(CallCondition("domain rule", rule, parts_of(side.scope, rule), RuleErrors(DomainError, rule.text)))
    return found


def compare_conditions(
    pair: Pair, subject: Subject, old: Sequence[CallCondition], new: Sequence[CallCondition]
) -> Iterator[Change]:
    old_parts = {part for was in old for part in was.parts}
    new_parts = {part for now in new for part in now.parts}
    gone = [was for was in old if not was.parts <= new_parts]
    for now in new:
        if now.parts <= old_parts:
            continue
        if earlier := _earlier_version(now, gone):
            gone.remove(earlier)
            errors = earlier.errors, now.errors
            yield pair.rewritten(subject, f"a {now.noun}", earlier.rule, now.rule, (REFUSED, ACCEPTED), errors)
        else:
            message, evidence = f"there is a new {now.noun}", Evidence((REFUSED,), (now.errors,))
            yield Change(Impact.BREAKING, subject, message, now.rule.span, now=now.rule.text, evidence=evidence)
    for was in gone:
        evidence = Evidence((ACCEPTED,), (was.errors,))
        yield Change(Impact.COMPATIBLE, subject, f"a {was.noun} is gone", was=was.rule.text, evidence=evidence)


def _earlier_version(now: CallCondition, gone: Sequence[CallCondition]) -> CallCondition | None:
    """One with the same text or error, or failing that, one that reads the same names."""
    names = set(ir.reads([now.rule.expr]))
    alike = [was for was in gone if was.rule.text == now.rule.text or was.errors == now.errors]
    alike += [was for was in gone if set(ir.reads([was.rule.expr])) == names]
    return alike[0] if alike else None
