"""Finds the spec files under a folder, through links, in the same way on disk and in a git revision."""

from __future__ import annotations

import enum
import os
import stat
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from opspec.diagnostics import printable
from opspec.errors import UserError

TABLE_SUFFIX = ".kernels"  # of a project's own table of kernels, which is found with its specs


def is_table(path: str) -> bool:
    return path.lower().endswith(TABLE_SUFFIX)


class EntryKind(enum.Enum):
    FILE = enum.auto()
    FOLDER = enum.auto()
    LINK = enum.auto()
    OTHER = enum.auto()  # a pipe or a device, which could be read for ever


class Tree(Protocol):
    """Folders and files by their absolute paths. What cannot be answered raises `OSError`."""

    def entries(self, folder: Path) -> Iterable[tuple[str, EntryKind]]: ...

    def follow(self, path: Path) -> tuple[Path, EntryKind]:
        """The path with every link resolved, and what is there."""


class Disk:
    def entries(self, folder: Path) -> Iterable[tuple[str, EntryKind]]:
        with os.scandir(folder) as listed:  # It knows the plain files without asking after each.
            return [
                (each.name, EntryKind.FILE if each.is_file(follow_symlinks=False) else self._kind(folder / each.name))
                for each in listed
                if not each.name.startswith(".")
            ]

    def follow(self, path: Path) -> tuple[Path, EntryKind]:
        real = Path(os.path.realpath(path, strict=True))
        return real, self._kind(real)

    def _kind(self, path: Path) -> EntryKind:
        kinds = {stat.S_IFREG: EntryKind.FILE, stat.S_IFDIR: EntryKind.FOLDER, stat.S_IFLNK: EntryKind.LINK}
        return kinds.get(stat.S_IFMT(path.lstat().st_mode), EntryKind.OTHER)


def find_specs(tree: Tree, top: Path, shown_top: str, skip: Path | None = None) -> dict[str, Path]:
    """The real path of each spec, by the path that findings show. Editors' backups and hidden folders hold none.

    A file or folder that several paths lead to counts once. Links are followed last, so it goes by its plainest path.
    """
    found: dict[str, Path] = {}
    seen = {skip}
    pending = deque([(shown_top, top, EntryKind.LINK)])
    while pending:
        shown, path, kind = pending.popleft()
        try:
            if kind is EntryKind.LINK:
                path, kind = tree.follow(path)
            if path in seen:
                continue
            if kind is EntryKind.FOLDER:
                if path in top.parents and shown != shown_top:
                    raise _unreadable(shown, "it leads to a folder that holds the whole project")
                seen.add(path)
                for name, inner in sorted(tree.entries(path), key=lambda entry: entry[0]):
                    if not name.startswith("."):
                        add = pending.append if inner is EntryKind.LINK else pending.appendleft
                        add((f"{shown}/{name}", path / name, inner))
            elif shown.lower().endswith((".yaml", ".yml", TABLE_SUFFIX)):
                if kind is not EntryKind.FILE:
                    raise _unreadable(shown, "it is not a plain file")
                seen.add(path)
                found[shown] = path
        except OSError as error:
            cause = f"the link cannot be followed: {error.strerror}" if kind is EntryKind.LINK else str(error.strerror)
            raise _unreadable(shown, cause) from None
    return dict(sorted(found.items()))


def _unreadable(shown: str, cause: str) -> UserError:
    fix = "fix or remove it, or start its name with `.` if it holds no specs"
    return UserError(f"cannot read specs from {printable(shown)}: {cause}", fix)
