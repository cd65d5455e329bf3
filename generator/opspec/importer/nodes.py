"""Reads the values of a vendor's YAML, and refuses one of the wrong shape."""

from opspec.importer.failure import Untranslatable
from opspec.lang.text import Text
from opspec.spec.read.nodes import Items, Node, Table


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
