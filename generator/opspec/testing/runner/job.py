"""What is asked of a worker process, and the worker as the process that starts it sees it."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opspec.errors import UserError
from opspec.host.interpreter import module_arguments
from opspec.host.progress import Progress
from opspec.runtime.backports import StrEnum
from opspec.target.socs import Soc
from opspec.testing.harness.against import Against
from opspec.testing.harness.results import Result, Tier
from opspec.testing.inputs.sources import Sources
from opspec.testing.runner.tally import Tally

# In the folder that a worker is given.
ANSWER_FILE = "answer"
TALLY_FILE = "tally"
OTHER_CANN_FILE = "other-cann"  # the versions that its answer will leave to other workers, once it knows them

# Writes the module from which the simulator learns the project's kernels. That is slow, so it waits until needed.
WriteKernels = Callable[[], Path]
ResultsByTier = dict[Tier, list[Result]]


class Place(StrEnum):
    """Where a worker runs the ops."""

    CPU = "cpu"
    SIM = "sim"
    NPU = "npu"


@dataclass(frozen=True)
class Selection:
    """The ops to run, where their generated code is, and the SoCs to run them for."""

    generated: Path
    package: str
    ops: tuple[str, ...]
    is_named: bool  # whether the user named the ops, in which case each of them must show something
    socs: tuple[Soc, ...]
    sources: Sources
    case_folder: Path  # where drawn cases are kept between runs
    result_folder: Path  # and results

    @property
    def library_variable(self) -> str:
        """The environment variable that tells the package which compiled library to load."""
        return f"{self.package.upper()}_LIBRARY"

    @property
    def namespace_variable(self) -> str:
        """The environment variable that moves the package's ops to another namespace."""
        return f"{self.package.upper()}_NAMESPACE"


@dataclass(frozen=True)
class Job:
    selection: Selection
    tiers: tuple[Tier, ...]
    variables: Mapping[str, str] = field(default_factory=dict)  # set before the ops are imported
    batches: list[bytes] | None = None  # calls that another worker has drawn, to be run in place of new ones
    shrinks_bugs: bool = False  # whether `verify` looks for the simplest call that shows each of the vendor's
    against: Against | None = None  # the library that `verify` compares with, in place of torch_npu


@dataclass
class Answer:
    results: ResultsByTier = field(default_factory=dict)
    other_cann: dict[str, list[bytes]] = field(default_factory=dict)  # the versions still to run, with their batches
    their_ops: list[str] = field(default_factory=list)  # all that the library of `verify --against` defines


@dataclass(frozen=True)
class WorkerFailure:
    """The error that kept a worker from doing its job, in a form that can be pickled."""

    error: type[UserError]
    reason: str
    fix: str


class Worker:
    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self._process = process
        self._answer = folder / ANSWER_FILE
        self._other_cann = folder / OTHER_CANN_FILE
        self._tally = Tally(folder / TALLY_FILE)

    def send(self, job: Job) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
            pickle.dump(job, pipe)

    def wait(self, on_other_cann: Callable[[list[str]], None] | None = None) -> Answer:
        """`on_other_cann` is told, ahead of the answer if it can be, which versions of CANN need other workers."""
        with Progress() as progress:
            while self._process.poll() is None:
                progress.show(self._tally.describe())
                if on_other_cann and self._other_cann.exists():
                    on_other_cann(self._other_cann.read_text("utf-8").split())
                    on_other_cann = None
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(timeout=0.2)
        if not self._answer.exists():
            status = self._process.returncode
            raise UserError(f"the process that runs the tests ended with status {status} before it gave a result")
        answer: Answer | WorkerFailure = pickle.loads(self._answer.read_bytes())
        if isinstance(answer, WorkerFailure):
            raise answer.error(answer.reason, answer.fix)
        return answer


@contextlib.contextmanager
def start_worker(place: Place, variables: Mapping[str, str], preload: Sequence[str] = ()) -> Iterator[Worker]:
    """A process that imports torch at once, while the caller may still be building what it will run."""
    with _unwinding_on_termination(), tempfile.TemporaryDirectory() as folder:
        Path(folder, TALLY_FILE).touch()
        command = [sys.executable, *module_arguments("opspec.testing.runner.worker"), place, folder, *preload]
        # Standard output is the report's alone. The group lets the worker's children be stopped with it.
        with subprocess.Popen(
            command, env=variables, stdin=subprocess.PIPE, stdout=2, start_new_session=True
        ) as process:
            try:
                yield Worker(process, Path(folder))
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Python would otherwise end at once, and a worker, which has a session of its own, would run on."""

    def leave(number: int, frame: object) -> None:
        sys.exit(128 + number)

    with contextlib.ExitStack() as cleanup:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if threading.current_thread() is threading.main_thread() and signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, leave)
                cleanup.callback(signal.signal, number, signal.SIG_DFL)
        yield
