"""The real causes behind YAML errors that users commonly type."""

from __future__ import annotations

import re

from opspec.diagnostics import Source, Span
from opspec.lang.records import record
from opspec.lang.text import FULL_WIDTH, full_width_cause

_FENCE = "```"
_START_OF_PROSE = r"#|\b(?:doc|message|reason|holds): "  # from here on a line may have any punctuation
_BEFORE_VALUE = r"\w: +|^ *- +"


@record
class Hint:
    """The place, cause and fix of an error. The cause is empty if the parser's own words are the best there are."""

    span: Span
    cause: str
    advice: str


def syntax_hint(source: Source, at: int, opened: int) -> Hint:
    """For an error that the parser saw at the index `at`, in a construct that began at `opened`."""
    start = _line_start(source, at)
    line = _line_from(source, start)
    column = at - start
    if line.startswith(_FENCE):
        return Hint(Span(source, start, start + len(_FENCE)), "this is a Markdown fence, not YAML", "remove the line")
    if "\t" in line[: column + 1]:
        tab = start + line.index("\t")
        return Hint(Span(source, tab, tab + 1), "YAML does not allow a tab here", "indent with spaces")
    # A full-width colon or bracket is often noticed only on the next line.
    for line_start in (start, _line_start(source, opened), _line_start(source, max(start - 1, 0))):
        if hint := _full_width(source, line_start):
            return hint
    if hint := _unquoted_value(source, start, column):
        return hint
    return Hint(Span(source, at, at + 1), "", "check the indentation, brackets and quotes here and just above")


def _line_start(source: Source, index: int) -> int:
    return source.text.rfind("\n", 0, index) + 1


def _line_from(source: Source, start: int) -> str:
    line, _, _ = source.text[start:].partition("\n")
    return line


def _full_width(source: Source, line_start: int) -> Hint | None:
    code, *_ = re.split(_START_OF_PROSE, _line_from(source, line_start))
    match = FULL_WIDTH.search(code)
    if match is None:
        return None
    span = Span(source, line_start + match.start(), line_start + match.end())
    return Hint(span, full_width_cause(match[0]), "retype it")


def _unquoted_value(source: Source, line_start: int, column: int) -> Hint | None:
    """If the error is inside a value that quotes would make plain text."""
    line = _line_from(source, line_start)
    starts = [match.end() for match in re.finditer(_BEFORE_VALUE, line) if match.end() <= column]
    if not starts or line[column : column + 1] in ("", " "):
        return None
    first = starts[-1]
    in_braces = line.count("{", 0, first) > line.count("}", 0, first)
    value = _flow_value(line[first:]) if in_braces else line[first:].strip()
    if not value or value.startswith("{") or value.count("[") != value.count("]"):
        return None
    quote = "'" if '"' in value else '"'
    span = Span(source, line_start + first, line_start + first + len(value))
    return Hint(span, "YAML takes the punctuation in this value for its own", f"quote it: {quote}{value}{quote}")


def _flow_value(text: str) -> str:
    """The text up to the first comma or closing brace that is outside all brackets."""
    depth = 0
    for index, char in enumerate(text):
        if depth == 0 and char in ",}":
            return text[:index].rstrip()
        if char in "[(":
            depth += 1
        elif char in "])":
            depth -= 1
    return text.rstrip()
