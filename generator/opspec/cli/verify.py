"""`opspec verify`."""

import os
import shlex
from pathlib import Path

import click

from opspec.cli.options import format_option
from opspec.cli.running import finish, fresh_option, ops_argument, socs_option, verbose_option
from opspec.diagnostics import OutputFormat
from opspec.target.socs import Soc


def _in_writable_folder(context: click.Context, parameter: click.Parameter, file: Path | None) -> Path | None:
    """Said before the run, which may take an hour."""
    if file is not None and not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise click.BadParameter(f"{file.parent} is not a folder that can be written to")
    return file


def _library(context: click.Context, parameter: click.Parameter, file: Path | None) -> Path | None:
    if file is None or (file.is_file() and file.suffix not in (".cpp", ".cc", ".cxx", ".h")):
        return file
    if file == Path():
        raise click.BadParameter("it names no library; if `opspec build --adapters` was to give one, that has failed")
    if not file.exists():
        raise click.BadParameter(f"{file} does not exist")
    build = f"opspec build --adapters {shlex.quote(str(file))}"
    raise click.BadParameter(f'{file} is not a library; to compile it, pass "$({build})"')


@click.command("verify", short_help="Compare the generated C++ with torch_npu's op or your own, launch by launch.")
@ops_argument
@socs_option
@click.option(
    "--against",
    type=click.Path(path_type=Path),
    callback=_library,
    metavar="LIBRARY",
    help="Compare with the ops of this built extension (a .so file), in place of torch_npu's.",
)
@click.option(
    "--fakes",
    multiple=True,
    metavar="MODULE",
    help="With --against: a Python module, or a .py file, that registers the library's fakes. May be repeated.",
)
@click.option("--unreached", is_flag=True, help="List the branches of the steps that no compared call took.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_in_writable_folder,
    metavar="FILE.md",
    help="Write the bugs of the other ops to this Markdown file, each with a minimal script.",
)
@fresh_option
@verbose_option
@format_option
def command(
    ops: tuple[str, ...],
    socs: tuple[Soc, ...],
    against: Path | None,
    fakes: tuple[str, ...],
    unreached: bool,
    report: Path | None,
    fresh: bool,
    verbose: bool,
    output: OutputFormat,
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
    The vendor's own bugs are counted too, and fail nothing: crashes, launches that do not fit CANN's prototype, and
    metas that are missing or disagree with the adapter. -v lists them.

    With --against, your own extension takes torch_npu's place. It may have the same namespace and names as the specs.

    \b
    Examples:
      opspec verify
      opspec verify my_op --soc 310P
      opspec verify --report bugs.md
      opspec verify --against "$(opspec build --adapters csrc)"
    """
    if fakes and against is None:
        raise click.UsageError("--fakes goes with --against")

    from opspec.driver import testing
    from opspec.project import Project

    verified = testing.verify(
        Project.open(),
        ops,
        socs,
        lists_unreached=unreached,
        bugs_file=report,
        library=against,
        fakes=fakes,
        fresh=fresh,
        verbose=verbose,
    )
    finish(verified, output)
