"""Variations of a valid call that go to the edges, which random draws seldom reach."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from ...runtime.contracts.calls import Sample
from ...runtime.contracts.contract import Contract
from .picks import Choices

MAX_AXES = 8  # that are varied in pairs
HIGHEST_RANK = 9  # one more than CANN's kernels take
_EVERY_AXIS = 0xFF


class Axis(NamedTuple):
    """One size among a call's choices."""

    key: tuple[str, str]
    position: int | None  # within a choice of several sizes

    def resized(self, choices: Choices, size: int) -> Choices:
        if self.position is None:
            return choices | {self.key: size}
        sizes = list(choices[self.key])
        sizes[self.position] = size
        return choices | {self.key: tuple(sizes)}


def _axes(choices: Choices) -> list[Axis]:
    axes = []
    for key, value in choices.items():
        if key[0] == "size":
            axes.append(Axis(key, None))
        elif key[0] == "sizes":
            axes += [Axis(key, position) for position in range(len(value))]
    return axes


def _with_own_shapes(contract: Contract, args: Sequence[Any], choices: Choices) -> Choices:
    """The same call, but each tensor that took its shape from the first one has sizes of its own."""
    own = dict(choices)
    for input, value in zip(contract.inputs, args, strict=True):
        if ("shape", input.name) in choices and isinstance(value, Sample):
            own["shape", input.name] = "own"
            own["sizes", f"{input.name}.shape"] = value.shape
    return own


def empty_variations(contract: Contract, args: Sequence[Any], choices: Choices) -> Iterator[Choices]:
    """Each axis empty: alone, with whatever may broadcast doing so, and against an axis of size 1."""
    broadcasting = {key: _EVERY_AXIS for key in choices if key[0] == "ones"}
    for axis in _axes(choices):
        yield axis.resized(choices, 0)
        if broadcasting:
            yield axis.resized(choices, 0) | broadcasting
    own = _with_own_shapes(contract, args, choices)
    for first, second in itertools.permutations(_axes(own)[:MAX_AXES], 2):
        if first.key != second.key:
            yield first.resized(second.resized(own, 1), 0)


def broadcast_variations(contract: Contract, args: Sequence[Any], choices: Choices) -> Iterator[Choices]:
    """Each axis of size 1 while the others keep theirs."""
    own = _with_own_shapes(contract, args, choices)
    for axis in _axes(own):
        yield axis.resized(own, 1)


def boundary_variations(choices: Choices, constants: Collection[int]) -> Iterator[Choices]:
    """Each size, rank and int at, and next to, the numbers that the contract compares with."""
    near = sorted({constant + step for constant in constants for step in (-1, 0, 1)})
    axes = _axes(choices)
    for axis in axes:
        small = choices
        for other in axes:
            if other.position is not None and other != axis:
                small = other.resized(small, 2)
        for size in near:
            if size >= 0:
                yield axis.resized(choices, size)
            # A tensor with one very long axis is small enough to test only if its other axes are short.
            if size > 64:
                yield axis.resized(small, size)
    for key, value in choices.items():
        if key[0] == "value" and type(value) is int:
            yield from (choices | {key: number} for number in near)
        elif key[0] == "sizes":
            for rank in range(HIGHEST_RANK + 1):
                padding = (1,) * (rank - len(value))
                yield choices | {key: (*padding, *value[max(len(value) - rank, 0) :])}


def flag_variations(choices: Choices) -> Iterator[Choices]:
    """Each optional tensor and each bool the other way."""
    for key, value in choices.items():
        if key[0] in ("absent", "value") and isinstance(value, bool):
            yield choices | {key: not value}
