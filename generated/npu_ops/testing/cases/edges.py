"""Variations of a valid call's choices that go to the edges, which random draws seldom reach."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from ...runtime.contracts.calls import Sample
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.placement import Arrangement
from .case import Case
from .changes import at_and_beside, tensor_lists, with_rank
from .choices import Axis, Choice, ChoiceKind, Choices, ShapeSource, axes, own_shape, sizes_of

HIGHEST_RANK = 9  # one more than CANN's kernels take
LONG_AXIS = 64  # random draws give none that is longer
MAX_CHUNK = 64  # the greatest constant that is tried as the length of a list
_MAX_PAIRED_AXES = 8
_EVERY_AXIS = 0xFF


def empty_variations(contract: Contract, case: Case) -> Iterator[Choices]:
    """Each axis empty: alone, with whatever may broadcast doing so, and against an axis of size 1."""
    choices = case.choices
    broadcasting: Choices = {choice: _EVERY_AXIS for choice in choices if choice.kind is ChoiceKind.UNIT_AXES}
    for axis in axes(choices):
        yield axis.resized(choices, 0)
        if broadcasting:
            yield axis.resized(choices, 0) | broadcasting
    own = _with_own_shapes(contract, case)
    for first, second in itertools.permutations(axes(own)[:_MAX_PAIRED_AXES], 2):
        if first.choice != second.choice:
            yield first.resized(second.resized(own, 1), 0)


def broadcast_variations(contract: Contract, case: Case) -> Iterator[Choices]:
    """Each axis of size 1 while the others keep theirs."""
    own = _with_own_shapes(contract, case)
    for axis in axes(own):
        yield axis.resized(own, 1)


def boundary_variations(choices: Choices, limits: Iterable[int]) -> Iterator[Choices]:
    """Each size and int at, and next to, the numbers that the contract compares with. Then each shape in each rank."""
    near = sorted(set(at_and_beside(limits)))
    for axis in axes(choices):
        # A tensor with one very long axis is small enough to test only if its other axes are short.
        small = _with_other_axes_short(choices, axis)
        for size in near:
            if size >= 0:
                yield axis.resized(choices, size)
            if size > LONG_AXIS:
                yield axis.resized(small, size)
    for choice, value in choices.items():
        if choice.kind is ChoiceKind.VALUE and type(value) is int:
            yield from (choices | {choice: number} for number in near)
        elif choice.kind is ChoiceKind.SIZES:
            yield from (choices | {choice: with_rank(sizes_of(value), rank)} for rank in range(HIGHEST_RANK + 1))


def length_variations(case: Case, limits: Iterable[int]) -> Iterator[Choices]:
    """The lists of tensors as long as each limit, one longer, and longer than twice that. Steps cut them at such."""
    lists = tensor_lists(case.args)
    if not lists:
        return
    usual = len(next(iter(lists.values())))
    chosen = [choice for choice in case.choices if choice.kind is ChoiceKind.LIST_LENGTH]
    # A `length` rule may read a dimension or an int.
    kinds = (ChoiceKind.LIST_LENGTH, ChoiceKind.SIZE, ChoiceKind.VALUE)
    equal = [choice for choice, value in case.choices.items() if choice.kind in kinds and value == usual]
    equal = [choice for choice in equal if type(case.choices[choice]) is int]
    lengths = {length for limit in limits if 2 < limit <= MAX_CHUNK for length in (limit, limit + 1, 2 * limit + 1)}
    # A list of numbers is drawn again, to fit the new length.
    kept = {
        choice: value
        for choice, value in case.choices.items()
        if not (choice.kind is ChoiceKind.VALUE and isinstance(value, tuple) and len(value) == usual)
    }
    for length in sorted(lengths):
        for group in dict.fromkeys([tuple(chosen), tuple(equal)]):
            if group:
                yield kept | dict.fromkeys(group, length)


def layout_variations(choices: Choices) -> Iterator[Choices]:
    """Each tensor in each layout while the others keep theirs, and all of them in one."""
    chosen = [choice for choice in choices if choice.kind is ChoiceKind.LAYOUT]
    # Only a tensor of rank 4 or 5 can be channels-last.
    runs = [choice for choice in choices if choice.kind is ChoiceKind.SIZES]
    bases = [choices, *(choices | dict.fromkeys(runs, (2, 3, 4, 2, 3)[:rank]) for rank in range(1, 6) if runs)]
    for layout in (None, *Arrangement):
        for base in bases if layout is Arrangement.CHANNELS_LAST else [choices]:
            yield base | dict.fromkeys(chosen, layout)
            yield from (base | {choice: layout} for choice in chosen)


def flag_variations(choices: Choices) -> Iterator[Choices]:
    """Each optional tensor and each bool the other way."""
    for choice, value in choices.items():
        if choice.kind in (ChoiceKind.ABSENT, ChoiceKind.VALUE) and isinstance(value, bool):
            yield choices | {choice: not value}


def _with_other_axes_short(choices: Choices, kept: Axis) -> Choices:
    for axis in axes(choices):
        if axis.position is not None and axis != kept:
            choices = axis.resized(choices, 2)
    return choices


def _with_own_shapes(contract: Contract, case: Case) -> Choices:
    """The same call, but each tensor that took its shape from the first one has sizes of its own."""
    own = dict(case.choices)
    for declared, value in zip(contract.inputs, case.args, strict=True):
        source = Choice(ChoiceKind.SHAPE_SOURCE, declared.name)
        if source in own and isinstance(value, Sample):
            own[source] = ShapeSource.OWN
            own[own_shape(declared.name)] = value.shape
    return own
