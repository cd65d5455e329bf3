"""What printing rules as C++ and as Python have in common: precedence, and filling in a built-in's template."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opspec.emit.text import INDENT
from opspec.lang import ir
from opspec.lang.notation import Precedence

LOWEST, CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, UNARY, ATOM = Precedence
Printed = tuple[str, int]  # the text, and how tightly it binds


class Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = 1

    def printed(self, node: ir.Expr) -> Printed:
        method: Callable[[Any], Printed] = getattr(self, f"_{type(node).__name__}")
        return method(node)

    def expr(self, node: ir.Expr, at_least: int = LOWEST) -> str:
        text, level = self.printed(node)
        return text if level >= at_least else f"({text})"

    def listed(self, nodes: Sequence[ir.Expr]) -> str:
        return ", ".join(map(self.expr, nodes))

    def joined(self, word: str, node: ir.Logic) -> Printed:
        """`and` inside `or` is bracketed too: it reads better, and g++ warns without."""
        level = AND if node.operator is ir.Connective.AND else OR
        operands = (
            text if own == level or own >= NOT else f"({text})" for text, own in map(self.printed, node.operands)
        )
        return f" {word} ".join(operands), level

    def statement(self, node: ir.Statement) -> None:
        getattr(self, f"_{type(node).__name__}")(node)

    @property
    def margin(self) -> str:
        return INDENT * self.depth
