"""Prints the table of docs/performance.md. Every ratio is of two measurements in this one run."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import building
import click
import generating
from measure import OPSPEC, row, run

HERE = Path(__file__).resolve().parent
PARTS = ("generate", "scale", "build", "calls", "simulate", "commands")
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def _commands(name: str, project: Path, op: str, with_device: bool) -> None:
    before = project.with_name(f"{project.name}-before")
    shutil.copytree(project / "specs", before / "specs")
    commands = [["check"], ["show"], ["show", op], ["show", "--site", "site"], ["diff", str(before)]]
    for command in commands + [["test", "--fresh"], ["verify", "--fresh"]] * with_device:
        shown = " ".join(word for word in command if not word.startswith(("/", "site", "--fresh")))
        row(f"`{shown}` on the {name}", run([*OPSPEC, *command], project, statuses=(0, 1)).seconds)


@click.command()
@click.argument("checkout", type=_FOLDER)
@click.option("--adapters", type=_FOLDER, help="Hand-written adapters to compile, in place of a generated one.")
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--rounds", default=15, show_default=True)
@click.option("--whole-corpus", is_flag=True, help="Also time `test` and `verify` on the corpus, which takes minutes.")
def main(checkout: Path, adapters: Path | None, parts: tuple[str, ...], rounds: int, whole_corpus: bool) -> None:
    """CHECKOUT is a checkout of Ascend/op-plugin. Its torchnpugen is the peer, and its op table the corpus."""
    table = checkout / "op_plugin/config/op_plugin_functions.yaml"
    print("| Work | opspec | The other | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        # Both sides run from compiled bytecode, as installed programs do.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        catalogue = scratch / "catalogue"
        shutil.copytree(HERE.parent / "specs", catalogue / "specs")
        corpus = scratch / "corpus"
        (corpus / "specs").mkdir(parents=True)
        importing = run([*OPSPEC, "import", str(table)], corpus, statuses=(0, 1))
        if "generate" in parts:
            generating.against_the_peer(checkout, table, corpus, scratch, rounds)
        if "scale" in parts:
            generating.scaling(corpus, scratch)
        if "build" in parts:
            building.against_plain_builds(catalogue, adapters, scratch)
        if "calls" in parts:
            # Kernels do nothing here, so there is nothing to hand to the task queue's thread, and memory may be reused.
            variables = os.environ | {"PYTORCH_NO_NPU_MEMORY_CACHING": "0", "TASK_QUEUE_ENABLE": "0"}
            for program in ("catalogue_calls.py", "calls.py"):
                command = [*OPSPEC, "sim", "--", sys.executable, str(HERE / program)]
                subprocess.run(command, cwd=catalogue, env=variables, check=True)
        if "simulate" in parts:
            subprocess.run([*OPSPEC, "sim", "--", sys.executable, str(HERE / "simulating.py")], cwd=scratch, check=True)
        if "commands" in parts:
            row("`import` of the table", importing.seconds)
            _commands("catalogue", catalogue, "npu_rotary_mul", True)
            _commands("corpus", corpus, "ceil", whole_corpus)


if __name__ == "__main__":
    main()
