"""What a valid call is like. The search keeps enough calls to have each trait, and pairs of the main ones."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import auto
from typing import NamedTuple

from ...runtime.backports import StrEnum
from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import Argument, Input, items_of
from ...runtime.contracts.tensor import Shape
from .changes import Args
from .choices import Choice, ChoiceKind, Choices

_COMPARED_TENSORS = 3  # whose shapes are set against one another
_FLAG_TYPES = (BaseType.BOOL, BaseType.STR, BaseType.SCALAR_TYPE, BaseType.MEMORY_FORMAT)


class TraitKind(StrEnum):
    FLAG = auto()
    DEGENERACY = auto()
    LEADING_DTYPES = auto()  # of the first two tensors
    ONLY_DTYPE = auto()
    BROADCAST = auto()
    MIXED_DTYPES = auto()
    EMPTY = auto()
    FIRST_AXIS_EMPTY = auto()
    INNER_AXIS_EMPTY = auto()
    LAST_AXIS_EMPTY = auto()
    UNIT_AXIS = auto()
    NO_AXES = auto()
    RANK = auto()
    DTYPE = auto()
    LAYOUT = auto()
    FORMAT = auto()
    CPU_SCALAR = auto()
    REQUIRES_GRAD = auto()
    TARGET = auto()
    SAME_AS = auto()
    LIST_LENGTH = auto()
    UNEQUAL_ITEMS = auto()
    ABSENT_ITEM = auto()
    NUMBER = auto()


class Trait(NamedTuple):
    """A named tuple, since the search makes and hashes very many."""

    kind: TraitKind
    subject: str = ""  # the input that has it, unless the call as a whole does
    value: Hashable = None


_trait = functools.cache(Trait)  # Finding a named tuple is several times quicker than making it.


@dataclass(frozen=True)
class Traits:
    flags: list[Trait]  # the value of each bool and mode, and whether each optional is there
    features: list[Trait]  # what makes the call as a whole awkward, such as an empty or a strided tensor
    details: list[Trait]

    def pairs(self) -> set[tuple[Trait, Trait]]:
        """Faults hide where two things meet: two flags, two features, or a flag and an empty tensor."""
        pairs = {*itertools.combinations(self.flags, 2), *itertools.combinations(self.features, 2)}
        empty = Trait(TraitKind.EMPTY)
        if empty in self.features:
            pairs |= {(empty, flag) for flag in self.flags}
        return pairs


def traits_of(contract: Contract, args: Args, choices: Choices) -> Traits:
    flags: list[Trait] = []
    details: list[Trait] = []
    tensors = samples(args)
    for declared, value in zip(contract.inputs, args, strict=True):
        name = declared.name
        if declared.type.base in _FLAG_TYPES or Choice(ChoiceKind.MODE, name) in choices:
            flags.append(Trait(TraitKind.FLAG, name, value))
        elif declared.type.optional:
            flags.append(Trait(TraitKind.FLAG, name, value is None))
        details += _details(declared, value, tensors, choices)

    dtypes = {tensor.dtype for tensor in tensors}
    stretches = _stretches(tuple(tensor.shape for tensor in tensors[:_COMPARED_TENSORS]))
    details.append(Trait(TraitKind.LEADING_DTYPES, value=frozenset(tensor.dtype for tensor in tensors[:2])))
    details.append(Trait(TraitKind.ONLY_DTYPE, value=tensors[0].dtype if len(dtypes) == 1 else None))
    details += stretches
    features = {
        TraitKind.EMPTY: any(0 in tensor.shape for tensor in tensors),
        TraitKind.BROADCAST: bool(stretches),
        TraitKind.LAYOUT: any(tensor.layout for tensor in tensors),
        TraitKind.MIXED_DTYPES: len(dtypes) > 1,
        TraitKind.NO_AXES: any(not tensor.shape for tensor in tensors),
        TraitKind.REQUIRES_GRAD: any(tensor.requires_grad for tensor in tensors),
        TraitKind.SAME_AS: any(tensor.same_as for tensor in tensors),
    }
    return Traits(flags, [_trait(kind) for kind, applies in features.items() if applies], details)


def _details(declared: Input, value: Argument, tensors: list[Sample], choices: Choices) -> Iterator[Trait]:
    name = declared.name
    if isinstance(value, tuple):
        yield _trait(TraitKind.LIST_LENGTH, name, min(len(value), 3))
        if declared.type.base is BaseType.TENSOR:
            yield _trait(TraitKind.UNEQUAL_ITEMS, name, len({tensor.shape for tensor in samples([value])}) > 1)
            yield _trait(TraitKind.ABSENT_ITEM, name, None in value)
    for item in items_of(value):
        if isinstance(item, Sample):
            yield from _of_shape(name, item.shape)
            yield _trait(TraitKind.DTYPE, name, item.dtype)
            yield _trait(TraitKind.LAYOUT, name, item.layout)
            yield _trait(TraitKind.FORMAT, name, item.format)
            yield _trait(TraitKind.CPU_SCALAR, name, item.is_cpu_scalar)
            yield _trait(TraitKind.NUMBER, name, item.dtype if item.is_number else None)
            yield _trait(TraitKind.REQUIRES_GRAD, name, item.requires_grad)
            yield _trait(TraitKind.MIXED_DTYPES, name, item.dtype != tensors[0].dtype)
            yield _trait(
                TraitKind.TARGET, name, choices.get(Choice(ChoiceKind.TARGET, name)) if declared.target else None
            )
            yield _trait(TraitKind.SAME_AS, name, item.same_as)
        elif isinstance(item, int | float):
            yield _trait(TraitKind.NUMBER, name, (type(item).__name__, item == declared.default, item < 0, item == 0))


@functools.lru_cache(maxsize=4096)
def _of_shape(name: str, shape: Shape) -> tuple[Trait, ...]:
    return (
        Trait(TraitKind.RANK, name, len(shape)),
        Trait(TraitKind.UNIT_AXIS, name, 1 in shape),
        Trait(TraitKind.EMPTY, name, 0 in shape),
        Trait(TraitKind.FIRST_AXIS_EMPTY, name, 0 in shape[:1]),
        Trait(TraitKind.LAST_AXIS_EMPTY, name, 0 in shape[-1:]),
        Trait(TraitKind.INNER_AXIS_EMPTY, name, 0 in shape[1:-1]),
    )


@functools.lru_cache(maxsize=4096)
def _stretches(shapes: tuple[Shape, ...]) -> tuple[Trait, ...]:
    """Each tensor that has a size of 1 where another has more or none, if their shapes broadcast."""
    found = []
    for (position, shape), (_, other) in itertools.permutations(enumerate(shapes), 2):
        sizes = list(zip(reversed(shape), reversed(other), strict=False))
        if not all(own == theirs or 1 in (own, theirs) for own, theirs in sizes):
            continue
        for own, theirs in sizes:
            if own == 1 and theirs != 1:
                found.append(Trait(TraitKind.BROADCAST, f"tensor {position}", theirs == 0))
    return tuple(found)
