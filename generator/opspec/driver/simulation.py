"""A simulated device for a folder: with the ops and kernels of its project, or with the shipped kernels alone."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import Literal

from opspec.discovery import TABLE_SUFFIX
from opspec.errors import UserError
from opspec.project import MAX_SPEC_BYTES, SETTINGS_FILE, Project, spec_files
from opspec.sim import launch
from opspec.target.env import Env
from opspec.write import manifest

_TOP_LEVEL_KEY = re.compile(rb"""^(\xef\xbb\xbf)?[{"']*(op|kernels|functions)["']? *:""", re.M)


def is_project(folder: Path) -> bool:
    """Other tools have a specs/ folder too, and theirs is left alone."""
    if not (folder / "specs").is_dir():
        return False
    settings = folder / SETTINGS_FILE
    if (folder / "generated" / manifest.NAME).exists() or (settings.is_file() and b"tool.opspec" in _start(settings)):
        return True
    files = spec_files(folder / "specs", "specs").values()
    return any(path.suffix == TABLE_SUFFIX or _TOP_LEVEL_KEY.search(_start(path)) for path in files)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_SPEC_BYTES)


def environment(
    folder: Path,
    env: Env,
    *,
    trace: Literal["text", "json"] | None = None,
    trace_file: Path | None = None,
    values: bool = True,
) -> dict[str, str]:
    """The variables of a simulated process. A project is first regenerated and built."""
    simulated = partial(launch.environment, env, trace=trace, trace_file=trace_file, values=values, caching=True)
    if not is_project(folder):
        return simulated()

    from opspec.build.extension import build
    from opspec.driver import pipeline

    project = Project.open(folder)
    if trace_file and project.is_source(trace_file):
        raise UserError(f"the trace would replace {trace_file}, which is part of the project", "name another file")
    pipeline.generate(project)
    variables = simulated(kernels=pipeline.simulator_kernels(project), generated=project.generated)
    if pipeline.op_names(project):
        variables[f"{project.settings.package.upper()}_LIBRARY"] = str(build(project.generated))
    return variables
