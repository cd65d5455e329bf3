"""Finds functions and calls in C++ by its brackets. CANN's macros take statements, which no parser of C++ accepts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from opspec.diagnostics import Source
from opspec.importer.preprocessor import live_code

_MARKS = re.compile(r""""(?:\\[\s\S]|[^"\\\n])*"|'\\?.'|[(){}\[\],;]""")
_SCOPE = re.compile(r'\b(namespace\b[\w\s:]*|extern\s*"C"\s*|(class|struct)\s[^()=]*)$')
_NAME_AND_BRACKET = re.compile(r"\b([A-Za-z_]\w*)\s*\(")
IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class Function:
    name: str
    params: list[str]  # as they are declared
    body: str
    start: int  # of the body, in the file

    @property
    def param_names(self) -> list[str]:
        return [(IDENTIFIER.findall(param.partition("=")[0]) or [""])[-1] for param in self.params]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[str]
    start: int


def code_of(source: Source) -> str:
    """With spaces for comments and directives."""
    return live_code(source).text


def bracketed(code: str, opening: int) -> tuple[list[str], int]:
    """What stands between the commas of the bracket at `opening`, and the position after its partner."""
    parts, start, depth = [], opening + 1, 0
    for mark in _MARKS.finditer(code, opening):
        if mark[0] in "({[":
            depth += 1
        elif mark[0] in ")}]":
            depth -= 1
        if depth == 0 or (depth == 1 and mark[0] == ","):
            parts.append(code[start : mark.start()].strip())
            start = mark.end()
        if depth == 0:
            return [part for part in parts if part], start
    return [], len(code)


def functions_in(code: str) -> Iterator[Function]:
    position = head_start = 0
    while mark := _MARKS.search(code, position):
        position = mark.end()
        if mark[0] in ";}":
            head_start = position
        elif mark[0] == "(":
            _, position = bracketed(code, mark.start())
        elif mark[0] == "{":
            head = code[head_start : mark.start()]
            if not _SCOPE.search(head):
                _, position = bracketed(code, mark.start())
                if named := _NAME_AND_BRACKET.search(head):
                    params, _ = bracketed(head, named.end() - 1)
                    yield Function(named[1], _rejoined(params), code[mark.start() : position], mark.start())
            head_start = position


def _rejoined(parts: list[str]) -> list[str]:
    """The comma of `std::array<bool, 3> mask` parts no parameters."""
    params: list[str] = []
    for part in parts:
        if params and params[-1].count("<") > params[-1].count(">"):
            params[-1] += f", {part}"
        else:
            params.append(part)
    return params


def calls_in(code: str, names: re.Pattern[str]) -> Iterator[Call]:
    for match in _NAME_AND_BRACKET.finditer(code):
        if names.fullmatch(match[1]):
            yield Call(match[1], bracketed(code, match.end() - 1)[0], match.start())
