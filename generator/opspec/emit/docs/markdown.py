"""Users' text in Markdown, where it must stay text."""

from __future__ import annotations

import functools
import re

from opspec.emit.docs.tables import Line, Mono, OpLink, TextTable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\d)[.)](?= )")
_TICKS = re.compile(r"`+")


def one_line(text: str) -> str:
    """Control characters would act on a terminal, so they become spaces too."""
    if text.isprintable():
        return text
    return re.sub(" +", " ", "".join(char if char.isprintable() else " " for char in text))


@functools.cache
def words(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in _TICKS.findall(text))])


def code(text: str) -> str:
    text = one_line(text)
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def block(text: str, language: str = "") -> str:
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def line(pieces: Line, *, in_table: bool = False) -> str:
    texts = []
    for piece in pieces:
        if type(piece) is OpLink:
            texts.append(f"[{words(piece)}]({piece}.md)")
        elif type(piece) is Mono:
            texts.append(code(piece).replace("|", "\\|") if in_table else code(piece))
        else:
            texts.append(words(piece))
    return "".join(texts)


def table(each: TextTable) -> tuple[str, str]:
    """Its title, and its rows."""
    cells = ([line(cell, in_table=True) for cell in row] for row in each.rows)
    rows = [each.header, ["---"] * len(each.header), *cells]
    return words(each.title), "\n".join([f"| {' | '.join(row)} |" for row in rows])
