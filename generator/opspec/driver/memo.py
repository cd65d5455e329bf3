"""Remembers what each spec gave last time, so that `generate` does again only what an edit reaches.

It lives in the user's cache and not in the project, where a stranger's commit could plant it.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from dataclasses import field
from pathlib import Path
from typing import NamedTuple

import opspec
from opspec.emit.summary import OpSummary, Relations, Summaries, Uses
from opspec.errors import UserError
from opspec.host.cache import cache_dir
from opspec.lang.records import record
from opspec.project import STANDARD, TEMPLATES, Project
from opspec.write.changes import Stamps
from opspec.write.files import write_together

Checksums = dict[str, str]  # of files, by their paths under generated/


class RememberedOp(NamedTuple):
    name: str
    stem: str  # of its C++ files' names
    claims: dict[str, str]  # what no other op may see differently: its functions' owner, and inferred prototypes
    uses: Uses
    has_externals: bool
    pickled_summary: bytes  # Most runs read only the two fields above, and the rest is half of the memo.
    files: Checksums
    related: Relations  # as its page has them. Other ops' specs decide some

    @property
    def summary(self) -> OpSummary:
        summary: OpSummary = pickle.loads(self.pickled_summary)
        return summary


class RememberedSpec(NamedTuple):
    digest: str
    defines: list[tuple[str, str]]  # each a kind of definition, such as "kernel", and a name
    uses: list[str]  # the paths of the specs that it needs, directly or not
    op: RememberedOp | None = None  # None for a library or a table of kernels


@record
class Memo:
    """All that is remembered of a project."""

    specs: dict[str, RememberedSpec] = field(default_factory=dict)  # by path
    shared: Checksums = field(default_factory=dict)  # the project-wide files
    stamps: Stamps = field(default_factory=dict)

    def ops(self) -> list[RememberedOp]:
        return [spec.op for spec in self.specs.values() if spec.op]

    def summaries(self) -> Summaries:
        return {op.name: op.summary for op in sorted(self.ops(), key=lambda op: op.name)}

    def has_summaries_of(self, other: Memo) -> bool:
        own, others = ({op.name: op for op in memo.ops()} for memo in (self, other))
        if own.keys() != others.keys():
            return False
        return all(op is others[name] or op.summary == others[name].summary for name, op in own.items())

    def files(self) -> Checksums:
        files = dict(self.shared)
        for op in self.ops():
            files |= op.files
        return files


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(project: Project, only_cpp: bool) -> str:
    """Everything but the specs that decides the output. The installed torch does not."""
    summed = hashlib.sha256(repr((project.settings, only_cpp, sys.version)).encode())
    for root in (os.path.dirname(opspec.__file__), TEMPLATES, STANDARD):
        for path in _files_under(root):
            status = os.stat(path)  # as Python judges its own bytecode, which is quicker than reading
            summed.update(os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\0"))
    if project.overrides:
        for path in _files_under(project.overrides):
            summed.update(repr((path, Path(path).read_bytes())).encode())
    return summed.hexdigest()


def _files_under(root: str | Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        yield from (f"{parent}/{name}" for name in sorted(names))


def cache_folder(project: Project) -> Path:
    return cache_dir() / "projects" / digest(bytes(project.root))[:24]


def load(project: Project, key: str) -> Memo:
    """What was saved under this fingerprint. The key is compared first, since another opspec has other classes."""
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):  # none yet, or one cut short
        stored_key, _, pickled = (cache_folder(project) / "memo").read_bytes().partition(b"\n")
        if stored_key == key.encode():
            return Memo(*pickle.loads(pickled))
    return Memo()


def save(project: Project, key: str, memo: Memo) -> None:
    with contextlib.suppress(UserError):  # with no cache, the next run only takes longer
        pickled = pickle.dumps((memo.specs, memo.shared, memo.stamps))
        write_together(cache_folder(project), {"memo": key.encode() + b"\n" + pickled})
