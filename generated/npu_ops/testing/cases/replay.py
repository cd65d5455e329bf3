"""Finds the choices behind a call that was given and not drawn, such as an example of the spec's."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.signature import Argument
from ...runtime.contracts.tensor import Shape
from ...target.env import Env
from .choices import Choice, ChoiceKind, Choices, ShapeSource, own_shape
from .picks import DRAW_ERRORS

_MAX_ATTEMPTS = 3000


def choices_for(contract: Contract, env: Env, args: Sequence[Argument]) -> Choices:
    """Choices that draw a call like this one, as far as they can be found. Its tensors get their `bounds`."""
    given = {declared.name: value for declared, value in zip(contract.inputs, args, strict=False)}
    guesses: list[int] = []
    for _ in range(_MAX_ATTEMPTS):
        replay = _Replay(given, guesses)
        with contextlib.suppress(*DRAW_ERRORS):
            contract.draw(env, replay)
            break
        guesses = replay.next_guesses()
        if not guesses:
            break
    return replay.choices


class _Replay:
    """A `Pick` that answers with a given call. It must guess each dimension, among the sizes that the call has."""

    def __init__(self, given: dict[str, Argument], guesses: list[int]) -> None:
        """`guesses` are the options to take for the first dimensions. Any others get their first option."""
        self.choices: Choices = {}
        self._given = given
        self._guesses = list(guesses)
        self._option_counts: list[int] = []  # of each dimension that has been asked for
        shapes = [sample.shape for sample in samples(given.values())]
        sizes = {size // part for shape in shapes for size in shape for part in (1, 2, 4, 8)}
        self._sizes = sorted(sizes | {value for value in given.values() if type(value) is int}, reverse=True)
        self._runs = sorted({run for shape in shapes for run in _runs_of_axes(shape)}, reverse=True)

    def next_guesses(self) -> list[int]:
        """Backtracks to the last dimension that has an untried option. It is empty if none has."""
        for position in reversed(range(len(self._option_counts))):
            if self._guesses[position] + 1 < self._option_counts[position]:
                return [*self._guesses[:position], self._guesses[position] + 1]
        return []

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        size = self._sizes[self._guess(len(self._sizes))]
        self.choices[Choice(ChoiceKind.SIZE, name)] = size
        return size

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape:
        run = self._runs[self._guess(len(self._runs))]
        self.choices[Choice(ChoiceKind.SIZES, name)] = run
        return run

    def value(self, name: str, *, values: Sequence[Argument] = (), **_: object) -> Argument:
        self.choices[Choice(ChoiceKind.MODE if values else ChoiceKind.VALUE, name)] = self._given[name]
        return self._given[name]

    def tensor(
        self, name: str, *, shape: Shape | None = None, min: float | None = None, max: float | None = None, **_: object
    ) -> Sample | tuple[Sample, ...] | None:
        given = self._given[name]
        self.choices[Choice(ChoiceKind.ABSENT, name)] = given is None
        for sample in samples([given]):
            if shape is not None and tuple(shape) != sample.shape and not sample.is_cpu_scalar:
                raise ValueError(f"{name} has another shape")
            sample.bounds = (min, max)
            self.choices[Choice(ChoiceKind.DTYPE, name)] = sample.dtype
            self.choices[Choice(ChoiceKind.FIRST_DTYPE, name)] = False
            self.choices[Choice(ChoiceKind.SHAPE_SOURCE, name)] = ShapeSource.OWN
            self.choices[own_shape(name)] = sample.shape
        return given if given is None or isinstance(given, Sample) else tuple(samples([given]))

    def _guess(self, option_count: int) -> int:
        position = len(self._option_counts)
        self._option_counts.append(option_count)
        if position == len(self._guesses):
            self._guesses.append(0)
        return self._guesses[position]


def _runs_of_axes(shape: Shape) -> Iterator[Shape]:
    for start, end in itertools.combinations_with_replacement(range(len(shape) + 1), 2):
        yield shape[start:end]
