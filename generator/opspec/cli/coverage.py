"""`opspec coverage`."""

from __future__ import annotations

import click

from opspec.cli.options import complete_socs, parse_env
from opspec.target.dtypes import find_dtype


@click.command()
@click.option("--op", "ops", multiple=True, metavar="NAMES", help="Only these OpInfo ops, as in `add,linalg.*`.")
@click.option("--dtype", "dtypes", multiple=True, metavar="NAME", help="By default, float32 and float16.")
@click.option("--samples", type=click.IntRange(0), default=20, show_default=True, help="For each op; 0 takes all.")
@click.option("--soc", default="A2", show_default=True, metavar="NAME", shell_complete=complete_socs)
@click.option("--jit", is_flag=True, help="Turn JIT compilation on, which sends ops to aclop.")
@click.option("--verbose", "-v", is_flag=True, help="Show each failure's call, error and last launches.")
def command(ops: tuple[str, ...], dtypes: tuple[str, ...], samples: int, soc: str, jit: bool, verbose: bool) -> None:
    """Count the simulator's models, and run PyTorch's OpInfo ops on it against the CPU.

    Failures are listed under their causes. The whole sweep takes a few minutes.
    """
    from opspec.sim import launch

    env = parse_env(soc, jit, (), None)
    names = [_parse_dtype(name) for name in _split(dtypes) or ("float32", "float16")]
    launch.enter(launch.environment(env))

    import torch

    from opspec.runtime.contracts.kinds import is_aclnn
    from opspec.sim import registry
    from opspec.sim.coverage import opinfo, outcomes

    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    models = registry.everything()
    aclnn = sum(map(is_aclnn, models))
    summaries = [f"Models: {aclnn} aclnn kernels and {len(models) - aclnn} aclop kernels"]
    chosen = opinfo.chosen_ops(_split(ops))
    for name in names:
        sweep = opinfo.sweep(chosen, getattr(torch, name), samples)
        _print_failures(f"OpInfo ops that fail in {name}", list(outcomes.failures(sweep.both, details=verbose)))
        summaries.append(outcomes.summary(f"OpInfo ops that match the CPU in {name}, forward", sweep.forward))
        summaries.append(outcomes.summary(f"OpInfo ops that match the CPU in {name}, forward and backward", sweep.both))
    click.echo("\n".join(summaries))


def _split(values: tuple[str, ...]) -> list[str]:
    return [name for names in values for name in names.replace(",", " ").split()]


def _parse_dtype(spelling: str) -> str:
    if dtype := find_dtype(spelling):
        return dtype
    raise click.BadParameter(f"{spelling} is not a dtype", param_hint="--dtype")


def _print_failures(title: str, lines: list[str]) -> None:
    if lines:
        click.echo("\n".join([f"{title}:", *lines, ""]))
