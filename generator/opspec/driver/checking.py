"""All that `opspec check` reports: the faults, the warnings, and how the kernels compare with headers.

What few projects need is imported late, since starting is most of a small check.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from opspec.analysis.lints import lint, named_kernels
from opspec.diagnostics import Finding, Findings, ordered
from opspec.host.cores import map_on_cores
from opspec.project import Project
from opspec.spec.check.project import check_files
from opspec.spec.model.op import Op

_OPS_WORTH_A_PROCESS = 24


class CheckedProject(NamedTuple):
    ops: int  # how many there are, with or without faults
    findings: list[Finding]


def check_project(project: Project, headers: Path | None) -> CheckedProject:
    checked = check_files(project.spec_files())
    findings = [*checked.findings, *checked.case_clashes()]
    known_kernels = None
    if headers:
        from opspec.importer.header_check import compare, read_headers

        kernels = checked.kernels()
        prototypes, known_kernels = read_headers(headers, {*kernels, *named_kernels(checked.ops.values())})
        findings += compare(kernels, [prototype for prototype in prototypes if prototype.name in kernels])
        known_kernels |= {name for name, kernel in kernels.items() if kernel.declared}
    ops = list(checked.ops.values())
    warnings = map_on_cores(lambda op: _warnings(op, known_kernels), ops, _OPS_WORTH_A_PROCESS, "Checking")
    findings += [finding for own in warnings for finding in own]
    if with_externals := [op for op in ops if any(each.external for each in op.functions.values())]:
        from opspec.emit import externals

        try:
            externals.copies(project.root, [each for op in with_externals for each in externals.files_of(op)])
        except Findings as faults:
            findings += faults.findings
    if not checked.findings:
        project.settings.check_moved(checked.ops)
    return CheckedProject(len(checked.catalog.ops.own), ordered(findings))


def _warnings(op: Op, known_kernels: Collection[str] | None) -> list[Finding]:
    findings = lint(op, known_kernels=known_kernels)
    if any(overload.examples for overload in op.overloads):
        from opspec.analysis.example_calls import bad_examples

        findings += bad_examples(op)
    return findings
