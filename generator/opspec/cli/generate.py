"""`opspec generate`."""

from __future__ import annotations

import gc
from pathlib import Path

import click

from opspec.cli.options import complete_ops, format_option
from opspec.diagnostics import OutputFormat, counted
from opspec.driver import pipeline
from opspec.project import Project


@click.command()
@click.argument("ops", nargs=-1, metavar="[OP]...", shell_complete=complete_ops)
@click.option(
    "--into",
    "checkout",
    metavar="CHECKOUT",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Land the OPs, or all ops, in this op-plugin checkout, in place of their hand-written versions.",
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if anything would change. --into shows its plan.")
@click.option("--only", type=click.Choice(["cpp"]), help="Write only the adapters' C++ and their table entries.")
@click.option("--force", is_flag=True, help="Replace or delete files even if they were written or edited by hand.")
@format_option
def command(
    ops: tuple[str, ...], checkout: Path | None, check: bool, only: str | None, force: bool, output: OutputFormat
) -> None:
    """Write generated/ from the specs: C++, Python, tests and contract pages. Commit the result.

    Nothing is written if a spec has a fault. Files that are up to date are left alone, and those of a deleted spec are
    removed. A file that opspec did not write, or that was edited by hand, is never touched without --force.

    With --into, generated/ is left alone. The checkout's functions, table entries, derivatives and metas are replaced
    one by one, and no file with uncommitted changes is touched.
    """
    if checkout is None and ops:
        raise click.UsageError("ops can be named only with --into")
    if checkout is not None and (only or force):
        raise click.UsageError("--into takes neither --only nor --force")
    project = Project.open()
    if checkout is not None:
        _land(project, checkout, ops, check, output)
        return
    # Collecting what checking leaves behind took an eighth of a run on 400 entries, to free a few megabytes.
    gc.set_threshold(1_000_000)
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


def _land(project: Project, checkout: Path, ops: tuple[str, ...], check: bool, output: OutputFormat) -> None:
    from opspec.driver import landing
    from opspec.landing import report, writing

    def say(line: str) -> None:
        click.echo(line, err=output is OutputFormat.JSON)

    plan = landing.plan(project, checkout, ops)
    if plan.edits and check:
        say("\n".join(report.details(plan)))
    elif plan.edits:
        writing.require_committed(checkout, plan.tree, plan.edits)
        writing.apply(checkout, plan.tree, plan.edits)
    say("\n".join([*report.remarks(plan), report.summary(plan, is_done=not check)]))
    if output is OutputFormat.JSON:
        click.echo("[]")
    if plan.edits and check:
        click.get_current_context().exit(1)
