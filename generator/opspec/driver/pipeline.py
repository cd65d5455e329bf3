"""The stages joined up, as the commands use them. Each stage is imported only when it has work, to start quickly."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from locket import lock_file

from opspec.diagnostics import Finding, Findings, Source, Span
from opspec.host.cache import NoCache, writable
from opspec.project import MAX_SPEC_BYTES, Project
from opspec.write import changes, memo
from opspec.write.changes import Changes, Folder
from opspec.write.files import write_together
from opspec.write.memo import Entry, Memo

if TYPE_CHECKING:
    from opspec.spec.check.project import Checked

_CPP = ("op_plugin/ops/", "op_plugin/utils/", "op_plugin/config/")


def check(project: Project) -> Checked:
    from opspec.spec.check.project import check_files

    return check_files(project.spec_files())


def check_sources(sources: Sequence[Source]) -> list[Finding]:
    from opspec.spec.check import project

    return project.check_sources(sources).findings


def plan(project: Project, *, only_cpp: bool = False) -> tuple[Changes, Memo, str]:
    """What `generate` would do, and what to remember afterwards under which key."""
    specs = {}
    for shown, path in project.spec_files().items():
        with open(path, "rb") as file:
            specs[shown] = file.read(min(os.fstat(file.fileno()).st_size, MAX_SPEC_BYTES) + 1)
    key, folder = memo.fingerprint(project, only_cpp), Folder(project.generated)
    remembered = memo.load(project, key)
    known = _still_true(remembered, specs, folder)
    texts: dict[str, str] = {}
    if not _intact(remembered.shared, folder):
        remembered = remembered._replace(shared={})
    if not (remembered.shared and known.keys() == specs.keys() == remembered.entries.keys()):
        from opspec.driver import generation

        try:
            texts, remembered = generation.generate(project, specs, known, remembered, only_cpp)
        except generation.Incomplete:
            texts, remembered = generation.generate(project, specs, {}, remembered, only_cpp)
    kept = remembered.shared | {
        name: each for entry in remembered.entries.values() for name, each in entry.files.items()
    }
    return changes.compare(folder, texts, kept, lambda name: not only_cpp or name.startswith(_CPP)), remembered, key


def _intact(files: Mapping[str, str], folder: Folder) -> bool:
    return all(folder.checksum(name) == each for name, each in files.items())


def _still_true(remembered: Memo, specs: Mapping[str, bytes], folder: Folder) -> dict[str, Entry]:
    same = {
        path for path, entry in remembered.entries.items() if path in specs and memo.digest(specs[path]) == entry.digest
    }
    if any(entry.op is None and path not in same for path, entry in remembered.entries.items()):
        return {}
    entries = remembered.entries.items()
    return {
        path: entry
        for path, entry in entries
        if same.issuperset([path, *entry.callees]) and _intact(entry.files, folder)
    }


@contextlib.contextmanager
def _locked(project: Project) -> Iterator[None]:
    """Makes runs take turns. The lock is in the cache, or failing that on the project's folder itself."""
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(lock_file(str(writable(memo.place(project)) / "lock")))
        except (NoCache, OSError):
            with contextlib.suppress(ImportError, OSError):  # Windows and NFS cannot lock a folder
                import fcntl

                folder = os.open(project.root, os.O_RDONLY)
                held.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def generate(project: Project, *, only_cpp: bool = False, force: bool = False) -> Changes:
    with _locked(project):
        planned, remembered, key = plan(project, only_cpp=only_cpp)
        if planned.conflicts and not force:
            help = (
                "move your change into a spec or a template override, or pass --force to `opspec generate` to lose it"
            )
            raise Findings(
                [
                    file_finding("conflict", name, f"nothing was written, because {why}", help)
                    for name, why in planned.conflicts.items()
                ]
            )
        if planned.any:
            changes.apply(project.generated, planned)
        memo.save(project, key, remembered)
    return planned


def file_finding(rule: str, name: str, message: str, help: str) -> Finding:
    return Finding(rule, message, Span(Source(f"generated/{name}", ""), 0, 0), help)


def op_names(project: Project) -> list[str]:
    return sorted(entry.op for entry in plan(project)[1].entries.values() if entry.op)


def simulator_kernels(project: Project) -> Path:
    """The table of kernels for the simulator. It holds the standard library's models too, so it lives in the cache."""
    from opspec.emit.python.simulator import kernels_module
    from opspec.emit.render import Renderer

    checked = check(project).or_raise()
    text = kernels_module(Renderer(project.settings), list(checked.kernels().values()), list(checked.ops.values()))
    path = memo.place(project) / "simulator" / f"kernels_{memo.digest(text.encode())[:16]}.py"
    if not os.path.exists(path):
        write_together(writable(path.parent), {path.name: text.encode()})
    return path
