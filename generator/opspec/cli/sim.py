"""`opspec sim`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

import click

from opspec.cli.options import complete_socs, parse_env
from opspec.driver import simulation
from opspec.errors import UserError


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--soc",
    default="Ascend910B1",
    show_default=True,
    metavar="NAME",
    shell_complete=complete_socs,
    help="A SoC, or a family such as 310P.",
)
@click.option("--jit", is_flag=True, help="Start with JIT compilation on, which sends ops to aclop.")
@click.option(
    "--cann", metavar="VERSION", help="The CANN version that torch_npu sees, such as 8.3.RC1 or 9.1.0-beta.1."
)
@click.option("--hide", multiple=True, metavar="KERNEL", help="Leave an aclnn kernel out, to force a fallback.")
@click.option("--trace", is_flag=True, help="Print each launch with its arguments.")
@click.option(
    "--trace-format", type=click.Choice(["text", "json"]), help="Trace in this form; json is a line a launch."
)
@click.option("--trace-file", type=click.Path(dir_okay=False, path_type=Path), help="Trace to this file.")
@click.option("--no-values", is_flag=True, help="Let kernels with no model run, leaving their outputs unwritten.")
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
def command(
    soc: str,
    jit: bool,
    cann: str | None,
    hide: tuple[str, ...],
    trace: bool,
    trace_format: Literal["text", "json"] | None,
    trace_file: Path | None,
    no_values: bool,
    words: tuple[str, ...],
) -> None:
    """Run a command with the real torch_npu on a simulated device. In a project, its ops are built and importable.

    \b
      opspec sim -- python train.py
      opspec sim --soc 310P --trace -- pytest tests/
      opspec sim --hide aclnnRmsNorm -- python train.py

    Kernels compute their values from models written in torch, so this tests adapters and not Huawei's kernels.
    """
    env = parse_env(soc, jit, hide, cann)
    if trace_format is None and (trace or trace_file):
        trace_format = "text"
    variables = simulation.environment(Path.cwd(), env, trace=trace_format, trace_file=trace_file, values=not no_values)
    try:
        os.execvpe(words[0], words, variables)
    except OSError as error:
        raise UserError(f"cannot run {words[0]}: {error.strerror}") from None
