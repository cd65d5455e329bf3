"""What `test` and `verify` share: their options, and how a report is printed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from opspec.cli.options import complete_ops, complete_socs, parse_soc
from opspec.diagnostics import OutputFormat, render
from opspec.target.socs import Soc

if TYPE_CHECKING:
    from opspec.testing.runner.report import RunReport


def _socs(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> tuple[Soc, ...]:
    return tuple(dict.fromkeys(map(parse_soc, names)))


ops_argument = click.argument("ops", nargs=-1, metavar="[OP]...", shell_complete=complete_ops)
socs_option = click.option(
    "--soc",
    "socs",
    multiple=True,
    shell_complete=complete_socs,
    callback=_socs,
    metavar="NAME",
    help="Only this SoC or family, such as 910B1, 310P or A3. May be repeated.  [default: one SoC of each family]",
)
verbose_option = click.option("-v", "--verbose", is_flag=True, help="Also print the counts for each overload.")
fresh_option = click.option(
    "--fresh", is_flag=True, help="Run every op, even one that has passed before and has not changed since."
)


def finish(report: RunReport, output: OutputFormat) -> None:
    aside = output is not OutputFormat.TEXT
    click.echo("".join(f"{line}\n" for line in report.lines), nl=False, err=aside)
    if findings := render(report.findings, output, report.records):
        click.echo(findings if aside else f"{findings}\n")
    click.echo("\n".join([*report.summary, report.last_line]), err=aside)
    if report.failed:
        raise SystemExit(1)
