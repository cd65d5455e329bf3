"""A comparison as text, JSON, GitHub annotations, or Markdown for a pull request."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from opspec import diagnostics
from opspec.diagnostics import Finding, OutputFormat, Severity, place_record
from opspec.emit.docs import markdown
from opspec.review.diff.changes import Impact
from opspec.review.diff.compare import OpChange
from opspec.runtime.backports import assert_never

_SEVERITIES = {
    Impact.BREAKING: Severity.ERROR,
    Impact.BEHAVIOURAL: Severity.WARNING,
    Impact.COMPATIBLE: Severity.NOTICE,
}
_MAX_COMMENT = 60_000  # GitHub refuses a comment of more than 65,536 characters


def render(changes: Sequence[OpChange], output: OutputFormat, base: str) -> str:
    match output:
        case OutputFormat.TEXT:
            return "\n".join(_text_lines(changes, base))
        case OutputFormat.JSON:
            return json.dumps([_record(each) for each in changes], indent=2, ensure_ascii=False)
        case OutputFormat.GITHUB:
            return diagnostics.render(map(_finding, changes), output)
        case _:
            assert_never(output)


def render_markdown(changes: Sequence[OpChange], base: str) -> str:
    """The gravest first, for as long as they fit in a comment."""
    lines = [f"### Contract changes since {markdown.code(base)}: {_totals(changes)}"]
    ranked = sorted(changes, key=lambda each: each.change.impact.rank)
    length = 0
    for position, each in enumerate(ranked):
        item = _markdown_item(each)
        length += len(item) + 1
        if length > _MAX_COMMENT:
            lines.append(f"\nLeft out for length: {_totals(ranked[position:])}. `opspec diff` prints them all.")
            break
        lines.append(item)
    return "\n".join(lines)


def _totals(changes: Sequence[OpChange]) -> str:
    counts = Counter(each.change.impact for each in changes)
    return ", ".join(f"{counts[impact]} {impact}" for impact in Impact if counts[impact]) or "none"


def _title(each: OpChange) -> str:
    return ", ".join(each.forms) or "the project"


def _details(each: OpChange) -> list[str]:
    change = each.change
    if change.was == change.now:
        lines = [f"  {line}" for line in change.now.splitlines()]
    else:
        lines = [f"- {line}" for line in change.was.splitlines()]
        lines += [f"+ {line}" for line in change.now.splitlines()]
    if example := change.example:
        lines.append(f"call:   {each.forms[0]}({example.call}) on {example.on}")
        lines += [f"before: {example.before}", f"after:  {example.after}"]
    elif change.evidence:
        lines.append("found no call that shows a difference")
    return [markdown.one_line(line) for line in lines]


def _text_lines(changes: Sequence[OpChange], base: str) -> Iterator[str]:
    for each in changes:
        change = each.change
        place = f"{change.span}: " if change.span else ""
        yield markdown.one_line(f"{place}{change.impact}[{change.subject}]: {_title(each)}: {change.message}")
        yield from (f"    {line}" for line in _details(each))
    yield markdown.one_line(f"contract changes since {base}: {_totals(changes)}")


def _finding(each: OpChange) -> Finding:
    change = each.change
    message = "\n".join([f"{_title(each)}: {change.message}", *_details(each)])
    return Finding(change.impact, message, change.span, severity=_SEVERITIES[change.impact])


def _record(each: OpChange) -> dict[str, object]:
    change = each.change
    return {
        **place_record(change.span),
        "class": change.impact,
        "subject": change.subject,
        "op": each.op or None,
        "forms": each.forms,
        "message": change.message,
        "was": change.was or None,
        "now": change.now or None,
        "searched": change.evidence is not None or change.example is not None,
        "example": asdict(change.example) if change.example else None,
    }


def _markdown_item(each: OpChange) -> str:
    names = ", ".join(map(markdown.code, each.forms)) or _title(each)
    item = f"\n- **{each.change.impact}** {names}: {_markdown_sentence(each.change.message)}"
    if details := _details(each):
        item += "".join(f"\n  {line}" for line in markdown.block("\n".join(details), "diff").splitlines())
    return item


def _markdown_sentence(message: str) -> str:
    """Words and code alternate between its backticks, unless a spec's own text has brought more."""
    parts = message.split("`")
    if len(parts) % 2 == 0 or "" in parts[1:-1]:
        return markdown.code(message)
    return "".join(markdown.code(part) if index % 2 else markdown.words(part) for index, part in enumerate(parts))
