"""YAML as a tree of raw text with positions. Nothing is converted, so `910_93`, `2.10` and `on` stay as typed."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from opspec.diagnostics import Fault, Finding, Source, Span, fault
from opspec.lang.text import FULL_WIDTH, TextList
from opspec.lang.text import Text as Text
from opspec.project import MAX_SPEC_BYTES
from opspec.spec.read.hints import syntax_help

MAX_DEPTH = 32
MAX_NODES = 200_000


class Items(NamedTuple):
    items: list[Node]
    span: Span

    def as_rule(self) -> TextList:
        return TextList(tuple(item for item in self.items if isinstance(item, Text)), self.span)


class Table(NamedTuple):
    entries: dict[str, Node]
    keys: dict[str, Text]
    span: Span

    def as_rule(self) -> Text:
        raise AssertionError("the reader lets no mapping through where a rule belongs")

    @property
    def start(self) -> Span:
        """The place to report what the mapping lacks."""
        return Span(self.span.source, self.span.start, self.span.start)

    def text(self, key: str) -> Text | None:
        node = self.entries.get(key)
        return node if isinstance(node, Text) else None

    def string(self, key: str, default: str = "") -> str:
        node = self.text(key)
        return default if node is None else node.value

    def flag(self, key: str, default: bool = False) -> bool:
        return self.string(key, str(default)).lower() == "true"

    def table(self, key: str) -> Table:
        """The mapping under `key`, or an empty one."""
        node = self.entries.get(key)
        return node if isinstance(node, Table) else Table({}, {}, self.span if node is None else node.span)

    def nodes(self, key: str) -> list[Node]:
        """The list under `key`. A lone value counts as a list of one."""
        node = self.entries.get(key)
        return [] if node is None else node.items if isinstance(node, Items) else [node]

    def texts(self, key: str) -> list[Text]:
        return [node for node in self.nodes(key) if isinstance(node, Text)]

    def merged(self, other: Table) -> Table:
        return Table(self.entries | other.entries, self.keys | other.keys, other.span if other.entries else self.span)


Node = Text | Items | Table


def read_source(path: Path, shown: str, limit: int = MAX_SPEC_BYTES, errors: str = "strict") -> Source:
    nowhere = Span(Source(shown, ""), 0, 0)
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise fault("unreadable", f"the file cannot be read: {error.strerror}", nowhere) from None
    return decode(data, shown, limit, errors)


def decode(data: bytes, shown: str, limit: int = MAX_SPEC_BYTES, errors: str = "strict") -> Source:
    if len(data) > limit:
        raise fault("limit", f"the file is larger than {limit >> 20} MiB", Span(Source(shown, ""), 0, 0), "split it")
    try:
        return Source(shown, data.decode("utf-8-sig", errors).replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode()
        span = Span(Source(shown, before), len(before), len(before))
        raise fault("encoding", "the file is not UTF-8", span, "save it as UTF-8") from None


def parse(source: Source, report: list[Finding]) -> Node:
    """The file's one document. Raises `Fault` if there is no tree to give."""
    try:
        return _Composer(source, report).document()
    except yaml.MarkedYAMLError as error:
        at = min(error.problem_mark.index if error.problem_mark else 0, len(source.text))
        if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, and meets its own limit first
            raise _too_deep(Span(source, at, at + 1)) from None
        opened = error.context_mark.index if error.context_mark else at
        span, cause, help = syntax_help(source, at, min(opened, at))
        message = cause or " ".join(filter(None, [error.problem, error.context]))
        raise fault("yaml-syntax", message, span, help) from None
    except yaml.YAMLError:
        match = re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", source.text)
        span = Span(source, *(match.span() if match else (0, 0)))
        raise fault("yaml-syntax", "YAML does not allow this control character", span, "remove it") from None


def _too_deep(span: Span) -> Fault:
    return fault("limit", f"the YAML nests more than {MAX_DEPTH} levels deep", span, "flatten it")


class _Composer:
    """Builds nodes from the parser's events, because PyYAML's own composer has no limits and crashes on deep input."""

    def __init__(self, source: Source, report: list[Finding]) -> None:
        self.source = source
        self.report = report
        self.next_event: Any = yaml.CSafeLoader(source.text).get_event
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with its size and height
        self.size = 0
        self.deepest = 0
        self.rejoined = 0  # the end of a scalar that YAML split at a comma

    def document(self) -> Node:
        found: Node | None = None
        self.next_event()
        while not isinstance(self.next_event(), yaml.StreamEndEvent):
            node = self.node(self.next_event(), 0, False)
            self.next_event()
            if isinstance(node, Text) and not node.value:
                continue
            if found is not None:
                raise fault("yaml-syntax", "the file holds a second document", node.span, "give each op its own file")
            found = node
        return found or Table({}, {}, Span(self.source, 0, 0))

    def node(self, event: Any, depth: int, in_flow: bool) -> Node:
        span = Span(self.source, event.start_mark.index, event.end_mark.index)
        kind = type(event)
        if kind is yaml.ScalarEvent and event.anchor is None:
            self.size += 1
            return self.scalar(event, span, in_flow)
        if kind is yaml.AliasEvent:
            if event.anchor not in self.anchors:
                help = "define it above with `&`; to unpack a list in a shape, write `...name` or quote the rule"
                raise fault("yaml-syntax", f"`*` starts an alias, but no anchor is named `{event.anchor}`", span, help)
            aliased, size, height = self.anchors[event.anchor]
            self.grow(size, depth + height, span)
            return aliased
        before, outer, self.deepest = self.size, self.deepest, depth
        self.grow(1, depth, span)
        node = self.scalar(event, span, in_flow) if kind is yaml.ScalarEvent else self.collection(event, span, depth)
        if event.anchor is not None:
            self.anchors[event.anchor] = (node, self.size - before, self.deepest - depth)
        self.deepest = max(outer, self.deepest)
        return node

    def grow(self, size: int, depth: int, span: Span) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth >= MAX_DEPTH:
            raise _too_deep(span)
        if self.size > MAX_NODES:
            raise fault("limit", f"the YAML has more than {MAX_NODES:,} nodes, with aliases expanded", span)

    def scalar(self, event: Any, span: Span, in_flow: bool) -> Text:
        value: str = event.value
        if in_flow and "(" in value and not event.style and span.start >= self.rejoined:
            depth = value.count("(") - value.count(")")
            rest = self.source.text[span.end : span.end + 400].partition("\n")[0] if depth > 0 else ""
            for length, char in enumerate(rest):
                if depth <= 0 and char in ",]}":
                    value = (value + rest[:length]).rstrip()
                    span = Span(self.source, span.start, span.start + len(value))
                    self.rejoined = span.end
                    message = "inside brackets, YAML splits this at the comma"
                    self.report.append(Finding("yaml-syntax", message, span, f'quote it: "{value}"'))
                    break
                depth += (char == "(") - (char == ")")
        return Text(value, span)

    def collection(self, event: Any, span: Span, depth: int) -> Node:
        is_table = type(event) is yaml.MappingStartEvent
        last = yaml.MappingEndEvent if is_table else yaml.SequenceEndEvent
        children: list[Node] = []
        while type(child := self.next_event()) is not last:
            split_off = child.start_mark.index < self.rejoined
            read = [self.node(child, depth + 1, event.flow_style)]
            if is_table:
                read.append(self.node(self.next_event(), depth + 1, event.flow_style))
            if not split_off:
                children += read
        span = Span(self.source, span.start, child.end_mark.index if child.end_mark else span.end)
        self.grow(0, depth, span)
        return self.mapping(children, span) if is_table else Items(children, span)

    def mapping(self, children: list[Node], span: Span) -> Table:
        table = Table({}, {}, span)
        own: dict[str, Text] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Text):
                self.report.append(Finding("yaml-syntax", "a key must be plain text", key.span, "quote it"))
            elif key.value == "<<":
                self.merge(table, value)
            elif key.value in own:
                help = f"it is first given on line {own[key.value].span.line}; keep one"
                self.report.append(Finding("duplicate-key", f"`{key.value}` is given twice", key.span, help))
            elif not key.value.isascii() and (match := FULL_WIDTH.search(key.value)):
                at = key.within(*match.span())
                raise Fault(Finding("yaml-syntax", syntax_help(self.source, at.start, at.start)[1], at, "retype it"))
            else:
                own[key.value] = table.keys[key.value] = key
                table.entries[key.value] = value
        return table

    def merge(self, table: Table, value: Node) -> None:
        for other in value.items if isinstance(value, Items) else [value]:
            if not isinstance(other, Table):
                raise fault("yaml-syntax", "`<<` merges mappings, and this is not one", other.span)
            for name, node in other.entries.items():
                table.entries.setdefault(name, node)
                table.keys.setdefault(name, other.keys[name])
