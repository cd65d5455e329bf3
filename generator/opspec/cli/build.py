"""`opspec build`."""

from __future__ import annotations

import click

from opspec.driver import pipeline
from opspec.project import Project


@click.command()
@click.option("--sanitize", is_flag=True, help="Build with AddressSanitizer.")
def command(sanitize: bool) -> None:
    """Regenerate, then compile the ops into a library for torch_npu. The last line printed is its path.

    It needs g++ and the CPU build of torch, but no NPU, CANN or op-plugin checkout. `opspec sim` and `opspec test`
    build and load the library themselves. On a machine with an NPU, install it with:

    \b
      pip install --no-build-isolation ./generated
    """
    from opspec.build.extension import build

    project = Project.open()
    pipeline.generate(project)
    click.echo(build(project.generated, sanitize=sanitize, simulated=False))
