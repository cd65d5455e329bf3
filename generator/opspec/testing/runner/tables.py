"""The table that `opspec test` prints for each tier, and the findings that only a whole tier's results show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from opspec.diagnostics import Finding, Severity
from opspec.target.socs import FAMILIES
from opspec.testing.harness.results import Outcome, Result, no_values, unvaried
from opspec.testing.runner.report import RunReport, all_skipped, any_failed, as_finding, by_form, total

COMPARED_VALUES = (Outcome.MATCHED_ORACLE, Outcome.MATCHED_VALUES, Outcome.MATCHED_GRADIENTS, Outcome.COMPILED)
COMPARED_ANYTHING = (*COMPARED_VALUES, Outcome.MATCHED_MODELS, Outcome.SHAPES_ONLY, Outcome.REPEATED)

_FAILED = "FAILED"
_WITHOUT_VALUES = (Outcome.SHAPES_ONLY, Outcome.REPEATED)
_CPU_COLUMNS = {
    "match the oracle": (Outcome.MATCHED_ORACLE,),
    "shapes only": _WITHOUT_VALUES,
    "raise": (Outcome.RAISED,),
    "gradients": (Outcome.MATCHED_GRADIENTS,),
    "opcheck": (Outcome.PASSED_OPCHECK,),
}
_COMPILED_PARTS = {
    Outcome.COMPILED: "forward",
    Outcome.MATCHED_GRADIENTS: "backward",
    Outcome.RESIZED: "a new size with no recompilation",
}


def add_cpu_table(report: RunReport, results: list[Result]) -> None:
    rows: list[Sequence[object]] = [("", *_CPU_COLUMNS, "")]
    for result in results:
        counts = [sum(result.counts[outcome] for outcome in outcomes) for outcomes in _CPU_COLUMNS.values()]
        rows.append((result.form, *counts, _verdict([result], result.limit)))
    report.add_table("CPU tier: cases", rows)
    report.add_problems(results)


def add_device_table(report: RunReport, results: list[Result], where: str) -> None:
    families = [family for family in FAMILIES if any(result.family == family for result in results)]
    report.add_problems(results)
    rows: list[Sequence[object]] = [("", *(family.removeprefix("Ascend") for family in families), "gradients", "")]
    for form, group in by_form(results).items():
        cells = [_cell([result for result in group if result.family == family]) for family in families]
        verdict = _judge_on_device(report, form, group, on_every_family=len(families) == len(FAMILIES))
        rows.append((form, *cells, total(group)[Outcome.MATCHED_GRADIENTS], verdict))
    notes = []
    if any(result.has_any(*_WITHOUT_VALUES) for result in results):
        notes.append("  (n): cases that checked only shapes and launches")
    if any(result.has_any(Outcome.MATCHED_MODELS) for result in results):
        notes.append(
            "  +n: cases compared with the steps run on the kernels' own models, which proves only the adapter"
        )
    legend = "cases that compared values / raised as predicted / ran the vendor's code"
    report.add_table(f"Device tier on {where}: {legend}", rows, notes)


def add_compile_table(report: RunReport, results: list[Result], where: str) -> None:
    rows = []
    for result in results:
        done = ", ".join(part for outcome, part in _COMPILED_PARTS.items() if result.counts[outcome])
        rows.append((result.form, result.family, _verdict([result], done), _varied_sizes(result)))
    report.add_table(f"Compile tier on {where}", rows)
    report.add_problems(results)


def _verdict(results: list[Result], note: str) -> str:
    if any_failed(results):
        return _FAILED
    if all_skipped(results):
        return f"skipped: {results[0].skipped}"
    notes = [note, *sorted({caveat for result in results for caveat in result.caveats})]
    if any(result.has_any(Outcome.AUTOCAST) for result in results):
        notes.append("with autocast")
    return f"ok ({'; '.join(filter(None, notes))})" if any(notes) else "ok"


def _judge_on_device(report: RunReport, form: str, results: list[Result], *, on_every_family: bool) -> str:
    """The verdict on one form. It adds a finding for values or gradients that no environment compared."""
    if any_failed(results):
        return _FAILED
    if problems := unvaried(results):
        report.findings += [as_finding(problem, Severity.ERROR) for problem in problems]
        return _FAILED
    is_open = any(result.is_open for result in results)
    if uncompared := _uncompared(results):
        problem = no_values(form, uncompared, sum((result.obstacles for result in results), Counter()))
        report.findings.append(as_finding(problem, Severity.WARNING if is_open else Severity.ERROR))
        if not is_open:
            return _FAILED
    if not all_skipped(results) and not any(result.has_any(*COMPARED_ANYTHING) for result in results):
        return "nothing compared: no generated route works here"
    limit = next((result.limit for result in results if result.limit), "")
    counts = total(results)
    if uncompared and not limit:
        has_values = counts[Outcome.MATCHED_VALUES] or counts[Outcome.MATCHED_MODELS]
        limit = "some values not compared" if has_values else "no values compared"
    if not limit and not counts[Outcome.MATCHED_GRADIENTS]:
        if on_every_family and not is_open and counts[Outcome.BACKWARD_REFUSED] and not counts[Outcome.NO_BACKWARD]:
            report.findings.append(Finding("no-gradients", f"{form}: the backward raises for every case on every SoC"))
            return _FAILED
        if counts[Outcome.BACKWARD_REFUSED] or counts[Outcome.NO_BACKWARD]:
            message = f"{form}: on no tested SoC does the backward have a generated route that gives values"
            report.findings.append(Finding("no-gradients", message, severity=Severity.WARNING))
    return _verdict(results, limit)


def _cell(results: list[Result]) -> str:
    counts = total(results)
    without_values = sum(counts[outcome] for outcome in _WITHOUT_VALUES)
    shapes = f"({without_values})" if without_values else ""
    on_models = f"+{counts[Outcome.MATCHED_MODELS]}" if counts[Outcome.MATCHED_MODELS] else ""
    return f"{counts[Outcome.MATCHED_VALUES]}{on_models}{shapes}/{counts[Outcome.RAISED]}/{counts[Outcome.VENDOR_CODE]}"


def _uncompared(results: list[Result]) -> list[str]:
    """What had its values compared in no environment of some family."""
    merged = Result(results[0].op, results[0].form)
    for result in results:
        merged.note_compared({f"{subject} on {result.family}": done for subject, done in result.compared.items()})
    return merged.uncompared


def _varied_sizes(result: Result) -> str:
    if not result.counts[Outcome.COMPILED]:
        return ""
    varied = ", ".join(name for name, done in result.sizes.items() if done)
    text = f"varied {varied or 'no size'}"
    if others := ", ".join(name for name, done in result.sizes.items() if not done):
        text += f"; could not vary {others}"
    return text
