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
_NO_CONVERSION = -1  # how Python's tree says that no `!r` or `!s` follows a value
_SHOWABLE = (types.INT, types.FLOAT, types.BOOL, types.STR, types.DTYPE, types.SOC, types.INTS)
_PART = re.compile(r"(?P<doubled>\{\{|\}\})|\{(?P<rule>[^{}]*)\}|(?P<lone>[{}])|[^{}]+")


def _shown(typer: Typer, node: ast.expr) -> ir.Expr:
    value = typer.infer(node)
    typer.need_present(value, node)
    value = convert(value, types.INTS) or value
    if value.type not in _SHOWABLE:
        hint = "show a number, a string, a dtype, a list of ints or `soc`"
        raise typer.fault("type", f"a message cannot show {value.type}", node, hint)
    return value


def in_code(typer: Typer, node: ast.expr) -> ir.Message:
    """A string or an f-string, in a statement."""
    parts: list[ir.MessagePart] = []
    written = node.values if isinstance(node, ast.JoinedStr) else [node]
    for part in written:
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            parts.append(typer.printable(part.value, node))
        elif isinstance(part, ast.FormattedValue) and part.conversion == _NO_CONVERSION and part.format_spec is None:
            parts.append(_shown(typer, part.value))
            syntax.at_most(MAX_PARTS, len(parts), "parts of a message", typer.snippet.span(node))
        else:
            raise typer.fault("type", "a message is a string or a plain f-string", node, 'write f"... {value}"')
    return tuple(parts)


def in_yaml(scope: Names, text: Text) -> ir.Message:
    """Text with rules in braces."""
    parts: list[ir.MessagePart] = []
    for match in _PART.finditer(text.value.rstrip()):
        if brace := match["lone"]:
            hint = f"write `{brace}{brace}` for a brace"
            raise fault("syntax", f"this `{brace}` has no partner", text.within(*match.span()), hint)
        if "\0" in match[0]:
            raise fault("syntax", "a C string cannot hold a NUL", text.within(*match.span()), "remove it")
        if match["rule"] is not None:
            snippet, tree = syntax.expression(text, *match.span("rule"))
            parts.append(_shown(Typer(scope, snippet, scope.present), tree))
            syntax.at_most(MAX_PARTS, len(parts), "parts of a message", text.span)
            continue
        words = match["doubled"][0] if match["doubled"] else match[0]
        if parts and isinstance(parts[-1], str):
            parts[-1] += words
        else:
            parts.append(words)
    return tuple(parts)
