"""`opspec verify`: runs our ops beside the vendor's, and reports which are verified."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.diagnostics import Finding, Severity, counted
from opspec.target.socs import FAMILIES, FAMILY_OF
from opspec.testing.harness.results import Result
from opspec.testing.runner import device_runs
from opspec.testing.runner.job import Job, Selection, WriteKernels
from opspec.testing.runner.report import Report, by_form, table, total


def verify(selection: Selection, write_kernels: WriteKernels) -> Report:
    job = Job(
        selection,
        ("verify",),
    )
    results = device_runs.run(job, write_kernels, "sim")["verify"]
    report = Report()
    report.add_problems(results)
    forms = by_form(results)
    if {FAMILY_OF[soc] for soc in job.selection.socs} == FAMILIES.keys():
        report.findings += _never_occurring(results)

    rows = [(form, *_status(group)) for form, group in forms.items()]
    report.lines += ["Our ops against torch_npu's", *table(rows), ""]
    faults = [line for form, group in forms.items() for line in _meta_faults(form, group)]
    report.lines += ["The vendor's metas against the vendor's adapters", *(faults or ["  no fault found"]), ""]
    report.findings += unverified(forms, job.selection.ops if selection.is_named else ())
    report.last_line = f"verified {sum(row[1] == 'verified' for row in rows)} of {len(rows)} overloads"
    return report


def _status(results: list[Result]) -> tuple[str, str]:
    counts = total(results)
    if all(result.skipped for result in results):
        return ("no vendor op", "") if results[0].skipped == "no vendor op" else ("not verified", results[0].skipped)
    if failures := [problem for result in results for problem in result.failures]:
        names = dict.fromkeys(problem.key.rpartition(" on ")[0] or problem.rule for problem in failures)
        return "not verified", f"differs: {', '.join(names)}"
    launched = counts["launched"] + counts["launched, declared"]
    if not launched:
        reasons = {
            "no launch": "no call launches a kernel on both sides",
            "declared": "one side raises on every call, as declared",
            "both raise": "both sides raise on every call that was tried",
            "vendor": "its routes are all hand-written",
        }
        reason = next((text for key, text in reasons.items() if counts[key]), "no call that was drawn is valid")
        return "not verified", reason
    where = {result.family for result in results if result.counts["launched"] or result.counts["launched, declared"]}
    families = " ".join(family.removeprefix("Ascend") for family in FAMILIES if family in where)
    parts = [f"{counted(launched, 'call')} with launches on {families}", f"{counts['both raise']} raise on both sides"]
    if counts["backward"]:
        parts.append(f"{counts['backward']} with a backward pass")
    if declared := counts["declared"] + counts["launched, declared"]:
        parts.append(f"{declared} differ as declared")
    return "verified", ", ".join(parts)


def unverified(forms: dict[str, list[Result]], named: Sequence[str]) -> list[Finding]:
    """Errors for what was asked for and not verified, where no difference already says why."""
    statuses = {form: _status(results) for form, results in forms.items()}
    failed = {form for form, results in forms.items() if any(result.failures for result in results)}
    messages = []
    for op in named:
        own = [form for form, results in forms.items() if results[0].op == op]
        # An overload that the vendor lacks, or that this torch lacks, may stand beside verified ones.
        comparable = [form for form in own if not all(result.skipped for result in forms[form])]
        for form in comparable or own:
            status, reason = statuses[form]
            if status != "verified" and form not in failed:
                messages.append(f"{form} is not verified: {reason or 'torch_npu has no such op'}")
    if not messages and not failed and all(status != "verified" for status, _ in statuses.values()):
        messages.append("no overload is verified")
    return [Finding("not-verified", message) for message in messages]


def _never_occurring(results: list[Result]) -> list[Finding]:
    """An op's variants share its declarations, so one occurrence in any of them is enough."""
    occurred: dict[tuple[str, str], bool] = {}
    for result in results:
        for label, seen in result.declared.items():
            occurred[result.op, label] = occurred.get((result.op, label), False) or seen
    help = "remove it, or add a call that shows it to `examples`"
    return [
        Finding("stale-difference", f"{op}: no call shows the declared {label}", help=help, severity=Severity.WARNING)
        for (op, label), seen in occurred.items()
        if not seen
    ]


def _meta_faults(form: str, results: list[Result]) -> list[str]:
    faults: dict[str, str] = {}
    for result in results:
        faults = result.meta | faults
    return [
        f"  {form}: the meta {fault}" + (f": {detail}" if detail else "").replace("\n", "\n  ")
        for fault, detail in sorted(faults.items())
    ]
