"""Options that several commands share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from opspec.diagnostics import FORMATS

if TYPE_CHECKING:
    from opspec.templates.package.contracts._env import Soc


def remember_format(ctx: click.Context, param: click.Parameter, value: str) -> str:
    """So that faults in the specs, which end any command, are printed in the same form."""
    ctx.meta["format"] = value if value in FORMATS else "text"
    return value


format_option = click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="text",
    callback=remember_format,
    help="How to print findings. `github` makes annotations in GitHub Actions.",
)


def parse_soc(name: str) -> Soc:
    from opspec.templates.package.contracts._env import find_soc

    try:
        return find_soc(name)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--soc") from None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
