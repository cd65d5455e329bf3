"""Shares pure work among this machine's cores."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, TypeVar

from opspec.host.progress import Progress

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST_PROCESSES = 32
_LARGEST_BATCH = 64
_MOST_BATCHES = 1000  # of that size. The numbers of all the batches must fit in a pipe
_FAILED = (EOFError, pickle.UnpicklingError)  # on reading the answers of a process that has
_KILL = 9  # SIGKILL

_children: list[int] = []  # A process that has any, or that is one, starts no more.


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def free_cores() -> int:
    can_fork = sys.platform == "linux" and threading.active_count() == 1  # It is not safe otherwise.
    return cores() if can_fork and not _children else 1


def together(here: Callable[[], Item], elsewhere: Callable[[], Answer]) -> tuple[Item, Answer]:
    """Both results. The second is worked out in another process meanwhile, if a core is free."""
    if free_cores() < 2:
        return here(), elsewhere()
    with contextlib.ExitStack() as cleanup:
        pipe = _forked(elsewhere, cleanup)
        own = here()
        with contextlib.suppress(*_FAILED):
            return own, pickle.load(pipe)
    return own, elsewhere()  # Its error can be raised here.


def map_on_cores(
    work: Callable[[Item], Answer], items: Sequence[Item], least_share: int, title: str = "Working"
) -> list[Answer]:
    """`work` of each item, in order."""
    return map_batches(lambda batch: [work(item) for item in batch], items, least_share, title)


def map_batches(
    work: Callable[[Sequence[Item]], list[Answer]], items: Sequence[Item], least_share: int, title: str
) -> list[Answer]:
    """`work` answers for each item of a batch. A process must have `least_share` items, to repay its start.

    The other processes are forked, so only the answers are pickled. The batches of one that fails are done again here,
    where its error can be raised.
    """
    count = max(1, min(free_cores(), len(items) // least_share, _MOST_PROCESSES))
    batches = list(_batches(len(items), count))
    answers: dict[int, list[Answer]] = {}
    with contextlib.ExitStack() as cleanup:
        queue = _Queue(range(count, len(batches)), cleanup) if count > 1 else None

        def share(process: int) -> dict[int, list[Answer]]:
            assert queue is not None
            return {number: work(items[batches[number]]) for number in queue.starting_with(process)}

        pipes = [_forked(functools.partial(share, process), cleanup) for process in range(1, count)]
        progress = cleanup.enter_context(Progress())
        for number in queue.starting_with(0) if queue else range(len(batches)):
            progress.show(f"{title}: {batches[number].start} of {len(items)}")
            answers[number] = work(items[batches[number]])
        for pipe in pipes:
            with contextlib.suppress(*_FAILED):
                answers |= pickle.load(pipe)
    return [answer for number, batch in enumerate(batches) for answer in answers.get(number) or work(items[batch])]


def _batches(length: int, processes: int) -> Iterator[slice]:
    """They get smaller, so that the processes end together."""
    largest = max(_LARGEST_BATCH, length // _MOST_BATCHES)
    start = 0
    while start < length:
        size = largest if processes == 1 else max(1, min(largest, (length - start) // (2 * processes)))
        yield slice(start, start + size)
        start += size


class _Queue:
    """The numbers of the batches that no process has taken yet, in a pipe that they all read."""

    def __init__(self, numbers: range, cleanup: contextlib.ExitStack) -> None:
        self._reader, writer = os.pipe()
        cleanup.callback(os.close, self._reader)
        os.write(writer, b"".join(number.to_bytes(2, "big") for number in numbers))
        os.close(writer)

    def starting_with(self, first: int) -> Iterator[int]:
        yield first
        while number := os.read(self._reader, 2):
            yield int.from_bytes(number, "big")


def _forked(work: Callable[[], object], cleanup: contextlib.ExitStack) -> BinaryIO:
    """The pipe on which a new process sends its result. `multiprocessing` takes too long to import."""
    reader, writer = os.pipe()
    pipe = cleanup.enter_context(os.fdopen(reader, "rb"))
    with os.fdopen(writer, "wb") as sender:
        pid = os.fork()
        _children.append(pid)
        if pid == 0:
            try:
                pipe.close()
                sender.write(pickle.dumps(work()))
                sender.close()
            finally:
                os._exit(0)
    cleanup.callback(_end, pid)
    return pipe


def _end(pid: int) -> None:
    _children.remove(pid)
    with contextlib.suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, none is left to end
        os.kill(pid, _KILL)
        os.waitpid(pid, 0)
