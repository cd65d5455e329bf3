"""`opspec verify`: runs our ops beside the vendor's or those of a team's library, and reports which are verified."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opspec.diagnostics import Finding, Severity, as_record, counted, printable
from opspec.host import vendor
from opspec.runtime.backports import StrEnum
from opspec.target.socs import FAMILIES, FAMILY_OF
from opspec.testing.harness.against import Against
from opspec.testing.harness.results import Outcome, Result, Tier
from opspec.testing.runner import bug_report, device_runs
from opspec.testing.runner.job import Job, Place, Selection, WriteKernels
from opspec.testing.runner.report import RunReport, all_skipped, any_failed, by_form, total
from opspec.write.files import write_together

_OUR_NAMESPACE = "ours"  # The other op may have the project's own namespace, and keeps it.
_LAUNCHED = (Outcome.LAUNCHED, Outcome.LAUNCHED_DECLARED)
# Of these, the first that any case showed is given as the reason.
_WHY_NOTHING_LAUNCHED = {
    Outcome.NO_LAUNCH: "no call launches a kernel on both sides",
    Outcome.DECLARED: "one side raises on every call, as declared",
    Outcome.BOTH_RAISE: "both sides raise on every call that was tried",
    Outcome.VENDOR_CODE: "its routes are all hand-written",
}


class _Status(StrEnum):
    VERIFIED = "verified"
    NOT_VERIFIED = "not verified"
    NO_VENDOR_OP = "no vendor op"
    NOT_IN_LIBRARY = "not in the library"


@dataclass(frozen=True)
class _Verdict:
    status: _Status
    detail: str = ""


@dataclass(frozen=True)
class _Reach:
    """How many branches a form's steps have, and those that no compared call took."""

    total: int
    missed: list[str]

    @property
    def reached(self) -> int:
        return self.total - len(self.missed)


def verify(
    selection: Selection,
    write_kernels: WriteKernels,
    *,
    lists_unreached: bool = False,
    bugs_file: Path | None = None,
    against: Against | None = None,
) -> RunReport:
    """`bugs_file` is where the page of the vendor's bugs is written."""
    job = Job(
        selection,
        (Tier.VERIFY,),
        variables={selection.namespace_variable: _OUR_NAMESPACE},
        shrinks_bugs=bugs_file is not None or against is not None,
        against=against,
    )
    answer = device_runs.run(job, write_kernels, Place.SIM)
    results = answer.results[Tier.VERIFY]
    report = RunReport()
    report.add_problems(results)
    if {FAMILY_OF[soc] for soc in selection.socs} == FAMILIES.keys():
        report.findings += _never_occurring(results)

    forms = by_form(results)
    verdicts = {form: _verdict(group, against) for form, group in forms.items()}
    reaches = {form: _reach(group) for form, group in forms.items()}
    rows = [(form, verdict.status, _reach_cell(reaches[form]), verdict.detail) for form, verdict in verdicts.items()]
    report.add_table("Our ops against the library's" if against else "Our ops against torch_npu's", rows)
    if against:
        report.lines += _unpaired(answer.their_ops, verdicts, selection)
    report.records = [_record(group[0], verdicts[form], reaches[form]) for form, group in forms.items()]
    if lists_unreached:
        missed = [f"  {form}: {branch}" for form, reach in reaches.items() for branch in reach.missed]
        report.lines += ["The branches that no compared call took", *(missed or ["  none"]), ""]
    _add_bugs(report, forms, selection, bugs_file, against)
    report.findings += unverified(forms, selection.ops if selection.is_named else (), against)
    verified = [reaches[form] for form, verdict in verdicts.items() if verdict.status is _Status.VERIFIED]
    report.last_line = _totals(verified, list(reaches.values()))
    return report


def _unpaired(their_ops: list[str], verdicts: dict[str, _Verdict], selection: Selection) -> list[str]:
    """Lines on the ops that only one side has."""
    lines = []
    if any(verdict.status is _Status.NOT_IN_LIBRARY for verdict in verdicts.values()):
        lines.append("An op that is not in the library has no kernel for the NPU there. It may be under an `#ifdef`.")
    ours = {form.partition(".")[0] for form in verdicts}
    unspecified = [name for name in their_ops if name.partition("::")[2] not in ours]
    if unspecified and not selection.is_named:
        lines += [f"The library has {counted(len(unspecified), 'op')} with no spec:", f"  {', '.join(unspecified)}"]
    return [*lines, ""] if lines else []


def _add_bugs(
    report: RunReport, forms: dict[str, list[Result]], selection: Selection, file: Path | None, against: Against | None
) -> None:
    entries = bug_report.entries_of(forms)
    title = "The library's bugs" if against else "The vendor's bugs"
    if file is None:
        listed = [*bug_report.lines(entries), "  `--report FILE.md` writes each with a minimal script"]
        report.lines += [title, *(listed if entries else ["  none found"]), ""]
        return
    page = bug_report.page(
        entries,
        release=vendor.torch_release(),
        library=against.library.name if against else None,
        overloads=sum(not all_skipped(results) for results in forms.values()),
        socs=[str(soc) for soc in selection.socs],
    )
    write_together(file.parent, {file.name: page.encode()})
    listed = list(bug_report.lines(entries)) if against else []  # torch_npu's would fill many screens.
    report.lines += [title, *listed, f"  wrote {len(entries)} to {printable(str(file))}", ""]


def _totals(verified: list[_Reach], everything: list[_Reach]) -> str:
    lines = []
    if branches := sum(reach.total for reach in everything):
        reached = sum(reach.reached for reach in everything)
        line = f"the compared calls took {reached} of {branches} branches ({100 * reached // branches}%)"
        lines.append(line if reached == branches else f"{line}; `--unreached` lists the others")
    line = f"verified {len(verified)} of {len(everything)} overloads"
    if verified:
        line += f", {sum(not reach.missed for reach in verified)} of them on every branch"
    return "\n".join([*lines, line])


def _reach(results: list[Result]) -> _Reach:
    taken: defaultdict[str, bool] = defaultdict(bool)
    for result in results:
        for branch, is_taken in result.branches.items():
            taken[branch] |= is_taken
    return _Reach(len(taken), [branch for branch, is_taken in taken.items() if not is_taken])


def _reach_cell(reach: _Reach) -> str:
    return f"{reach.reached}/{reach.total} branches" if reach.total else ""


def _record(result: Result, verdict: _Verdict, reach: _Reach) -> dict[str, object]:
    """It has a finding's keys too, so that one loop can read the whole output."""
    message = ": ".join(filter(None, (result.form, verdict.status, verdict.detail)))
    return {
        **as_record(Finding("overload", message, severity=Severity.NOTICE)),
        "op": result.op,
        "overload": result.form,
        "status": verdict.status,
        "branches": reach.total,
        "reached": reach.reached,
        "unreached": reach.missed,
    }


def _verdict(results: list[Result], against: Against | None) -> _Verdict:
    if all_skipped(results):
        if results[0].lacks_vendor_op:
            return _Verdict(_Status.NOT_IN_LIBRARY if against else _Status.NO_VENDOR_OP)
        return _Verdict(_Status.NOT_VERIFIED, results[0].skipped)
    if any_failed(results):
        names = [problem.difference or problem.rule for result in results for problem in result.failures]
        return _Verdict(_Status.NOT_VERIFIED, f"differs: {', '.join(dict.fromkeys(names))}")
    if any(result.has_any(*_LAUNCHED) for result in results):
        return _Verdict(_Status.VERIFIED, _evidence(results))
    if lacking := _lacking(results):
        return _Verdict(_Status.NOT_VERIFIED, f"theirs calls {lacking}, which the library lacks")
    counts = total(results)
    reasons = (reason for outcome, reason in _WHY_NOTHING_LAUNCHED.items() if counts[outcome])
    return _Verdict(_Status.NOT_VERIFIED, next(reasons, "no call that was drawn is valid"))


def _evidence(results: list[Result]) -> str:
    """What the verdict on a verified form rests on."""
    counts = total(results)
    launched = sum(counts[outcome] for outcome in _LAUNCHED)
    where = {result.family for result in results if result.has_any(*_LAUNCHED)}
    families = " ".join(family.removeprefix("Ascend") for family in FAMILIES if family in where)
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


def unverified(forms: dict[str, list[Result]], named: Sequence[str], against: Against | None = None) -> list[Finding]:
    """Errors for what was asked for and not verified, where no difference already says why."""
    verdicts = {form: _verdict(results, against) for form, results in forms.items()}
    verified = {form for form, verdict in verdicts.items() if verdict.status is _Status.VERIFIED}
    failed = {form for form, results in forms.items() if any_failed(results)}
    absent = "the library has no such op" if against else "torch_npu has no such op"
    messages = []
    for op in named:
        own = [form for form, results in forms.items() if results[0].op == op]
        # An overload that the vendor lacks, or that this torch lacks, may stand beside verified ones.
        comparable = [form for form in own if not all_skipped(forms[form])]
        for form in comparable or own:
            if form not in verified and form not in failed:
                messages.append(f"{form} is not verified: {verdicts[form].detail or absent}")
    if not messages and not failed and not verified:
        messages.append("no overload is verified")
    return [Finding("not-verified", message) for message in messages]


def _never_occurring(results: list[Result]) -> list[Finding]:
    """An op's variants share its declarations, so one occurrence in any of them is enough."""
    occurred: defaultdict[tuple[str, str], bool] = defaultdict(bool)
    for result in results:
        for label, seen in result.declared.items():
            occurred[result.op, label] |= seen
    remedy = "remove it, or add a call that shows it to `examples`"
    return [
        Finding("stale-difference", f"{op}: no call shows the declared {label}", help=remedy, severity=Severity.WARNING)
        for (op, label), seen in occurred.items()
        if not seen
    ]
