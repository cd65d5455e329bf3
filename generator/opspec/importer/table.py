"""Reads the entries of an op-plugin table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opspec.diagnostics import Fault, Finding, Span
from opspec.errors import UserError
from opspec.importer import aten
from opspec.importer.cpp.sources import Function
from opspec.importer.failure import Untranslatable
from opspec.importer.nodes import is_blank, table_of, text_of
from opspec.importer.releases import Releases, known_releases, read_releases
from opspec.importer.signatures import Schema, parse_schema
from opspec.lang.text import Text
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import NEWEST, OLDEST, Version
from opspec.spec.read.composer import parse
from opspec.spec.read.nodes import Items, Node, Table
from opspec.spec.read.sources import read_source

MAX_BYTES = 8 << 20
_SECTIONS = ("official", "custom", "autograd")
_KNOWN_KEYS = ("func", "op_api", "acl_op", "gen_opapi", "exposed", "structured", "internal_format_opapi")


@dataclass(frozen=True, eq=False, kw_only=True)
class TableEntry:
    """A function of the table."""

    span: Span
    schema: Schema
    aten: bool
    route: Route  # the backend that is translated: `op_api` if it has one
    releases: Releases
    acl_op: bool
    exposed: bool
    internal_formats: bool
    structured: bool
    symint: bool
    recipe: Table | None  # its gen_opapi. Without one, its C++ is hand-written
    notes: tuple[str, ...]  # on what a spec leaves out
    checks_devices: bool = False  # the dispatcher refuses a positional tensor on the CPU beside one on an NPU
    function: Function | None = None  # that a team's own `TORCH_LIBRARY` registers for it


@dataclass(frozen=True)
class Refusal:
    """An entry that is not among a table's `entries`."""

    name: str
    span: Span
    reason: str
    is_generated: bool


@dataclass(frozen=True)
class TableContents:
    entries: list[TableEntry]
    refused: list[Refusal]


def read_yaml(path: Path) -> Node:
    findings: list[Finding] = []
    root = parse(read_source(path, str(path), MAX_BYTES), findings)
    if findings:
        raise Fault(findings[0])
    return root


def read_table(path: Path) -> TableContents:
    root = read_yaml(path)
    if not isinstance(root, Table) or not any(section in root.entries for section in _SECTIONS):
        raise UserError(f"{path} is not an op-plugin table: it has no `official` or `custom` section")
    known = known_releases(root)
    in_symint = {_name_of(item) for item in _items_of_section("symint", root.entries.get("symint"), path)}
    entries: dict[str, TableEntry] = {}
    refused = []
    for section, node in root.entries.items():
        for item in _items_of_section(section, node, path):
            is_generated = isinstance(item, Table) and "gen_opapi" in item.entries
            if section not in _SECTIONS and not is_generated:
                continue
            name = _name_of(item)
            span = (item.entries.get("func", item) if isinstance(item, Table) else item).span
            try:
                entry = _entry(table_of(item, "an entry"), span, section, known, symint=name in in_symint)
            except Untranslatable as error:
                refused.append(Refusal(name, span, str(error), is_generated))
                continue
            if twin := entries.get(entry.schema.full_name):
                entry, older = (entry, twin) if entry.releases.last > twin.releases.last else (twin, entry)
                reason = "another entry of this name is for torch releases as new or newer, and a spec holds one"
                refused.append(Refusal(name, older.span, reason, older.recipe is not None))
            entries[entry.schema.full_name] = entry
    return TableContents(list(entries.values()), refused)


def _name_of(item: Node) -> str:
    func = item.entries.get("func") if isinstance(item, Table) else None
    return func.value.partition("(")[0].strip() if isinstance(func, Text) else "an entry"


def _items_of_section(section: str, node: Node | None, path: Path) -> Sequence[Node]:
    if isinstance(node, Items):
        return node.items
    if section in _SECTIONS and node is not None and not is_blank(node):
        raise UserError(f"{path}: the `{section}` section must be a list of entries that start with `- func:`")
    return ()


def _entry(item: Table, span: Span, section: str, known: Sequence[Version], *, symint: bool) -> TableEntry:
    if section not in _SECTIONS:
        raise Untranslatable(f"gen_opapi has no effect in the `{section}` section")
    fields = item.entries
    if "Dimname" in text_of(fields.get("func"), "func"):
        raise Untranslatable("it takes names of dimensions, which torch 2.13 has dropped")
    schema = parse_schema(text_of(fields.get("func"), "func"))
    route = Route.OP_API if Route.OP_API in fields or "gen_opapi" in fields else Route.ACL_OP
    releases = _releases(item, route, known)
    notes = [f"its `{key}` has no counterpart in a spec, and is left out" for key in fields if key not in _KNOWN_KEYS]
    earliest = max(releases.first, min(known, default=OLDEST))
    latest = min(releases.last, max(known, default=NEWEST))

    def applies(key: str) -> bool:
        """A spec has one range, so a key with another counts as it does in the entry's last release."""
        if key not in fields:
            return False
        own = read_releases(fields[key], known)
        holds = own.first <= latest <= own.last
        if not holds or own.first > earliest:
            outcome = "kept" if holds else "left out"
            notes.append(f"its `{key}` is for other releases than its `{route}`, and is {outcome}")
        return holds

    return TableEntry(
        span=span,
        schema=schema,
        aten=section != "custom",
        route=route,
        releases=releases,
        acl_op=applies("acl_op"),
        exposed=applies("exposed"),
        internal_formats=applies("internal_format_opapi"),
        structured="structured" in fields and text_of(fields["structured"], "structured").lower() == "true",
        symint=symint,
        recipe=table_of(fields["gen_opapi"], "gen_opapi") if "gen_opapi" in fields else None,
        notes=tuple(notes),
        checks_devices=_checks_devices(item, schema, is_aten=section != "custom"),
    )


def _checks_devices(item: Table, schema: Schema, *, is_aten: bool) -> bool:
    if "device_check" in item.entries and text_of(item.entries["device_check"], "device_check") == "NoCheck":
        return False
    return not is_aten or aten.checks_devices(schema.full_name)


def _releases(item: Table, route: Route, known: Sequence[Version]) -> Releases:
    if route not in item.entries:
        has_recipe = "gen_opapi" in item.entries
        raise Untranslatable("gen_opapi has no effect without `op_api`" if has_recipe else "it has no dense backend")
    releases = read_releases(item.entries[route], known)
    if releases.last < OLDEST:
        major, minor = OLDEST
        raise Untranslatable(f"it is only for releases of torch before {major}.{minor}, which specs do not cover")
    return Releases(max(releases.first, OLDEST), releases.last)
