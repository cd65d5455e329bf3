"""Checks the messages of errors and warnings, which may show values."""

from __future__ import annotations

import ast
import re

from opspec.diagnostics import fault
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.conversions import convert
from opspec.lang.check.expressions import Typer
from opspec.lang.check.scopes import Names
from opspec.lang.text import Text

MAX_PARTS = 1024
_SHOWN_IN_MESSAGES = {"int", "float", "bool", "str", "dtype", "soc"}
_MESSAGE_PART = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+")


def _shown(typer: Typer, node: ast.expr) -> ir.Expr:
    value = typer.infer(node)
    typer.need_present(value, node)
    value = convert(value, types.INTS) or value
    if value.type.kind not in _SHOWN_IN_MESSAGES and value.type != types.INTS:
        help = "show a number, a string, a dtype, a list of ints or `soc`"
        raise typer.fault("type", f"a message cannot show {value.type}", node, help)
    return value


def in_code(typer: Typer, node: ast.expr) -> ir.Message:
    """A string or an f-string, in a statement."""
    parts: list[str | ir.Expr] = []
    for part in node.values if isinstance(node, ast.JoinedStr) else [node]:
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            parts.append(typer.printable(part.value, node))
        elif isinstance(part, ast.FormattedValue) and part.conversion == -1 and part.format_spec is None:
            parts.append(_shown(typer, part.value))
            syntax.at_most(MAX_PARTS, len(parts), "parts of a message", typer.snippet.span(node))
        else:
            raise typer.fault("type", "a message is a string or a plain f-string", node, 'write f"... {value}"')
    return tuple(parts)


def in_yaml(scope: Names, text: Text) -> ir.Message:
    """Text with rules in braces."""
    parts: list[str | ir.Expr] = []
    for match in _MESSAGE_PART.finditer(text.value.rstrip()):
        part = match[0]
        if part in ("{", "}") or "\0" in part:
            help = f"write `{part * 2}` for a brace" if len(part) == 1 else "remove it"
            cause = f"this `{part}` has no partner" if part in ("{", "}") else "a C string cannot hold a NUL"
            raise fault("syntax", cause, text.within(*match.span()), help)
        if part[0] == "{" and part != "{{":
            snippet, tree = syntax.expression(text, match.start() + 1, match.end() - 1)
            parts.append(_shown(Typer(scope, snippet, scope.present), tree))
            syntax.at_most(MAX_PARTS, len(parts), "parts of a message", text.span)
            continue
        part = part[0] if part in ("{{", "}}") else part
        if parts and isinstance(parts[-1], str):
            parts[-1] += part
        else:
            parts.append(part)
    return tuple(parts)
