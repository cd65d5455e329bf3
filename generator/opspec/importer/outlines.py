"""What is known of an entry that has no translation. Where that gives its results, it gets a hand-written backend."""

from __future__ import annotations

from dataclasses import replace

from opspec.importer.adapters import Adapter, hand_written
from opspec.importer.cpp.guards import ALL_RELEASES
from opspec.importer.cpp.library import Library
from opspec.importer.failure import Untranslatable
from opspec.importer.known_ops import facts_of
from opspec.importer.lifting import Lifted, Outline, lifted
from opspec.importer.passes.body import Body
from opspec.importer.passes.closing import Closer
from opspec.importer.passes.memory import Memory
from opspec.importer.results import Result
from opspec.importer.signatures import Schema
from opspec.importer.table import TableEntry
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.read.aten_table import aten_entries


def from_its_code(entry: TableEntry, library: Library) -> Lifted | None:
    """The checks and the results' rules, if none of those depends on a statement that has no translation."""
    try:
        adapter = hand_written(entry, library, skips_statements=True)
        form = lifted(replace(adapter, notes=()), library.kernel)
    except (Untranslatable, RecursionError):
        return None
    if not all(_is_known(result, form.kind) for result in form.results):
        return None
    # Only the steps say these.
    form.results = [replace(result, written_if=None, format=None) for result in form.results]
    form.steps, form.when_missing, form.also_when, form.outline = (), [], None, Outline.CODE
    return form


def _is_known(result: Result, kind: FormKind) -> bool:
    if kind is FormKind.FUNCTIONAL:
        return bool(result.alias) or result.value is not None or result.is_described
    return kind is FormKind.INPLACE or (result.is_always_sized and result.is_described)


def from_its_schema(entry: TableEntry, library: Library) -> Lifted | None:
    """For an entry whose results are its arguments or numbers, or else are those of ATen's op."""
    schema = entry.schema
    if schema.kind is FormKind.INPLACE or all(each.type.base is not BaseType.TENSOR for each in schema.returns):
        outline = Outline.SCHEMA
    elif entry.aten and facts_of(entry).get("meta", True) and not _resizes_by_values(schema):
        outline = Outline.ATEN  # `check` refuses it unless ATen has an op with these types
    else:
        return None
    body = Body()
    return Lifted(
        adapter=Adapter(entry=entry, body=body, notes=(), releases=ALL_RELEASES),
        closer=Closer(body, [argument.var.name for argument in schema.inputs]),
        memory=Memory(body, library.kernel),
        results=[Result() for _ in range(1 if schema.kind is FormKind.INPLACE else len(schema.returns))],
        outline=outline,
    )


def _resizes_by_values(schema: Schema) -> bool:
    """No meta can give an out= tensor a size that depends on values."""
    return schema.kind is FormKind.OUT and any(
        "dynamic_output_shape" in each.tags for each in aten_entries(schema.name)
    )
