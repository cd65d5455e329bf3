from __future__ import annotations

import click

from opspec.cli.options import counted, format_option
from opspec.diagnostics import Findings
from opspec.driver import pipeline
from opspec.project import Project
from opspec.write import manifest


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if generated/ is not up to date. For CI.")
@click.option("--only", type=click.Choice(["cpp"]), help="Write only the C++ and op table that go into op-plugin.")
@click.option("--force", is_flag=True, help="Replace or delete files even if they were written or edited by hand.")
@format_option
def command(check: bool, only: str | None, force: bool, format: str) -> None:
    """Write generated/ from the specs: C++, Python, tests and contract pages. Commit the result.

    Nothing is written if a spec has a fault. Files that are up to date are left alone, and those of a deleted spec are
    removed. A file that opspec did not write, or that was edited by hand, is never touched without --force.
    """
    project = Project.open()
    if check:
        changes = pipeline.plan(project, only_cpp=bool(only))[0]
        causes = dict.fromkeys(changes.write, "this file is missing or out of date")
        causes |= dict.fromkeys(changes.remove, "no spec gives this file any more") | changes.conflicts
        if changes.any:
            causes = causes or {manifest.NAME: "the manifest is out of date"}
            raise Findings(
                [pipeline.file_finding("drift", name, cause, "run `opspec generate`") for name, cause in causes.items()]
            )
    else:
        changes = pipeline.generate(project, only_cpp=bool(only), force=force)
    if format == "json":
        click.echo("[]")
    elif changes.write or changes.remove:
        click.echo(f"wrote {counted(len(changes.write), 'file')} and removed {len(changes.remove)} in generated/")
    else:
        click.echo("generated/ is up to date")
