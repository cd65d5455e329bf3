"""Calls near a given one: towards the rules' constants, to find a change, or simpler, to show it."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from random import Random

from opspec.runtime.contracts.calls import Sample
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.errors import SpecError
from opspec.runtime.contracts.placement import Arrangement
from opspec.runtime.contracts.signature import REQUIRED, Argument
from opspec.testing.cases.case import Case
from opspec.testing.cases.choices import ChoiceKind, Choices, sizes_of
from opspec.testing.cases.picks import DRAW_ERRORS, Picker

RANDOM_CALLS = 100  # from each contract, besides those that cover its branches
_MAX_RANK = 11


def _with(args: Sequence[Argument], position: int, value: Argument) -> list[Argument]:
    return [*args[:position], value, *args[position + 1 :]]


def simpler_calls(contract: Contract, args: Sequence[Argument]) -> Iterator[list[Argument]]:
    """The call with a default restored, a tensor made plain, or an axis taken from every tensor that has it."""
    for position, (declared, value) in enumerate(zip(contract.inputs, args, strict=True)):
        if declared.default is not REQUIRED and value != declared.default:
            yield _with(args, position, declared.default)
        if isinstance(value, Sample) and (value.requires_grad or value.layout):
            yield _with(args, position, value.changed(requires_grad=False, layout=None))
    rank = max((value.ndim for value in args if isinstance(value, Sample)), default=0)
    if rank > 2:
        for axis in range(-rank, -1):
            yield [_without_axis(value, axis) for value in args]


def _without_axis(value: Argument, axis: int) -> Argument:
    """The axis counts from the end, and is not the last."""
    if isinstance(value, Sample) and value.ndim >= -axis:
        return value.changed(shape=value.shape[:axis] + value.shape[axis + 1 :])
    return value


def varied_calls(contract: Contract, case: Case, constants: Sequence[float]) -> Iterator[Sequence[Argument]]:
    """The call with each tensor laid out otherwise and each number moved beside the constants, then random calls."""
    near = list(dict.fromkeys(constant + step for constant in constants for step in (0, 1, -1)))
    whole = [number for number in near if isinstance(number, int)]
    for position, value in enumerate(case.args):
        others: Sequence[Argument] = ()
        if isinstance(value, Sample):
            others = [value.changed(format="NZ"), *(value.changed(layout=layout) for layout in Arrangement)]
        elif type(value) in (int, float):
            others = near
        elif isinstance(value, tuple) and value and type(value[0]) is int:
            others = [(number,) * len(value) for number in whole]
        yield from (_with(case.args, position, other) for other in others)

    random = Random(contract.name)

    def half_of_the_choices() -> Choices:
        return {key: value for key, value in case.choices.items() if random.random() < 0.5}

    resized = _resized(case.choices, [size for size in whole if size >= 0])
    for choices in itertools.chain(resized, (half_of_the_choices() for _ in range(RANDOM_CALLS))):
        with contextlib.suppress(SpecError, *DRAW_ERRORS):
            yield Picker(contract, random, choices).call(case.env)


def _resized(choices: Choices, sizes: Sequence[int]) -> Iterator[Choices]:
    """Each run of axes at each rank; then each dimension, and the ends of each run, at each size."""
    for rank, (key, value) in itertools.product(range(1, _MAX_RANK + 1), choices.items()):
        if key.kind is ChoiceKind.SIZES:
            yield choices | {key: ((2,) * rank + sizes_of(value))[-rank:]}
    for size, (key, value) in itertools.product(sizes, choices.items()):
        if key.kind is ChoiceKind.SIZE:
            yield choices | {key: size}
        elif key.kind is ChoiceKind.SIZES:
            shapes = [(*sizes_of(value)[:-1], size), (size, *sizes_of(value)[1:]), (size,)]
            yield from (choices | {key: shape} for shape in shapes)
