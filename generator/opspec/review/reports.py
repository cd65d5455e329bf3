"""A comparison as text, JSON, GitHub annotations, or Markdown for a pull request."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence

from opspec import diagnostics
from opspec.diagnostics import OutputFormat, Severity
from opspec.emit.docs import markdown
from opspec.review.changes import BEHAVIOURAL, BREAKING, CLASSES, COMPATIBLE, Change
from opspec.review.diff import Entry

_SEVERITIES = {BREAKING: Severity.ERROR, BEHAVIOURAL: Severity.WARNING, COMPATIBLE: Severity.NOTICE}
_NO_EXAMPLE = "found no call that shows a difference"
_MAX_COMMENT = 60_000  # GitHub refuses a comment of more than 65,536 characters


def render(entries: Sequence[Entry], format: str, base: str) -> str:
    if format == "json":
        return json.dumps([_record(entry) for entry in entries], indent=2, ensure_ascii=False)
    if format == "github":
        return diagnostics.render(map(_finding, entries), OutputFormat.GITHUB)
    return "\n".join(_markdown(entries, base) if format == "markdown" else _text(entries, base))


def _totals(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.change.kind for entry in entries)
    return ", ".join(f"{counts[kind]} {kind}" for kind in CLASSES if counts[kind]) or "none"


def _details(entry: Entry) -> Iterator[str]:
    change = entry.change
    if change.was == change.now:
        lines = [f"  {line}" for line in change.now.splitlines()]
    else:
        lines = [
            f"{sign} {line}" for sign, text in (("-", change.was), ("+", change.now)) for line in text.splitlines()
        ]
    if example := change.example:
        lines += [f"call:   {entry.forms[0]}({example.call}) on {example.on}"]
        lines += [f"before: {example.before}", f"after:  {example.after}"]
    elif change.effects:
        lines.append(_NO_EXAMPLE)
    return map(markdown.one_line, lines)


def _title(entry: Entry) -> str:
    return ", ".join(entry.forms) or "the project"


def _text(entries: Sequence[Entry], base: str) -> Iterator[str]:
    for entry in entries:
        change = entry.change
        place = f"{change.span}: " if change.span else ""
        yield markdown.one_line(f"{place}{change.kind}[{change.subject}]: {_title(entry)}: {change.message}")
        yield from (f"    {line}" for line in _details(entry))
    yield markdown.one_line(f"contract changes since {base}: {_totals(entries)}")


def _finding(entry: Entry) -> diagnostics.Finding:
    change = entry.change
    message = "\n".join([f"{_title(entry)}: {change.message}", *_details(entry)])
    return diagnostics.Finding(change.kind, message, change.span, severity=_SEVERITIES[change.kind])


def _record(entry: Entry) -> dict[str, object]:
    change, span = entry.change, entry.change.span
    return {
        "file": span and span.source.path,
        "line": span and span.line,
        "column": span and span.column,
        "class": change.kind,
        "subject": change.subject,
        "op": entry.op or None,
        "forms": entry.forms,
        "message": change.message,
        "was": change.was or None,
        "now": change.now or None,
        "searched": bool(change.effects or change.example),
        "example": change.example and change.example._asdict(),
    }


def _sentence(change: Change) -> str:
    parts = change.message.split("`")
    if len(parts) % 2 == 0 or "" in parts[1:-1]:  # a spec's own text holds backticks
        return markdown.code(change.message)
    return "".join(markdown.code(part) if index % 2 else markdown.words(part) for index, part in enumerate(parts))


def _markdown(entries: Sequence[Entry], base: str) -> Iterator[str]:
    yield f"### Contract changes since {markdown.code(base)}: {_totals(entries)}"
    ranked = sorted(entries, key=lambda entry: CLASSES.index(entry.change.kind))
    items = []
    for entry in ranked:
        names = ", ".join(map(markdown.code, entry.forms)) or _title(entry)
        details = "\n".join(_details(entry))
        block = "".join(f"\n  {line}" for line in markdown.block(details, "diff").splitlines()) if details else ""
        items.append(f"\n- **{entry.change.kind}** {names}: {_sentence(entry.change)}{block}")
    fitting = sum(size <= _MAX_COMMENT for size in itertools.accumulate(len(item) + 1 for item in items))
    yield from items[:fitting]
    if items[fitting:]:
        yield f"\nLeft out for length: {_totals(ranked[fitting:])}. `opspec diff` prints them all."
