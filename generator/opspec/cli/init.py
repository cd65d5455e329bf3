"""`opspec init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from opspec.driver.scaffold import start_project


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Start a project in FOLDER, with one working op to copy from. No existing file is changed."""
    for path in start_project(folder):
        click.echo(f"wrote {path}")
    if folder == Path():
        click.echo("next: opspec test")
    else:
        click.echo(f"next: cd {shlex.quote(str(folder))} && opspec test")
