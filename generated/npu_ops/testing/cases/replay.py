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
from .choices import DISTINCT_ITEMS, Choice, ChoiceKind, Choices, ItemShapes, ShapeSource, item_name, own_shape
from .picks import DRAW_ERRORS

_MAX_ATTEMPTS = 3000


def choices_for(contract: Contract, env: Env, args: Sequence[Argument]) -> Choices:
    """Choices that draw a call like this one, as far as they can be found. Its tensors get their `bounds`."""
    given = {declared.name: value for declared, value in zip(contract.inputs, args, strict=False)}
    replay = _Replay(given, keeps_layouts=contract.reads_strides)
    for _ in range(_MAX_ATTEMPTS):
        with contextlib.suppress(*DRAW_ERRORS):
            contract.draw(env, replay)
            break
        if not replay.start_again():
            break
    return replay.choices


def choices_of_tensors(name: str, given: Argument, *, keeps_layouts: bool) -> Choices:
    """Those that draw one input as it is given: a tensor, a list of them, or None."""
    choices: Choices = {Choice(ChoiceKind.ABSENT, name): given is None}
    if isinstance(given, Sample):
        choices[Choice(ChoiceKind.DTYPE, name)] = given.dtype
        choices[Choice(ChoiceKind.FIRST_DTYPE, name)] = False
        choices[Choice(ChoiceKind.SHAPE_SOURCE, name)] = ShapeSource.OWN
        choices[own_shape(name)] = given.shape
        if keeps_layouts:
            choices[Choice(ChoiceKind.LAYOUT, name)] = given.layout
    elif isinstance(given, tuple):
        are_alike = len({item.shape for item in samples([given])}) == 1
        choices[Choice(ChoiceKind.LIST_LENGTH, name)] = len(given)
        choices[Choice(ChoiceKind.ITEM_SHAPES, name)] = ItemShapes.SAME if are_alike else ItemShapes.OWN
        for index, item in enumerate(given[:DISTINCT_ITEMS]):
            choices |= choices_of_tensors(item_name(name, index), item, keeps_layouts=keeps_layouts)
    return choices


class _Guess(int):
    """A size that knows its dimension, so that a shape in which it stands unchanged tells the right value."""

    dimension: str


class _Replay:
    """A `Pick` that answers with a given call. It must guess each dimension, among the sizes that the call has."""

    def __init__(self, given: dict[str, Argument], *, keeps_layouts: bool) -> None:
        self.choices: Choices = {}
        self._given = given
        self._keeps_layouts = keeps_layouts
        self._settled: dict[str, int] = {}  # the dimensions that were read from a tensor
        self._has_settled_more = False
        self._guesses: list[int] = []  # the options to take for the other dimensions, in order
        self._option_counts: list[int] = []  # of each of those that has been asked for
        shapes = [sample.shape for sample in samples(given.values())]
        sizes = {size // part for shape in shapes for size in shape for part in (1, 2, 4, 8)}
        self._sizes = sorted(sizes | {value for value in given.values() if type(value) is int}, reverse=True) or [0]
        self._runs = sorted({run for shape in shapes for run in _runs_of_axes(shape)}, reverse=True) or [()]

    def start_again(self) -> bool:
        """Backtracks to the last dimension that has an untried option, unless none has."""
        counts, self._option_counts = self._option_counts, []
        if self._has_settled_more:
            self._has_settled_more = False
            self._guesses = []
            return True
        for position in reversed(range(len(counts))):
            if self._guesses[position] + 1 < counts[position]:
                self._guesses = [*self._guesses[:position], self._guesses[position] + 1]
                return True
        return False

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        if self._all_absent(of):
            return 0
        choice = Choice(ChoiceKind.SIZE, name)
        if name in self._settled:
            self.choices[choice] = self._settled[name]
            return self._settled[name]
        guess = _Guess(self._sizes[self._guess(len(self._sizes))])
        guess.dimension = name
        self.choices[choice] = int(guess)
        return guess

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape:
        if self._all_absent(of):
            return ()
        run = self._runs[self._guess(len(self._runs))]
        self.choices[Choice(ChoiceKind.SIZES, name)] = run
        return run

    def value(self, name: str, *, values: Sequence[Argument] = (), **_: object) -> Argument:
        self.choices[Choice(ChoiceKind.MODE if values else ChoiceKind.VALUE, name)] = self._given[name]
        return self._given[name]

    def tensor(
        self, name: str, *, shape: Shape | None = None, min: float | None = None, max: float | None = None, **_: object
    ) -> Sample | tuple[Sample | None, ...] | None:
        given = self._given[name]
        self.choices[Choice(ChoiceKind.ABSENT, name)] = given is None
        for sample in samples([given]):
            if shape is not None and not sample.is_cpu_scalar:
                self._hold_to_shape(sample, shape)
            sample.bounds = (min, max)
        self.choices |= choices_of_tensors(name, given, keeps_layouts=self._keeps_layouts)
        if isinstance(given, tuple):
            return tuple(item if isinstance(item, Sample) else None for item in given)
        return given if isinstance(given, Sample) else None

    def _hold_to_shape(self, sample: Sample, shape: Shape) -> None:
        if len(shape) == sample.ndim:
            for guess, size in zip(shape, sample.shape, strict=True):
                if isinstance(guess, _Guess) and guess.dimension not in self._settled:
                    self._settled[guess.dimension] = size
                    self._has_settled_more = True
        if tuple(shape) != sample.shape:
            raise ValueError("the tensor has another shape")

    def _all_absent(self, names: Sequence[str]) -> bool:
        return bool(names) and all(self._given[name] is None for name in names)

    def _guess(self, option_count: int) -> int:
        position = len(self._option_counts)
        self._option_counts.append(option_count)
        if position == len(self._guesses):
            self._guesses.append(0)
        return self._guesses[position]


def _runs_of_axes(shape: Shape) -> Iterator[Shape]:
    for start, end in itertools.combinations_with_replacement(range(len(shape) + 1), 2):
        yield shape[start:end]
