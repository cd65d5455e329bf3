"""`opspec test`."""

from typing import Literal

import click

from opspec.cli.options import format_option
from opspec.cli.running import finish, fresh_option, ops_argument, socs_option, verbose_option
from opspec.diagnostics import OutputFormat
from opspec.target.socs import Soc


@click.command("test", short_help="Regenerate, then test the references, the fakes and the compiled C++.")
@ops_argument
@click.option(
    "--tier",
    "tiers",
    multiple=True,
    type=click.Choice(["cpu", "device", "compile"]),
    help="Only this tier. May be repeated.  [default: cpu and device]",
)
@socs_option
@click.option(
    "--device",
    type=click.Choice(["sim", "npu"]),
    default="sim",
    show_default=True,
    help="Where the compiled C++ runs: on the simulator, or on this machine's NPU.",
)
@click.option("--sanitize", is_flag=True, help="Build the C++ under AddressSanitizer.")
@fresh_option
@verbose_option
@format_option
def command(
    ops: tuple[str, ...],
    tiers: tuple[str, ...],
    socs: tuple[Soc, ...],
    device: Literal["sim", "npu"],
    sanitize: bool,
    fresh: bool,
    verbose: bool,
    output: OutputFormat,
) -> None:
    """Regenerate, then test the named ops (or all) on calls drawn from their specs. This runs the specs' Python.

    \b
    cpu      The reference against the spec's oracle, the fake against the
             reference, an error for each check, gradients, and opcheck.
    device   The compiled C++ on the real torch_npu, with JIT on and off and
             kernels present and hidden: values against the reference, and
             errors, route and launches against the contract.
    compile  torch.compile against eager, on the CPU and on the device.

    A failure shows the smallest call that was found to fail; `opspec show OP --call` explains such a call. Where the
    device tier cannot run it is skipped, with the reason and the fix, unless you asked for it. An op that has passed is
    not run again until something changes that could change its result.

    \b
    Examples:
      opspec test
      opspec test my_op --tier device --soc 910B1
      opspec test --tier device --sanitize
    """
    from opspec.driver import testing
    from opspec.project import Project
    from opspec.testing.harness.results import Tier
    from opspec.testing.runner.job import Place

    if device == "npu" and socs:
        raise click.UsageError("--soc chooses a simulated SoC, so it cannot go with --device npu")
    if set(tiers) == {"cpu"} and (sanitize or device == "npu"):
        raise click.UsageError("--sanitize and --device apply to the device and compile tiers; add --tier device")
    asked = [Tier(tier) for tier in tiers]
    report = testing.test(
        Project.open(), ops, asked, socs, place=Place(device), sanitize=sanitize, fresh=fresh, verbose=verbose
    )
    finish(report, output)
