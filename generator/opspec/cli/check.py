"""`opspec check`."""

from __future__ import annotations

from pathlib import Path

import click

from opspec.cli.options import format_option
from opspec.diagnostics import OutputFormat, counted, render
from opspec.project import Project


@click.command()
@click.option(
    "--headers",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also hold the declared prototypes against the aclnn headers in this folder.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@format_option
def command(headers: Path | None, strict: bool, output: OutputFormat) -> None:
    """Report every fault in the specs, as file:line:column with a suggested fix.

    It also warns of contracts that are legal but suspect. A spec waives a warning by its name, with a reason:

    \b
      waive:
        no-oracle: The formula is the definition.

    Nothing in a spec is run, so this is safe on a stranger's pull request.
    """
    from opspec.driver.checking import check_project

    project = check_project(Project.open(), headers)
    findings = project.findings
    errors = sum(finding.is_error for finding in findings)
    if findings or output is OutputFormat.JSON:
        click.echo(render(findings, output))
    if output is OutputFormat.TEXT:
        ops = counted(project.ops, "op")
        click.echo(f"checked {ops}: {counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}")
    if errors or (strict and findings):
        raise SystemExit(1)
