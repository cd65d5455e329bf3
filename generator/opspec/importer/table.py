"""Reads the entries of an op-plugin table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from opspec.diagnostics import Finding, Span
from opspec.errors import UserError
from opspec.importer.signatures import Schema, parse_schema, require_tensor_results
from opspec.importer.terms import Untranslatable
from opspec.lang.text import Text
from opspec.spec.model.op import NEWEST, OLDEST, Version
from opspec.spec.read.nodes import Items, Node, Table

_SECTIONS = ("official", "custom", "autograd")
_KEYS = ("func", "op_api", "acl_op", "gen_opapi", "exposed", "structured", "internal_format_opapi")


@dataclass(frozen=True)
class Versions:
    first: Version = OLDEST
    last: Version = NEWEST

    def written(self) -> list[str]:
        return ["newest" if release == NEWEST else "{}.{}".format(*release) for release in (self.first, self.last)]


@dataclass(frozen=True, eq=False)
class Entry:
    span: Span
    schema: Schema
    aten: bool
    versions: Versions
    acl_op: bool
    exposed: bool
    internal_formats: bool
    structured: bool
    recipe: Table  # its gen_opapi
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]
    refused: list[Finding]  # one for each gen_opapi entry that is not among `entries`
    hand_written: int
    releases: list[Version]


def skipped(name: str, span: Span, reason: object, help: str = "") -> Finding:
    return Finding("not-imported", f"{name}: {reason}", span, help)


def read_table(root: Node, shown: str) -> Contents:
    if not isinstance(root, Table) or not any(section in root.entries for section in _SECTIONS):
        raise UserError(f"{shown} is not an op-plugin table: it has no `official` or `custom` section")
    releases = known_releases(root)
    entries: dict[str, Entry] = {}
    refused = []
    hand_written = 0
    for section, node in root.entries.items():
        if section in _SECTIONS and not isinstance(node, Items) and not is_blank(node):
            raise UserError(f"{shown}: the `{section}` section must be a list of entries that start with `- func:`")
        for item in node.items if isinstance(node, Items) else ():
            if not isinstance(item, Table) or "gen_opapi" not in item.entries:
                hand_written += section in _SECTIONS
                continue
            func = item.entries.get("func")
            span = func.span if func else item.span
            name = func.value.partition("(")[0] if isinstance(func, Text) else "an entry"
            try:
                entry = _entry(item, span, section, releases)
            except Untranslatable as error:
                refused.append(skipped(name, span, error))
                continue
            if twin := entries.get(entry.schema.full_name):
                entry, older = (entry, twin) if entry.versions.last > twin.versions.last else (twin, entry)
                reason = "another entry of this name is for torch releases as new or newer, and a spec holds one"
                refused.append(skipped(name, older.span, reason))
            entries[entry.schema.full_name] = entry
    return Contents(list(entries.values()), refused, hand_written, releases)


def _entry(item: Table, span: Span, section: str, releases: Sequence[Version]) -> Entry:
    if section not in _SECTIONS:
        raise Untranslatable(f"gen_opapi has no effect in the `{section}` section")
    fields = item.entries
    schema = parse_schema(text_of(fields.get("func"), "func"))
    require_tensor_results(schema)
    if "op_api" not in fields:
        raise Untranslatable("gen_opapi has no effect without `op_api`")
    versions = read_versions(fields["op_api"], releases)
    if versions.last < OLDEST:
        raise Untranslatable("it is only for releases of torch before {}.{}, which specs do not cover".format(*OLDEST))
    versions = Versions(max(versions.first, OLDEST), versions.last)
    notes = [f"its `{key}` has no counterpart in a spec, and is left out" for key in fields if key not in _KEYS]

    def applies(key: str) -> bool:
        """A spec has one range, so a key with another counts as it does in the entry's last release."""
        if key not in fields:
            return False
        own = read_versions(fields[key], releases)
        last = min(versions.last, max(releases, default=NEWEST))
        holds = own.first <= last <= own.last
        if not holds or own.first > max(versions.first, min(releases, default=OLDEST)):
            notes.append(
                f"its `{key}` is for other releases than its `op_api`, and is {'kept' if holds else 'left out'}"
            )
        return holds

    flags = applies("acl_op"), applies("exposed"), applies("internal_format_opapi")
    structured = "structured" in fields and text_of(fields["structured"], "structured").lower() == "true"
    recipe = table_of(fields["gen_opapi"], "gen_opapi")
    return Entry(span, schema, section != "custom", versions, *flags, structured, recipe, tuple(notes))


def known_releases(root: Table) -> list[Version]:
    node = root.entries.get("all_version")
    try:
        return sorted(map(_release, texts_of(node, "all_version"))) if node else []
    except Untranslatable as error:
        raise UserError(f"{root.span.source.path}: in `all_version`, {error}") from None


def read_versions(node: Node, releases: Sequence[Version]) -> Versions:
    words = texts_of(node, "a version range")
    if words == ["all_version"]:
        return Versions()
    if isinstance(node, Items):
        if len(words) != 2:
            raise Untranslatable("a version range is written `[first, last]`")
        return Versions(_release(words[0]), NEWEST if words[1] == "newest" else _release(words[1]))
    listed = sorted(map(_release, words))
    if any(listed[0] < release < listed[-1] and release not in listed for release in releases):
        raise Untranslatable("its torch releases have a gap, and a spec holds one range")
    return Versions(listed[0], listed[-1])


def _release(word: str) -> Version:
    match = re.fullmatch(r"v?([0-9]{1,3})\.([0-9]{1,3})", word)
    if match is None:
        raise Untranslatable(f"`{word}` is not a torch release such as v2.7")
    return int(match[1]), int(match[2])


def is_blank(node: Node) -> bool:
    return isinstance(node, Text) and node.value in ("", "~", "null")


def text_of(node: Node | None, what: str) -> str:
    if not isinstance(node, Text) or is_blank(node):
        hint = ", in quotes if it starts with a brace" if isinstance(node, Table) else ""
        raise Untranslatable(f"`{what}` must be given as text{hint}")
    return node.value


def texts_of(node: Node | None, what: str) -> list[str]:
    """A YAML list, or text with commas."""
    if isinstance(node, Items):
        return [text_of(item, what) for item in node.items]
    return [word.strip() for word in text_of(node, what).split(",")]


def table_of(node: Node, what: str) -> Table:
    if not isinstance(node, Table):
        raise Untranslatable(f"`{what}` must be a mapping")
    return node
