"""What `opspec verify` says in words: a line for each op, and then what was compared and what was not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from opspec.diagnostics import counted
from opspec.testing.harness.results import Outcome, Result
from opspec.testing.runner.report import a_few, any_failed, by_form, by_op, calls_and_ops, families_of, total, with_age
from opspec.testing.runner.verify_verdicts import LAUNCHED, Status, Verdict, reach_of

_COMPARISONS = {
    "launches and outputs": LAUNCHED,
    "the launches of the backward pass": (Outcome.SAME_BACKWARD,),
    "that both sides raise": (Outcome.BOTH_RAISE,),
    "differences, with those that the specs declare": (Outcome.DECLARED, Outcome.LAUNCHED_DECLARED),
}
_MAX_REASONS = 6


def op_rows(results: list[Result], verdicts: Mapping[str, Verdict]) -> list[tuple[str, str, str]]:
    """Each op, its status and what that rests on."""
    rows = []
    for op, own in sorted(by_op(results).items()):
        forms = by_form(own)
        verified = [form for form in forms if verdicts[form].status is Status.VERIFIED]
        failing = [form for form in forms if verdicts[form].status is Status.NOT_VERIFIED]
        if not failing:
            status: str = verdicts[next(iter(verified or forms))].status
            detail = _evidence([forms[form] for form in verified]) if verified else ""
        else:
            status = "partly verified" if verified and not any_failed(own) else Status.NOT_VERIFIED
            detail = _first_reason(failing, forms, verdicts)
        rows.append((op, with_age(status, own), detail))
    return rows


def _evidence(forms: list[list[Result]]) -> str:
    counts = total(result for results in forms for result in results)
    reaches = [reach_of(results) for results in forms]
    parts = [f"same launches in {counted(counts[Outcome.LAUNCHED], 'call')}"]
    if declared := counts[Outcome.DECLARED] + counts[Outcome.LAUNCHED_DECLARED]:
        parts.append(f"declared differences in {declared}")
    if branches := sum(reach.total for reach in reaches):
        parts.append(f"{sum(reach.reached for reach in reaches)} of {branches} branches")
    if lacking := sorted({function for results in forms for result in results for function in result.lacking}):
        parts.append(f"no call that needs {counted(len(lacking), 'function')} which the library lacks")
    return ", ".join(parts)


def _first_reason(failing: list[str], forms: Mapping[str, list[Result]], verdicts: Mapping[str, Verdict]) -> str:
    """A difference comes before any other reason."""
    first = max(failing, key=lambda form: any_failed(forms[form]))
    reason = verdicts[first].short_detail or verdicts[first].detail
    if len(forms) == 1:
        return reason
    others = f" (and {counted(len(failing) - 1, 'more overload')})" if len(failing) > 1 else ""
    return f"{first}{others}: {reason}"


def in_words(results: list[Result], verdicts: Mapping[str, Verdict], theirs: str) -> list[str]:
    """`theirs` says whose the other ops are."""
    lines = []
    amounts = {what: calls_and_ops(results, outcomes) for what, outcomes in _COMPARISONS.items()}
    if any(amounts.values()):
        lines.append(f"Compared with {theirs} ops, on the simulator ({families_of(results)}):")
        lines += [f"  {what}: {amount}" for what, amount in amounts.items() if amount]
    return [*lines, "Not compared:", *(f"  {gap}" for gap in _gaps(results, verdicts, theirs))]


def _gaps(results: list[Result], verdicts: Mapping[str, Verdict], theirs: str) -> Iterator[str]:
    forms: defaultdict[str, list[str]] = defaultdict(list)
    for form, own in by_form(results).items():
        verdict = verdicts[form]
        if verdict.status is not Status.VERIFIED and not any_failed(own):
            forms[verdict.detail or f"none of {theirs} ops has that name"].append(form)
    reasons = sorted(forms, key=lambda reason: -len(forms[reason]))
    for reason in reasons[:_MAX_REASONS]:
        yield f"{a_few(forms[reason])}: {reason}"
    if rest := [form for reason in reasons[_MAX_REASONS:] for form in forms[reason]]:
        yield f"{a_few(rest)}: for other reasons"
    if amount := calls_and_ops(results, [Outcome.VENDOR_CODE]):
        yield f"calls that our op hands to torch_npu's own code, beyond their route: {amount}"
    yield "values with a reference, which `opspec test` does"
