"""Findings, the places that they point at, and their text, JSON and GitHub forms."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from opspec.runtime.backports import StrEnum, assert_never

_EXCERPT = 160  # characters of a long source line that are shown
_MAX_CHOICES = 24
_SPECIAL_IN_MESSAGES = "%\r\n"  # in a GitHub annotation
_SPECIAL_IN_PROPERTIES = "%\r\n:,"


def printable(text: str) -> str:
    """With escapes for the characters that would act on a terminal or a log, such as a line break in a file's name."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"  # annotations in GitHub Actions


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"


class Source(NamedTuple):
    path: str
    text: str


@functools.lru_cache(maxsize=8)
def line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer("\n", text))]


class Span(NamedTuple):
    """A stretch of a file, by offsets. Its line and column are worked out only when it is printed."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect.bisect_right(line_starts(self.source.text), self.start)

    @property
    def column(self) -> int:
        return self.start - line_starts(self.source.text)[self.line - 1] + 1

    def __str__(self) -> str:
        return f"{printable(self.source.path)}:{self.line}:{self.column}"


class Finding(NamedTuple):
    rule: str
    message: str
    span: Span | None = None
    help: str = ""
    severity: Severity = Severity.ERROR

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR


class Fault(Exception):
    """Stops work on one part of a spec. With no finding, the cause has been reported already."""

    def __init__(self, finding: Finding | None = None) -> None:
        self.finding = finding


class Findings(Exception):
    """The specs have faults, so the command cannot go on."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(render(findings, OutputFormat.TEXT))
        self.findings = findings


class Report(list[Finding]):
    """Collects findings. `with report:` records a `Fault` raised inside, and carries on after the block."""

    faults = 0  # how many blocks ended early

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Fault):
            return False
        self.faults += 1
        if error.finding is not None:
            self.append(error.finding)
        return True


def fault(rule: str, message: str, span: Span, help: str = "") -> Fault:
    return Fault(Finding(rule, message, span, help))


def closest(name: str, known: Iterable[str]) -> str | None:
    import difflib  # only needed once something is wrong

    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower()[:80], by_lower, n=1, cutoff=0.65)
    return by_lower[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    candidates = list(dict.fromkeys(known))
    if match := closest(name, candidates):
        return f"did you mean `{match}`?"
    if not candidates:
        return "declare it first"
    shown = [f"`{candidate}`" for candidate in candidates[:_MAX_CHOICES]]
    if len(candidates) > _MAX_CHOICES:
        shown.append("...")
    return f"the choices are {', '.join(shown)}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """In the order of the files, and once each: overloads and variants check shared rules again."""
    unique = {}
    for finding in findings:
        place = (finding.span.source.path, finding.span.start) if finding.span else ("", 0)
        unique[place, finding.message] = finding
    return [unique[key] for key in sorted(unique)]


def render(findings: Iterable[Finding], output: OutputFormat, records: Iterable[Mapping[str, object]] = ()) -> str:
    """`records` follow the findings in JSON, and the other forms leave them out."""
    findings = ordered(findings)
    match output:
        case OutputFormat.TEXT:
            return "\n".join(map(_as_text, findings))
        case OutputFormat.JSON:
            import json  # late, since start-up time counts

            return json.dumps([*map(as_record, findings), *records], indent=2, ensure_ascii=False)
        case OutputFormat.GITHUB:
            return "\n".join(map(_as_annotation, findings))
        case _:
            assert_never(output)


def place_record(span: Span | None) -> dict[str, str | int | None]:
    """The keys by which JSON output gives a place."""
    if span is None:
        return {"file": None, "line": None, "column": None}
    return {"file": printable(span.source.path), "line": span.line, "column": span.column}


def as_record(finding: Finding) -> dict[str, str | int | None]:
    return {
        **place_record(finding.span),
        "severity": finding.severity,
        "rule": finding.rule,
        "message": finding.message,
        "help": finding.help,
    }


def _as_annotation(finding: Finding) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in text)

    properties = {}
    if span := finding.span:
        properties = {"file": printable(span.source.path), "line": str(span.line), "col": str(span.column)}
    properties["title"] = finding.rule
    listed = ",".join(f"{name}={escaped(value, _SPECIAL_IN_PROPERTIES)}" for name, value in properties.items())
    message = f"{finding.message}\nhelp: {finding.help}" if finding.help else finding.message
    return f"::{finding.severity} {listed}::{escaped(message, _SPECIAL_IN_MESSAGES)}"


def _as_text(finding: Finding) -> str:
    heading = f"{finding.severity}[{finding.rule}]: {finding.message}"
    lines = [f"{finding.span}: {heading}" if finding.span else heading]
    if finding.span and finding.span.source.text:
        lines += _excerpt(finding.span)
    if finding.help:
        lines.append(f"   help: {finding.help}")
    return "\n".join(lines)


def _excerpt(span: Span) -> list[str]:
    """The span's first line, and carets under the span."""
    line_start = span.start - span.column + 1
    first = max(line_start, span.start - _EXCERPT // 2)
    shown = span.source.text[first : first + _EXCERPT].partition("\n")[0]
    before, marked = shown[: span.start - first], shown[span.start - first : span.end - first]
    return [
        f"{span.line:5} | " + "".join(char if char.isprintable() else " " for char in shown),
        "      | " + " " * _width(before) + "^" * max(_width(marked), 1),
    ]


def _width(text: str) -> int:
    """In a terminal's columns, of which a Chinese character takes two."""
    import unicodedata

    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
