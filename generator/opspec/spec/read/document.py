"""A spec file as nodes that fit their field definitions, so that later stages need not test their kinds."""

from __future__ import annotations

from opspec.diagnostics import Finding, Report, Source, closest, fault, suggest
from opspec.lang.text import FULL_WIDTH, full_width_cause
from opspec.spec.read.fields import FORMAT_VERSION, LIBRARY, OP, Form
from opspec.spec.read.nodes import Items, Node, Table, Text, parse


def read_document(source: Source, report: Report) -> Table:
    node = parse(source, report)
    if not isinstance(node, Table) or not node.entries:
        _refuse_full_width(node)
        help = "start it with `op: name`, or run `opspec new NAME`"
        raise fault("bad-value", "a spec file must be a mapping that holds an op or a library", node.span, help)
    version = node.text("format")
    if version is not None and version.value != str(FORMAT_VERSION):
        message = f"this opspec reads format {FORMAT_VERSION}, not `{version.value}`"
        raise fault("format-version", message, version.span, "upgrade opspec")
    is_library = "op" not in node.entries and not {"inputs", "outputs"} & node.entries.keys()
    table = _conform(node, LIBRARY if is_library else OP, "the file", report)
    assert isinstance(table, Table)
    return table


def _conform(node: Node, form: Form, name: str, report: Report) -> Node:
    if isinstance(node, Text):
        if not node.value and (form.fields or form.values):
            node = Table({}, {}, node.span)
        elif form.text:
            return _text(node, form, name)
    if isinstance(node, Items) and form.items:
        items = []
        for item in node.items:
            with report:
                items.append(_conform(item, form.items, f"an item of {name}", report))
        return Items(items, node.span)
    if isinstance(node, Table) and (form.fields or form.values):
        return _table(node, form, name, report)
    _refuse_full_width(node)
    allowed = {"text": form.text, "a list": form.items, "a mapping": form.fields or form.values}
    found = "text" if isinstance(node, Text) else "a list" if isinstance(node, Items) else "a mapping"
    expected = " or ".join(kind for kind, fits in allowed.items() if fits)
    help = f"its keys are {', '.join(f'`{key}`' for key in form.fields)}" if form.fields else form.doc
    if form.text:
        help = "quote it if it is meant as text, or put code after `|`"
    raise fault("bad-value", f"{name} must be {expected}, not {found}", node.span, help)


def _refuse_full_width(node: Node) -> None:
    if isinstance(node, Text) and (match := FULL_WIDTH.search(node.value)):
        raise fault("yaml-syntax", full_width_cause(match[0]), node.within(*match.span()), "retype it")


def _text(node: Text, form: Form, name: str) -> Text:
    if not form.choices or node.value in form.choices:
        return node
    spelling = node.value.lower().replace("-", "_").replace(" ", "_")
    if form.choices[0] == "true":
        spelling = {"yes": "true", "on": "true", "no": "false", "off": "false"}.get(spelling, spelling)
    if spelling not in form.choices and "steps" in form.required and "(" in node.value:
        raise fault("bad-value", f"{name} holds code, where a mapping belongs", node.span, "put it under `steps:`")
    if spelling not in form.choices:
        raise fault("bad-value", f"{name} cannot be `{node.value}`", node.span, suggest(node.value, form.choices))
    return Text(spelling, node.span)


def _table(node: Table, form: Form, name: str, report: Report) -> Table:
    table = Table({}, {}, node.span)
    given = set(node.entries)
    for key, value in node.entries.items():
        place = node.keys[key]
        if form.fields is not None and key == "type" and key not in form.fields and "alias" in form.fields:
            help = "an output is always one tensor; an op that returns a list cannot be described"
            report.append(Finding("unknown-key", f"{name} has no key `type`", place.span, help))
        elif form.fields is not None and key not in form.fields:
            report.append(Finding("unknown-key", f"{name} has no key `{key}`", place.span, suggest(key, form.fields)))
            # Reading on under the likely spelling keeps one typo from causing more errors.
            key = closest(key, form.fields.keys() - given) or ""
            given.add(key)
        inner = form.values if form.fields is None else form.fields.get(key)
        if inner is not None:
            if inner.fields:  # if the value is faulty, an empty one stands in, so that the key is not missed as well
                table.entries[key], table.keys[key] = Table({}, {}, value.span), place
            with report:
                table.entries[key], table.keys[key] = _conform(value, inner, f"`{key}`", report), place
    for key in form.required:
        if key not in given:
            assert form.fields is not None
            report.append(Finding("missing-key", f"{name} needs `{key}`", node.span, form.fields[key].doc))
    return table
