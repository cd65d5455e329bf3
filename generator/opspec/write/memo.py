"""Remembers what each spec gave last time, so that `generate` does again only what an edit reaches.

It lives in the user's cache and not in the project, where a stranger's commit could plant it.
"""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import opspec
from opspec.errors import UserError
from opspec.host.cache import cache_dir
from opspec.project import STANDARD, TEMPLATES, Project
from opspec.write.files import write_together


class Entry(NamedTuple):
    """One spec file. A library has no `op`, and everything depends on it."""

    digest: str
    op: str | None = None
    stem: str = ""
    callees: list[str] = []  # noqa: RUF012
    claims: dict[str, str] = {}  # noqa: RUF012  # no other op may differ: its functions, and inferred prototypes
    summary: dict[str, Any] = {}  # noqa: RUF012
    files: dict[str, str] = {}  # noqa: RUF012  # with their checksums


class Memo(NamedTuple):
    entries: dict[str, Entry]
    shared: dict[str, str]  # the project-wide files, with their checksums


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(project: Project, only_cpp: bool) -> str:
    """Everything but the specs that decides the output. The installed torch does not."""
    summed = hashlib.sha256(repr((project.settings, only_cpp, sys.version)).encode())
    for folder in filter(None, dict.fromkeys([Path(opspec.__file__).parent, TEMPLATES, STANDARD, project.overrides])):
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            for name in sorted(names):
                with open(f"{parent}/{name}", "rb", buffering=0) as file:
                    summed.update(f"\0{parent}/{name}\0".encode(errors="replace") + file.read())
    return summed.hexdigest()


def place(project: Project) -> Path:
    return cache_dir() / "projects" / digest(bytes(project.root))[:24]


def load(project: Project, key: str) -> Memo:
    with contextlib.suppress(OSError, EOFError, TypeError, ValueError):  # none yet, or one cut short
        stored_key, entries, shared = marshal.loads((place(project) / "memo").read_bytes())
        if stored_key == key:
            return Memo({path: Entry(*entry) for path, entry in entries.items()}, shared)
    return Memo({}, {})


def save(project: Project, key: str, memo: Memo) -> None:
    entries = {path: tuple(entry) for path, entry in memo.entries.items()}
    with contextlib.suppress(UserError):  # with no cache, the next run only takes longer
        write_together(place(project), {"memo": marshal.dumps((key, entries, memo.shared))})
