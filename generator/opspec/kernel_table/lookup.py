"""Finds a kernel in a table. A file is read when it is first needed, and only the lines asked for are parsed."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from opspec.errors import UserError
from opspec.kernel_table.facts import KernelFacts
from opspec.kernel_table.lines import KERNEL_NAME, parse_line

VARIABLE = "OPSPEC_KERNEL_TABLE"  # the path of a table that the simulator puts on top of the shipped one
SHIPPED = (Path(__file__).with_name("recorded.kernels"), Path(__file__).with_name("imported.kernels"))
ADVICE = "fix the line, or import the table again"
_LINE = re.compile(rf"^[ \t]*(?=[^#\s])(?:(?P<name>{KERNEL_NAME})[ \t]*(?=\|))?.*", re.MULTILINE | re.ASCII)


class TableFile(NamedTuple):
    path: str
    text: str


class BadLine(UserError):
    def __init__(self, file: TableFile, line: re.Match[str], problem: str) -> None:
        number = file.text.count("\n", 0, line.start()) + 1
        super().__init__(f"{file.path}:{number}: {problem}", ADVICE)
        self.file = file
        self.line = line
        self.problem = problem


class KernelTable:
    """Several files, of which the first that has a kernel gives all its facts."""

    def __init__(self, files: Sequence[TableFile]) -> None:
        self.sources = tuple(files)
        self._found: dict[str, KernelFacts] = {}
        self._lines: dict[str, tuple[TableFile, re.Match[str]]] = {}
        for file in files:
            for line in _LINE.finditer(file.text):
                if line["name"] is None:
                    raise BadLine(file, line, "this is neither a comment nor a kernel's name followed by `|`")
                first_file, first_line = self._lines.setdefault(line["name"], (file, line))
                if first_file is file and first_line is not line:
                    raise BadLine(file, line, f"{line['name']} has an earlier line too")

    @property
    def paths(self) -> list[Path]:
        return [Path(file.path) for file in self.sources]

    def names(self) -> list[str]:
        return sorted(self._lines)

    def find(self, name: str) -> KernelFacts | None:
        if name not in self._found and name in self._lines:
            file, line = self._lines[name]
            try:
                self._found[name] = parse_line(line[0])
            except ValueError as error:
                raise BadLine(file, line, f"{name}: {error}") from None
        return self._found.get(name)


def read_file(path: Path) -> TableFile:
    try:
        return TableFile(str(path), path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise UserError(f"the kernel table {path} cannot be read: {error.strerror}") from None


@functools.cache
def shipped_table() -> KernelTable:
    return KernelTable([read_file(path) for path in SHIPPED])


@functools.cache
def default_table() -> KernelTable:
    own = os.environ.get(VARIABLE)
    return KernelTable([read_file(Path(own)), *shipped_table().sources]) if own else shipped_table()


def find(name: str) -> KernelFacts | None:
    return default_table().find(name)


def names() -> list[str]:
    return default_table().names()
