"""Shares pure work among this machine's cores."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from opspec.host.progress import Progress, counting

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_on_cores(
    work: Callable[[Item], Answer], items: Sequence[Item], least_share: int, title: str = "Working"
) -> list[Answer]:
    """`work` of each item, in order. A process takes at least `least_share` items, so that it repays its start.

    The other processes are forked, so only the answers are pickled. The share of one that fails is done again here,
    where its error can be raised.
    """
    count = min(cores(), len(items) // least_share)
    if count < 2 or sys.platform != "linux" or threading.active_count() > 1:  # Forking is not safe in the last two.
        return [work(item) for item in counting(items, title)]
    import multiprocessing

    def answer(share: Sequence[Item], pipe: Connection) -> None:
        with contextlib.suppress(Exception, KeyboardInterrupt):
            pipe.send([work(item) for item in share])

    context = multiprocessing.get_context("fork")
    # Neighbours tend to be alike in size, so the items are dealt out in turn.
    own, *others = [items[start::count] for start in range(count)]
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
        shares: list[list[Answer]] = [[]]
        progress = cleanup.enter_context(Progress())
        for done, item in enumerate(own):
            progress.show(f"{title}: about {done * count} of {len(items)}")
            shares[0].append(work(item))
        for share, pipe in zip(others, pipes, strict=True):
            try:
                shares.append(pipe.recv())
            except EOFError:
                shares.append([work(item) for item in share])
    return [shares[position % count][position // count] for position in range(len(items))]
