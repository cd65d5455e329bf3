"""A project's specs as they are in a folder or a git revision. Nothing is checked out."""

from __future__ import annotations

import io
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from opspec.check.project import Checked, check_sources, read_sources
from opspec.diagnostics import Report, Source
from opspec.errors import UserError
from opspec.project import SETTINGS_FILE, Project, Settings, is_spec, spec_files
from opspec.read.nodes import decode

# In opspec's own repository the standard library is under review too.
_STANDARD = "specs/std/"
_STANDARD_MARK = f"{_STANDARD}__init__.py"


class Snapshot(NamedTuple):
    checked: Checked
    settings: Settings


def _checked(sources: list[Source], report: Report, has_standard: bool, settings: Settings) -> Snapshot:
    standard = [source for source in sources if has_standard and source.path.startswith(_STANDARD)]
    checked = check_sources([source for source in sources if source not in standard], standard or None)
    return Snapshot(checked._replace(findings=[*report, *checked.findings]), settings)


def in_folder(project: Project) -> Snapshot:
    report = Report()
    sources = read_sources(spec_files(project.specs, "specs"), report)
    return _checked(sources, report, (project.root / _STANDARD_MARK).is_file(), project.settings)


def find(project: Project, name: str) -> Snapshot:
    """A revision wins over a folder of the same name, so that a pull request cannot supply its own base."""
    try:
        commit = _git(project.root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
    except UserError as error:
        if name and Path(name).is_dir():
            return in_folder(Project.open(Path(name)))
        fix = "name a revision such as HEAD or origin/main (fetch it first in a shallow clone), or a project's folder"
        raise UserError(f"`{name}` is neither a git revision nor a folder ({error.reason})", fix) from None
    if not commit.isalnum():
        raise UserError(f"`{name}` is not one revision", "name one, such as HEAD or origin/main")
    return _in_commit(project.root, commit)


def _in_commit(root: Path, commit: str) -> Snapshot:
    listed = _git(root, "ls-tree", "-r", "-z", "--name-only", commit, "--", "specs", SETTINGS_FILE)
    paths = sorted(map(os.fsdecode, listed.split(b"\0")[:-1]))
    if "specs" in paths:
        raise UserError(f"specs is a link or a submodule in {commit[:12]}", "check that out, and name its folder")
    prefix = _git(root, "rev-parse", "--show-prefix").removesuffix(b"\n")
    files = _read(root, {path: commit.encode() + b":" + prefix + os.fsencode(path) for path in paths if _wanted(path)})
    settings = Settings.parse(files.pop(SETTINGS_FILE, b""))
    report = Report()
    sources = []
    for path, data in files.items():
        with report:
            sources.append(decode(data, path))
    return _checked(sources, report, _STANDARD_MARK in paths, settings)


def _wanted(path: str) -> bool:
    return (path == SETTINGS_FILE or is_spec(path)) and "\n" not in path


def _read(root: Path, objects: Mapping[str, bytes]) -> dict[str, bytes]:
    asked = b"".join(name + b"\n" for name in objects.values())
    stream = io.BytesIO(_git(root, "cat-file", "--batch", "--follow-symlinks", input=asked))
    files = {}
    for path in objects:
        *_, kind, size = stream.readline().split()
        if kind != b"blob":
            raise UserError(f"{path} is not a file in that revision", "check the revision out, and name its folder")
        files[path] = stream.read(int(size) + 1)[:-1]
    return files


def _git(root: Path, *args: str, input: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", *args], cwd=root, input=input, capture_output=True)
    except OSError as error:
        raise UserError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        raise UserError(
            "git: " + done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        )
    return done.stdout
