"""Finds a kernel in the tables. A file is read when it is first needed, and only the lines asked for are parsed."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from opspec.errors import UserError
from opspec.kernel_table.facts import KernelFacts
from opspec.kernel_table.lines import KERNEL_NAME, parse_line

VARIABLE = "OPSPEC_KERNEL_TABLE"  # the path of a table that goes on top of the shipped ones
SHIPPED = (Path(__file__).with_name("recorded.txt"), Path(__file__).with_name("imported.txt"))
_NAME = re.compile(rf"\n[ \t]*({KERNEL_NAME})[ \t]*\|")


class KernelTable:
    """Several files, of which the first that has a kernel gives all its facts."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = tuple(paths)
        self._found: dict[str, KernelFacts] = {}

    @functools.cached_property
    def _places(self) -> dict[str, tuple[Path, str, int]]:
        """For each kernel: its file, the text of that file, and where in the text its line starts."""
        places = {}
        for path in reversed(self.paths):
            try:
                text = "\n" + path.read_text(encoding="utf-8-sig", errors="replace") + "\n"
            except OSError as error:
                raise UserError(f"the kernel table {path} cannot be read: {error.strerror}") from None
            for match in _NAME.finditer(text):
                places[match[1]] = (path, text, match.start(1))
        return places

    def names(self) -> list[str]:
        return sorted(self._places)

    def find(self, name: str) -> KernelFacts | None:
        if name not in self._found and name in self._places:
            path, text, start = self._places[name]
            try:
                self._found[name] = parse_line(text[start : text.index("\n", start)])
            except ValueError as error:
                line = text.count("\n", 0, start)
                raise UserError(f"{path}:{line}: {name}: {error}", "mend the line, or import the table again") from None
        return self._found.get(name)


@functools.cache
def default_table() -> KernelTable:
    own = os.environ.get(VARIABLE)
    return KernelTable([Path(own), *SHIPPED] if own else SHIPPED)


def find(name: str) -> KernelFacts | None:
    return default_table().find(name)


def names() -> list[str]:
    return default_table().names()
