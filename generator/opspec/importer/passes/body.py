"""A translated function: its statements, and what is known of the names in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from opspec.diagnostics import Span
from opspec.importer.templates import substitute
from opspec.lang import ir
from opspec.lang.builtins import Sharing
from opspec.lang.types import Type

_NUMBERED = re.compile(r"_v([0-9]+)")
_MAKES_NO_TENSOR = (Sharing.VIEW, Sharing.REARRANGED, Sharing.ITEMS)


@dataclass
class Body:
    """Its own names are numbered until `names.py` gives them their hints."""

    block: ir.Block = ()
    count: int = 0
    hints: dict[str, str] = field(default_factory=dict)  # what the C++ calls each
    helpers: dict[ir.Expr, str] = field(default_factory=dict)  # the inlined function that gave each of these tests
    cell_names: dict[int, str] = field(default_factory=dict)
    values: dict[str, ir.Expr] = field(default_factory=dict)  # of the names that are assigned once
    joins: dict[str, ir.Conditional] = field(default_factory=dict)  # of those that end both arms of an `if`
    members: dict[str, tuple[ir.Expr, int]] = field(default_factory=dict)  # the call and position of a tuple's
    layouts: dict[str, dict[str, ir.Expr]] = field(default_factory=dict)  # `.shape` and `.dtype` of a call's tensors
    pinned: set[str] = field(default_factory=set)  # their values read a name that changes later
    partly_set: set[str] = field(default_factory=set)  # on some way, the C++ has not set them
    checked_sizes: set[ir.Expr] = field(default_factory=set)  # `x.size(i)` checks its axis, and `x.sizes()[i]` does not
    comments: dict[Span, str] = field(default_factory=dict)  # by the statement

    def fresh(self, kind: Type, hint: str = "") -> ir.Var:
        name = f"_v{self.count}"
        self.count += 1
        self.suggest(name, hint)
        return ir.Var(kind, name, kind)

    def suggest(self, name: str, hint: str) -> None:
        if hint and is_numbered(name):
            self.hints.setdefault(name, hint)

    def hint_of(self, expr: ir.Expr) -> str:
        return self.hints.get(expr.name, "") if isinstance(expr, ir.Var) else ""

    def number_of(self, name: str) -> int:
        """In the order that the names were made in. An input comes before all."""
        numbered = _NUMBERED.fullmatch(name)
        return int(numbered[1]) if numbered else -1

    def is_movable(self, name: str) -> bool:
        """Whether its value could as well be computed wherever it is read."""
        return name in self.values and name not in self.pinned and is_pure(self.values[name])

    def inlined(self, expr: ir.Expr, chosen: Callable[[str], bool] = lambda name: True) -> ir.Expr:
        """The rule with their values in place of the chosen names that are movable."""
        while names := {name for name in ir.reads([expr]) if chosen(name) and self.is_movable(name)}:
            expr = substitute(expr, {name: self.values[name] for name in names})
        return expr

    def comments_in(self, block: ir.Block) -> tuple[ir.Comment, ...]:
        spans = {statement.span for statement in statements_in(block)}
        return tuple(ir.Comment(span, text) for span, text in self.comments.items() if span in spans)


def is_numbered(name: str) -> bool:
    return _NUMBERED.fullmatch(name) is not None


def free_names(roots: Iterable[ir.Node]) -> set[str]:
    """What the roots read, but for the variables of their comprehensions."""
    nodes = ir.walk(roots)
    own = {node.name for node in nodes if isinstance(node, ir.Comprehension)}
    return {node.name for node in nodes if isinstance(node, ir.Var)} - own


def size_of(expr: ir.Expr) -> int:
    return len(ir.walk([expr]))


def is_pure(expr: ir.Expr) -> bool:
    """Whether evaluating it again, later or never is the same to the device."""
    return not any(map(_is_felt, ir.walk([expr])))


def _is_felt(node: ir.Node) -> bool:
    if isinstance(node, ir.Call):
        return node.function.acts or node.type.holds_tensors
    if not isinstance(node, ir.Apply):
        return False
    if node.builtin.acts:
        return True
    joins_lists = node.type.is_list and node.builtin.sharing is None
    return node.type.holds_tensors and node.builtin.sharing not in _MAKES_NO_TENSOR and not joins_lists


def statements_in(block: ir.Block) -> Iterator[ir.Statement]:
    """In the order of the text."""
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from statements_in(inner)


def blocks_of(statement: ir.Statement) -> tuple[ir.Block, ...]:
    if isinstance(statement, ir.If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, ir.For) else ()


def with_blocks(statement: ir.Statement, change: Callable[[ir.Block], ir.Block]) -> ir.Statement:
    if isinstance(statement, ir.If):
        return replace(statement, then=change(statement.then), otherwise=change(statement.otherwise))
    return replace(statement, body=change(statement.body)) if isinstance(statement, ir.For) else statement


def with_each_statement(block: ir.Block, change: Callable[[ir.Statement], Iterable[ir.Statement]]) -> ir.Block:
    """With what `change` gives in place of each statement, from the innermost out."""
    inner = (with_blocks(statement, lambda nested: with_each_statement(nested, change)) for statement in block)
    return tuple(new for statement in inner for new in change(statement))


def head_of(statement: ir.Statement) -> list[ir.Node]:
    """What the statement itself evaluates, without the blocks inside it."""
    if isinstance(statement, ir.If):
        return [statement.test]
    return [statement.source] if isinstance(statement, ir.For) else list(ir.children(statement))
