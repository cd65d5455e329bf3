"""Options that several commands share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from opspec.diagnostics import OutputFormat

if TYPE_CHECKING:
    from opspec.target.env import Env
    from opspec.target.socs import Soc

_OUTPUT = "opspec.output"


def remember_output(context: click.Context, output: OutputFormat) -> None:
    """So that faults in the specs, which end any command, are printed in the same form."""
    context.meta[_OUTPUT] = output


def chosen_output(context: click.Context) -> OutputFormat:
    output: OutputFormat = context.meta.get(_OUTPUT, OutputFormat.TEXT)
    return output


def _parse_output(context: click.Context, parameter: click.Parameter, name: str) -> OutputFormat:
    remember_output(context, OutputFormat(name))
    return OutputFormat(name)


format_option = click.option(
    "--format",
    "output",
    type=click.Choice([output.value for output in OutputFormat]),
    default=OutputFormat.TEXT.value,
    callback=_parse_output,
    help="How to print findings. `github` makes annotations in GitHub Actions.",
)


def parse_soc(name: str) -> Soc:
    from opspec.target.socs import find_soc

    # In everyday use this means A2, but in torch_npu's enum it is a chip of the older family.
    if name.upper() == "910B":
        raise click.BadParameter("write A2 for 910B1 to 910B4, or Ascend910B for the older chip", param_hint="--soc")
    try:
        return find_soc(name)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--soc") from None


def parse_env(soc: str, jit: bool, hide: tuple[str, ...], cann: str | None) -> Env:
    from opspec.lang.check.gates import is_aclnn_name
    from opspec.target.cann import find_cann
    from opspec.target.env import Env

    missing = frozenset(name for names in hide for name in names.split(","))
    try:
        release = find_cann(cann or Env.cann)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--cann") from None
    env = Env(soc=parse_soc(soc), jit=jit, missing=missing, cann=release)
    if not all(map(is_aclnn_name, env.missing)):
        raise click.BadParameter("only aclnn kernels can be hidden, as in `--hide aclnnAdd`", param_hint="--hide")
    return env


def complete_ops(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """A spec is named after its op, and only an op's spec has an `op` key, so none need be parsed."""
    import re

    from opspec.errors import UserError
    from opspec.project import Project

    try:
        paths = [path for path in Project.open().spec_files().values() if path.stem.startswith(typed)]
        return [path.stem for path in paths if re.search(rb"\bop['\"]? *:", path.read_bytes())]
    except (UserError, OSError):
        return []


def complete_socs(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from opspec.target.socs import FAMILIES, Soc

    return [name for name in dict.fromkeys([*FAMILIES, *Soc.__members__]) if name.lower().startswith(typed.lower())]
