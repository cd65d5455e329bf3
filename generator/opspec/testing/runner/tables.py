"""The table that `opspec test -v` prints for each tier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from opspec.target.socs import FAMILIES
from opspec.testing.harness.results import NO_MODEL, Outcome, Result, Tier
from opspec.testing.runner.report import RunReport, all_skipped, any_failed, by_form, short_name, total
from opspec.testing.runner.runs import Runs, TierRun
from opspec.testing.runner.verdicts import COMPARED_ANYTHING, WITHOUT_VALUES


class _Column(NamedTuple):
    title: str
    outcomes: tuple[Outcome, ...]
    meaning: str  # what it says of a call


_GRADIENTS = _Column("gradients", (Outcome.MATCHED_GRADIENTS,), "its gradients matched autograd of the reference")
_ERRORS = _Column("errors", (Outcome.RAISED,), "it raised, as the spec says that it must")
_CPU_COLUMNS = (
    _Column("values", (Outcome.MATCHED_ORACLE,), "the reference matched the oracle"),
    _Column("shapes", WITHOUT_VALUES, "shapes, dtypes and strides were checked, but no values"),
    _ERRORS,
    _GRADIENTS,
    _Column("opcheck", (Outcome.PASSED_OPCHECK,), "it passed torch.library.opcheck"),
)
_DEVICE_COLUMNS = (
    _Column("values", (Outcome.MATCHED_VALUES,), "the C++ matched the reference"),
    _Column("models", (Outcome.MATCHED_MODELS,), "the C++ matched the spec's steps, run on the kernels' own models"),
    _Column("shapes", WITHOUT_VALUES, "shapes and launches were checked, but no values"),
    _ERRORS,
    _GRADIENTS,
    _Column("hand-written", (Outcome.VENDOR_CODE,), "it went to torch_npu's own code, so only its route was checked"),
)
_COMPILED_PARTS = {
    Outcome.COMPILED: "forward",
    Outcome.MATCHED_GRADIENTS: "backward",
    Outcome.RESIZED: "a new size with no recompilation",
}


def add_tables(report: RunReport, runs: Runs) -> None:
    for run in runs.tiers:
        if run.tier is Tier.CPU:
            _add_cpu_table(report, run)
        elif run.tier is Tier.DEVICE:
            _add_device_table(report, run, runs.verdicts)
        else:
            _add_compile_table(report, run)


def _add_cpu_table(report: RunReport, run: TierRun) -> None:
    columns = _in_use(_CPU_COLUMNS, run.results)
    rows: list[Sequence[object]] = [("overload", *(column.title for column in columns), "")]
    rows += [(result.form, *_counts(columns, [result]), _verdict([result])) for result in run.results]
    report.add_table("CPU tier", rows, _legend(columns))


def _add_device_table(report: RunReport, run: TierRun, verdicts: list[Result]) -> None:
    columns = _in_use(_DEVICE_COLUMNS, run.results)
    rows: list[Sequence[object]] = [("overload", "SoC", *(column.title for column in columns), "")]
    for form, group in by_form(run.results).items():
        for family in FAMILIES:
            if here := [result for result in group if result.family == family]:
                rows.append((form, short_name(family), *_counts(columns, here), _verdict_on_device(here)))
        everywhere = [result for result in (*group, *verdicts) if result.form == form and not result.family]
        if any_failed(everywhere):
            rows.append((form, "all", *("" for _ in columns), _verdict(everywhere)))
    report.add_table(f"Device tier on {run.where}", rows, _legend(columns))


def _add_compile_table(report: RunReport, run: TierRun) -> None:
    rows = []
    for result in run.results:
        done = ", ".join(part for outcome, part in _COMPILED_PARTS.items() if result.counts[outcome])
        rows.append((result.form, short_name(result.family), _verdict([result], done), _varied_sizes(result)))
    report.add_table(f"Compile tier on {run.where}", rows)


def _in_use(columns: Sequence[_Column], results: list[Result]) -> list[_Column]:
    """The first column, and those in which some row counts a call."""
    first, *others = columns
    return [first, *(column for column in others if any(result.has_any(*column.outcomes) for result in results))]


def _counts(columns: Sequence[_Column], results: list[Result]) -> list[int]:
    counts = total(results)
    return [sum(counts[outcome] for outcome in column.outcomes) for column in columns]


def _legend(columns: Sequence[_Column]) -> list[str]:
    return ["", "  Each number counts calls.", *(f"    {column.title}: {column.meaning}" for column in columns)]


def _verdict_on_device(results: list[Result]) -> str:
    if any_failed(results) or all_skipped(results) or any(result.has_any(*COMPARED_ANYTHING) for result in results):
        return _verdict(results)
    return "nothing compared: no call gets through generated code"


def _verdict(results: list[Result], note: str = "") -> str:
    if any_failed(results):
        return "FAILED"
    if all_skipped(results):
        return f"skipped: {results[0].skipped}"
    notes = [note, *sorted({result.limit for result in results} - {NO_MODEL})]
    if unmodelled := sorted({kernel for result in results for kernel in result.unmodelled}):
        notes.append(f"no `model` for {' and '.join(unmodelled)}")
    notes += sorted({caveat for result in results for caveat in result.caveats})
    if any(result.has_any(Outcome.AUTOCAST) for result in results):
        notes.append("with autocast")
    return f"ok ({'; '.join(filter(None, notes))})" if any(notes) else "ok"


def _varied_sizes(result: Result) -> str:
    if not result.counts[Outcome.COMPILED]:
        return ""
    varied = ", ".join(name for name, done in result.sizes.items() if done)
    text = f"varied {varied or 'no size'}"
    if others := ", ".join(name for name, done in result.sizes.items() if not done):
        text += f"; could not vary {others}"
    return text
