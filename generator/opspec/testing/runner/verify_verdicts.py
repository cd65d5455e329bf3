"""Whether `opspec verify` has verified a form, and on how many of its branches."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from opspec.diagnostics import counted, printable
from opspec.runtime.backports import StrEnum
from opspec.target.socs import FAMILIES
from opspec.testing.harness.against import Against
from opspec.testing.harness.results import Outcome, Result
from opspec.testing.runner.report import a_few, all_skipped, any_failed, short_name, total

LAUNCHED = (Outcome.LAUNCHED, Outcome.LAUNCHED_DECLARED)
# Of these, the first that any case showed is given as the reason.
_WHY_NOTHING_LAUNCHED = {
    Outcome.NO_LAUNCH: "no call launches a kernel on both sides",
    Outcome.DECLARED: "one side raises on every call, as declared",
    Outcome.BOTH_RAISE: "both sides raise on every call that was tried",
    Outcome.VENDOR_CODE: "its routes are all hand-written",
}


class Status(StrEnum):
    VERIFIED = "verified"
    NOT_VERIFIED = "not verified"
    NO_VENDOR_OP = "no vendor op"
    NOT_IN_LIBRARY = "not in the library"


@dataclass(frozen=True)
class Verdict:
    status: Status
    detail: str = ""
    short_detail: str = ""  # for an op's one line, where the whole may be long


@dataclass(frozen=True)
class Reach:
    """How many branches a form's steps have, and those that no compared call took."""

    total: int
    missed: list[str]

    @property
    def reached(self) -> int:
        return self.total - len(self.missed)


def reach_of(results: list[Result]) -> Reach:
    taken: defaultdict[str, bool] = defaultdict(bool)
    for result in results:
        for branch, is_taken in result.branches.items():
            taken[branch] |= is_taken
    return Reach(len(taken), [branch for branch, is_taken in taken.items() if not is_taken])


def verdict_on(results: list[Result], against: Against | None) -> Verdict:
    if all_skipped(results):
        if results[0].lacks_vendor_op:
            return Verdict(Status.NOT_IN_LIBRARY if against else Status.NO_VENDOR_OP)
        return Verdict(Status.NOT_VERIFIED, results[0].skipped)
    if any_failed(results):
        names = [problem.difference or problem.rule for result in results for problem in result.failures]
        names = list(dict.fromkeys(names))
        return Verdict(Status.NOT_VERIFIED, f"differs: {', '.join(names)}", f"differs: {a_few(names)}")
    if any(result.has_any(*LAUNCHED) for result in results):
        return Verdict(Status.VERIFIED, _evidence(results))
    if lacking := _lacking(results):
        return Verdict(Status.NOT_VERIFIED, f"theirs calls {lacking}, which the library lacks")
    counts = total(results)
    reasons = (reason for outcome, reason in _WHY_NOTHING_LAUNCHED.items() if counts[outcome])
    return Verdict(Status.NOT_VERIFIED, next(reasons, "no call that was drawn is valid"))


def _evidence(results: list[Result]) -> str:
    """What the verdict on a verified form rests on."""
    counts = total(results)
    launched = sum(counts[outcome] for outcome in LAUNCHED)
    where = {result.family for result in results if result.has_any(*LAUNCHED)}
    families = " ".join(short_name(family) for family in FAMILIES if family in where)
    parts = [
        f"{counted(launched, 'call')} with launches on {families}",
        f"{counts[Outcome.BOTH_RAISE]} raise on both sides",
    ]
    if counts[Outcome.SAME_BACKWARD]:
        parts.append(f"{counts[Outcome.SAME_BACKWARD]} with a backward pass")
    if declared := counts[Outcome.DECLARED] + counts[Outcome.LAUNCHED_DECLARED]:
        parts.append(f"{declared} differ as declared")
    if lacking := _lacking(results):
        parts.append(f"but none where theirs calls {lacking}, which the library lacks")
    return ", ".join(parts)


def _lacking(results: list[Result]) -> str:
    return printable(" and ".join(sorted({function for result in results for function in result.lacking})))
