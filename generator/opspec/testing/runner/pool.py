"""Runs work in forked children, so that torch is imported once and a crash in native code loses one call."""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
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
from enum import IntEnum, auto
from typing import Generic, NoReturn, TypeVar

from opspec.host.cores import cores
from opspec.testing.harness.results import Watch

Context = TypeVar("Context")
T = TypeVar("T")

SECONDS = 300  # for one watched block, or for the work between two
MAX_CRASHES = 12  # in one unit, unless it allows more
_MARK_BYTES = 4096
_IMPORTED_BY_METAS = ("torch._dynamo", "torch.fx.experimental.symbolic_shapes")


class _Phase(IntEnum):
    """What a child is doing. It is the first byte of the child's mark, and a watched block's key is the rest."""

    STARTING = auto()
    UNWATCHED = auto()
    WATCHED = auto()


@dataclass(frozen=True)
class WorkItem(Generic[Context, T]):
    run: Callable[[Context, Watch], T]  # takes what the task's `start` gave
    lost: Callable[[str], T]  # the answer if it cannot be run to its end, given the reason
    most_crashes: int = MAX_CRASHES  # in its watched blocks, past which it is lost
    # With this, a unit that dies after others is tried again in a new process. If it then gives an answer, the parent
    # calls this with the reason for the death.
    on_unrepeated_crash: Callable[[str], None] | None = None


@dataclass
class Task(Generic[Context, T]):
    """Units that share a process. What it prints is shown only if it dies."""

    units: Sequence[WorkItem[Context, T]]
    start: Callable[[], Context]
    answers: list[T] = field(default_factory=list)
    crashes: dict[str, str] = field(default_factory=dict)  # in the current unit, by the block's key
    unconfirmed: str = ""  # how a process died in the current unit, when an earlier unit may have been the cause


def run(tasks: Sequence[Task[Context, T]], on_answer: Callable[[], None] = lambda: None) -> list[T]:
    """Every unit's answer, in order. The child that has run a unit calls `on_answer`."""
    waiting = deque(task for task in tasks if task.units)
    if not hasattr(os, "fork"):  # Windows, which has the CPU tier alone.
        for task in waiting:
            context = task.start()
            for unit in task.units:
                task.answers.append(unit.run(context, contextlib.nullcontext))
                on_answer()
        waiting.clear()
    children: dict[int, _Child[Context, T]] = {}
    while waiting or children:
        while waiting and len(children) < cores():
            child = _Child(waiting.popleft(), on_answer)
            children[child.pid] = child
        pid, status = os.wait()
        if pid in children:
            task = children.pop(pid).collect(os.waitstatus_to_exitcode(status))
            if len(task.answers) < len(task.units):
                waiting.appendleft(task)
    return [answer for task in tasks for answer in task.answers]


def spread(
    units: Sequence[WorkItem[Context, T]], start: Callable[[], Context], on_answer: Callable[[], None]
) -> list[T]:
    """Every unit's answer, in order. It uses one process for each core, since each pays for torch's lazy imports."""
    count = cores()
    tasks = [Task(units[index::count], start) for index in range(count)]
    run(tasks, on_answer)
    return [tasks[index % count].answers[index // count] for index in range(len(units))]


def _is_worth_inheriting(module: str) -> bool:
    """For one that a child has imported. The simulator imports a kernel's model when that is first launched."""
    return module.startswith("opspec.") or module in _IMPORTED_BY_METAS


class _Child(Generic[Context, T]):
    """A forked process. It marks what it is doing in shared memory, so that the parent knows where it died."""

    def __init__(self, task: Task[Context, T], on_answer: Callable[[], None]) -> None:
        self._task = task
        self._first_unit = len(task.answers)
        self._on_answer = on_answer
        self._open = contextlib.ExitStack()
        self._answers = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._imports = self._open.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self._log = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._shared = self._open.enter_context(mmap.mmap(-1, _MARK_BYTES))
        self._shared[0] = _Phase.UNWATCHED
        sys.stdout.flush()
        gc.freeze()  # A child that collected its parent's objects would have to copy their memory.
        self.pid = os.fork()
        if self.pid == 0:
            self._work()

    def _work(self) -> NoReturn:
        task, status, inherited = self._task, 1, len(sys.modules)
        try:
            os.dup2(self._log.fileno(), 1)
            os.dup2(self._log.fileno(), 2)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            self._mark(_Phase.STARTING)
            context = task.start()
            for unit in task.units[len(task.answers) :]:
                self._mark(_Phase.UNWATCHED)
                self._answers.write(pickle.dumps(unit.run(context, self._watch)))
                self._answers.flush()
                task.crashes.clear()
                self._on_answer()
            # Only to look at the inherited names would make the child copy a page for nearly each.
            imported = list(itertools.islice(reversed(sys.modules), max(len(sys.modules) - inherited, 0)))
            print(*filter(_is_worth_inheriting, imported), file=self._imports, flush=True)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)

    def _mark(self, phase: _Phase, key: str = "") -> None:
        mark = (bytes([phase]) + key.encode())[: _MARK_BYTES - 1] + b"\0"
        self._shared[: len(mark)] = mark
        signal.alarm(SECONDS)

    @contextlib.contextmanager
    def _watch(self, key: str) -> Iterator[None]:
        self._mark(_Phase.WATCHED, key)
        try:
            if self._task.crashes and (crash := self._task.crashes.get(self._marked_key())):
                raise ChildProcessError(crash)
            yield
        finally:
            self._mark(_Phase.UNWATCHED)

    def _marked_key(self) -> str:
        return self._shared[1 : self._shared.find(b"\0", 1)].decode(errors="replace")

    def collect(self, status: int) -> Task[Context, T]:
        """Takes the child's answers, and notes where it died if it did."""
        task = self._task
        with self._open:
            self._answers.seek(0)
            while self._answers.peek(1):
                task.answers.append(pickle.load(self._answers))
                task.crashes.clear()
            ran_other_units = len(task.answers) > self._first_unit
            if task.unconfirmed and ran_other_units and (report := task.units[self._first_unit].on_unrepeated_crash):
                report(task.unconfirmed)
            task.unconfirmed = ""
            if len(task.answers) < len(task.units):
                may_try_again = task.units[len(task.answers)].on_unrepeated_crash is not None
                if may_try_again and ran_other_units and status != -signal.SIGALRM:
                    task.unconfirmed = self._cause(status)
                else:
                    self._note_death(status)
            self._imports.seek(0)
            for module in self._imports.read().split():
                importlib.import_module(module)
        return task

    def _note_death(self, status: int) -> None:
        task, phase, reason = self._task, _Phase(self._shared[0]), self._cause(status)
        unanswered = task.units[len(task.answers) :]
        limit = MAX_CRASHES if status == -signal.SIGALRM else unanswered[0].most_crashes  # A hang takes far longer.
        if phase is _Phase.WATCHED and len(task.crashes) < limit:
            task.crashes[self._marked_key()] = reason
            return
        lost = unanswered if phase is _Phase.STARTING else unanswered[:1]
        task.answers += [unit.lost(reason) for unit in lost]
        task.crashes.clear()

    def _cause(self, status: int) -> str:
        if status == -signal.SIGALRM:
            return f"the process did not answer within {SECONDS} seconds"
        how = f"died of {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        report = next((index for index, line in enumerate(lines) if "ERROR: AddressSanitizer" in line), None)
        shown = lines[-8:] if report is None else lines[report : report + 24]
        return "\n    ".join([f"the process {how}", *filter(str.strip, shown)])
