"""`opspec generate`."""

from __future__ import annotations

import click

from opspec.cli.options import format_option
from opspec.diagnostics import OutputFormat, counted
from opspec.driver import pipeline
from opspec.project import Project


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if generated/ is not up to date. For CI.")
@click.option("--only", type=click.Choice(["cpp"]), help="Write only the C++ and op table that go into op-plugin.")
@click.option("--force", is_flag=True, help="Replace or delete files even if they were written or edited by hand.")
@format_option
def command(check: bool, only: str | None, force: bool, output: OutputFormat) -> None:
    """Write generated/ from the specs: C++, Python, tests and contract pages. Commit the result.

    Nothing is written if a spec has a fault. Files that are up to date are left alone, and those of a deleted spec are
    removed. A file that opspec did not write, or that was edited by hand, is never touched without --force.
    """
    project = Project.open()
    changed = None
    if check:
        pipeline.require_up_to_date(project, only_cpp=only == "cpp")
    else:
        changed = pipeline.generate(project, only_cpp=only == "cpp", force=force)
    if output is OutputFormat.JSON:
        click.echo("[]")
    elif changed and (changed.write or changed.remove):
        click.echo(f"wrote {counted(len(changed.write), 'file')} and removed {len(changed.remove)} in generated/")
    else:
        click.echo("generated/ is up to date")
