"""Times `opspec test` against an earlier commit's, and `test` and `verify` after an edit against a full run."""

from __future__ import annotations

import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import click
from measure import OPSPEC, row, run

from opspec.driver.memo import cache_folder
from opspec.project import Project

ROOT = Path(__file__).resolve().parents[1]
PARTS = ("earlier", "edit")
EARLIER = "fe10b00"
_EDITED = "npu_deep_norm_backward"  # npu_deep_norm's gradients call it, so that op runs again too


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def _cost(command: Sequence[str], folder: Path, variables: Mapping[str, str] = {}) -> Cost:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = run(command, folder, variables).seconds
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def _compare(work: str, ours: Callable[[], Cost], other: Callable[[], Cost], rounds: int, target: float) -> None:
    other_costs, our_costs = zip(*((other(), ours()) for _ in range(rounds)), strict=True)
    mine, theirs = (Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in (our_costs, other_costs))
    row(work, mine.seconds, theirs.seconds, target)
    row("The same in CPU time", mine.cpu_seconds, theirs.cpu_seconds)


def _full_run(command: str, catalogue: Path, ops: Sequence[str] = ()) -> Cost:
    """Only the compiled C++ is kept from earlier runs."""
    shutil.rmtree(cache_folder(Project.open(catalogue)) / "cases", ignore_errors=True)
    return _cost([*OPSPEC, command, *ops, "--fresh"], catalogue)


def against_the_earlier_commit(catalogue: Path, scratch: Path, rounds: int) -> None:
    """Each side tests its own specs of the ops that the earlier commit has."""
    source, installed, project = scratch / "source", scratch / "installed", scratch / "earlier"
    run(["git", "archive", f"--output={scratch / 'source.tar'}", EARLIER], ROOT)
    shutil.unpack_archive(scratch / "source.tar", source)
    run([sys.executable, "-m", "pip", "install", "--no-deps", f"--target={installed}", str(source)], scratch)
    shutil.copytree(source / "specs", project / "specs")
    ops = sorted(path.stem for path in (project / "specs").glob("*.yaml"))

    def earlier(*arguments: str) -> Cost:
        return _cost([sys.executable, "-m", "opspec", *arguments], project, {"PYTHONPATH": str(installed)})

    # These build the C++ and the simulator, and compile the Python.
    earlier("test", "--soc", "A2")
    run([*OPSPEC, "test", *ops, "--soc", "A2"], catalogue, statuses=(0, 1))  # Some op has no code for A2.
    work = f"`test` of {len(ops)} ops, against {EARLIER}'s"
    _compare(work, lambda: _full_run("test", catalogue, ops), lambda: earlier("test"), rounds, 0.5)


def after_an_edit(command: str, catalogue: Path, rounds: int) -> None:
    """The edit changes the op's C++, so its time includes compiling and linking."""
    spec = catalogue / "specs" / f"{_EDITED}.yaml"
    text = spec.read_text("utf-8")

    def edit_and_run() -> Cost:
        spec.write_text(f"{text}checks: [{{require: alpha != {time.time()}}}]\n", "utf-8")
        return _cost([*OPSPEC, command], catalogue)

    work = f"`{command}` of the catalogue after one spec is edited, against a full run"
    _compare(work, edit_and_run, lambda: _full_run(command, catalogue), rounds, 0.15)
    spec.write_text(text, "utf-8")


@click.command(help=__doc__)
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--rounds", default=3, show_default=True)
def main(parts: tuple[str, ...], rounds: int) -> None:
    print("| Work | opspec | The other | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        # Both sides run from compiled bytecode, as installed programs do.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        catalogue = scratch / "catalogue"
        shutil.copytree(ROOT / "specs", catalogue / "specs")
        if "earlier" in parts:
            against_the_earlier_commit(catalogue, scratch, rounds)
        if "edit" in parts:
            # This builds the C++ of every op, and compiles the Python.
            run([*OPSPEC, "sim", "--", sys.executable, "-c", "import torch._dynamo, npu_ops"], catalogue)
            for command in ("test", "verify"):
                after_an_edit(command, catalogue, rounds)


if __name__ == "__main__":
    main()
