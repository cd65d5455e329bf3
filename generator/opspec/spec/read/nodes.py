"""YAML as a tree of raw text with positions. Nothing is converted, so `910_93`, `2.10` and `on` stay as typed."""

from __future__ import annotations

from opspec.diagnostics import Span
from opspec.lang.records import record
from opspec.lang.text import Text, TextList


@record
class Items:
    """A list."""

    items: list[Node]
    span: Span

    def as_rule(self) -> TextList:
        return TextList(tuple(item for item in self.items if isinstance(item, Text)), self.span)


@record
class Table:
    """A mapping. `keys` has the place of each key."""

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

    def flag(self, key: str, *, default: bool = False) -> bool:
        node = self.text(key)
        return default if node is None else node.value.lower() == "true"

    def table(self, key: str) -> Table:
        """The mapping under `key`, or an empty one."""
        node = self.entries.get(key)
        if isinstance(node, Table):
            return node
        return Table({}, {}, self.span if node is None else node.span)

    def nodes(self, key: str) -> list[Node]:
        """The list under `key`. A lone value counts as a list of one."""
        node = self.entries.get(key)
        if node is None:
            return []
        return node.items if isinstance(node, Items) else [node]

    def texts(self, key: str) -> list[Text]:
        return [node for node in self.nodes(key) if isinstance(node, Text)]

    def merged(self, other: Table) -> Table:
        """The entries of both, with the other's where a key is in each."""
        return Table(self.entries | other.entries, self.keys | other.keys, other.span if other.entries else self.span)


Node = Text | Items | Table
