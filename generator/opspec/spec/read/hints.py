"""The real causes behind syntax errors that users commonly type."""

from __future__ import annotations

import re

from opspec.diagnostics import Source, Span
from opspec.lang.text import FULL_WIDTH, full_width_cause


def syntax_help(source: Source, at: int, opened: int) -> tuple[Span, str, str]:
    """The place, cause and fix of a YAML error seen at `at`, in a construct that began at `opened`."""
    text = source.text
    start = text.rfind("\n", 0, at) + 1
    line = text[start:].partition("\n")[0]
    if line.startswith("```"):
        return Span(source, start, start + 3), "this is a Markdown fence, not YAML", "remove the line"
    if "\t" in line[: at - start + 1]:
        tab = start + line.index("\t")
        return Span(source, tab, tab + 1), "YAML does not allow a tab here", "indent with spaces"
    # A full-width colon or bracket is often noticed only on the next line.
    for offset in (start, text.rfind("\n", 0, opened) + 1, text.rfind("\n", 0, max(start - 1, 0)) + 1):
        code = re.split(r"#|\b(?:doc|message|reason|holds): ", text[offset:].partition("\n")[0])[0]
        if match := FULL_WIDTH.search(code):
            span = Span(source, offset + match.start(), offset + match.end())
            return span, full_width_cause(match[0]), "retype it"
    keys = [match for match in re.finditer(r"\w: +|^ *- +", line) if match.end() <= at - start]
    if keys and line[at - start : at - start + 1] not in ("", " "):
        first = keys[-1].end()
        in_flow = line.count("{", 0, first) > line.count("}", 0, first)
        value = _flow_value(line[first:]) if in_flow else line[first:].strip()
        if value and value[0] != "{" and value.count("[") == value.count("]"):
            quote = "'" if '"' in value else '"'
            span = Span(source, start + first, start + first + len(value))
            return span, "YAML takes the punctuation in this value for its own", f"quote it: {quote}{value}{quote}"
    return Span(source, at, at + 1), "", "check the indentation, brackets and quotes here and just above"


def _flow_value(text: str) -> str:
    depth = 0
    for index, char in enumerate(text):
        if depth == 0 and char in ",}":
            return text[:index].rstrip()
        depth += (char in "[(") - (char in "])")
    return text.rstrip()
