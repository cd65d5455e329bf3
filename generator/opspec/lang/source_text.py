"""Line wrapping, and users' text as comments and literals that stay text."""

from __future__ import annotations

import functools
import re
import textwrap
from collections.abc import Callable
from typing import NamedTuple

WIDTH = 120
INDENT = "    "

_MAX_LEVELS = 4  # of indentation in one broken line
_PIECE_LENGTH = 80
_PIECE = re.compile(rf".{{1,{_PIECE_LENGTH}}}(?:\s|$)|.{{1,{_PIECE_LENGTH}}}", re.DOTALL)
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}

# What matters to the breaking of a line of C++ or Python. A string and a template's arguments are matched so that
# nothing inside them is.
_TOKEN = re.compile(
    r'(?=[ ",;<()\[\]{}])(?:'  # What any of them starts with. This only saves time.
    r'(?P<string>"[^"\\]*(?:\\.[^"\\]*)*")'
    r"|(?P<template>(?<=\w)<[\w:]+(?:, [\w:]+)+>)"
    r"|(?P<opening>[(\[{])"
    r"|(?P<closing>[)\]}])"
    r"|(?P<comma>, )"
    r"|(?P<assignment> = )"
    r'|(?P<operator>; |(?<=") (?=")| (?:&&|\|\||\?|:) | (?=(?:and|or|if|else|for) )))'
)
# What a break costs. Each bracket around it adds _PER_BRACKET.
_PER_BRACKET = 10
_AFTER_COMMA = 0
_AFTER_OPERATOR = 1
_AFTER_OPENING = 2
_BEFORE_SHORT_VALUE = 11
_BEFORE_LONG_VALUE = 13  # a break after `=` is wasted if the value needs one of its own

# Words that Python or a tool obeys in a comment. In quotes, they mean nothing to it.
_DIRECTIVE = re.compile(
    r"\b\w*coding(?=[:=](?![ \t]*utf-8(?![-\w.])))"
    r"|\b(?:noqa|nosec|clang-format)\b"
    r"|\b(?:mypy|pyright|pylint|ruff|flake8|isort|fmt|yapf|pragma|cython|vim?|yaml-language-server)(?= *:)"
    r"|(?:^|(?<=#)) *(?:type(?= *:)|///)",
    re.IGNORECASE,
)


class _Break(NamedTuple):
    """A place where a line may be broken. Long lines have many, so it is a tuple, which is quicker to make."""

    position: int
    cost: int
    depth: int  # how many brackets it is inside


def wrapped(line: str, *, inside_brackets: bool = False) -> list[str]:
    """Breaks an indented line of code at its shallowest commas and operators. Python may break only inside brackets."""
    if len(line) <= WIDTH:
        return [line]
    return list(_broken(line, inside_brackets))


@functools.lru_cache(maxsize=1024)
def _broken(line: str, inside_brackets: bool) -> list[str]:
    """An op's forms have many long lines in common, and so do ops that launch like kernels."""
    margin = line.removesuffix(line.lstrip())
    breaks = _breaks(line, margin, inside_brackets=inside_brackets)
    lines: list[str] = []
    start = 0  # of the text that is left
    upcoming = 0  # the index of the first break in it
    indent = ""
    broken_depths: list[int] = []  # each bracket that has been broken in indents further
    while len(indent) + len(line) - start > WIDTH and upcoming < len(breaks):
        index = _cheapest(breaks, upcoming, limit=start + WIDTH - len(indent))
        chosen = breaks[index]
        lines.append(indent + line[start : chosen.position].rstrip())
        broken_depths = [depth for depth in broken_depths if depth < chosen.depth]
        broken_depths.append(chosen.depth)
        indent = margin + INDENT * min(len(broken_depths), _MAX_LEVELS)
        start, upcoming = chosen.position, index + 1
    return [*lines, indent + line[start:]]


def _breaks(line: str, margin: str, *, inside_brackets: bool) -> list[_Break]:
    breaks = []
    depth = 0
    for token in _TOKEN.finditer(line, len(margin)):
        kind, end = token.lastgroup, token.end()
        if kind == "opening":
            depth += 1
        elif kind == "closing":
            depth -= 1
        if kind in ("string", "template", "closing") or (inside_brackets and depth == 0):
            continue
        if kind == "opening":
            if end == len(line) or line[end] in ")]}":
                continue
            cost = _AFTER_OPENING
        elif kind == "assignment":
            value_fits = len(margin) + len(INDENT) + len(line) - end <= WIDTH
            cost = _BEFORE_SHORT_VALUE if value_fits else _BEFORE_LONG_VALUE
        else:
            cost = _AFTER_COMMA if kind == "comma" else _AFTER_OPERATOR
        breaks.append(_Break(end, cost + _PER_BRACKET * depth, depth))
    return breaks


def _cheapest(breaks: list[_Break], first: int, limit: int) -> int:
    """The index of the last of the cheapest breaks from `first` up to a position. If none is that near, `first`."""
    best = first
    for index in range(first + 1, len(breaks)):
        if breaks[index].position > limit:
            break
        if breaks[index].cost <= breaks[best].cost:
            best = index
    return best


def pieces(text: str) -> list[str]:
    """A long message as parts that each fit a line."""
    return [text] if len(text) <= _PIECE_LENGTH else _PIECE.findall(text)


def python_string(text: str) -> str:
    return f'"{_escaped(text, _python_character)}"'


def _escaped(text: str, escape: Callable[[str], str]) -> str:
    """Nearly all text needs no escape, and is then not taken apart."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return text
    return "".join(map(escape, text))


def _python_character(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    return char if char.isprintable() else char.encode("unicode_escape").decode("ascii")


def python_long_string(text: str) -> str:
    """Adjacent literals, for use inside brackets."""
    if len(text) <= _PIECE_LENGTH:
        return python_string(text)
    return f"({' '.join(map(python_string, pieces(text)))})"


def cpp_string(text: str) -> str:
    escaped = _escaped(text, _cpp_character)
    if "??" in escaped:  # It could start a trigraph.
        escaped = re.sub(r"\?(?=\?)", r"?\\", escaped)
    return f'"{escaped}"'


def _cpp_character(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    return char if char.isprintable() else "".join(f"\\{byte:03o}" for byte in char.encode())


def _printable_lines(text: str, width: int) -> list[str]:
    """The text's lines, wrapped to the width, with a space for each character that cannot be printed."""
    lines = []
    for line in text.splitlines():
        if not line.isprintable():
            line = "".join(char if char.isprintable() else " " for char in line)
        parts = textwrap.wrap(line, width) if len(line) > width else [line]
        lines += [part.rstrip() for part in parts]
    return lines


def comment(text: str, marker: str, margin: str = "") -> str:
    """Lines of comment that change nothing in how the file is read."""
    lines = []
    for line in _printable_lines(text, max(WIDTH - 4 - len(margin), WIDTH // 2)):
        line = _DIRECTIVE.sub(r"`\g<0>`", line)
        if marker == "//":
            line = line.replace("*/", "* /").replace("NOLINT", "NO LINT")
        if line.endswith(("\\", "??/")):  # in C++, it would swallow the next line
            line += "."
        lines.append(f"{margin}{marker} {line}".rstrip())
    return "\n".join(lines)


def docstring(text: str, indent: str = "") -> str:
    width = WIDTH - len(indent) - 10  # leaves room for the quotes
    lines = [line.replace("\\", "\\\\").replace('"', '\\"') for line in _printable_lines(text, width)]
    if len(lines) <= 1:
        return f'{indent}"""{"".join(lines)}"""'
    return textwrap.indent('"""' + "\n".join(lines) + '\n"""', indent)
