"""The limits that keep a rule from taking unbounded memory or time. OpSpecRules.h has those on lists and ints too."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ParamSpec, TypeVar

from .errors import WorkError

MAX_ITEMS = 65536  # in a list
MAX_STEPS = 4 * MAX_ITEMS  # turns of loops and calls of functions, in one evaluation
MAX_SECONDS = 5  # of CPU time. It stops the few steps that each do very much, such as searching a long list.
SHORT = 64  # a list of this length, or this many steps, costs too little to watch
_ITEMS_PER_STEP = 64

Item = TypeVar("Item")
Result = TypeVar("Result")
Params = ParamSpec("Params")


class _Meter(threading.local):
    """What the evaluation that is running on this thread has used."""

    name: str | None = None  # of the op or kernel whose rules are running
    steps = 0
    deadline: float | None = None


_meter = _Meter()


def metered(name: str, rules: Callable[Params, Result]) -> Callable[Params, Result]:
    """The function, with a budget of work for each call. One that runs inside another shares the outer budget."""

    @functools.wraps(rules)
    def run(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        if _meter.name is not None:
            return rules(*args, **kwargs)
        _meter.name = name
        try:
            return rules(*args, **kwargs)
        finally:
            _meter.name = None
            if _meter.steps:
                _meter.steps = 0
                _meter.deadline = None

    return run


def spend(count: int = 1) -> None:
    """Counts steps against the running evaluation's budget, if there is one."""
    if _meter.name is None:
        return
    _meter.steps = spent = _meter.steps + count
    if spent <= SHORT:
        return
    if spent > MAX_STEPS:
        raise WorkError(f"{_meter.name}: the rules take more than the limit of {MAX_STEPS} steps for this call")
    if _meter.deadline is None:
        _meter.deadline = time.thread_time() + MAX_SECONDS
    elif time.thread_time() > _meter.deadline:
        raise WorkError(f"{_meter.name}: the rules take more than the limit of {MAX_SECONDS} seconds for this call")


def each(items: Sequence[Item]) -> Iterable[Item]:
    """The items for a loop, at a step apiece."""
    if len(items) > SHORT:
        return _one_by_one(items)
    spend(len(items))
    return items


def _one_by_one(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        spend()
        yield item


def counted(items: tuple[Item, ...]) -> tuple[Item, ...]:
    """A list that has just been copied."""
    reserve(len(items))
    return items


def check_length(count: int) -> None:
    if count > MAX_ITEMS:
        raise ValueError(f"a rule builds a list of more than {MAX_ITEMS} items")


def reserve(count: int) -> None:
    """Comes before a list of this length is built."""
    if count > SHORT:
        check_length(count)
        spend(count // _ITEMS_PER_STEP)
