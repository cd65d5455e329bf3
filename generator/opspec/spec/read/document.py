"""A spec file as nodes that fit their field definitions, so that later stages need not test their kinds."""

from __future__ import annotations

from collections.abc import Mapping

from opspec.diagnostics import Fault, Finding, Report, Source, closest, fault, suggest
from opspec.lang.text import FULL_WIDTH, Text, full_width_cause
from opspec.spec.read.composer import parse
from opspec.spec.read.fields import FORMAT_VERSION, LIBRARY, OP, Field
from opspec.spec.read.nodes import Items, Node, Table

_FLAG_SPELLINGS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_NODE_WORDS = {Text: "text", Items: "a list", Table: "a mapping"}


def read_document(source: Source, report: Report) -> Table:
    node = parse(source, report)
    if not isinstance(node, Table) or not node.entries:
        _refuse_full_width(node)
        advice = "start it with `op: name`, or run `opspec new NAME`"
        raise fault("bad-value", "a spec file must be a mapping that holds an op or a library", node.span, advice)
    version = node.text("format")
    if version is not None and version.value != str(FORMAT_VERSION):
        message = f"this opspec reads format {FORMAT_VERSION}, not `{version.value}`"
        raise fault("format-version", message, version.span, "upgrade opspec")
    is_library = node.entries.keys().isdisjoint({"op", "inputs", "outputs"})
    return _table(node, LIBRARY if is_library else OP, "the file", report)


def _conform(node: Node, field: Field, name: str, report: Report) -> Node:
    """The node without its faulty parts, and with its choices in their usual spelling. `name` is for messages."""
    if isinstance(node, Text):
        if not node.value and field.takes_mapping:
            return _table(Table({}, {}, node.span), field, name, report)
        if field.text:
            return _choice(node, field, name) if field.choices else node
    elif isinstance(node, Items):
        if field.items:
            return _items(node, field.items, name, report)
    elif field.takes_mapping:
        return _table(node, field, name, report)
    _refuse_full_width(node)
    raise _wrong_kind(node, field, name)


def _wrong_kind(node: Node, field: Field, name: str) -> Fault:
    allowed = {Text: field.text, Items: field.items is not None, Table: field.takes_mapping}
    expected = " or ".join(_NODE_WORDS[kind] for kind, fits in allowed.items() if fits)
    if field.text:
        advice = "quote it if it is meant as text, or put code after `|`"
    elif field.fields:
        advice = f"its keys are {', '.join(f'`{key}`' for key in field.fields)}"
    else:
        advice = field.doc
    return fault("bad-value", f"{name} must be {expected}, not {_NODE_WORDS[type(node)]}", node.span, advice)


def _refuse_full_width(node: Node) -> None:
    """With a full-width colon or bracket, what was meant as a mapping or a list is read as text."""
    if isinstance(node, Text) and (match := FULL_WIDTH.search(node.value)):
        raise fault("yaml-syntax", full_width_cause(match[0]), node.within(match.start(), match.end()), "retype it")


def _choice(node: Text, field: Field, name: str) -> Text:
    spelling = node.value.lower().replace("-", "_").replace(" ", "_")
    if field.is_flag:
        spelling = _FLAG_SPELLINGS.get(spelling, spelling)
    if spelling in field.choices:
        return Text(spelling, node.span)
    if "steps" in field.required and "(" in node.value:
        raise fault("bad-value", f"{name} holds code, where a mapping belongs", node.span, "put it under `steps:`")
    raise fault("bad-value", f"{name} cannot be `{node.value}`", node.span, suggest(node.value, field.choices))


def _items(node: Items, item_field: Field, name: str, report: Report) -> Items:
    items = []
    for item in node.items:
        with report:
            items.append(_conform(item, item_field, f"an item of {name}", report))
    return Items(items, node.span)


def _table(node: Table, field: Field, name: str, report: Report) -> Table:
    if field.fields is not None:
        return _record(node, field, field.fields, name, report)
    assert field.values is not None
    table = Table({}, {}, node.span)
    for key, value in node.entries.items():
        _add_entry(table, key, node.keys[key], value, field.values, report)
    return table


def _record(node: Table, field: Field, known: Mapping[str, Field], name: str, report: Report) -> Table:
    """A mapping with fixed keys."""
    table = Table({}, {}, node.span)
    given = set(node.entries)
    for key, value in node.entries.items():
        place = node.keys[key]
        if key in known:
            _add_entry(table, key, place, value, known[key], report)
        else:
            report.append(Finding("unknown-key", f"{name} has no key `{key}`", place.span, suggest(key, known)))
            # Reading on under the likely spelling keeps one typo from causing more errors.
            if meant := closest(key, known.keys() - given):
                given.add(meant)
                _add_entry(table, meant, place, value, known[meant], report)
    for key in field.required:
        if key not in given:
            report.append(Finding("missing-key", f"{name} needs `{key}`", node.span, known[key].doc))
    return table


def _add_entry(table: Table, key: str, place: Text, value: Node, field: Field, report: Report) -> None:
    with report:
        table.entries[key] = _conform(value, field, f"`{key}`", report)
        table.keys[key] = place
        return
    if field.fields:  # an empty record stands in for a faulty one, so that the key is not missed as well
        table.entries[key] = Table({}, {}, value.span)
        table.keys[key] = place
