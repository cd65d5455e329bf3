"""Renders opspec's own templates without Jinja, which takes longer to import than an op takes to generate.

They keep to the part of Jinja that reads the same as Python:

- `for`, `if`, `elif`, `else` and `set`, each on a line of its own. A loop has no `loop`, and no scope of its own.
- Python's expressions, which may end in one filter: `join` or `batch`.

`tests/emit/test_templates.py` holds the result to Jinja's.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from types import CodeType

from opspec.lang.source_text import INDENT
from opspec.project import TEMPLATES

_STATEMENT = re.compile(r"^ *\{% ([^%\n]+) %\}\n", re.MULTILINE)
_EXPRESSION = re.compile(r"\{\{ (.+?) \}\}")
_FILTER = re.compile(r"(\S+) \| (join|batch)\(")


def render(name: str, values: Mapping[str, object]) -> str | None:
    """None if the template needs Jinja, since it has a comment, or a statement within a line."""
    code = _compiled(name)
    if code is None:
        return None
    pieces: list[str] = []
    exec(code, {**values, "_write": pieces.append, "_join": _join, "_batch": _batch})
    return "".join(pieces)


@functools.cache
def _compiled(name: str) -> CodeType | None:
    parts = _STATEMENT.split((TEMPLATES / name).read_text("utf-8"))
    texts, statements = parts[::2], parts[1::2]
    if any("{%" in text or "{#" in text for text in texts):
        return None
    lines = [_writing(texts[0])]
    depth = 0
    for statement, text in zip(statements, texts[1:], strict=True):
        keyword, _, rest = statement.partition(" ")
        if keyword in ("elif", "else", "endif", "endfor"):
            depth -= 1
        if keyword == "set":
            lines.append(INDENT * depth + _as_python(rest))
        elif keyword not in ("endif", "endfor"):
            lines.append(f"{INDENT * depth}{_as_python(statement)}:")
            depth += 1
        lines.append(INDENT * depth + _writing(text))
    return compile("\n".join(lines), name, "exec")


def _writing(text: str) -> str:
    """The statement that writes some text, with its expressions filled in."""
    parts = _EXPRESSION.split(text)
    pattern = "%s".join(literal.replace("%", "%%") for literal in parts[::2])
    arguments = "".join(f"({_as_python(expression)}), " for expression in parts[1::2])
    return f"_write({pattern!r} % ({arguments}))"


def _as_python(code: str) -> str:
    return _FILTER.sub(r"_\2(\1, ", code)


def _join(items: Iterable[object], separator: str) -> str:
    return separator.join(map(str, items))


def _batch(items: Sequence[object], size: int) -> list[Sequence[object]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
