"""Checks a whole set of specs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from opspec.diagnostics import Finding, Findings, Report, Source
from opspec.lang.check.names import case_clashes
from opspec.project import STANDARD, spec_files
from opspec.spec.check.catalog import Catalog, duplicate
from opspec.spec.check.inference import agreed
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Op
from opspec.spec.read.sources import read_source


class Checked(NamedTuple):
    ops: dict[str, Op]  # those without faults, by name
    inferred: dict[str, Kernel]  # the kernels that are launched but not declared
    findings: list[Finding]
    catalog: Catalog

    def or_raise(self) -> Checked:
        if self.findings:
            raise Findings(self.findings)
        return self

    def case_clashes(self) -> list[Finding]:
        clashes = list(case_clashes({name: op.span for name, op in self.ops.items()}))
        # The standard functions are all in lower case, so they need not be read unless one of the project's is not.
        if any(name != name.lower() for name in self.catalog.functions.own):
            clashes += case_clashes(self.catalog.function_places())
        return clashes

    def kernels(self) -> dict[str, Kernel]:
        return self.inferred | dict(self.catalog.all_kernels())


def read_sources(files: Mapping[str, Path], report: Report) -> list[Source]:
    sources = []
    for shown, path in files.items():
        with report:
            sources.append(read_source(path, shown))
    return sources


@functools.cache
def standard_sources() -> list[Source]:
    return [read_source(path, shown) for shown, path in spec_files(STANDARD, "<opspec>/std").items()]


def check_files(files: Mapping[str, Path]) -> Checked:
    report = Report()
    checked = check_sources(read_sources(files, report))
    return checked._replace(findings=[*report, *checked.findings])


def check_sources(sources: Sequence[Source], standard: Sequence[Source] | None = None) -> Checked:
    catalog = Catalog(sources, standard or standard_sources())
    catalog.check_libraries()
    ops = {op.name: op for op in catalog.ops.sound(sorted(catalog.ops.own))}
    owners: dict[str, Op] = {}
    for op in ops.values():
        for name in op.function_names():
            if owners.setdefault(name, op) is not op:
                catalog.report.append(duplicate("op", name, op.span, str(owners[name].span)))
    inferred = inferred_kernels((kernel for op in ops.values() for kernel in op.kernels.values()), catalog.report)
    return Checked(ops, inferred, catalog.report, catalog)


def inferred_kernels(launched: Iterable[Kernel], report: Report) -> dict[str, Kernel]:
    inferred: dict[str, Kernel] = {}
    for kernel in launched:
        if not kernel.declared:
            with report:
                inferred[kernel.name] = agreed(inferred[kernel.name], kernel) if kernel.name in inferred else kernel
    return inferred
