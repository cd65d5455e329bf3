"""`opspec import`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from opspec.cli.options import format_option
from opspec.diagnostics import OutputFormat, render
from opspec.discovery import TABLE_SUFFIX
from opspec.errors import UserError
from opspec.project import Project

if TYPE_CHECKING:
    from opspec.importer.destination import ImportResult

_PROJECT_TABLE = f"specs/cann{TABLE_SUFFIX}"


@click.command("import")
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path), metavar="SOURCE")
@click.option("--op", "ops", multiple=True, metavar="NAME", help="Import only this op of a table. May be repeated.")
@click.option(
    "--kernels",
    is_flag=True,
    help=f"Make {_PROJECT_TABLE}, a table of kernels, from folders of CANN's headers or sources as SOURCE.",
)
@click.option(
    "--to",
    "target",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --kernels: write the whole table to this file. This needs no project.",
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
@format_option
def command(
    sources: tuple[Path, ...],
    ops: tuple[str, ...],
    kernels: bool,
    target: Path | None,
    force: bool,
    output: OutputFormat,
) -> None:
    """Turn a checkout of op-plugin, a table or an aclnn header into specs, or CANN's sources into a table of kernels.

    Entries that cannot be translated are listed with their line and the reason, and the rest are still imported.
    """
    if kernels:
        if ops or not all(source.is_dir() for source in sources):
            raise click.UsageError("--kernels takes folders, and imports all the kernels in them")
        outcome = _import_kernels(sources, target, force)
    elif target or len(sources) > 1:
        raise click.UsageError("name one file or checkout; several folders and --to go with --kernels")
    else:
        outcome = _import_specs(sources[0], ops, force)
    if outcome.findings or output is OutputFormat.JSON:
        click.echo(render(outcome.findings, output))
    for line in (*outcome.remarks, f"imported {len(outcome.imported)} of {outcome.total} entries"):
        click.echo(line, err=output is OutputFormat.JSON)
    if len(outcome.imported) < outcome.total or (kernels and any(finding.is_error for finding in outcome.findings)):
        raise SystemExit(1)


def _import_specs(file: Path, ops: Sequence[str], force: bool) -> ImportResult:
    from opspec.importer.checkouts import find_checkout
    from opspec.importer.custom import import_header
    from opspec.importer.destination import Destination
    from opspec.importer.headers import HEADER_SUFFIXES
    from opspec.importer.op_plugin import import_table

    is_header = file.is_file() and file.suffix.lower() in HEADER_SUFFIXES
    if is_header and ops:
        raise click.UsageError("--op chooses among a table's ops, and this is a header")
    destination = Destination(Project.open(), force)
    outcome = import_header(file, destination) if is_header else import_table(find_checkout(file), destination, ops)
    destination.write(outcome.files)
    return outcome


def _import_kernels(folders: Sequence[Path], target: Path | None, force: bool) -> ImportResult:
    from opspec.importer.cann.command import import_table_of_kernels
    from opspec.write.files import write_together

    path = target or Project.open().root / _PROJECT_TABLE
    shown = str(target or _PROJECT_TABLE)
    outcome = import_table_of_kernels(folders, shown, whole=target is not None)
    data = outcome.files[shown].encode()
    if path.is_file() and not force and path.read_bytes() != data:
        raise UserError(f"{shown} exists, and differs", "pass --force to replace it")
    write_together(path.parent, {path.name: data})
    return outcome
