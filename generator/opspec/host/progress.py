"""Shows on standard error how far long work has got. Work that ends soon shows nothing."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_TERMINAL_DELAY = 0.5  # seconds before the first line
_TERMINAL_PAUSE = 0.1  # between two lines
_LOG_PAUSE = 30.0


class Progress:
    """On a terminal it is one line, which is rewritten and at the end erased. A log gets a line now and then."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._due = time.monotonic() + (_TERMINAL_DELAY if self._on_terminal else _LOG_PAUSE)
        self._width = 0  # of the line that the terminal shows

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *error: object) -> None:
        if self._width:
            self._rewrite("")

    def show(self, text: str) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        if self._on_terminal:
            self._rewrite(text)
            self._due = now + _TERMINAL_PAUSE
        else:
            print(text, file=sys.stderr, flush=True)
            self._due = now + _LOG_PAUSE

    def _rewrite(self, text: str) -> None:
        # A line that wrapped could not be rewritten.
        if columns := os.get_terminal_size(sys.stderr.fileno()).columns:
            text = text[: columns - 1]
        print(text.ljust(self._width), end="\r", file=sys.stderr, flush=True)
        self._width = len(text)


def counting(items: Collection[Item], work: str) -> Iterator[Item]:
    """The items, with a line such as `Importing: 120 of 1475` while the caller goes through them."""
    with Progress() as progress:
        for done, item in enumerate(items):
            progress.show(f"{work}: {done} of {len(items)}")
            yield item
