"""Line wrapping, and users' text as comments and literals that stay text."""

from __future__ import annotations

import re
import textwrap

WIDTH = 120
INDENT = "    "
_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*"|[(\[{]|[)\]}]|, |; |(?<=") (?=")| (?:&&|\|\||\?|:|=) | (?=(?:and|or|if|else|for) )'
)
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}
# Words that Python or a tool obeys in a comment. In quotes, they mean nothing to it.
_DIRECTIVE = re.compile(
    r"\b\w*coding(?=[:=](?![ \t]*utf-8(?![-\w.])))"
    r"|\b(?:noqa|nosec|clang-format)\b"
    r"|\b(?:mypy|pyright|pylint|ruff|flake8|isort|fmt|yapf|pragma|cython|vim?|yaml-language-server)(?= *:)"
    r"|(?:^|(?<=#)) *(?:type(?= *:)|///)",
    re.IGNORECASE,
)
_PIECE = re.compile(r".{1,80}(?:\s|$)|.{1,80}", re.DOTALL)


def wrapped(line: str, *, inside_brackets: bool = False) -> list[str]:
    """Breaks an indented line of code at its shallowest commas and operators. Python may break only inside brackets."""
    if len(line) <= WIDTH:
        return [line]
    margin = line[: len(line) - len(line.lstrip())] + INDENT
    breaks: list[tuple[int, float, int]] = []  # where, how reluctantly, and inside how many brackets
    depth = 0
    for token in _TOKEN.finditer(line, len(margin) - len(INDENT)):
        text = token[0]
        if text in ("(", "[", "{"):
            depth += 1
            if line[token.end() : token.end() + 1] not in ")]}":
                breaks.append((token.end(), depth + 0.2, depth))
        elif text in (")", "]", "}"):
            depth -= 1
        elif text[0] != '"' and (depth or not inside_brackets):
            # A break after `=` is wasted if the value needs one of its own.
            assignment = 1.1 if len(margin) + len(line) - token.end() <= WIDTH else 1.3
            breaks.append((token.end(), depth + (assignment if text == " = " else 0 if text == ", " else 0.1), depth))
    lines: list[str] = []
    start = first = 0
    indent = ""
    levels: list[int] = []  # the depths of the brackets that have been broken in, each of which indents further
    while len(line) - start > (room := WIDTH - len(indent)) and first < len(breaks):
        last = first + 1
        while last < len(breaks) and breaks[last][0] - start <= room:
            last += 1
        first = min(range(first, last), key=lambda index: (breaks[index][1], -index))
        end, _, depth = breaks[first]
        lines.append(indent + line[start:end].rstrip())
        levels = [level for level in levels if level < depth] + [depth]
        start, first, indent = end, first + 1, margin + INDENT * min(len(levels) - 1, 3)
    return [*lines, indent + line[start:]]


def pieces(text: str) -> list[str]:
    """A long message as parts that each fit a line."""
    return [text] if len(text) <= 80 else _PIECE.findall(text)


def python_string(text: str) -> str:
    return (
        '"' + "".join(_ESCAPES.get(char) or (char if char.isprintable() else ascii(char)[1:-1]) for char in text) + '"'
    )


def python_long_string(text: str) -> str:
    """Adjacent literals, for use inside brackets."""
    return python_string(text) if len(text) <= 80 else f"({' '.join(map(python_string, pieces(text)))})"


def cpp_string(text: str) -> str:
    def escaped(char: str) -> str:
        return _ESCAPES.get(char) or (
            char if char.isprintable() else "".join(f"\\{byte:03o}" for byte in char.encode())
        )

    return '"' + re.sub(r"\?(?=\?)", r"?\\", "".join(map(escaped, text))) + '"'


def _paragraphs(text: str, width: int) -> list[str]:
    lines = [
        "".join(c if c.isprintable() else " " for c in line) if not line.isprintable() else line
        for line in text.splitlines()
    ]
    return [part.rstrip() for line in lines for part in (textwrap.wrap(line, width) if len(line) > width else [line])]


def comment(text: str, marker: str) -> str:
    """Lines of comment that change nothing in how the file is read."""
    lines = []
    for line in _paragraphs(text, WIDTH - 4):
        line = _DIRECTIVE.sub(r"`\g<0>`", line)
        if marker == "//":
            line = line.replace("*/", "* /").replace("NOLINT", "NO LINT")
        if line.endswith(("\\", "??/")):  # in C++, it would swallow the next line
            line += "."
        lines.append(f"{marker} {line}".rstrip())
    return "\n".join(lines)


def docstring(text: str, indent: str = "") -> str:
    lines = [line.replace("\\", "\\\\").replace('"', '\\"') for line in _paragraphs(text, WIDTH - 10 - len(indent))]
    if len(lines) <= 1:
        return f'{indent}"""{"".join(lines)}"""'
    return textwrap.indent('"""' + "\n".join(lines) + '\n"""', indent)
