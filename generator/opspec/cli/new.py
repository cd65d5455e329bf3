"""`opspec new`."""

from __future__ import annotations

import click

from opspec.driver.scaffold import add_op
from opspec.project import Project


@click.command()
@click.argument("op")
@click.option("--schema", help="Start from an ATen schema, such as 'f(Tensor x, float eps=1e-5) -> Tensor'.")
def command(op: str, schema: str | None) -> None:
    """Write specs/OP.yaml: a skeleton that passes `opspec check`, for you to fill in."""
    project = Project.open()
    click.echo(f"wrote {add_op(project, op, schema).relative_to(project.root)}")
    click.echo(f"next: edit it, then run `opspec test {op}`")
