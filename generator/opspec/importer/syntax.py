"""Parsing C and C++ with tree-sitter."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from opspec.importer.failure import Untranslatable

MAX_DEPTH = 48


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_cpp.language()))


def parse_file(code: str) -> Node:
    return _parser().parse(code.encode()).root_node


def parse_expression(code: str) -> Node:
    """The code as the right side of `auto x = ...;`, which is where the vendor's generator pastes it."""
    root = parse_file(f"auto x = {code}\n;")
    declarators = [part for node in children(root) for part in node.children_by_field_name("declarator")]
    value = declarators[0].child_by_field_name("value") if len(declarators) == 1 else None
    if root.has_error or len(children(root)) != 1 or value is None:
        raise Untranslatable(f"`{code}` is not a C++ expression")
    if any(depth > MAX_DEPTH for _, depth in walk(value)):
        raise Untranslatable(f"the expression is nested more than {MAX_DEPTH} deep")
    return value


def parse_statements(code: str) -> list[Node]:
    root = parse_file(f"void f() {{\n{code}\n}}")
    if root.has_error or len(children(root)) != 1:
        raise Untranslatable("a macro does not give C++ that can be parsed")
    return children(part(children(root)[0], "body"))


def walk(root: Node, skipping: str = "") -> Iterator[tuple[Node, int]]:
    """Every node in source order, with its depth, but for the nodes of one type and what is inside them."""
    stack = [(root, 0)]
    while stack:
        node, depth = stack.pop()
        yield node, depth
        stack += [(child, depth + 1) for child in reversed(node.children) if child.type != skipping]


def children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def part(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    if child is None:
        raise Untranslatable(f"`{text(node)}` has no translation")
    return child


def text(node: Node) -> str:
    return (node.text or b"").decode()


@dataclass(frozen=True)
class SplitName:
    """A name such as `std::get<0>`."""

    scope: str  # the innermost, or empty
    last: str
    template: list[Node]  # its arguments


def split_name(node: Node) -> SplitName:
    innermost = ""
    while node.type == "qualified_identifier":
        if scope := node.child_by_field_name("scope"):
            innermost = text(scope)
        node = part(node, "name")
    if node.type in ("template_function", "template_type", "template_method"):
        return SplitName(innermost, text(part(node, "name")), children(part(node, "arguments")))
    return SplitName(innermost, text(node), [])
