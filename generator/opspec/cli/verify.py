"""`opspec verify`."""

import os
from pathlib import Path

import click

from opspec.cli.options import format_option
from opspec.cli.running import finish, ops_argument, socs_option
from opspec.diagnostics import OutputFormat
from opspec.target.socs import Soc


def _in_writable_folder(context: click.Context, parameter: click.Parameter, file: Path | None) -> Path | None:
    """Said before the run, which may take an hour."""
    if file is not None and not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise click.BadParameter(f"{file.parent} is not a folder that can be written to")
    return file


@click.command("verify", short_help="Compare the generated C++ with torch_npu's own op, launch by launch.")
@ops_argument
@socs_option
@click.option("--unreached", is_flag=True, help="List the branches of the steps that no compared call took.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_in_writable_folder,
    metavar="FILE.md",
    help="Write the vendor's bugs to this Markdown file, each with a minimal script.",
)
@format_option
def command(
    ops: tuple[str, ...], socs: tuple[Soc, ...], unreached: bool, report: Path | None, output: OutputFormat
) -> None:
    """Run the named ops (or all) and torch_npu's own on the same calls, on the simulator, and compare what they do.

    Each launch is compared: its kernel and place in the order, each tensor's identity, shape, strides, dtype and
    format, and each scalar's value. So are the schemas, the outputs, the backward pass, and whether the call raises.
    The calls include some outside the spec's domain, in other formats, and on other CANN versions. A difference fails
    unless the spec declares it, by the name that this command prints:

    \b
      differences:
        - what: [output dr1 dtype, extra Cast]
          route: acl_op
          reason: The vendor's two backends disagree.

    An overload is verified if it has no other difference, and launches a kernel on both sides for at least one call.
    Beside each stands how many branches of its steps the compared calls took.
    The exit status is 1 if an op that you name is not verified, or if none is.
    The vendor's own bugs are listed too, and fail nothing: crashes, launches that do not fit CANN's prototype, and
    metas that are missing or disagree with the adapter.

    \b
    Examples:
      opspec verify
      opspec verify my_op --soc 310P
      opspec verify --report bugs.md
    """
    from opspec.driver import testing
    from opspec.project import Project

    finish(testing.verify(Project.open(), ops, socs, lists_unreached=unreached, bugs_file=report), output)
