"""The choices that make up a drawn call.

They are remembered by name, so that a call can be drawn again with a few of them changed, and still fit the spec.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import auto
from typing import NamedTuple

from ...runtime.backports import StrEnum
from ...runtime.contracts.signature import Argument, items_of
from ...runtime.contracts.tensor import Shape
from .changes import replaced


class ChoiceKind(StrEnum):
    SIZE = auto()  # of a named dimension
    SIZES = auto()  # of a `...name`, or of a tensor whose shape the spec leaves free
    VALUE = auto()  # of an input that is no tensor
    MODE = auto()  # the same, where the input lists its `values`
    ABSENT = auto()  # whether an optional tensor is left out
    DTYPE = auto()
    FIRST_DTYPE = auto()  # whether a tensor takes the dtype of the first one
    SHAPE_SOURCE = auto()  # a `ShapeSource`
    DROPPED_AXES = auto()  # how many leading axes a tensor that broadcasts lacks
    UNIT_AXES = auto()  # a bit for each axis on which it has the size 1
    CPU_SCALAR = auto()
    NUMBER = auto()  # the Python number that stands for a CPU scalar, if one does
    ELEMENTS = auto()  # the seed of the values of a tensor that the steps read
    SAMPLED = auto()  # the values that a tensor has in a sample launch. It is never made at random, nor is the next
    FORMAT = auto()
    REQUIRES_GRAD = auto()
    LAYOUT = auto()
    LIST_LENGTH = auto()
    ITEM_SHAPES = auto()  # an `ItemShapes`
    TARGET = auto()  # a `Target`


class ShapeSource(StrEnum):
    """Where a tensor gets a shape that the spec leaves free. All but `OWN` take it from the first tensor."""

    SAME = auto()
    LAST_AXIS = auto()
    SECOND_AXIS = auto()
    TRANSPOSED = auto()
    OWN = auto()


class ItemShapes(StrEnum):
    """How the tensors of a list differ from its first, where the spec leaves their shapes free."""

    SAME = auto()
    FIRST_AXIS = auto()
    LAST_AXIS = auto()
    OWN = auto()


class Target(StrEnum):
    """What is passed as an out= argument."""

    FITTING = auto()
    EMPTY = auto()
    OVERSIZED = auto()
    STRIDED = auto()
    INPUT = auto()


class Choice(NamedTuple):
    """A named tuple, since the search makes and hashes very many."""

    kind: ChoiceKind
    name: str  # of an input or a dimension


class ChoicesOf:
    """The choices that go by one name. Make it with `choices_of`, since a search asks for them very often."""

    def __init__(self, name: str) -> None:
        self.size = Choice(ChoiceKind.SIZE, name)
        self.sizes = Choice(ChoiceKind.SIZES, name)
        self.value = Choice(ChoiceKind.VALUE, name)
        self.mode = Choice(ChoiceKind.MODE, name)
        self.absent = Choice(ChoiceKind.ABSENT, name)
        self.dtype = Choice(ChoiceKind.DTYPE, name)
        self.first_dtype = Choice(ChoiceKind.FIRST_DTYPE, name)
        self.shape_source = Choice(ChoiceKind.SHAPE_SOURCE, name)
        self.dropped_axes = Choice(ChoiceKind.DROPPED_AXES, name)
        self.unit_axes = Choice(ChoiceKind.UNIT_AXES, name)
        self.cpu_scalar = Choice(ChoiceKind.CPU_SCALAR, name)
        self.number = Choice(ChoiceKind.NUMBER, name)
        self.elements = Choice(ChoiceKind.ELEMENTS, name)
        self.sampled = Choice(ChoiceKind.SAMPLED, name)
        self.format = Choice(ChoiceKind.FORMAT, name)
        self.requires_grad = Choice(ChoiceKind.REQUIRES_GRAD, name)
        self.layout = Choice(ChoiceKind.LAYOUT, name)
        self.list_length = Choice(ChoiceKind.LIST_LENGTH, name)
        self.item_shapes = Choice(ChoiceKind.ITEM_SHAPES, name)
        self.target = Choice(ChoiceKind.TARGET, name)


choices_of = functools.cache(ChoicesOf)

Choices = dict[Choice, Argument]

SIZE_KINDS = frozenset([ChoiceKind.SIZE, ChoiceKind.SIZES])
DISTINCT_ITEMS = 5  # no usual size of a chunk is a multiple of it

_SIMPLEST: dict[ChoiceKind, Argument] = {
    ChoiceKind.LAYOUT: None,
    ChoiceKind.REQUIRES_GRAD: False,
    ChoiceKind.ABSENT: True,
    ChoiceKind.FIRST_DTYPE: True,
    ChoiceKind.TARGET: Target.FITTING,
    ChoiceKind.ITEM_SHAPES: ItemShapes.SAME,
}


@dataclass(frozen=True)
class Axis:
    """One size among a call's choices."""

    choice: Choice
    position: int | None  # within a choice of several sizes

    @property
    def name(self) -> str:
        return self.choice.name if self.position is None else f"{self.choice.name}[{self.position}]"

    def size(self, choices: Choices) -> int:
        return sizes_of(choices[self.choice])[self.position or 0]

    def resized(self, choices: Choices, size: int) -> Choices:
        if self.position is None:
            return choices | {self.choice: size}
        return choices | {self.choice: replaced(sizes_of(choices[self.choice]), self.position, size)}


def sizes_of(chosen: Argument) -> Shape:
    """The sizes in what was chosen, be that one or several."""
    return tuple([item for item in items_of(chosen) if isinstance(item, int)])


def is_wide(choices: Choices) -> bool:
    """Whether the call has so many inputs that forgetting a share of its choices seldom leaves it valid."""
    return len({choice.name for choice in choices if choice.kind is not ChoiceKind.SIZE}) > 20


@functools.cache
def own_shape(tensor: str) -> Choice:
    return Choice(ChoiceKind.SIZES, f"{tensor}.shape")


def item_name(tensors: str, index: int) -> str:
    """The name under which an item of a list has its choices. A long list repeats those of its first few."""
    index %= DISTINCT_ITEMS
    return f"{tensors}[{index}]" if index else tensors


def axes(choices: Choices, size_inputs: Collection[str] = ()) -> list[Axis]:
    """Every size that was chosen. The values of the `size_inputs` count as sizes too."""
    found = []
    for choice, value in choices.items():
        is_size_input = choice.kind is ChoiceKind.VALUE and choice.name in size_inputs
        if choice.kind not in SIZE_KINDS and not is_size_input:
            continue
        if isinstance(value, tuple):
            found += [Axis(choice, position) for position in range(len(value))]
        elif value is not None:
            found.append(Axis(choice, None))
    return found


def without_axes(choices: Choices) -> list[str]:
    """The `...names` and free shapes that stand for no axis."""
    return [choice.name for choice, value in choices.items() if choice.kind is ChoiceKind.SIZES and not value]


def map_sizes(choices: Choices, change: Callable[[int], int]) -> Choices:
    changed = dict(choices)
    for choice, value in choices.items():
        if choice.kind in SIZE_KINDS and value is not None:
            sizes = tuple(map(change, sizes_of(value)))
            changed[choice] = sizes if isinstance(value, tuple) else sizes[0]
    return changed


def simpler(choices: Choices) -> Iterator[Choices]:
    """The same choices, with one of them made smaller or plainer."""
    for choice, value in choices.items():
        for option in _simpler_values(choice.kind, value):
            if option != value:
                yield choices | {choice: option}


def _simpler_values(kind: ChoiceKind, value: Argument) -> Iterator[Argument]:
    if kind in _SIMPLEST:
        yield _SIMPLEST[kind]
    elif kind in (ChoiceKind.SIZE, ChoiceKind.LIST_LENGTH):
        (old,) = sizes_of(value)
        yield from (size for size in (1, 2, old // 2) if 0 < size < old)
    elif kind is ChoiceKind.SIZES:
        shape = sizes_of(value)
        yield from ((), shape[1:], shape[:-1])
        for position, old in enumerate(shape):
            yield from (replaced(shape, position, size) for size in (1, 2) if size < old)
