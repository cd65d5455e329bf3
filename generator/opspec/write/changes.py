"""Compares the wanted files with those on disk, and makes the difference good."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from opspec.write import manifest
from opspec.write.files import remove_if_empty, remove_scratch, require_plain_folder, write_together
from opspec.write.manifest import Manifest, checksum

# For each file: its size, its inode, the times at which it was modified and changed, and its checksum then.
Stamps = dict[str, tuple[tuple[int, int, int, int], str]]

# Some file systems keep times no finer than this, so a file that is younger could change again and keep its stamp.
_SETTLED_AFTER_NS = 2_000_000_000


class Folder:
    """`generated/` as it is now. Each file is read once, and not at all if it still has the stamp of an earlier run."""

    def __init__(self, path: Path, earlier: Stamps | None = None) -> None:
        self.path = path
        self.stamps: Stamps = {}  # of the files that have been read
        self._earlier = earlier or {}
        self._settled_before = time.time_ns() - _SETTLED_AFTER_NS
        self._prefix = f"{path}/"
        self._sums: dict[str, str] = {}
        self._plain_folders: set[str] = set()
        self._absent = not path.exists()

    def checksum(self, name: str) -> str | None:
        """None if there is no such file."""
        if self._absent:
            return None
        if name in self._sums:
            return self._sums[name]
        parent = name.rpartition("/")[0]
        if parent not in self._plain_folders:
            require_plain_folder(self.path, parent)
            self._plain_folders.add(parent)
        path = self._prefix + name
        try:
            status = os.stat(path)
            times = status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
            stamp = self._earlier.get(name)
            if stamp is not None and stamp[0] == times:
                found = stamp[1]
            else:
                with open(path, "rb", buffering=0) as file:
                    found = checksum(file.read())
                if max(status.st_mtime_ns, status.st_ctime_ns) < self._settled_before:
                    self.stamps[name] = times, found
        except FileNotFoundError:
            return None
        self._sums[name] = found
        return found

    def holds(self, checksums: Mapping[str, str]) -> bool:
        return list(map(self.checksum, checksums)) == list(checksums.values())


class Changes(NamedTuple):
    """What it takes to bring the folder up to date."""

    write: dict[str, bytes]
    remove: list[str]
    conflicts: dict[str, str]  # among those, what opspec may not touch unforced, and why
    before: Manifest
    after: Manifest

    @property
    def is_empty(self) -> bool:
        return not self.write and not self.remove and self.before == self.after


def compare(
    folder: Folder, texts: Mapping[str, str], known: Mapping[str, str], is_in_scope: Callable[[str], bool]
) -> Changes:
    """`known` has the checksums of the files that are up to date, and of any of the `texts`.

    Only a path that is in scope can be an orphan.
    """
    before = manifest.load(folder.path)
    after = dict(known)
    write = {}
    for name, text in texts.items():
        data = text.encode(errors="replace")
        if name not in after:
            after[name] = checksum(data)
        if folder.checksum(name) != after[name]:
            write[name] = data
    remove = []
    for name in sorted(before.keys() - after.keys()):
        if not is_in_scope(name):
            after[name] = before[name]
        elif folder.checksum(name) is not None:
            remove.append(name)
    conflicts = {}
    for name in (*write, *remove):
        on_disk = folder.checksum(name)
        if on_disk is not None and on_disk not in before.get(name, "").split():
            conflicts[name] = "it was edited by hand" if name in before else "opspec did not write it"
    return Changes(write=write, remove=remove, conflicts=conflicts, before=before, after=after)


def apply(folder: Path, changes: Changes) -> None:
    """The manifest first claims both versions of each file, so a run cut short leaves nothing that looks edited."""
    during = dict(changes.before)
    for name in changes.write:
        during[name] = f"{during[name]} {changes.after[name]}" if name in during else changes.after[name]
    remove_scratch(folder, {name.rpartition("/")[0] for name in (*during, manifest.NAME)})
    write_together(folder, {manifest.NAME: manifest.dumped(during)})
    # Removal comes first: where letter case does not count, a renamed op's old and new files are the same file.
    for name in changes.remove:
        (folder / name).unlink(missing_ok=True)
    write_together(folder, changes.write | {manifest.NAME: manifest.dumped(changes.after)})
    for name in changes.remove:
        for above in Path(name).parents[:-1]:
            remove_if_empty(folder / above)
