"""A simulated device for a folder: with the ops and kernels of its project, or with the shipped kernels alone."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Literal

from opspec.errors import UserError
from opspec.sim import launch
from opspec.target.env import Env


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
    if not (folder / "specs").is_dir():
        return simulated()

    from opspec.build.extension import build
    from opspec.driver import pipeline
    from opspec.project import Project

    project = Project.open(folder)
    if trace_file and project.is_source(trace_file):
        raise UserError(f"the trace would replace {trace_file}, which is part of the project", "name another file")
    pipeline.generate(project)
    variables = simulated(kernels=pipeline.simulator_kernels(project), generated=project.generated)
    if pipeline.op_names(project):
        variables[f"{project.settings.package.upper()}_LIBRARY"] = str(build(project.generated))
    return variables
