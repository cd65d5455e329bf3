"""`opspec show`."""

from __future__ import annotations

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from opspec.cli.options import complete_ops, complete_socs, parse_env
from opspec.diagnostics import counted, suggest
from opspec.errors import UserError
from opspec.project import Project
from opspec.target.options import OPTIONS

if TYPE_CHECKING:
    from opspec.spec.model.op import Op

_PIPED_WIDTH = 200


@click.command()
@click.argument("name", required=False, metavar="[OP]", shell_complete=complete_ops)
@click.option("--call", metavar="ARGS", help="Answer for one call, such as 'x=f16[2, 8], dim=-1'.")
@click.option(
    "--soc",
    metavar="NAME",
    shell_complete=complete_socs,
    help="Show only this SoC, or family such as 310P. A call is on Ascend910B1 by default.",
)
@click.option("--jit", is_flag=True, help="Make the call with JIT compilation on.")
@click.option("--cann", metavar="VERSION", help="The call's CANN version, such as 8.3.RC1 or 9.1.0-beta.1.")
@click.option("--hide", multiple=True, metavar="KERNEL", help="Make the call without this aclnn kernel.")
@click.option(
    "--option",
    "options",
    multiple=True,
    type=click.Choice([*OPTIONS, *(f"no-{name}" for name in OPTIONS)]),
    metavar="NAME",
    help="Make the call with one of torch_npu's options on, such as deterministic, or with no-NAME off.",
)
@click.option("--site", type=click.Path(file_okay=False, path_type=Path), help="Write a browsable site to this folder.")
def command(
    name: str | None,
    call: str | None,
    soc: str | None,
    jit: bool,
    cann: str | None,
    hide: tuple[str, ...],
    options: tuple[str, ...],
    site: Path | None,
) -> None:
    """List the ops with the SoC families that they run on, or print OP's contract.

    \b
      opspec show
      opspec show my_op
      opspec show my_op --call 'x=f16[2, 8], dim=-1' --soc 310P
      opspec show --site site

    In a call, f16[2, 8] is a tensor, grad(f16[2, 8]) one that requires grad, cpu(f32[]) a CPU scalar and
    nz(f16[32, 32]) one in the NZ format. The exit status is 1 if the op refuses the call.

    Nothing in a spec is run, so this is safe on a stranger's pull request.
    """
    if site and (name or soc or call is not None):
        raise click.UsageError("--site writes every op, so it takes no OP, --soc or --call")
    if call is not None and not name:
        raise click.UsageError("--call needs an OP")
    env = parse_env(soc or "Ascend910B1", jit, hide, cann)
    turned_off = {each.removeprefix("no-") for each in options if each not in OPTIONS}
    env = replace(env, options=env.options.union(OPTIONS.keys() & options) - turned_off)
    if call is None and (jit or cann or hide or options):
        message = "--jit, --cann, --hide and --option describe a --call; without one, every condition is shown"
        raise click.UsageError(message)
    only = env.soc if soc else None

    from opspec.review import terminal

    project = Project.open()
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    if site:
        from opspec.review.site.pages import write

        ops = _all_ops(project)
        write(project, ops, site)
        click.echo(f"wrote the pages of {counted(len(ops), 'op')}; open {site / 'index.html'}")
    elif not name:
        click.echo(terminal.listing(_all_ops(project).values(), only, width))
    elif call is None:
        ops, op, _ = _find(project, name)
        click.echo(terminal.contract(op, ops, only, width))
        click.echo(f"\nIt is in torch.ops.{project.settings.namespace_of(op.name)}.")
    else:
        from opspec.emit.python.loading import Contracts
        from opspec.review.calls import answer

        ops, op, forms = _find(project, name)
        with Contracts(ops) as contracts:
            text, works = answer(contracts, op, forms, call, env)
        click.echo(text)
        if not works:
            raise SystemExit(1)


def _all_ops(project: Project) -> dict[str, Op]:
    from opspec.spec.check.project import check_files

    return check_files(project.spec_files()).or_raise().ops


def _find(project: Project, name: str) -> tuple[dict[str, Op], Op, list[str]]:
    """The ops around the one that is named, that op, and the forms that the name may mean.

    Faults in other ops' specs do not stand in the way.
    """
    from opspec.emit.docs.relations import common_stem
    from opspec.spec.check.project import ops_mentioning

    ops = ops_mentioning(project.spec_files(), common_stem(name.partition(".")[0]))
    for _, op in sorted(ops.items()):
        forms = [form for _, form in op.forms()]
        meant = [form.name for form in forms if name in (form.op, form.name, f"{form.name}.default")]
        if meant or name == op.name:
            return ops, op, meant or [form.name for form in forms]
    ops = _all_ops(project)
    known = [*ops, *(form.name for op in ops.values() for _, form in op.forms())]
    raise UserError(f"no op is named `{name}`", suggest(name, known))
