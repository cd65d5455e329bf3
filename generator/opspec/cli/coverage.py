"""`opspec coverage`."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path

import click

from opspec.cli.options import complete_socs, parse_env
from opspec.sim.coverage.outcomes import Outcome, failures, summary
from opspec.sim.coverage.pages import Page, op_pages
from opspec.target.dtypes import find_dtype


@click.command()
@click.argument("checkout", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--op", "ops", multiple=True, metavar="NAMES", help="Only these OpInfo ops, as in `add,linalg.*`.")
@click.option("--page", "pages", multiple=True, metavar="NAMES", help="Only these ops' pages, as in `npu_moe_*`.")
@click.option("--dtype", "dtypes", multiple=True, metavar="NAME", help="By default, float32 and float16.")
@click.option("--samples", type=click.IntRange(0), default=0, help="At most this many for each op. By default, all.")
@click.option(
    "--soc", default="A2", show_default=True, metavar="NAME", shell_complete=complete_socs, help="For the OpInfo ops."
)
@click.option("--jit", is_flag=True, help="Turn JIT compilation on, which sends ops to aclop.")
@click.option("--verbose", "-v", is_flag=True, help="Show each failure in full, and name the ops counted separately.")
def command(
    checkout: Path | None,
    ops: tuple[str, ...],
    pages: tuple[str, ...],
    dtypes: tuple[str, ...],
    samples: int,
    soc: str,
    jit: bool,
    verbose: bool,
) -> None:
    """Count the simulator's models, and run PyTorch's OpInfo ops on it against the CPU.

    Given a CHECKOUT of op-plugin, also run the Python examples in its pages of ops. Failures are listed under their
    causes. The whole takes a few minutes.
    """
    from opspec.sim import launch

    if pages and checkout is None:
        raise click.UsageError("--page needs a CHECKOUT of op-plugin")
    env = parse_env(soc, jit, (), None)
    dtype_names = [_parse_dtype(name) for name in _split(dtypes) or ("float32", "float16")]
    chosen_pages = _choose_pages(checkout, _split(pages)) if checkout and (pages or not ops) else []
    launch.enter(launch.environment(env, caching=True))

    import torch

    from opspec.sim import registry
    from opspec.sim.coverage import examples, opinfo
    from opspec.sim.prototypes import is_op_api

    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    models = registry.everything()
    aclnn = sum(map(is_op_api, models))
    summaries = [f"Models: {aclnn} aclnn kernels and {len(models) - aclnn} aclop kernels"]
    if ops or not pages:
        chosen_ops = opinfo.chosen_ops(_split(ops))
        for name in dtype_names:
            sweep = opinfo.sweep(chosen_ops, getattr(torch, name), samples)
            _print_failures(f"OpInfo ops that fail in {name}", sweep.both, verbose)
            title = f"OpInfo ops that match the CPU in {name}, forward"
            summaries.append(summary(title, sweep.forward, details=False))
            summaries.append(summary(f"{title} and backward", sweep.both, details=verbose))
    if chosen_pages:
        outcomes = [examples.try_page(page, env) for page in chosen_pages]
        _print_failures("Ops whose examples fail", outcomes, verbose)
        summaries.append(summary("Single-device ops whose examples run", outcomes, details=verbose))
    click.echo("\n".join(summaries))


def _choose_pages(checkout: Path, patterns: list[str]) -> list[Page]:
    pages = op_pages(checkout)
    for pattern in patterns:
        if not any(fnmatchcase(page.name, pattern) for page in pages):
            raise click.BadParameter(f"no page is that of {pattern}", param_hint="--page")
    return [page for page in pages if any(fnmatchcase(page.name, pattern) for pattern in patterns or ["*"])]


def _split(values: tuple[str, ...]) -> list[str]:
    return [name for names in values for name in names.replace(",", " ").split()]


def _parse_dtype(spelling: str) -> str:
    if dtype := find_dtype(spelling):
        return dtype
    raise click.BadParameter(f"{spelling} is not a dtype", param_hint="--dtype")


def _print_failures(title: str, outcomes: list[Outcome], verbose: bool) -> None:
    if lines := list(failures(outcomes, details=verbose)):
        click.echo("\n".join([f"{title}:", *lines, ""]))
