"""What the reports of `test` and `verify` share: findings and tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from opspec.diagnostics import Finding, Severity, counted
from opspec.target.socs import FAMILIES
from opspec.testing.harness.results import Outcome, Problem, ProblemKind, Result

_NAMES_IN_A_LINE = 3


@dataclass(frozen=True)
class _Cause:
    form: str
    rule: ProblemKind
    key: str


@dataclass
class RunReport:
    lines: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)  # the lines between the findings and the last
    last_line: str = ""
    records: list[dict[str, object]] = field(default_factory=list)  # what the JSON form has after the findings

    @property
    def failed(self) -> bool:
        return any(finding.is_error for finding in self.findings)

    def add_table(self, title: str, rows: Sequence[Sequence[object]], notes: Sequence[str] = ()) -> None:
        """A column in which no row has anything is left out."""
        cells = [[str(cell) for cell in row] for row in rows]
        columns = [column for column in zip(*cells, strict=True) if any(column)]
        widths = [max(map(len, column)) for column in columns]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]
        self.lines += [title, *lines, *notes, ""]

    def add_problems(self, results: Iterable[Result]) -> None:
        """One finding for each cause, however many environments show it."""
        first: dict[_Cause, Finding] = {}
        families: dict[_Cause, list[str]] = {}
        for result in results:
            for problem in (*result.failures, *result.warnings):
                cause = _Cause(result.form, problem.rule, problem.key)
                severity = Severity.ERROR if problem in result.failures else Severity.WARNING
                first.setdefault(cause, as_finding(problem, severity))
                families.setdefault(cause, []).append(result.family)
        for cause, finding in first.items():
            # Another tier may have found the same thing, and have added other families to its message.
            if any(known.message.startswith(finding.message) for known in self.findings):
                continue
            _, *others = dict.fromkeys(families[cause])
            message = finding.message
            if any(others):
                message += f"\n  also on: {', '.join(filter(None, others))}"
            self.findings.append(Finding(finding.rule, message, help=finding.help, severity=finding.severity))


def as_finding(problem: Problem, severity: Severity) -> Finding:
    return Finding(problem.rule, problem.message, help=problem.help, severity=severity)


def by_form(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.form, []).append(result)
    return dict(sorted(groups.items(), key=lambda item: item[1][0].op))


def by_op(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.op, []).append(result)
    return groups


def with_age(status: str, results: Sequence[Result]) -> str:
    """The status, marked if the results that it rests on are from an earlier run."""
    if not any(result.is_remembered for result in results):
        return status
    return (
        f"{status} (remembered)" if all(result.is_remembered for result in results) else f"{status} (partly remembered)"
    )


def a_few(names: Sequence[str]) -> str:
    """The names, or the first of many."""
    if len(names) <= _NAMES_IN_A_LINE + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMES_IN_A_LINE])} and {len(names) - _NAMES_IN_A_LINE} more"


def short_name(family: str) -> str:
    return family.removeprefix("Ascend")


def calls_and_ops(results: list[Result], outcomes: Sequence[Outcome]) -> str:
    """Empty if no call had any of these outcomes."""
    calls = sum(result.counts[outcome] for result in results for outcome in outcomes)
    ops = {result.op for result in results if result.has_any(*outcomes)}
    return f"{counted(calls, 'call')} of {counted(len(ops), 'op')}" if calls else ""


def families_of(results: Iterable[Result]) -> str:
    tested = {result.family for result in results}
    return ", ".join(short_name(family) for family in FAMILIES if family in tested)


def total(results: Iterable[Result]) -> Counter[Outcome]:
    return sum((result.counts for result in results), Counter())


def all_skipped(results: Iterable[Result]) -> bool:
    return all(result.skipped for result in results)


def any_failed(results: Iterable[Result]) -> bool:
    return any(result.failures for result in results)
