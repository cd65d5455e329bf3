"""`opspec audit`."""

from __future__ import annotations

from pathlib import Path

import click

from opspec.landing.audit import audit


@click.command()
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--since", default="HEAD", show_default=True, metavar="REVISION", help="What to compare it with.")
@click.option("--build", is_flag=True, help="Run the checkout's generator and PyTorch's, and compile what differs.")
def command(checkout: Path, since: str, build: bool) -> None:
    """Check that an op-plugin checkout defines each function of its table exactly once, and has lost none.

    It reads the sources, for every torch release that the table lists. What was already wrong at --since is shown, and
    does not fail. Nothing is written into the checkout.
    """
    result = audit(checkout, since, build=build, progress=lambda line: click.echo(line, err=True))
    for line in (*result.remarks, *result.passed, *(f"error: {error}" for error in result.errors)):
        click.echo(line)
    if result.errors:
        click.get_current_context().exit(1)
