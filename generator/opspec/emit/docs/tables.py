"""Tables of words and code, which the terminal, the Markdown pages and the site each lay out in their own way."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple


class Mono(str):
    """Code, as opposed to words."""

    __slots__ = ()


class OpLink(Mono):
    """The name of an op that has a page."""

    __slots__ = ()


_CODE_SPAN = re.compile(r"``?([^`]+)``?")

Line = tuple[str, ...]  # words and `Mono`s, to be joined with nothing between
Row = tuple[Line, ...]


class TextTable(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[Row]


def words(text: str) -> Line:
    return (text,) if text else ()


def prose(text: str) -> Line:
    """A spec's own words, in which backticks mark code."""
    line: Line = ()
    end = 0
    for span in _CODE_SPAN.finditer(text) if "`" in text else ():
        line += (*words(text[end : span.start()]), Mono(span[1]))
        end = span.end()
    return (*line, *words(text[end:]))


def paragraphs(text: str) -> list[Line]:
    return [prose(" ".join(paragraph.split())) for paragraph in text.split("\n\n") if paragraph.strip()]


def code(text: str) -> Line:
    return (Mono(text),)


def joined(lines: Iterable[Line], separator: str = "; ") -> Line:
    whole: Line = ()
    for line in lines:
        if line:
            whole += (separator, *line) if whole else line
    return whole


def without_blanks(tables: Iterable[TextTable]) -> list[TextTable]:
    """Without the tables and columns that hold nothing."""
    kept = []
    for table in tables:
        if table.rows:
            filled = [index for index, column in enumerate(zip(*table.rows, strict=True)) if any(column)]
            header = tuple(table.header[index] for index in filled)
            kept.append(TextTable(table.title, header, [tuple([row[index] for index in filled]) for row in table.rows]))
    return kept
