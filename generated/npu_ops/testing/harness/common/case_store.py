"""Keeps drawn cases between runs. Drawing takes as long as running them, and each tier asks for the same ones."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ....target.env import Env
from ...cases.case import Case

_PACKAGE = Path(__file__).parents[3]


class CaseStore:
    """A file for each form and set of environments. It counts only while the code that drew it is the same."""

    def __init__(self, folder: Path, files: Iterable[str]) -> None:
        """`files` are the modules of one op and of all that it calls, by their paths under generated/."""
        self._folder = folder
        self._stamp = _stamp_of_the_harness() + _stamp_of(_PACKAGE.parent / name for name in files)

    def cases(self, form: str, envs: Sequence[Env], draw: Callable[[], list[Case]]) -> list[Case]:
        path = self._folder / hashlib.sha256(repr([form, *map(_in_order, envs)]).encode()).hexdigest()[:32]
        with _locked(path.with_suffix(".lock")):
            return self._stored_or_drawn(path, draw)

    def _stored_or_drawn(self, path: Path, draw: Callable[[], list[Case]]) -> list[Case]:
        with contextlib.suppress(OSError, zlib.error):
            stamp, _, packed = path.read_bytes().partition(b"\n")
            if stamp == self._stamp:
                stored: list[Case] = pickle.loads(zlib.decompress(packed))
                return stored
        drawn = draw()
        with contextlib.suppress(OSError):  # With no cache, the next run only takes longer.
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(self._stamp + b"\n" + zlib.compress(pickle.dumps(drawn), level=1))
            partial.replace(path)
        return drawn


@functools.cache
def _stamp_of_the_harness() -> bytes:
    modules = (path for folder in ("runtime", "target", "testing") for path in (_PACKAGE / folder).rglob("*.py"))
    return torch.__version__.encode() + _stamp_of(modules)


def _stamp_of(paths: Iterable[Path]) -> bytes:
    stamp = hashlib.sha256()
    for path in sorted(paths):
        stamp.update(f"{path}\0".encode() + path.read_bytes())
    return stamp.hexdigest().encode()


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The CPU's worker and the device's want the same cases at about the same time, and only one need draw them."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            if sys.platform != "win32":  # which has no device tier
                os.lockf(stack.enter_context(path.open("w")).fileno(), os.F_LOCK, 0)
        yield


def _in_order(env: Env) -> object:
    """A set prints in another order in each process."""
    return replace(env, missing=frozenset(), options=frozenset()), sorted(env.missing), sorted(env.options)
