"""`opspec diff`."""

from __future__ import annotations

import click

from opspec.cli.options import remember_output
from opspec.diagnostics import OutputFormat, ordered
from opspec.project import Project

_MARKDOWN = "markdown"


@click.command()
@click.argument("base", metavar="REV")
@click.option(
    "--format",
    "output",
    type=click.Choice([*(output.value for output in OutputFormat), _MARKDOWN]),
    default=OutputFormat.TEXT.value,
    help="`github` makes annotations in GitHub Actions, and `markdown` a comment for a pull request.",
)
def command(base: str, output: str) -> None:
    """Show how the contracts changed since REV, a git revision or another project's folder.

    \b
      opspec diff HEAD
      opspec diff origin/main --format markdown

    Contracts are compared by meaning, so reformatting and renaming local values are no change. Each change is
    breaking, behavioural or compatible, and the exit status is 1 if any is breaking.

    The working tree is not touched and nothing in a spec is run, so this is safe on a stranger's pull request.
    """
    from opspec.review.diff import reports, revisions
    from opspec.review.diff.changes import Impact
    from opspec.review.diff.compare import compare

    if output != _MARKDOWN:
        remember_output(click.get_current_context(), OutputFormat(output))
    project = Project.open()
    old, new = revisions.find(project, base), revisions.in_folder(project)
    new.checked.or_raise()
    if old.checked.findings:
        first = ordered(old.checked.findings)[0]
        click.echo(f"warning: the specs in {base} have faults, such as {first.span}: {first.message}", err=True)
    changes = compare(old, new)
    if output == _MARKDOWN:
        click.echo(reports.render_markdown(changes, base))
    elif text := reports.render(changes, OutputFormat(output), base):
        click.echo(text)
    if any(each.change.impact is Impact.BREAKING for each in changes):
        raise SystemExit(1)
