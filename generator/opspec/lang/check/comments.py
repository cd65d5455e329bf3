"""Finds the statement that each comment is about, so that the C++ can carry it."""

from __future__ import annotations

import ast
import bisect
from collections.abc import Sequence

from opspec.lang import ir
from opspec.lang.check.syntax import Snippet


def comments_of(snippet: Snippet, body: Sequence[ast.stmt], first_line: int = 1) -> tuple[ir.Comment, ...]:
    """A comment belongs to the statement that it stands beside or inside, and otherwise to the next one."""
    if not body or not snippet.comments:
        return ()
    statements = [node for root in body for node in ast.walk(root) if isinstance(node, ast.stmt)]
    statements.sort(key=lambda node: (node.lineno, node.col_offset))
    own_ends = [_last_own_line(node) for node in statements]
    lines: dict[int, list[str]] = {}  # by the statement's index
    for line in range(first_line, own_ends[-1] + 1):
        if line in snippet.comments:
            lines.setdefault(bisect.bisect_left(own_ends, line), []).append(snippet.comments[line])
    return tuple(ir.Comment(snippet.span(statements[index]), "\n".join(texts)) for index, texts in lines.items())


def _last_own_line(statement: ast.stmt) -> int:
    """Where it ends, without the statements inside it."""
    own: ast.stmt | ast.expr = statement
    if isinstance(statement, ast.If):
        own = statement.test
    elif isinstance(statement, ast.For):
        own = statement.iter
    return own.end_lineno or own.lineno
