"""Makes a table from folders of sources, and finds the launches that do not fit it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opspec.diagnostics import Finding, Report, Severity, Span, printable
from opspec.importer.cann.merge import can_pass, merge
from opspec.importer.cann.sources import read_folder
from opspec.importer.cann.statements import Statement
from opspec.importer.failure import Untranslatable, not_imported
from opspec.kernel_table.facts import KernelFacts, Origin
from opspec.kernel_table.lines import line_of
from opspec.spec.model.kernel import MISMATCH, CType

_INNER_FOLDERS = ("docs", "op_host", "op_api")


@dataclass(frozen=True)
class ImportedTable:
    kernels: list[KernelFacts]
    total: int  # with those that could not be imported
    findings: list[Finding]


def import_kernels(folders: Sequence[Path]) -> ImportedTable:
    report = Report()
    statements = [statement for folder in folders for statement in read_folder(folder, report)]
    return join_statements(statements, report)


def join_statements(statements: Iterable[Statement], findings: list[Finding]) -> ImportedTable:
    by_kernel: dict[str, list[Statement]] = {}
    definitions: dict[Path, list[Statement]] = {}
    for statement in statements:
        by_kernel.setdefault(statement.kernel, []).append(statement)
        if statement.origin is Origin.DEFINITION:
            definitions.setdefault(op_folder(statement.span), []).append(statement)
    kernels = []
    total = 0
    for name, said in sorted(by_kernel.items()):
        if all(statement.origin is Origin.DEFINITION for statement in said):
            continue  # most defined ops have no aclnn kernel
        total += 1
        folders = dict.fromkeys(op_folder(each.span) for each in said if each.origin is not Origin.LAUNCH)
        try:
            facts = merge(said, [each for folder in folders for each in definitions.get(folder, ())])
        except Untranslatable as error:
            findings.append(not_imported(name, said[0].span, str(error)))
            continue
        kernels.append(facts)
        findings += _misfits(facts, said)
    return ImportedTable(kernels, total, findings)


def op_folder(span: Span) -> Path:
    folder = Path(span.source.path).parent
    while folder.name in _INNER_FOLDERS:
        folder = folder.parent
    return folder


def _misfits(facts: KernelFacts, statements: Sequence[Statement]) -> Iterator[Finding]:
    for statement in statements:
        problems = []
        if statement.origin is Origin.DEFINITION or not statement.slots:
            continue
        if len(statement.slots) != len(facts.params):
            problems.append(f"it has {len(statement.slots)} arguments here, and {len(facts.params)} in the table")
        elif statement.origin is Origin.LAUNCH:
            for slot, param in zip(statement.slots, facts.params, strict=True):
                if not can_pass(slot, CType(param.type)):
                    problems.append(f"it takes {param.type} for `{param.name}`, and is passed {slot.type}")
        for problem in problems:
            yield Finding(MISMATCH, f"{facts.name}: {problem}", statement.span, severity=Severity.WARNING)


def table_text(kernels: Iterable[KernelFacts], sources: Iterable[str]) -> str:
    heading = [
        "Facts about aclnn kernels, made by `opspec import --kernels` from:",
        *(f"  {printable(source)}" for source in sources),
        "name | prototype | SoC families | dtypes | sources",
    ]
    return "".join(f"# {line}\n" for line in heading) + "".join(f"{line_of(facts)}\n" for facts in kernels)
