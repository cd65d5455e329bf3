"""`opspec import --kernels`: a project's own table, which holds what its sources add to the shipped one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opspec.diagnostics import counted
from opspec.errors import UserError
from opspec.importer.cann.tables import import_kernels, table_text
from opspec.importer.destination import ImportResult
from opspec.kernel_table.facts import KernelFacts, Origin, Topic
from opspec.kernel_table.lookup import shipped_table


def import_table_of_kernels(folders: Sequence[Path], target: str, *, whole: bool) -> ImportResult:
    """A table that is `whole` has all that the sources say, and nothing of the shipped one."""
    table = import_kernels(folders)
    if not table.total:
        fix = "name CANN's include folder, or checkouts such as ops-nn, ops-math and op-plugin"
        raise UserError(f"nothing under {', '.join(map(str, folders))} describes an aclnn kernel", fix)
    kernels, remarks = table.kernels, []
    if not whole:
        kernels = [facts for facts in map(_completed, kernels) if _is_news(facts)]
        remarks.append(f"the shipped table already has {counted(len(table.kernels) - len(kernels), 'kernel')} alike")
    return ImportResult(
        files={target: table_text(kernels, map(_described, folders))},
        findings=table.findings,
        imported=[facts.name for facts in table.kernels],
        total=table.total,
        remarks=[*remarks, f"{target} holds {counted(len(kernels), 'kernel')}"],
    )


def _described(folder: Path) -> str:
    """By its own name alone, so that the table is the same on every machine."""
    return Path(os.path.abspath(folder)).name


def _completed(facts: KernelFacts) -> KernelFacts:
    """A header gives no SoCs or dtypes, and only hints at roles. The shipped facts stand while the types agree."""
    shipped = shipped_table().find(facts.name)
    if shipped is None or _c_types(shipped) != _c_types(facts):
        return facts
    own_names, shipped_names = ([param.name for param in each.params] for each in (facts, shipped))
    if own_names != shipped_names and sorted(own_names) == sorted(shipped_names):
        return facts  # the same parameters in another order
    if facts.socs is None and not facts.dtypes and set(facts.sources.get(Topic.ROLES, ())) <= {Origin.HEADER}:
        return shipped
    # Adapters pass more nulls than pages tell of.
    pairs = zip(facts.params, shipped.params, strict=True)
    facts = replace(facts, params=tuple(replace(own, optional=own.optional or other.optional) for own, other in pairs))
    if facts.socs is None and shipped.socs is not None:
        sources = {**facts.sources, Topic.SOCS: shipped.sources[Topic.SOCS]}
        facts = replace(facts, socs=shipped.socs, unknown_socs=shipped.unknown_socs, sources=sources)
    return facts


def _c_types(facts: KernelFacts) -> list[str]:
    """The table says `dtype` where a header says `int32_t` and adapters pass a dtype."""
    return ["int32_t" if param.type == "dtype" else param.type for param in facts.params]


def _is_news(facts: KernelFacts) -> bool:
    shipped = shipped_table().find(facts.name)
    return shipped is None or replace(facts, sources={}) != replace(shipped, sources={})
