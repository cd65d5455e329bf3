"""Breaks a long line of the rule language where it binds least."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from opspec.lang.source_text import INDENT

# A space before one of these is a place to break. Those that bind least come first.
_OPERATORS = ("else|for", "if", "or", "and", "==|!=|<=?|>=?|not in|in", r"\+|-", r"\*|//?|%")
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<opening>[(\[{])|(?P<closing>[)\]}])|(?P<comma>, )|(?P<colon>:(?=\w))|"
    + "|".join(rf"(?<! not)(?P<operator{rank}> (?=(?:{signs}) ))" for rank, signs in enumerate(_OPERATORS, 1))
)
_AFTER_OPENING = len(_OPERATORS) + 1
_MAX_LEVELS = 3  # of indentation in one broken line
# A statement's words before its rule, the rule, and the colon of a head.
_AROUND_RULE = re.compile(r"( *(?:(?:el)?if |return |for \w+ in |\w+(?:, \w+)*(?:: [^=]+)? = ))(.*?)(:?)")
_LONE_STRING = re.compile(r'( +f?")((?:[^"\\]|\\.)*)("[,)]*)')
# A word of a message, with the spaces after it. A rule in braces is part of one word.
_WORD = re.compile(r"(?:\{\{|\{(?:'(?:[^'\\]|\\.)*'|[^}'])*\}|[^ ])+ *| +")


class Break(NamedTuple):
    position: int  # where the next line starts
    depth: int  # how many brackets it is inside
    rank: int  # among the breaks of one depth, the lowest is the best


def breaks_in(code: str) -> list[Break]:
    breaks = []
    depth = 0
    for token in _TOKEN.finditer(code):
        kind, end = token.lastgroup or "", token.end()
        if kind == "opening":
            depth += 1
            if code[end : end + 1] not in ")]}":
                breaks.append(Break(end, depth, _AFTER_OPENING))
        elif kind == "closing":
            depth -= 1
        elif kind != "string":
            breaks.append(Break(end, depth, int(kind.removeprefix("operator")) if kind[-1].isdigit() else 0))
    return breaks


def broken(text: str, breaks: list[Break], width: int, margin: str, step: str) -> list[str]:
    """Lines that fit the width, as far as the breaks allow.

    All but the first start with the margin, and with one more step for each further bracket that is broken in.
    """
    lines: list[str] = []
    start, indent = 0, ""
    depths: list[int] = []
    while breaks and len(indent) + len(text) - start > width:
        near = [each for each in breaks if len(indent) + len(text[start : each.position].rstrip()) <= width]
        chosen = min(reversed(near), key=lambda each: (each.depth, each.rank), default=breaks[0])
        lines.append(indent + text[start : chosen.position].rstrip())
        depths = [*(depth for depth in depths if depth < chosen.depth), chosen.depth]
        start, indent = chosen.position, margin + step * (min(len(depths), _MAX_LEVELS) - 1)
        breaks = breaks[breaks.index(chosen) + 1 :]
    return [*lines, indent + text[start:]]


def fitted(lines: Iterable[str], width: int) -> list[str]:
    """Statements, broken inside brackets. A rule gets brackets of its own where its best breaks are outside any."""
    return [piece for line in lines for part in _statement(line, width) for piece in _split_string(part, width)]


def _statement(line: str, width: int) -> list[str]:
    if len(line) <= width or line.lstrip().startswith("#"):
        return [line]
    around = _AROUND_RULE.fullmatch(line)
    if around and any(each.depth == 0 for each in breaks_in(around[2])):
        line = f"{around[1]}({around[2]}){around[3]}"
    # The rest of a head is indented further than the block under it.
    margin = line.removesuffix(line.lstrip()) + INDENT * (2 if line.endswith(":") else 1)
    return broken(line, [each for each in breaks_in(line) if each.depth > 0], width, margin, INDENT)


def _split_string(line: str, width: int) -> list[str]:
    """A string that is too long for a line of its own, as several that Python joins."""
    lone = _LONE_STRING.fullmatch(line) if len(line) > width else None
    if lone is None:
        return [line]
    opening, text, closing = lone.groups()
    pieces = [""]
    for word in _WORD.findall(text):
        if pieces[-1] and len(opening + pieces[-1] + word + closing) > width:
            pieces.append("")
        pieces[-1] += word
    return [*(f'{opening}{piece}"' for piece in pieces[:-1]), opening + pieces[-1] + closing]
