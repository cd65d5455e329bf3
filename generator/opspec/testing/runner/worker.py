"""The process that imports torch once, runs one job, and leaves its answer in a file."""

from __future__ import annotations

import gc
import importlib
import os
import pickle
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from opspec.errors import Unavailable, UserError
from opspec.testing.runner.execution import Execution
from opspec.testing.runner.job import ANSWER_FILE, OTHER_CANN_FILE, TALLY_FILE, Answer, Job, Place, WorkerFailure
from opspec.testing.runner.tally import Tally

if TYPE_CHECKING:
    from opspec.testing.harness.entry import Harness

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Drawing calls makes very many small objects, and few cycles.


def main(place: Place, folder: Path, preload: Sequence[str]) -> None:
    # Collecting garbage is a fifth of importing torch, and touching old objects makes each fork copy them.
    gc.disable()
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    answer: Answer | WorkerFailure
    try:
        _import("torch")
        if place is not Place.CPU:
            _import("torch_npu")
        for module in preload:
            _import(module)
        pickled_job = sys.stdin.buffer.read()
        if not pickled_job:
            return
        job: Job = pickle.loads(pickled_job)
        harness = _load_harness(job)
        if place is Place.SIM:
            importlib.import_module("opspec.sim.session").prepare_to_fork()
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        answer = Execution(harness, job, place, Tally(folder / TALLY_FILE), partial(_announce, folder)).answer()
    except UserError as error:
        answer = WorkerFailure(Unavailable if isinstance(error, Unavailable) else UserError, error.reason, error.fix)
    (folder / ANSWER_FILE).write_bytes(pickle.dumps(answer))
    sys.stdout.flush()
    os._exit(0)  # Tearing torch down takes half a second.


def _announce(folder: Path, versions: Sequence[str]) -> None:
    draft = folder / f"{OTHER_CANN_FILE}.partial"
    draft.write_text(" ".join(versions), "utf-8")
    draft.replace(folder / OTHER_CANN_FILE)


def _import(module: str) -> None:
    try:
        importlib.import_module(module)
    except (ImportError, RuntimeError, OSError) as error:
        fix = "check that `python -c 'import torch, torch_npu'` works here; CANN's set_env.sh must be sourced for it"
        raise Unavailable(f"cannot import {module}: {error}", fix if "npu" in f"{module} {error}" else "") from None


def _load_harness(job: Job) -> Harness:
    """The generated package's copy of the harness, which knows that package's ops."""
    selection = job.selection
    os.environ.update(job.variables)
    sys.path[:0] = [str(selection.generated / "tests"), str(selection.generated)]
    ops = {op: selection.sources.python_files(op) for op in selection.ops}
    try:
        entry = importlib.import_module(f"{selection.package}.testing.harness.entry")
        harness: Harness = entry.Harness(ops, selection.socs, selection.case_folder, job.against)
    except Exception as error:
        raise UserError(f"cannot import the generated code: {type(error).__name__}: {error}") from None
    return harness


if __name__ == "__main__":
    main(Place(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
