"""The `opspec` command. A subcommand's module is imported only when it runs, so that `--help` is quick."""

from __future__ import annotations

import atexit
import gc
import importlib
import keyword
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from opspec import __version__
from opspec.cli.options import chosen_output
from opspec.diagnostics import Fault, Finding, Findings, OutputFormat, render
from opspec.errors import UserError

COMMANDS = {
    "init": "Start a project with one working op.",
    "new": "Add the skeleton of an op's spec.",
    "check": "Report every fault in the specs.",
    "generate": "Write the C++, Python, tests and contract pages.",
    "test": "Regenerate, then run the generated tests.",
    "build": "Compile the stand-alone extension.",
    "sim": "Run a command with a simulated NPU.",
    "coverage": "Measure how much of PyTorch and torch_npu the simulator runs.",
    "verify": "Compare the generated C++ with torch_npu's own ops.",
    "import": "Turn an op-plugin table or an aclnn header into specs.",
    "audit": "Check that an op-plugin checkout defines each function once.",
    "show": "Print contracts, answer for one call, or write a site.",
    "diff": "Show how the contracts changed since a git revision.",
}


_SHORT_COMMANDS = ("check", "generate")  # They leave nothing for Python to close or to remove.


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        try:
            return super().main(args, *more, **options)
        except SystemExit as ending:
            is_whole_program = args is None
            if is_whole_program and ending.code == 0 and sys.argv[1:] and sys.argv[1] in _SHORT_COMMANDS:
                atexit.register(_end_at_once)
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
        command: click.Command = importlib.import_module(f"opspec.cli.{module}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        # The model is one large tree with no cycles. The collector would scan it again and again, and at exit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        try:
            super().invoke(ctx)
            return
        except Findings as error:
            _print_findings(error.findings, chosen_output(ctx))
        except Fault as error:
            _print_findings([error.finding] if error.finding else [], chosen_output(ctx))
        except UserError as error:
            click.echo(f"error: {error}", err=True)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}", err=True)
        ctx.exit(1)


def _end_at_once() -> None:
    """Python would free every module, which is a twentieth of a short run. `click.echo` has flushed all the output."""
    os._exit(0)


def _print_findings(findings: Sequence[Finding], output: OutputFormat) -> None:
    click.echo(render(findings, output), err=output is OutputFormat.TEXT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def main() -> None:
    """Write a PyTorch op for Ascend NPUs once, in YAML, and get its C++, Python, tests and contract.

    Commands work on the project in the current folder: they read specs/ and write generated/.

    \b
    To start:
      opspec init demo && cd demo
      opspec test
      opspec new my_op

    The exit status is 0 if all is well, 1 for findings or failures, and 2 for wrong usage.
    """
