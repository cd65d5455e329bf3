"""Keeps drawn cases between runs. Drawing takes as long as running them, and each tier asks for the same ones."""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ....target.env import Env
from ...cases.case import Case

_PACKAGE = Path(__file__).parents[3]


class CaseStore:
    """A file for each form and set of environments. It counts only while no code of the package has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        stamp = hashlib.sha256(torch.__version__.encode())
        for path in sorted(_PACKAGE.rglob("*.py")):
            stamp.update(f"{path}\0".encode() + path.read_bytes())
        self._stamp = stamp.hexdigest().encode()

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
