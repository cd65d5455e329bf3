"""Constructor calls that are laid out with a keyword argument on each line."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from opspec.lang.source_text import INDENT, wrapped

# By keyword, the argument's code. A list becomes a tuple with an item on each line. An empty one or None is left out.
Fields = Mapping[str, str | list[str] | None]


class Entry(NamedTuple):
    """One form's call, for a template."""

    name: str
    lines: list[str]  # its keyword arguments


def keyword_lines(fields: Fields, depth: int) -> list[str]:
    margin = INDENT * depth
    lines: list[str] = []
    for name, value in fields.items():
        if not value:
            continue
        if isinstance(value, list):
            lines.append(f"{margin}{name}=(")
            for item in value:
                lines += wrapped(f"{margin}{INDENT}{item},", inside_brackets=True)
            lines.append(f"{margin}),")
        else:
            lines += wrapped(f"{margin}{name}={value},", inside_brackets=True)
    return lines


def enum_member(member: Enum, uses: set[str]) -> str:
    """Adds its class to `uses`."""
    uses.add(type(member).__name__)
    return f"{type(member).__name__}.{member.name}"
