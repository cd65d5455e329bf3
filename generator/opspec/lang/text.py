"""The text of a rule, with its place in the file."""

from __future__ import annotations

import bisect
import functools
import re
from typing import NamedTuple, Protocol

from opspec.diagnostics import Span

_MAX_GAP = 400  # characters of indentation, quotes and escapes between two characters of a value

_ASCII_FORMS = dict(zip("：，（）［］【】｛｝“”‘’；＝？\u3000\u00a0", ":,()[][]{}\"\"'';=?  ", strict=True))
FULL_WIDTH = re.compile(f"[{''.join(_ASCII_FORMS)}]")


def full_width_cause(char: str) -> str:
    """What is wrong with a character that `FULL_WIDTH` has matched."""
    ascii_form = _ASCII_FORMS[char]
    if ascii_form == " ":
        return f"U+{ord(char):04X} is a full-width or no-break space; it must be a plain one"
    return f"`{char}` is full-width punctuation; it must be the ASCII `{ascii_form}`"


class Text(NamedTuple):
    """A scalar of a spec. Its span may also hold quotes, escapes and indentation that its value does not."""

    value: str
    span: Span

    def within(self, start: int, end: int) -> Span:
        """Where `value[start:end]` stands in the file, across quotes, folded lines and indentation."""
        span = self.span
        if end <= start:
            end = start + 1
        if span.end - span.start == len(self.value):
            if start >= 0 and end <= len(self.value):
                return Span(span.source, span.start + start, span.start + end)
            return Span(span.source, min(span.start + max(start, 0), span.end), min(span.start + end, span.end))
        indices, positions = _alignment(self)
        low, high = bisect.bisect_left(indices, start), bisect.bisect_left(indices, end)
        stop = positions[high - 1] + 1 if high else span.start
        return Span(span.source, positions[low] if low < high else stop, stop)

    def as_rule(self) -> Text:
        return self


class TextList(NamedTuple):
    """A list that is written with a rule for each item. An item that starts with `...` is unpacked."""

    items: tuple[Text, ...]
    span: Span


class RuleSource(Protocol):
    """The part of a spec that holds a rule."""

    @property
    def span(self) -> Span: ...

    def as_rule(self) -> Text | TextList: ...


@functools.lru_cache(maxsize=8)
def _alignment(scalar: Text) -> tuple[list[int], list[int]]:
    """Indices in the value, and where the same characters stand in the file."""
    text, position = scalar.span.source.text, scalar.span.start
    if text.startswith(("|", ">"), position):
        position = text.find("\n", position)
    elif text.startswith(("'", '"'), position):
        position += 1
    indices: list[int] = []
    positions: list[int] = []

    def align(piece: str, index: int) -> bool:
        """Whether the piece stands whole where its first character next does."""
        nonlocal position
        found = text.find(piece[0], position, min(position + _MAX_GAP, scalar.span.end))
        if found < 0 or not text.startswith(piece, found, scalar.span.end):
            return False
        position = found + len(piece)
        indices.extend(range(index, index + len(piece)))
        positions.extend(range(found, position))
        return True

    for word in re.finditer(r"\S+", scalar.value):
        if not align(word[0], word.start()):  # it has an escape
            for index, char in enumerate(word[0], word.start()):
                align(char, index)
    return indices, positions
