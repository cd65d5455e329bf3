"""Lays out keys and values as YAML, the way a person would type them."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from opspec.lang.unparse.expressions import string_literal
from opspec.lang.unparse.lines import Break, breaks_in, broken

WIDTH = 120
_INDENT = "  "
_PLAIN_START = re.compile(r"[\w(]|-\S|\.\.\.")
_ENDS_PLAIN_TEXT = re.compile(r": | #|[ :]$")
_SPECIAL_IN_BRACKETS = re.compile(r"[][{},?:]")
# YAML reads a line break, with the indentation after it, as one space.
_LONE_SPACE = re.compile(r"(?<=\S) (?=\S)")


class Prose(str):
    """Text that is no code, so that any space is as good a place to fold it as another."""


@dataclass(frozen=True)
class Remark:
    """A value with a comment beside it."""

    value: "Value"
    comment: str


@dataclass(frozen=True)
class Section:
    """A mapping whose entries stay one to a line, however short, so that more can be added."""

    fields: "Fields"


class Empty(Enum):
    """A value that says nothing, and that is written all the same."""

    MAPPING = "{}"


NO_ENTRIES = Empty.MAPPING
Value = str | Remark | Section | Empty | Sequence["Value"] | Mapping[str, "Value"]
Fields = dict[str, Value]


def remarked(value: Value, comment: str) -> Value:
    return Remark(value, comment) if comment else value


def without_blanks(fields: Fields) -> Fields:
    """Leaves out the keys that say nothing."""
    return {key: value for key, value in fields.items() if value and value != Section({})}


def flag(is_set: bool) -> str:
    """The value of a key that is false by default."""
    return "true" if is_set else ""


def as_lines(text: str) -> str:
    """For text whose last line break means nothing: with one, several lines stand under a plain `|`."""
    return f"{text}\n" if "\n" in text else text


def document(fields: Fields, comments: Sequence[str] = ()) -> str:
    remarks = (_comment(line) for text in comments for line in _comment_lines(text))
    lines = [*remarks, *_mapping(fields, "")]
    return "".join(f"{line}\n" for line in lines)


def _comment_lines(text: str) -> list[str]:
    width = WIDTH - len("# ")
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) if len(text) > width else [text]


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _mapping(fields: Mapping[str, Value], indent: str) -> Iterator[str]:
    for key, value in fields.items():
        yield from _entry(f"{indent}{_scalar(key)}:", value, indent + _INDENT)


def _entry(head: str, value: Value, indent: str) -> Iterator[str]:
    """`head` is a key or a dash, and `indent` is that of the lines under it."""
    if isinstance(value, Remark):
        first, *rest = _entry(head, value.value, indent)
        if isinstance(value.value, str) and not first.endswith((" |", " |-")):  # a comment would end folded text
            first, rest = f"{head} {_scalar(value.value)}", []
        yield f"{first}  {_comment(value.comment)}"
        yield from rest
    elif isinstance(value, Empty):
        yield f"{head} {value.value}"
    elif isinstance(value, str):
        yield from _text(head, value, indent)
    elif isinstance(value, Section):
        yield head
        yield from _mapping(value.fields, indent)
    elif (line := on_one_line(value)) and len(head + line) < WIDTH:
        yield f"{head} {line}"
    elif isinstance(value, Mapping):
        yield head
        yield from _mapping(value, indent)
    else:
        yield head
        yield from _sequence(value, indent)


def _sequence(items: Sequence[Value], indent: str) -> Iterator[str]:
    for item in items:
        if isinstance(item, Mapping):
            first, *rest = _mapping(item, indent + _INDENT)
            yield f"{indent}- {first.lstrip()}"
            yield from rest
        else:
            yield from _entry(f"{indent}-", item, indent + _INDENT)


def _text(head: str, text: str, indent: str) -> Iterator[str]:
    body = text.removesuffix("\n")
    lines = body.split("\n")
    # A block has no escapes, takes its indentation from its first line, and drops blank lines at its end.
    if "\n" in text and body and body == body.strip() and all(line.isprintable() for line in lines):
        yield f"{head} |" if text.endswith("\n") else f"{head} |-"
        yield from (indent + line if line else line for line in lines)
    else:
        yield from _folded(head, text, indent)


def _folded(head: str, text: str, indent: str) -> list[str]:
    scalar = _scalar(text)
    line = f"{head} {scalar}"
    if len(line) <= WIDTH:
        return [line]
    if len(head) > WIDTH // 2:
        return [head, *_folded(indent[:-1], text, indent + _INDENT)] if head.strip() else [line]
    spaces = [space.end() for space in _LONE_SPACE.finditer(scalar)]
    if isinstance(text, Prose) or scalar not in (text, f'"{text}"', f"'{text}'"):
        breaks = [Break(position, 0, 0) for position in spaces]
    else:
        quote = (len(scalar) - len(text)) // 2
        breaks = [each._replace(position=each.position + quote) for each in breaks_in(text)]
    start = len(line) - len(scalar)
    breaks = [each._replace(position=start + each.position) for each in breaks if each.position in spaces]
    return broken(line, breaks, WIDTH, indent, _INDENT)


def on_one_line(value: Value) -> str | None:
    """The value as it stands inside brackets, unless it needs quotes there or is a mapping of mappings."""
    if isinstance(value, str):
        return value if _is_plain(value) and not _SPECIAL_IN_BRACKETS.search(value) else None
    if isinstance(value, Remark | Section | Empty):
        return None
    pieces = []
    for item in value.values() if isinstance(value, Mapping) else value:
        piece = None if isinstance(item, Mapping) else on_one_line(item)
        if piece is None:
            return None
        pieces.append(piece)
    if not isinstance(value, Mapping):
        return f"[{', '.join(pieces)}]"
    if not all(on_one_line(key) for key in value):
        return None
    return "{" + ", ".join(f"{key}: {piece}" for key, piece in zip(value, pieces, strict=True)) + "}"


def _is_plain(text: str) -> bool:
    return text.isprintable() and _PLAIN_START.match(text) is not None and not _ENDS_PLAIN_TEXT.search(text)


def _scalar(text: str) -> str:
    if _is_plain(text):
        return text
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return string_literal(text)
