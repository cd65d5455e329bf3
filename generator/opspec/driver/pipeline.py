"""The stages joined up, as the commands use them. Each stage is imported only when it has work, to start quickly."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from locket import lock_file

from opspec.diagnostics import Finding, Findings, Source, Span
from opspec.discovery import is_table
from opspec.driver import memo
from opspec.driver.memo import Memo, RememberedOp
from opspec.host.cache import NoCache, writable
from opspec.host.cores import together
from opspec.project import MAX_SPEC_BYTES, Project
from opspec.write import changes, manifest
from opspec.write.changes import Changes, Folder, Stamps
from opspec.write.files import write_together

if TYPE_CHECKING:
    from opspec.spec.check.project import Checked

_CPP_FOLDERS = ("op_plugin/ops/", "op_plugin/utils/", "op_plugin/config/")


class _Pending(NamedTuple):
    """What `generate` would do, and what it would then remember."""

    changes: Changes
    memo: Memo
    fingerprint: str
    is_remembered: bool


class _OnDisk(NamedTuple):
    """Whether the remembered files are as they were written."""

    spoilt: set[str]  # the specs of those that are not
    has_shared: bool
    stamps: Stamps  # of the files that had to be read


def check(project: Project) -> Checked:
    from opspec.spec.check.project import check_files

    return check_files(project.spec_files())


def generate(project: Project, *, only_cpp: bool = False, force: bool = False) -> Changes:
    with _locked(project):
        pending = _prepare(project, only_cpp)
        conflicts = pending.changes.conflicts
        if conflicts and not force:
            fix = "move your change into a spec or a template override, or pass --force to `opspec generate` to lose it"
            causes = {name: f"nothing was written, because {why}" for name, why in conflicts.items()}
            raise Findings(_file_findings("conflict", causes, fix))
        if not pending.changes.is_empty:
            changes.apply(project.generated, pending.changes)
        if not pending.is_remembered:
            memo.save(project, pending.fingerprint, pending.memo)
    return pending.changes


def require_up_to_date(project: Project, *, only_cpp: bool = False) -> None:
    """Writes nothing, and raises a finding for each file that `generate` would change."""
    drift = _prepare(project, only_cpp).changes
    if drift.is_empty:
        return
    causes = dict.fromkeys(drift.write, "this file is missing or out of date")
    causes |= dict.fromkeys(drift.remove, "no spec gives this file any more")
    causes |= drift.conflicts
    causes = causes or {manifest.NAME: "the manifest is out of date"}
    raise Findings(_file_findings("drift", causes, "run `opspec generate`"))


def op_names(project: Project) -> list[str]:
    return [op.name for op in generated_ops(project)]


def generated_ops(project: Project) -> list[RememberedOp]:
    """What each op's spec gives, by the op's name."""
    return sorted(_prepare(project, only_cpp=False).memo.ops(), key=lambda op: op.name)


def simulator_kernels(project: Project) -> Path:
    """The table of kernels for the simulator. It holds the standard library's models too, so it lives in the cache."""
    folder = memo.cache_folder(project) / "simulator"
    key = _key_of_all_specs(project)
    with contextlib.suppress(OSError):
        latest_key, _, name = (folder / "latest").read_text("utf-8").partition(" ")
        if latest_key == key and (folder / name).is_file():
            return folder / name

    from opspec.emit.python.simulator import kernels_module
    from opspec.emit.render import Renderer

    checked = check(project).or_raise()
    text = kernels_module(Renderer(project.settings), list(checked.kernels().values()), list(checked.ops.values()))
    path = folder / f"kernels_{memo.digest(text.encode())[:16]}.py"
    files = {} if os.path.exists(path) else {path.name: text.encode()}
    if _key_of_all_specs(project) == key:  # No spec was saved while they were checked.
        files["latest"] = f"{key} {path.name}".encode()
    write_together(writable(folder), files)
    return path


def _key_of_all_specs(project: Project) -> str:
    return memo.digest(repr((memo.fingerprint(project, only_cpp=False), _read_specs(project))).encode())


def _prepare(project: Project, only_cpp: bool) -> _Pending:
    specs = _read_specs(project)
    fingerprint = memo.fingerprint(project, only_cpp)
    last = memo.load(project, fingerprint)
    folder = Folder(project.generated, last.stamps)
    unchanged = _with_specs_unchanged(last, specs)
    if last.specs and unchanged.specs.keys() != specs.keys():
        _, on_disk = together(_import_stages, lambda: _look_at(folder, unchanged))
    else:
        on_disk = _look_at(folder, unchanged)
    still_true = {path: spec for path, spec in unchanged.specs.items() if path not in on_disk.spoilt}
    known = Memo(still_true, last.shared if on_disk.has_shared else {})
    texts: dict[str, str] = {}
    if not (known.shared and known.specs.keys() == specs.keys() == last.specs.keys()):
        from opspec.driver import generation

        generated = generation.generate(project, specs, known, last, only_cpp)
        texts, known = generated.texts, generated.memo

    # The memo knows nothing of these files, so they are read each time.
    if declared := [each for op in known.ops() if op.has_externals for each in op.summary.externals]:
        from opspec.emit import externals

        texts |= externals.copies(project.root, declared)

    def is_in_scope(name: str) -> bool:
        return not only_cpp or name.startswith(_CPP_FOLDERS)

    planned = changes.compare(folder, texts, known.files(), is_in_scope)
    stamps = last.stamps | on_disk.stamps | folder.stamps
    for name in stamps.keys() - planned.after.keys():
        del stamps[name]
    known = Memo(known.specs, known.shared, stamps)
    return _Pending(planned, known, fingerprint, is_remembered=known == last)


def _read_specs(project: Project) -> dict[str, bytes]:
    """The reader refuses a file that is past the limit by its length alone, so that is not read."""
    specs = {}
    for shown, path in project.spec_files().items():
        with open(path, "rb", buffering=0) as file:
            is_too_large = os.fstat(file.fileno()).st_size > MAX_SPEC_BYTES
            specs[shown] = bytes(MAX_SPEC_BYTES + 1) if is_too_large else file.readall()
    return specs


def _import_stages() -> None:
    importlib.import_module("opspec.driver.generation")


def _with_specs_unchanged(last: Memo, specs: Mapping[str, bytes]) -> Memo:
    """The part of the memo whose specs, and the specs that those use, are as they were."""
    unchanged = {path for path, spec in last.specs.items() if path in specs and memo.digest(specs[path]) == spec.digest}
    if any(map(is_table, (last.specs.keys() | specs.keys()) - unchanged)):
        return Memo(shared=last.shared)
    kept = {path: spec for path, spec in last.specs.items() if unchanged.issuperset([path, *spec.uses])}
    return Memo(kept, last.shared)


def _look_at(folder: Folder, known: Memo) -> _OnDisk:
    spoilt = {path for path, spec in known.specs.items() if spec.op and not folder.holds(spec.op.files)}
    return _OnDisk(spoilt, folder.holds(known.shared), folder.stamps)


@contextlib.contextmanager
def _locked(project: Project) -> Iterator[None]:
    """Makes runs take turns. The lock is in the cache, or failing that on the project's folder itself."""
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(lock_file(str(writable(memo.cache_folder(project)) / "lock")))
        except (NoCache, OSError):
            with contextlib.suppress(ImportError, OSError):  # Windows and NFS cannot lock a folder
                import fcntl

                folder = os.open(project.root, os.O_RDONLY)
                held.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def _file_findings(rule: str, causes: Mapping[str, str], fix: str) -> list[Finding]:
    return [Finding(rule, cause, Span(Source(f"generated/{name}", ""), 0, 0), fix) for name, cause in causes.items()]
