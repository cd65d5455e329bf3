"""Builds nodes from the YAML parser's events. PyYAML's own composer has no limits, and crashes on deep input."""

from __future__ import annotations

import re

import yaml

from opspec.diagnostics import Fault, Finding, Source, Span, fault
from opspec.lang.records import record
from opspec.lang.text import FULL_WIDTH, Text
from opspec.spec.read.hints import syntax_hint
from opspec.spec.read.nodes import Items, Node, Table

MAX_DEPTH = 32
MAX_NODES = 200_000
_MAX_REJOINED = 400  # characters that are searched for the end of a call that YAML split at a comma
_CONTROL_CHARACTER = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"


def parse(source: Source, report: list[Finding]) -> Node:
    """The file's one document. Raises `Fault` if there is no tree to give."""
    try:
        return _Composer(source, report).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(source, error) from None
    except yaml.YAMLError:
        match = re.search(_CONTROL_CHARACTER, source.text)
        span = Span(source, match.start(), match.end()) if match else Span(source, 0, 0)
        raise fault("yaml-syntax", "YAML does not allow this control character", span, "remove it") from None


def _syntax_fault(source: Source, error: yaml.MarkedYAMLError) -> Fault:
    at = min(error.problem_mark.index if error.problem_mark else 0, len(source.text))
    # libyaml reads ahead, and meets its own limit first. Only its words tell that error from the others.
    if "nesting depth" in (error.problem or ""):
        return _too_deep(Span(source, at, at + 1))
    opened = min(error.context_mark.index, at) if error.context_mark else at
    hint = syntax_hint(source, at, opened)
    message = hint.cause or " ".join(words for words in (error.problem, error.context) if words)
    return fault("yaml-syntax", message, hint.span, hint.advice)


def _too_deep(span: Span) -> Fault:
    return fault("limit", f"the YAML nests more than {MAX_DEPTH} levels deep", span, "flatten it")


@record
class _Anchored:
    """A node that aliases may repeat, and what each adds towards the limits."""

    node: Node
    size: int
    height: int


class _Composer:
    def __init__(self, source: Source, report: list[Finding]) -> None:
        self.source = source
        self.report = report
        self.parser = yaml.CSafeLoader(source.text)
        self.anchors: dict[str, _Anchored] = {}
        self.size = 0  # the nodes so far, with aliases expanded
        self.deepest = 0  # within the node that is being read
        self.rejoined_end = 0  # of the last scalar that YAML split at a comma

    def next_event(self) -> yaml.Event:
        event = self.parser.get_event()
        assert event is not None, "nothing is read after the end of the stream"
        return event

    def span(self, event: yaml.Event) -> Span:
        assert event.start_mark is not None and event.end_mark is not None
        return Span(self.source, event.start_mark.index, event.end_mark.index)

    def document(self) -> Node:
        """Empty documents, as a stray `---` makes, do not count."""
        found: Node | None = None
        self.next_event()  # the start of the stream
        while isinstance(self.next_event(), yaml.DocumentStartEvent):
            node = self.node(self.next_event(), 0, in_flow=False)
            self.next_event()  # the end of the document
            if isinstance(node, Text) and not node.value:
                continue
            if found is not None:
                raise fault("yaml-syntax", "the file holds a second document", node.span, "give each op its own file")
            found = node
        return found or Table({}, {}, Span(self.source, 0, 0))

    def node(self, event: yaml.Event, depth: int, *, in_flow: bool) -> Node:
        """The node that starts with this event. `in_flow` says that it stands inside brackets or braces."""
        span = self.span(event)
        if isinstance(event, yaml.ScalarEvent) and event.anchor is None:
            self.size += 1
            return self.scalar(event, span, in_flow=in_flow)
        if isinstance(event, yaml.AliasEvent):
            return self.aliased(event, span, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        size_before, deepest_outside = self.size, self.deepest
        self.deepest = depth
        self.grow(1, depth, span)
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event, span, in_flow=in_flow)
        else:
            node = self.collection(event, span, depth)
        if event.anchor is not None:
            self.anchors[event.anchor] = _Anchored(node, size=self.size - size_before, height=self.deepest - depth)
        self.deepest = max(deepest_outside, self.deepest)
        return node

    def aliased(self, event: yaml.AliasEvent, span: Span, depth: int) -> Node:
        anchored = self.anchors.get(event.anchor or "")
        if anchored is None:
            advice = "define it above with `&`; to unpack a list in a shape, write `...name` or quote the rule"
            raise fault("yaml-syntax", f"`*` starts an alias, but no anchor is named `{event.anchor}`", span, advice)
        self.grow(anchored.size, depth + anchored.height, span)
        return anchored.node

    def grow(self, size: int, depth: int, span: Span) -> None:
        """Counts more nodes that reach this depth, and holds the tree to its limits."""
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth >= MAX_DEPTH:
            raise _too_deep(span)
        if self.size > MAX_NODES:
            raise fault("limit", f"the YAML has more than {MAX_NODES:,} nodes, with aliases expanded", span)

    def scalar(self, event: yaml.ScalarEvent, span: Span, *, in_flow: bool) -> Text:
        text = Text(event.value, span)
        is_unquoted = not event.style
        if in_flow and is_unquoted and "(" in text.value and span.start >= self.rejoined_end:
            return self.rejoined(text)
        return text

    def rejoined(self, text: Text) -> Text:
        """YAML reads `[max(a, b)]` as two items. That is reported, and reading goes on with the one that was meant."""
        depth = text.value.count("(") - text.value.count(")")
        if depth <= 0:
            return text
        rest, _, _ = self.source.text[text.span.end : text.span.end + _MAX_REJOINED].partition("\n")
        for length, char in enumerate(rest):
            if depth <= 0 and char in ",]}":
                value = (text.value + rest[:length]).rstrip()
                span = Span(self.source, text.span.start, text.span.start + len(value))
                self.rejoined_end = span.end
                message = "inside brackets, YAML splits this at the comma"
                self.report.append(Finding("yaml-syntax", message, span, f'quote it: "{value}"'))
                return Text(value, span)
            if char == "(":
                depth += 1
            elif char == ")":
                depth -= 1
        return text

    def collection(self, start: yaml.CollectionStartEvent, start_span: Span, depth: int) -> Items | Table:
        is_mapping = isinstance(start, yaml.MappingStartEvent)
        in_flow = bool(start.flow_style)
        items: list[Node] = []  # or a mapping's keys
        values: list[Node] = []
        while not isinstance(event := self.next_event(), yaml.CollectionEndEvent):
            assert event.start_mark is not None
            was_rejoined = event.start_mark.index < self.rejoined_end
            item = self.node(event, depth + 1, in_flow=in_flow)
            value = self.node(self.next_event(), depth + 1, in_flow=in_flow) if is_mapping else item
            if not was_rejoined:
                items.append(item)
                values.append(value)
        span = Span(self.source, start_span.start, self.span(event).end)
        self.grow(0, depth, span)
        return self.mapping(items, values, span) if is_mapping else Items(items, span)

    def mapping(self, keys: list[Node], values: list[Node], span: Span) -> Table:
        table = Table({}, {}, span)
        own: dict[str, Text] = {}  # without the keys that `<<` merges in, which these may replace
        for key, value in zip(keys, values, strict=True):
            if not isinstance(key, Text):
                self.report.append(Finding("yaml-syntax", "a key must be plain text", key.span, "quote it"))
            elif key.value == "<<":
                _merge(table, value)
            elif key.value in own:
                advice = f"it is first given on line {own[key.value].span.line}; keep one"
                self.report.append(Finding("duplicate-key", f"`{key.value}` is given twice", key.span, advice))
            elif not key.value.isascii() and (match := FULL_WIDTH.search(key.value)):
                at = key.within(match.start(), match.end())
                raise fault("yaml-syntax", syntax_hint(self.source, at.start, at.start).cause, at, "retype it")
            else:
                own[key.value] = table.keys[key.value] = key
                table.entries[key.value] = value
        return table


def _merge(table: Table, merged: Node) -> None:
    for other in merged.items if isinstance(merged, Items) else [merged]:
        if not isinstance(other, Table):
            raise fault("yaml-syntax", "`<<` merges mappings, and this is not one", other.span)
        for name, node in other.entries.items():
            table.entries.setdefault(name, node)
            table.keys.setdefault(name, other.keys[name])
