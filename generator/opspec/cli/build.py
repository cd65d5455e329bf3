"""`opspec build`."""

from __future__ import annotations

import re
from pathlib import Path

import click

from opspec.driver import pipeline
from opspec.project import Project


def _macros(context: click.Context, parameter: click.Parameter, defines: tuple[str, ...]) -> tuple[str, ...]:
    for define in defines:
        if not re.fullmatch(r"[A-Za-z_]\w*([(=].*)?", define):
            raise click.BadParameter(f"{define!r} is not NAME or NAME=VALUE")
    return defines


@click.command(short_help="Compile the ops, or your hand-written adapters, into a library for torch_npu.")
@click.option("--sanitize", is_flag=True, help="Build with AddressSanitizer.")
@click.option("--adapters", is_flag=True, help="Compile the hand-written C++ in each PATH, for `verify --against`.")
@click.option(
    "-I",
    "include_folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="With --adapters: look for headers here first. May be repeated.",
)
@click.option(
    "-D",
    "defines",
    multiple=True,
    callback=_macros,
    metavar="NAME[=VALUE]",
    help="With --adapters: define a macro. May be repeated.",
)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
def command(
    sanitize: bool, adapters: bool, include_folders: tuple[Path, ...], defines: tuple[str, ...], paths: tuple[Path, ...]
) -> None:
    """Regenerate, then compile the ops into a library for torch_npu. The last line printed is its path.

    It needs g++ and the CPU build of torch, but no NPU, CANN or op-plugin checkout. `opspec sim` and `opspec test`
    build and load the library themselves. On a machine with an NPU, install it with:

    \b
      pip install --no-build-isolation ./generated

    With --adapters it compiles your own extension's sources instead, unchanged, into a library for the simulator.
    A PATH is a source, or a folder, of which it takes the sources that use torch and the plain C++ that they call.

    \b
      opspec verify --against "$(opspec build --adapters csrc -I include -D WITH_FUSED_OPS)"
    """
    if adapters:
        if not paths:
            raise click.UsageError("--adapters needs the folder or the sources to compile")
        if sanitize:
            raise click.UsageError("--sanitize is for generated ops, and cannot go with --adapters")
        _build_adapters(paths, include_folders, defines)
        return
    if paths or include_folders or defines:
        raise click.UsageError("a PATH, -I and -D go with --adapters")

    from opspec.build.extension import build

    project = Project.open()
    pipeline.generate(project)
    click.echo(build(project.generated, sanitize=sanitize, simulated=False))


def _build_adapters(paths: tuple[Path, ...], include_folders: tuple[Path, ...], defines: tuple[str, ...]) -> None:
    from opspec.build.adapters.compiling import build

    built = build(paths, include_folders=include_folders, defines=defines)
    for note in built.notes:
        click.echo(f"warning: {note}", err=True)
    click.echo(built.library)
