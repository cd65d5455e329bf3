"""A launch that does not fit the table of kernels is a warning and no error, since the user's CANN may differ."""

from __future__ import annotations

from collections.abc import Callable, Collection

from opspec.diagnostics import Finding, Report, Severity
from opspec.kernel_table.slots import everyday_kernels
from opspec.lang.records import record
from opspec.spec.check.linker import Linker
from opspec.spec.model.kernel import MISMATCH
from opspec.spec.model.op import Overload


@record
class Attempt:
    """One check of an op's overloads."""

    overloads: tuple[Overload, ...]
    linker: Linker
    report: Report
    consulted: Collection[str]  # the kernels that it took from a table

    @property
    def is_sound(self) -> bool:
        return not self.report and not self.report.faults


def best_attempt(attempt: Callable[[Collection[str]], Attempt]) -> tuple[Attempt, dict[str, list[Finding]]]:
    """`attempt` checks the op with the prototypes of some kernels inferred. Those come back with their warnings."""
    first = attempt(())
    doubted = [name for name in first.consulted if name not in everyday_kernels()]
    if not first.report or not doubted:
        return first, {}
    blamed = [name for name in doubted if any(_names(finding, name) for finding in first.report)]
    best = first
    for inferred in (blamed, doubted) if blamed and blamed != doubted else (doubted,):
        other = attempt(inferred)
        if other.is_sound:
            return other, _warnings(first.report, inferred)
        if len(other.report) < len(best.report):
            best = other
    return best, {}


def _names(finding: Finding, kernel: str) -> bool:
    return f"`{kernel}`" in finding.message or f"{kernel}(" in finding.help


def _warnings(errors: Collection[Finding], kernels: Collection[str]) -> dict[str, list[Finding]]:
    warnings: dict[str, list[Finding]] = {name: [] for name in kernels}
    for error in errors:
        named = [name for name in kernels if _names(error, name)]
        message = error.message if named else f"by CANN's prototype of {' and '.join(kernels)}, {error.message}"
        advice = f"{error.help}; or declare the kernel if your CANN's differs"
        warning = Finding(MISMATCH, message, error.span, advice, Severity.WARNING)
        warnings[next(iter(named or kernels))].append(warning)
    return warnings
