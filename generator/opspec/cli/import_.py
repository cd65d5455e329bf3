"""`opspec import`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
@click.option("--op", "ops", multiple=True, metavar="NAME", help="Import only this op. May be repeated.")
@click.option("-D", "defined", multiple=True, metavar="NAME[=VALUE]", help="A macro that the folder's build defines.")
@click.option("-U", "undefined", multiple=True, metavar="NAME", help="A macro that it does not define.")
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
    defined: tuple[str, ...],
    undefined: tuple[str, ...],
    kernels: bool,
    target: Path | None,
    force: bool,
    output: OutputFormat,
) -> None:
    """Turn existing ops or kernels into specs, or CANN's sources into a table of kernels.

    SOURCE is a folder of C++ with TORCH_LIBRARY blocks, a checkout of op-plugin or its table, a kernel's *_def.cpp,
    msopgen's JSON, or an aclnn header.

    Entries that cannot be translated are listed with their line and the reason, and the rest are still imported.
    """
    if kernels:
        if ops or defined or undefined or not all(source.is_dir() for source in sources):
            raise click.UsageError("--kernels takes folders, and imports all the kernels in them")
        outcome = _import_kernels(sources, target, force)
    elif target or len(sources) > 1:
        raise click.UsageError("name one file or folder; several folders and --to go with --kernels")
    else:
        outcome = _import_specs(sources[0], ops, _macros(defined, undefined), force)
    if outcome.findings or output is OutputFormat.JSON:
        click.echo(render(outcome.findings, output))
    for line in (*outcome.remarks, f"imported {len(outcome.imported)} of {outcome.total} entries"):
        click.echo(line, err=output is OutputFormat.JSON)
    if len(outcome.imported) < outcome.total or (kernels and any(finding.is_error for finding in outcome.findings)):
        raise SystemExit(1)


def _macros(defined: Sequence[str], undefined: Sequence[str]) -> dict[str, str | None]:
    macros: dict[str, str | None] = dict.fromkeys(undefined)
    for definition in defined:
        name, equals, value = definition.partition("=")
        if name in undefined:
            raise click.UsageError(f"{name} is given to both -D and -U")
        macros[name] = value if equals else "1"
    for name in macros:
        if not (name.isascii() and name.isidentifier()):
            raise click.UsageError(f"`{name}` cannot be the name of a macro")
    return macros


def _import_specs(source: Path, ops: Sequence[str], macros: Mapping[str, str | None], force: bool) -> ImportResult:
    from opspec.importer.checkouts import find_checkout
    from opspec.importer.custom import import_header
    from opspec.importer.defined import import_definitions, import_msopgen
    from opspec.importer.destination import Destination
    from opspec.importer.headers import read_code
    from opspec.importer.inputs import InputKind, kind_of
    from opspec.importer.op_plugin import import_table
    from opspec.importer.team.tree_import import import_tree

    kind = kind_of(source)
    if ops and kind not in (InputKind.OP_PLUGIN, InputKind.TREE):
        raise click.UsageError(f"--op chooses among the ops of a table or a folder, and this is {kind.value}")
    if macros and kind is not InputKind.TREE:
        raise click.UsageError(f"-D and -U are for {InputKind.TREE.value}, and this is {kind.value}")
    project = Project.open(may_be_new=kind is InputKind.TREE)
    destination = Destination(project, force)
    match kind:
        case InputKind.OP_PLUGIN:
            outcome = import_table(find_checkout(source), destination, ops)
        case InputKind.TREE:
            outcome = import_tree(source, project, destination, macros, ops)
        case InputKind.HEADER:
            outcome = import_header(source, destination)
        case InputKind.DEFINITION:
            outcome = import_definitions(read_code(source), destination)
        case InputKind.MSOPGEN:
            outcome = import_msopgen(read_code(source), destination)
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
