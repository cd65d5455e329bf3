"""Shares pure work among this machine's cores."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_on_cores(work: Callable[[Item], Answer], items: Sequence[Item], least_share: int) -> list[Answer]:
    """`work` of each item, in order. A process takes at least `least_share` items, so that it repays its start.

    The other processes are forked, so only the answers are pickled. The share of one that fails is done again here,
    where its error can be raised.
    """
    count = min(cores(), len(items) // least_share)
    if count < 2 or sys.platform != "linux" or threading.active_count() > 1:  # Forking is not safe in the last two.
        return [work(item) for item in items]
    import multiprocessing

    def answer(share: Sequence[Item], pipe: Connection) -> None:
        with contextlib.suppress(Exception, KeyboardInterrupt):
            pipe.send([work(item) for item in share])

    context = multiprocessing.get_context("fork")
    bounds = [len(items) * index // count for index in range(count + 1)]
    own, *others = [items[start:end] for start, end in itertools.pairwise(bounds)]
    with contextlib.ExitStack() as cleanup:
        pipes = []
        for share in others:
            receiver, sender = context.Pipe(duplex=False)
            pipes.append(cleanup.enter_context(receiver))
            with sender:
                child = context.Process(target=answer, args=(share, sender))
                child.start()
            cleanup.callback(child.join)
            cleanup.callback(child.kill)
        answers = [work(item) for item in own]
        for share, pipe in zip(others, pipes, strict=True):
            try:
                answers += pipe.recv()
            except EOFError:
                answers += [work(item) for item in share]
    return answers
