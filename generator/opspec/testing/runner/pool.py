"""Runs work in forked children, so that torch is imported once and a crash in native code loses one call."""

import contextlib
import mmap
import os
import pickle
import signal
import sys
import tempfile
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NoReturn, TypeVar

from opspec.testing.harness.results import Watch

T = TypeVar("T")

SECONDS = 300  # for one watched block, or for the work between two
MAX_CRASHES = 12  # in one unit
_KEY_BYTES = 4096


@dataclass(frozen=True)
class Unit(Generic[T]):
    run: Callable[[Any, Watch], T]  # takes what the task's `start` gave
    lost: Callable[[str], T]  # the answer if it cannot be run to its end, given the reason


@dataclass
class Task(Generic[T]):
    """Units that share a process. What it prints is shown only if it dies."""

    units: Sequence[Unit[T]]
    start: Callable[[], Any] = lambda: None
    answers: list[T] = field(default_factory=list)
    crashes: dict[str, str] = field(default_factory=dict)  # in the current unit, by the block's key


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(tasks: Sequence[Task[T]]) -> list[T]:
    """Every unit's answer, in order."""
    waiting = deque(task for task in tasks if task.units)
    if not hasattr(os, "fork"):  # Windows, which has the CPU tier alone.
        for task in waiting:
            context = task.start()
            task.answers += [unit.run(context, contextlib.nullcontext) for unit in task.units]
        waiting.clear()
    children: dict[int, _Child[T]] = {}
    while waiting or children:
        while waiting and len(children) < cores():
            child = _Child(waiting.popleft())
            children[child.pid] = child
        pid, status = os.wait()
        if pid in children:
            task = children.pop(pid).collect(os.waitstatus_to_exitcode(status))
            if len(task.answers) < len(task.units):
                waiting.appendleft(task)
    return [answer for task in tasks for answer in task.answers]


class _Child(Generic[T]):
    def __init__(self, task: Task[T]) -> None:
        self._task = task
        self._open = contextlib.ExitStack()
        self._answers = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._log = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._block = self._open.enter_context(mmap.mmap(-1, _KEY_BYTES))
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            self._work()

    def _work(self) -> NoReturn:
        task, status = self._task, 1
        try:
            os.dup2(self._log.fileno(), 1)
            os.dup2(self._log.fileno(), 2)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            self._mark("start")
            context = task.start()
            for unit in task.units[len(task.answers) :]:
                self._mark("")
                self._answers.write(pickle.dumps(unit.run(context, self._watch)))
                self._answers.flush()
                task.crashes.clear()
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)

    def _mark(self, key: str) -> None:
        self._block[:] = key.encode()[:_KEY_BYTES].ljust(_KEY_BYTES)
        signal.alarm(SECONDS)

    @contextlib.contextmanager
    def _watch(self, key: str) -> Iterator[None]:
        self._mark(f"in {key}")
        try:
            if crash := self._task.crashes.get(self._marked()):
                raise ChildProcessError(crash)
            yield
        finally:
            self._mark("")

    def _marked(self) -> str:
        return self._block[:].decode(errors="replace").rstrip()

    def collect(self, status: int) -> Task[T]:
        """Takes the child's answers, and notes where it died if it did."""
        task = self._task
        with self._open:
            self._answers.seek(0)
            while self._answers.peek(1):
                task.answers.append(pickle.load(self._answers))
                task.crashes.clear()
            left = task.units[len(task.answers) :]
            if left:
                block, reason = self._marked(), self._cause(status)
                if block.startswith("in ") and len(task.crashes) < MAX_CRASHES:
                    task.crashes[block] = reason
                else:
                    task.answers += [unit.lost(reason) for unit in (left if block == "start" else left[:1])]
                    task.crashes.clear()
        return task

    def _cause(self, status: int) -> str:
        if status == -signal.SIGALRM:
            return f"the process did not answer within {SECONDS} seconds"
        how = f"died of {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        report = next((index for index, line in enumerate(lines) if "ERROR: AddressSanitizer" in line), None)
        shown = lines[-8:] if report is None else lines[report : report + 24]
        return "\n    ".join([f"the process {how}", *filter(str.strip, shown)])
