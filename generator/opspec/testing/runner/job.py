"""What the command line asks of a worker process, and the worker as the command line sees it."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from opspec.errors import Unavailable, UserError
from opspec.target.socs import Soc
from opspec.testing.harness.results import Problem, Result

# Writes the module from which the simulator learns the project's kernels. That is slow, so it waits until needed.
WriteKernels = Callable[[], Path]

Place = Literal["cpu", "sim", "npu"]


@dataclass(frozen=True)
class Selection:
    """The ops to run, where their generated code is, and the SoCs to run them for."""

    generated: Path
    package: str
    ops: tuple[str, ...]
    is_named: bool  # whether the user named the ops, in which case each of them must show something
    socs: tuple[Soc, ...]

    @property
    def library_variable(self) -> str:
        """The environment variable that tells the package which compiled library to load."""
        return f"{self.package.upper()}_LIBRARY"


@dataclass(frozen=True)
class Job:
    selection: Selection
    tiers: tuple[str, ...]  # of "cpu", "device", "compile" and "verify"
    variables: Mapping[str, str] = field(default_factory=dict)  # set before the ops are imported
    batches: list[bytes] | None = None  # calls that another worker has drawn, to be run in place of new ones


@dataclass
class Answer:
    results: dict[str, list[Result]] = field(default_factory=dict)  # by tier
    other_cann: dict[str, list[bytes]] = field(default_factory=dict)  # the versions still to run, with their batches


def adopt(foreign: Any) -> Result:
    """A result of the generated harness, whose classes only a process that has imported it can unpickle."""
    fields = vars(foreign) | {"counts": Counter(foreign.counts)}
    return Result(**fields | {key: [Problem(*problem) for problem in fields[key]] for key in ("failures", "warnings")})


class Worker:
    def __init__(self, process: subprocess.Popen[bytes], answer: Path) -> None:
        self._process, self._answer = process, answer

    def send(self, job: Job) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
            pickle.dump(job, pipe)

    def wait(self) -> Answer:
        status = self._process.wait()
        if not self._answer.exists():
            raise UserError(f"the process that runs the tests ended with status {status} before it gave a result")
        answer: Answer | tuple[bool, str, str] = pickle.loads(self._answer.read_bytes())
        if isinstance(answer, tuple):
            raise (Unavailable if answer[0] else UserError)(*answer[1:])
        return answer


@contextlib.contextmanager
def worker(place: Place, variables: Mapping[str, str], preload: tuple[str, ...] = ()) -> Iterator[Worker]:
    """A process that imports torch at once, while the caller may still be building what it will run."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        command = [sys.executable, "-P", "-m", "opspec.testing.runner.worker", place, str(answer), *preload]
        # Standard output is the report's alone. The group lets the worker's children be stopped with it.
        with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=2, process_group=0) as process:
            try:
                yield Worker(process, answer)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
