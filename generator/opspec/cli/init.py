"""`opspec init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from opspec.driver.scaffold import start_project


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--package", help="The generated Python package.  [default: npu_ops]")
@click.option("--namespace", help="The NAME in torch.ops.NAME.  [default: the package's name]")
def command(folder: Path, package: str | None, namespace: str | None) -> None:
    """Start a project in FOLDER, with one working op to copy from. No existing file is changed."""
    given = {"package": package, "namespace": namespace}
    for path in start_project(folder, {key: value for key, value in given.items() if value}):
        click.echo(f"wrote {path}")
    if folder == Path():
        click.echo("next: opspec test")
    else:
        click.echo(f"next: cd {shlex.quote(str(folder))} && opspec test")
