"""What printing rules as C++ and as Python have in common: precedence, and filling in a built-in's template."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from opspec.emit.text import INDENT
from opspec.lang import ir

LOWEST, CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, UNARY, ATOM = range(10)
Printed = tuple[str, int]  # the text, and how tightly it binds

_INFIX = re.compile(r"\{0\} (\S+|not in) \S+")
_LEVELS = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "//": PRODUCT, "%": PRODUCT}


@functools.cache
def _binding(template: str) -> tuple[int, tuple[int, ...]]:
    """How tightly a template's result binds, and how tightly each of its arguments must."""
    if infix := _INFIX.fullmatch(template):
        level = _LEVELS.get(infix[1], COMPARISON)
        return level, (level + (level == COMPARISON), level + 1)
    level = NOT if template.startswith("not ") else UNARY if template[0] in "-!" else ATOM
    tight = [re.search(rf"\{{{i}\}}[.\[]|(?:[-!*]|not )\{{{i}\}}", template) for i in range(4)]
    return level, tuple(ATOM if found else LOWEST for found in tight)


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

    def filled(self, template: str, args: Sequence[Printed]) -> Printed:
        if template == "{0}":
            return args[0]
        level, needs = _binding(template)
        texts = [text if own >= need else f"({text})" for (text, own), need in zip(args, needs, strict=False)]
        return template.format(*texts), level

    def joined(self, word: str, node: ir.Logic) -> Printed:
        """`and` inside `or` is bracketed too: it reads better, and g++ warns without."""
        level = AND if node.operator == "and" else OR
        operands = (
            text if own == level or own >= NOT else f"({text})" for text, own in map(self.printed, node.operands)
        )
        return f" {word} ".join(operands), level

    def statement(self, node: ir.Statement) -> None:
        getattr(self, f"_{type(node).__name__}")(node)

    @property
    def margin(self) -> str:
        return INDENT * self.depth
