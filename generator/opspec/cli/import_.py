"""`opspec import`."""

from pathlib import Path

import click

from opspec.cli.options import format_option
from opspec.diagnostics import OutputFormat, render
from opspec.project import Project


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--op", "ops", multiple=True, metavar="NAME", help="Import only this op of a table. May be repeated.")
@click.option("--force", is_flag=True, help="Replace specs that exist.")
@format_option
def command(file: Path, ops: tuple[str, ...], force: bool, output: OutputFormat) -> None:
    """Turn an op-plugin table or an aclnn header into specs.

    Entries that cannot be translated are listed with their line and the reason, and the rest are still imported.
    """
    from opspec.importer.custom import import_header
    from opspec.importer.destination import Destination
    from opspec.importer.headers import HEADER_SUFFIXES
    from opspec.importer.op_plugin import import_table

    is_header = file.suffix.lower() in HEADER_SUFFIXES
    if is_header and ops:
        raise click.UsageError("--op chooses among a table's ops, and this is a header")
    destination = Destination(Project.open(), force)
    outcome = import_header(file, destination) if is_header else import_table(file, destination, ops)
    destination.write(outcome.files)
    if outcome.findings or output is OutputFormat.JSON:
        click.echo(render(outcome.findings, output))
    for line in (*outcome.remarks, f"imported {len(outcome.imported)} of {outcome.total} entries"):
        click.echo(line, err=output is OutputFormat.JSON)
    if len(outcome.imported) < outcome.total:
        raise SystemExit(1)
