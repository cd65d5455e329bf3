"""Reads the files that keys are made of, and notices if one changes while the tests run."""

from __future__ import annotations

import hashlib
import os
import time
from pathlib import Path


class Unkeyable(Exception):
    """No key can stand for something that a result depends on. The message says what."""


def digest(*parts: object) -> str:
    """The parts must print the same in every process, so none may be a set."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class Files:
    def __init__(self) -> None:
        self._start = time.time_ns()
        self._contents: dict[Path, bytes] = {}

    def read(self, path: Path) -> bytes:
        if path not in self._contents:
            try:
                self._contents[path] = path.read_bytes()
            except OSError as error:
                raise Unkeyable(f"{path} cannot be read: {error.strerror}") from None
        return self._contents[path]

    def key(self, path: Path) -> tuple[str, str]:
        return str(path), hashlib.sha256(self.read(path)).hexdigest()

    def any_changed(self) -> bool:
        """Whether a file that was read has been written since this object was made, if only to be put back."""
        try:
            return any(path.stat().st_ctime_ns > self._start for path in self._contents)
        except OSError:
            return True


def stamp(path: str | Path) -> tuple[object, ...]:
    """Stands for a file that is too large, or one of too many, to read. Any write changes it for good."""
    try:
        status = os.stat(path)
    except OSError:
        return (str(path),)
    return str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
