"""Which file defines what, and what each definition used when it was checked. It tells how far an edit reaches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

Definition = tuple[str, str]  # "op", "kernel" or "function", and the name


class Usage:
    def __init__(self) -> None:
        self.definitions: dict[str, list[Definition]] = {}  # by the path of their file
        self._files: dict[Definition, str] = {}
        self._used: dict[Definition, set[Definition]] = {}
        self._checking: list[Definition] = []
        self._reading = ""

    def start_file(self, path: str) -> None:
        self._reading = path
        self.definitions[path] = []

    def define(self, definition: Definition) -> None:
        """In the file that was started last."""
        self.definitions[self._reading].append(definition)
        self._files[definition] = self._reading

    def is_defined(self, definition: Definition) -> bool:
        return definition in self._files

    @contextlib.contextmanager
    def checking(self, definition: Definition) -> Iterator[None]:
        self._used[definition] = set()
        self._checking.append(definition)
        try:
            yield
        finally:
            self._checking.pop()

    def use(self, definition: Definition) -> None:
        if self._checking:
            self._used[self._checking[-1]].add(definition)

    def files_used_by(self, path: str) -> set[str]:
        """Directly or not, by those of the file's definitions that have been checked."""
        reached = set(self.definitions[path])
        pending = list(reached)
        while pending:
            used = self._used.get(pending.pop(), set()) - reached
            reached |= used
            pending += used
        return {self._files[definition] for definition in reached} - {path}
