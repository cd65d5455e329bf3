"""`opspec verify`: runs our ops beside the vendor's or those of a team's library, and reports which are verified."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from opspec.diagnostics import Finding, Severity, as_record, counted, printable
from opspec.host import vendor
from opspec.target.socs import FAMILIES, FAMILY_OF
from opspec.testing.harness.against import Against
from opspec.testing.harness.results import Result, Tier
from opspec.testing.harness.vendor_bugs import BugKind
from opspec.testing.runner import bug_report, device_runs, verify_summary
from opspec.testing.runner.job import Job, Place, Selection, WriteKernels
from opspec.testing.runner.memory import Memory
from opspec.testing.runner.report import RunReport, a_few, all_skipped, any_failed, by_form, by_op
from opspec.testing.runner.verify_verdicts import Reach, Status, Verdict, reach_of, verdict_on
from opspec.write.files import write_together

_OUR_NAMESPACE = "ours"  # The other op may have the project's own namespace, and keeps it.


def verify(
    selection: Selection,
    write_kernels: WriteKernels,
    *,
    lists_unreached: bool = False,
    bugs_file: Path | None = None,
    against: Against | None = None,
    fresh: bool = False,
    verbose: bool = False,
) -> RunReport:
    """`bugs_file` is where the page of the vendor's bugs is written."""
    job = Job(
        selection,
        (Tier.VERIFY,),
        variables={selection.namespace_variable: _OUR_NAMESPACE},
        shrinks_bugs=bugs_file is not None or against is not None,
        against=against,
    )
    memory = Memory(selection, write_kernels, fresh=fresh)
    recalled = memory.recall(job, Place.SIM)
    if recalled.remaining:
        recalled.answer = device_runs.run(recalled.remaining, write_kernels, Place.SIM)
    answer = recalled.whole_answer()
    results = answer.results[Tier.VERIFY]
    report = RunReport()
    report.add_problems(results)
    if {FAMILY_OF[soc] for soc in selection.socs} == FAMILIES.keys():
        report.findings += _never_occurring(results)

    forms = by_form(results)
    verdicts = {form: verdict_on(group, against) for form, group in forms.items()}
    reaches = {form: reach_of(group) for form, group in forms.items()}
    theirs = "the library's" if against else "torch_npu's"
    if verbose:
        rows = [(form, each.status, _reach_cell(reaches[form]), each.detail) for form, each in verdicts.items()]
        report.add_table(f"Our overloads against {theirs}", rows)
    report.add_table(f"Our ops against {theirs}", verify_summary.op_rows(results, verdicts))
    if against:
        report.lines += _unpaired(answer.their_ops, verdicts, selection, against)
    report.records = [_record(group[0], verdicts[form], reaches[form]) for form, group in forms.items()]
    if lists_unreached:
        missed = [f"  {form}: {branch}" for form, reach in reaches.items() for branch in reach.missed]
        report.lines += ["The branches that no compared call took", *(missed or ["  none"]), ""]
    memory.keep(_failed_ops(results, selection, against))
    _add_bugs(report, forms, selection, bugs_file, against, verbose=verbose)
    report.findings += unverified(forms, selection.ops if selection.is_named else (), against)
    report.summary = [*verify_summary.in_words(results, verdicts, theirs), *memory.remarks()]
    if not verbose:
        report.summary.append("`-v` gives the counts for each overload.")
    report.summary.append("")
    verified = [reaches[form] for form, verdict in verdicts.items() if verdict.status is Status.VERIFIED]
    report.last_line = _totals(verified, list(reaches.values()))
    return report


def _failed_ops(results: list[Result], selection: Selection, against: Against | None) -> set[str]:
    """An op that is merely not verified fails only if it was named."""
    return {
        op
        for op, own in by_op(results).items()
        if any_failed(own) or (selection.is_named and unverified(by_form(own), [op], against))
    }


def _unpaired(their_ops: list[str], verdicts: dict[str, Verdict], selection: Selection, against: Against) -> list[str]:
    """Lines on the ops that only one side has."""
    lines = []
    if any(verdict.status is Status.NOT_IN_LIBRARY for verdict in verdicts.values()):
        lines.append("An op that is not in the library has no kernel for the NPU there. It may be under an `#ifdef`.")
        if against.not_found:
            lines.append(f"Or it is in one of these, which were not found: {printable(', '.join(against.not_found))}")
    ours = {form.partition(".")[0] for form in verdicts}
    unspecified = [name for name in their_ops if name.partition("::")[2] not in ours]
    if unspecified and not selection.is_named:
        lines += [f"The library has {counted(len(unspecified), 'op')} with no spec:", f"  {', '.join(unspecified)}"]
    return [*lines, ""] if lines else []


def _add_bugs(
    report: RunReport,
    forms: dict[str, list[Result]],
    selection: Selection,
    file: Path | None,
    against: Against | None,
    *,
    verbose: bool,
) -> None:
    entries = bug_report.entries_of(forms)
    title = "The library's bugs" if against else "The vendor's bugs"
    if verbose or against:
        listed = list(bug_report.lines(entries))
        lacks_meta = any(entry.bug.symptom.kind is BugKind.META_MISSING for entry in entries)
        if against and not against.fakes and lacks_meta:
            listed.append("  If Python registers the missing metas, name its module with `--fakes`")
    else:  # torch_npu's would fill many screens.
        ops = sorted({forms[entry.form][0].op for entry in entries})
        listed = [f"  {len(entries)} in {a_few(ops)}; `-v` lists them"] if entries else []
    if file is None:
        advice = "  `--report FILE.md` writes each with a minimal script" if entries else "  none found"
        report.lines += [title, *listed, advice, ""]
        return
    page = bug_report.page(
        entries,
        release=vendor.torch_release(),
        library=against.library.name if against else None,
        overloads=sum(not all_skipped(results) for results in forms.values()),
        socs=[str(soc) for soc in selection.socs],
    )
    write_together(file.parent, {file.name: page.encode()})
    report.lines += [title, *listed, f"  wrote {len(entries)} to {printable(str(file))}", ""]


def _totals(verified: list[Reach], everything: list[Reach]) -> str:
    lines = []
    if branches := sum(reach.total for reach in everything):
        reached = sum(reach.reached for reach in everything)
        line = f"the compared calls took {reached} of {branches} branches ({100 * reached // branches}%)"
        lines.append(line if reached == branches else f"{line}; `--unreached` lists the others")
    line = f"verified {len(verified)} of {len(everything)} overloads"
    if verified:
        line += f", {sum(not reach.missed for reach in verified)} of them on every branch"
    return "\n".join([*lines, line])


def _reach_cell(reach: Reach) -> str:
    return f"{reach.reached}/{reach.total} branches" if reach.total else ""


def _record(result: Result, verdict: Verdict, reach: Reach) -> dict[str, object]:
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
        "remembered": result.is_remembered,
    }


def unverified(forms: dict[str, list[Result]], named: Sequence[str], against: Against | None = None) -> list[Finding]:
    """Errors for what was asked for and not verified, where no difference already says why."""
    verdicts = {form: verdict_on(results, against) for form, results in forms.items()}
    verified = {form for form, verdict in verdicts.items() if verdict.status is Status.VERIFIED}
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
    """One warning for each entry. An op's variants share its entries, so one occurrence in any of them is enough."""
    occurred: defaultdict[tuple[str, str], bool] = defaultdict(bool)
    for result in results:
        for label, seen in result.declared.items():
            occurred[result.op, label] |= seen
    unseen: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for (op, label), seen in occurred.items():
        if not seen:
            # A label is a name in backquotes, and then the route and the reason of its entry.
            name, _, entry = label.partition("` ")
            unseen[op, entry].append(f"{name}`")
    remedy = "remove it, or add a call that shows it to `examples`"
    return [
        Finding(
            "stale-difference",
            f"{op}: no call shows the declared {' or '.join(names)} {entry}",
            help=remedy,
            severity=Severity.WARNING,
        )
        for (op, entry), names in unseen.items()
    ]
