"""Findings, the places that they point at, and their text, JSON and GitHub forms."""

from __future__ import annotations

import bisect
import functools
import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

FORMATS = ("text", "json", "github")
_EXCERPT = 160  # characters of a long source line that are shown


def printable(text: str) -> str:
    """With escapes for the characters that would act on a terminal or a log, such as a line break in a file's name."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class Source(NamedTuple):
    path: str
    text: str


@functools.lru_cache(maxsize=8)
def line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer("\n", text))]


class Span(NamedTuple):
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
    severity: str = "error"  # or "warning"


class Fault(Exception):
    """Stops work on one part of a spec. With no finding, the cause has been reported already."""

    def __init__(self, finding: Finding | None = None) -> None:
        self.finding = finding


class Findings(Exception):
    """The specs have faults, so the command cannot go on."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(render(findings, "text"))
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
    shown = ", ".join(f"`{candidate}`" for candidate in candidates[:24])
    return f"the choices are {shown}{', ...' if len(candidates) > 24 else ''}" if candidates else "declare it first"


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """In the order of the files, and once each: overloads and variants check shared rules again."""
    unique = {(f.span.source.path if f.span else "", f.span.start if f.span else 0, f.message): f for f in findings}
    return [unique[key] for key in sorted(unique)]


def render(findings: Iterable[Finding], format: str) -> str:
    findings = ordered(findings)
    if format == "json":
        return json.dumps([_record(finding) for finding in findings], indent=2, ensure_ascii=False)
    return "\n".join(map(_github if format == "github" else _text, findings))


def _record(finding: Finding) -> dict[str, object]:
    span = finding.span
    place = {"file": span and printable(span.source.path), "line": span and span.line, "column": span and span.column}
    return place | {name: getattr(finding, name) for name in ("severity", "rule", "message", "help")}


def _github(finding: Finding) -> str:
    def escaped(text: str, special: str = "%\r\n") -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in text)

    properties: dict[str, object] = {"title": finding.rule}
    if span := finding.span:
        properties = {"file": printable(span.source.path), "line": span.line, "col": span.column} | properties
    listed = ",".join(f"{name}=" + escaped(str(value), "%\r\n:,") for name, value in properties.items())
    message = f"{finding.message}\nhelp: {finding.help}" if finding.help else finding.message
    return f"::{finding.severity} {listed}::{escaped(message)}"


def _text(finding: Finding) -> str:
    lines = [f"{finding.severity}[{finding.rule}]: {finding.message}"]
    if (span := finding.span) and not span.source.text:
        lines = [f"{span}: {lines[0]}"]
    elif span:
        text = span.source.text
        first = max(span.start - span.column + 1, span.start - _EXCERPT // 2)
        shown = text[first : first + _EXCERPT].partition("\n")[0]
        before, marked = shown[: span.start - first], shown[span.start - first : span.end - first]
        lines = [
            f"{span}: {lines[0]}",
            f"{span.line:5} | " + "".join(char if char.isprintable() else " " for char in shown),
            "      | " + " " * _width(before) + "^" * max(_width(marked), 1),
        ]
    if finding.help:
        lines.append(f"   help: {finding.help}")
    return "\n".join(lines)


def _width(text: str) -> int:
    import unicodedata

    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)
