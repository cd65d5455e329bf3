"""Shares pure work among this machine's cores. The other processes are forked, so only the answers are pickled."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from opspec.host.progress import Progress

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_BATCH = 64


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def free_cores() -> int:
    """One, in a process that is already sharing work with others."""
    if cores() < 2 or sys.platform != "linux" or threading.active_count() > 1:  # Forking is not safe in the last two.
        return 1
    import multiprocessing

    return 1 if multiprocessing.parent_process() or multiprocessing.active_children() else cores()


def together(here: Callable[[], Item], elsewhere: Callable[[], Answer]) -> tuple[Item, Answer]:
    """Both results. The second is worked out in another process meanwhile, if a core is free."""
    if free_cores() < 2:
        return here(), elsewhere()
    with _started(elsewhere) as result:
        return here(), result()


def map_on_cores(
    work: Callable[[Item], Answer], items: Sequence[Item], least_share: int, title: str = "Working"
) -> list[Answer]:
    """`work` of each item, in order."""
    return map_batches(lambda batch: [work(item) for item in batch], items, least_share, title)


def map_batches(
    work: Callable[[Sequence[Item]], list[Answer]], items: Sequence[Item], least_share: int, title: str
) -> list[Answer]:
    """`work` answers for each item of a batch. A process takes at least `least_share` items, to repay its start."""
    shares = len(items) // least_share
    count = min(free_cores(), shares) if shares > 1 else 1

    def answer(share: Sequence[Item], progress: Progress | None = None) -> list[Answer]:
        answers: list[Answer] = []
        for start in range(0, len(share), _BATCH):
            if progress:
                progress.show(f"{title}: about {start * count} of {len(items)}")
            answers += work(share[start : start + _BATCH])
        return answers

    # Neighbours tend to be alike in size, so the items are dealt out in turn.
    own, *others = [items[start::count] for start in range(count)]
    with contextlib.ExitStack() as cleanup:
        results = [cleanup.enter_context(_started(functools.partial(answer, share))) for share in others]
        answers = [answer(own, cleanup.enter_context(Progress())), *(result() for result in results)]
    return [answers[position % count][position // count] for position in range(len(items))]


@contextlib.contextmanager
def _started(work: Callable[[], Answer]) -> Iterator[Callable[[], Answer]]:
    """Gives what waits for the result. Work that fails is done again here, where its error can be raised."""
    import multiprocessing

    def send(pipe: Connection) -> None:
        with contextlib.suppress(Exception, KeyboardInterrupt):
            pipe.send(work())

    def result() -> Answer:
        with contextlib.suppress(EOFError):
            answer: Answer = receiver.recv()
            return answer
        return work()

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=send, args=(sender,))
    with receiver:
        with sender:
            child.start()
        try:
            yield result
        finally:
            child.kill()
            child.join()
