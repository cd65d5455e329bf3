"""Reads a commit's folders and files from git. Nothing is checked out."""

from __future__ import annotations

import errno
import io
import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from opspec.diagnostics import printable
from opspec.discovery import EntryKind
from opspec.errors import UserError

_KINDS = {b"040000": EntryKind.FOLDER, b"120000": EntryKind.LINK}
_SUBMODULE = b"160000"
_MAX_LINKS = 40  # in one path, as on Linux
# A pull request can add a folder that looks like a bare repository, with a config that names programs to run.
_RUN_NOTHING = ("-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false")


def git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", *_RUN_NOTHING, *args], cwd=folder, input=stdin, capture_output=True)
    except OSError as error:
        raise UserError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UserError(f"git: {said.removeprefix('fatal: ')}")
    return done.stdout


class Commit:
    """A commit as a `Tree`, under the paths that its files would have in the working tree."""

    def __init__(self, folder: Path, commit: str) -> None:
        self._commit = commit
        self._top = Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n"))).resolve()
        self._objects: dict[str, tuple[bytes, bytes]] = {}  # the mode and the id, by path from the top
        self._names: dict[str, list[str]] = {}
        for record in git(self._top, "ls-tree", "-r", "-t", "-z", commit).split(b"\0")[:-1]:
            details, _, path = record.partition(b"\t")
            mode, _, object_id = details.split()
            self._objects[os.fsdecode(path)] = mode, object_id
            parent, _, name = os.fsdecode(path).rpartition("/")
            self._names.setdefault(parent or ".", []).append(name)

    def holds(self, path: Path) -> bool:
        return self._key(path) in self._objects

    def entries(self, folder: Path) -> Iterable[tuple[str, EntryKind]]:
        return [(name, self._kind(folder / name)) for name in self._names.get(self._key(folder), [])]

    def follow(self, path: Path) -> tuple[Path, EntryKind]:
        reached = Path(path.anchor)
        pending = list(reversed(path.parts))
        links = 0
        while pending:
            part = pending.pop()
            step = reached.parent if part == ".." else reached / part
            if step in (self._top, *self._top.parents) or self._kind(step) is not EntryKind.LINK:
                reached = step
                continue
            links += 1
            if links > _MAX_LINKS:
                raise self._failure(errno.ELOOP)
            pending += reversed(Path(os.fsdecode(self.read([step])[0])).parts)
        return reached, self._kind(reached)

    def read(self, paths: Sequence[Path]) -> list[bytes]:
        asked = b"".join(self._objects[self._key(path)][1] + b"\n" for path in paths)
        stream = io.BytesIO(git(self._top, "cat-file", "--batch", stdin=asked))
        contents = []
        for path in paths:
            *_, kind, size = stream.readline().split()
            if kind != b"blob":
                raise self._elsewhere(path, "is not a file")
            contents.append(stream.read(int(size) + 1)[:-1])
        return contents

    def _key(self, path: Path) -> str:
        if not path.is_relative_to(self._top):
            raise self._elsewhere(path, "is outside the repository, but a link leads to it")
        return path.relative_to(self._top).as_posix()

    def _kind(self, path: Path) -> EntryKind:
        if path == self._top:
            return EntryKind.FOLDER
        if not self.holds(path):
            raise self._failure(errno.ENOENT)
        mode = self._objects[self._key(path)][0]
        if mode == _SUBMODULE and not path.name.startswith("."):
            raise self._elsewhere(path, "is a submodule")
        return _KINDS.get(mode, EntryKind.FILE)

    def _failure(self, code: int) -> OSError:
        return OSError(code, f"{os.strerror(code)} in {self._commit[:12]}")

    def _elsewhere(self, path: Path, problem: str) -> UserError:
        fix = "check that revision out, and name its folder"
        return UserError(f"{printable(str(path))} {problem} in {self._commit[:12]}", fix)
