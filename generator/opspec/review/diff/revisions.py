"""A project's specs as they are in a folder or a git revision. Nothing is checked out."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from opspec.diagnostics import Fault, Report, Source
from opspec.discovery import find_specs
from opspec.errors import UserError
from opspec.project import SETTINGS_FILE, Project, Settings, spec_files
from opspec.review.diff.git import Commit, git
from opspec.spec.check.project import Checked, check_sources, read_sources
from opspec.spec.read.sources import decode, read_source

# In opspec's own repository the standard library is under review too.
_STANDARD = "specs/std/"
_STANDARD_MARK = f"{_STANDARD}__init__.py"

# Gives a file by its path from the project's folder, or None if there is no text to read there.
FileReader = Callable[[str], Source | None]


class Snapshot(NamedTuple):
    checked: Checked
    settings: Settings
    read_file: FileReader


def _checked(sources: list[Source], report: Report, has_standard: bool) -> Checked:
    standard = [source for source in sources if has_standard and source.path.startswith(_STANDARD)]
    checked = check_sources([source for source in sources if source not in standard], standard or None)
    return replace(checked, findings=[*report, *checked.findings])


def in_folder(project: Project) -> Snapshot:
    @functools.cache
    def read_file(name: str) -> Source | None:
        path = Path(os.path.realpath(project.root / name))
        try:
            return read_source(path, name) if path.is_relative_to(project.root.resolve()) and path.is_file() else None
        except (Fault, OSError):
            return None

    report = Report()
    sources = read_sources(spec_files(project.specs, "specs"), report)
    return Snapshot(_checked(sources, report, (project.root / _STANDARD_MARK).is_file()), project.settings, read_file)


def find(project: Project, name: str) -> Snapshot:
    """A revision wins over a folder of the same name, so that a pull request cannot supply its own base."""
    try:
        commit = git(project.root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
    except UserError as error:
        if name and Path(name).is_dir():
            return in_folder(Project.open(Path(name)))
        fix = "name a revision such as HEAD or origin/main (fetch it first in a shallow clone), or a project's folder"
        raise UserError(f"`{name}` is neither a git revision nor a folder ({error.reason})", fix) from None
    if not commit.isalnum():
        raise UserError(f"`{name}` is not one revision", "name one, such as HEAD or origin/main")
    return _in_commit(project.root, commit)


def _in_commit(root: Path, name: str) -> Snapshot:
    commit = Commit(root, name)
    paths = find_specs(commit, root / "specs", "specs") if commit.holds(root / "specs") else {}
    settings = Settings()
    if commit.holds(root / SETTINGS_FILE):
        settings = Settings.parse(commit.read([commit.follow(root / SETTINGS_FILE)[0]])[0])
    report = Report()
    sources = []
    for shown, data in zip(paths, commit.read(list(paths.values())), strict=True):
        with report:
            sources.append(decode(data, shown))

    @functools.cache
    def read_file(path: str) -> Source | None:
        try:
            return decode(commit.read([commit.follow(root / path)[0]])[0], path)
        except (Fault, OSError, UserError):
            return None

    return Snapshot(_checked(sources, report, commit.holds(root / _STANDARD_MARK)), settings, read_file)
