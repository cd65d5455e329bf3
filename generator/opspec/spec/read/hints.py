"""The real causes behind syntax errors that users commonly type."""

from __future__ import annotations

import re

from opspec.diagnostics import Source, Span

_ASCII_FORMS = dict(zip("：，（）［］【】｛｝“”‘’；＝？\u3000\u00a0", ":,()[][]{}\"\"'';=?  ", strict=True))
FULL_WIDTH = re.compile(f"[{''.join(_ASCII_FORMS)}]")


def full_width_cause(char: str) -> str:
    ascii_form = _ASCII_FORMS[char]
    if ascii_form == " ":
        return f"U+{ord(char):04X} is a full-width or no-break space; it must be a plain one"
    return f"`{char}` is full-width punctuation; it must be the ASCII `{ascii_form}`"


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
