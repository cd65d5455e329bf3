"""Checks a whole set of specs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from opspec.diagnostics import Finding, Findings, Report, Source
from opspec.lang.check.names import case_clashes
from opspec.lang.records import record
from opspec.project import STANDARD, spec_files
from opspec.spec.check.catalog import Catalog
from opspec.spec.check.definitions import duplicate
from opspec.spec.check.inference import agreed
from opspec.spec.model.kernel import NULLABLE, Kernel
from opspec.spec.model.op import Op
from opspec.spec.read.sources import read_source


@record
class Checked:
    """What checking a set of specs gave."""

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
        """All but those of the shipped table that no op launches."""
        launched = [kernel for op in self.ops.values() for kernel in op.kernels.values() if kernel.listed]
        launched.sort(key=lambda kernel: kernel.probed)  # the last of a name wins
        listed = {kernel.name: _taking_nulls(kernel) for kernel in (*self.catalog.listed.own_kernels(), *launched)}
        return listed | self.inferred | dict(self.catalog.all_kernels())


def _taking_nulls(kernel: Kernel) -> Kernel:
    """torch_npu's own adapters launch it too, and CANN's sources are often silent on what may be null."""
    return replace(kernel, params=tuple(replace(param, optional=param.type in NULLABLE) for param in kernel.params))


def read_sources(files: Mapping[str, Path], report: Report) -> list[Source]:
    """The files are given by the paths that findings show. One that cannot be read is reported."""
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
    return replace(checked, findings=[*report, *checked.findings])


def ops_mentioning(files: Mapping[str, Path], word: str) -> dict[str, Op]:
    """The sound ops whose specs mention a word, and those that they call. No other op is checked."""
    catalog = open_catalog(read_sources(files, Report()))
    ops = catalog.ops.sound(catalog.ops_mentioning(word))
    return {each.name: each for op in ops for each in (op, *op.all_callees())}


def check_sources(sources: Sequence[Source], standard: Sequence[Source] | None = None) -> Checked:
    return check_ops(open_catalog(sources, standard))


def open_catalog(sources: Sequence[Source], standard: Sequence[Source] | None = None) -> Catalog:
    """Reads the specs and checks the libraries. An op is checked when it is asked for."""
    catalog = Catalog(sources, standard or standard_sources())
    catalog.check_libraries()
    return catalog


def check_ops(catalog: Catalog) -> Checked:
    ops = {op.name: op for op in catalog.ops.sound(sorted(catalog.ops.own))}
    # Two ops must not give C++ the same function.
    owners: dict[str, Op] = {}
    for op in ops.values():
        for name in op.function_names():
            if owners.setdefault(name, op) is not op:
                catalog.report.append(duplicate("op", name, op.span, str(owners[name].span)))
    inferred = inferred_kernels((kernel for op in ops.values() for kernel in op.kernels.values()), catalog.report)
    return Checked(ops, inferred, catalog.report, catalog)


def inferred_kernels(launched: Iterable[Kernel], report: Report) -> dict[str, Kernel]:
    """One prototype for each undeclared kernel, which all the ops that launch it must agree on."""
    inferred: dict[str, Kernel] = {}
    for kernel in launched:
        if not kernel.declared:
            with report:
                inferred[kernel.name] = agreed(inferred[kernel.name], kernel) if kernel.name in inferred else kernel
    return inferred
