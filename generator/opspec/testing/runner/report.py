"""What the reports of `test` and `verify` share: findings and tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from opspec.diagnostics import Finding, Severity
from opspec.testing.harness.results import Result


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    last_line: str = ""

    @property
    def failed(self) -> bool:
        return any(finding.is_error for finding in self.findings)

    def add_problems(self, results: Iterable[Result]) -> None:
        """One finding for each cause, however many environments show it."""
        found: dict[tuple[str, str, str], tuple[Finding, list[str]]] = {}
        for result in results:
            for problem in (*result.failures, *result.warnings):
                finding = Finding(
                    problem.rule,
                    problem.message,
                    help=problem.help,
                    severity=Severity.ERROR if problem in result.failures else Severity.WARNING,
                )
                found.setdefault((result.form, problem.rule, problem.key), (finding, []))[1].append(result.family)
        for finding, families in found.values():
            others = list(dict.fromkeys(family for family in families if family not in ("", families[0])))
            message = finding.message + (f"\n  also on: {', '.join(others)}" if others else "")
            if all(not known.message.startswith(finding.message) for known in self.findings):
                self.findings.append(Finding(finding.rule, message, help=finding.help, severity=finding.severity))


def by_form(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.form, []).append(result)
    return dict(sorted(groups.items(), key=lambda item: item[1][0].op))


def total(results: Iterable[Result]) -> Counter[str]:
    return sum((result.counts for result in results), Counter())


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
