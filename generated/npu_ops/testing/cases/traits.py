"""What a valid call is like. The search keeps enough calls to have each trait, and pairs of the main ones."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterable
from enum import auto
from typing import NamedTuple

from ...runtime.backports import StrEnum
from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.placement import Arrangement
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import Argument, Input, Value
from ...runtime.contracts.tensor import Shape
from .changes import Args
from .choices import Choice, ChoiceKind, Choices
from .marks import Bits, Numbering, pairs_among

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
    kind: TraitKind
    subject: str = ""  # the input that has it, unless the call as a whole does
    value: Hashable = None


class _Part(NamedTuple):
    """The traits that one thing about a call gives it."""

    singles: Bits  # in the finder's `numbering`. The other two are in that of the traits which make pairs
    flags: Bits  # the value of each bool and mode, and whether each optional is there
    features: Bits  # what makes the call as a whole awkward, such as an empty or a strided tensor


_NO_TRAITS = _Part(0, 0, 0)


class TraitFinder:
    """For the calls of one form. Most of a call is like some earlier one, so each part is worked out once."""

    def __init__(self, inputs: tuple[Input, ...]) -> None:
        self.numbering = Numbering()
        self._paired = Numbering()
        self._empty = self._paired.bits(Trait(TraitKind.EMPTY))
        self._inputs = inputs
        self._modes = [Choice(ChoiceKind.MODE, declared.name) for declared in inputs]
        self._targets = [Choice(ChoiceKind.TARGET, declared.name) for declared in inputs]
        remembered = functools.lru_cache(maxsize=4096, typed=True)
        self._of_flag = remembered(self._flag)
        self._of_list = remembered(self._list)
        self._of_number = remembered(self._number)
        self._of_shape = remembered(self._shape)
        self._of_outline = remembered(self._outline)
        self._of_tensor = remembered(self._tensor)
        self._of_dtypes = remembered(self._dtypes)
        self._of_stretches = remembered(self._stretches)

    def find(self, args: Args, choices: Choices) -> tuple[Bits, Bits]:
        """The call's traits, and its pairs of them.

        Faults hide where two things meet: two flags, two features, or a flag and an empty tensor.
        """
        singles = flags = features = 0
        for part in self._parts(args, choices):
            singles |= part.singles
            flags |= part.flags
            features |= part.features
        return singles, pairs_among(flags | (features & self._empty)) | pairs_among(features)

    def _parts(self, args: Args, choices: Choices) -> list[_Part]:
        tensors = samples(args)
        dtypes = [tensor.dtype for tensor in tensors]
        shapes = [tensor.shape for tensor in tensors[:_COMPARED_TENSORS]]
        parts = [self._of_dtypes(len(set(dtypes)), *dtypes[:2]), self._of_stretches(*shapes)]
        for position, (declared, value) in enumerate(zip(self._inputs, args, strict=True)):
            name, kind = declared.name, declared.type
            if kind.base in _FLAG_TYPES or self._modes[position] in choices:
                parts.append(self._of_flag(name, value))
            elif kind.optional:
                parts.append(self._of_flag(name, value is None))
            if isinstance(value, tuple):
                shape_count = len({tensor.shape for tensor in samples([value])})
                parts.append(self._of_list(position, len(value), shape_count, None in value))
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, Sample):
                    tensor = self._of_tensor(
                        name,
                        item.dtype,
                        dtypes[0],
                        item.layout,
                        item.format,
                        item.is_cpu_scalar,
                        item.is_number,
                        item.requires_grad,
                        choices.get(self._targets[position]) if declared.target else None,
                        item.same_as,
                    )
                    parts += tensor, self._of_shape(name, item.shape)
                elif item is not None:
                    parts.append(self._of_number(position, item))
        return parts

    def _part(self, traits: Iterable[Trait], features: dict[TraitKind, bool] | None = None) -> _Part:
        present = [Trait(kind) for kind, applies in (features or {}).items() if applies]
        return _Part(self.numbering.bits(*traits), 0, self._paired.bits(*present))

    def _flag(self, name: str, value: Argument) -> _Part:
        flag = Trait(TraitKind.FLAG, name, value)
        return _Part(self.numbering.bits(flag), self._paired.bits(flag), 0)

    def _list(self, position: int, length: int, shape_count: int, has_absent_item: bool) -> _Part:
        declared = self._inputs[position]
        traits = [Trait(TraitKind.LIST_LENGTH, declared.name, min(length, 3))]
        if declared.type.base is BaseType.TENSOR:
            traits.append(Trait(TraitKind.UNEQUAL_ITEMS, declared.name, shape_count > 1))
            traits.append(Trait(TraitKind.ABSENT_ITEM, declared.name, has_absent_item))
        return self._part(traits)

    def _number(self, position: int, item: Value) -> _Part:
        if not isinstance(item, int | float):
            return _NO_TRAITS
        declared = self._inputs[position]
        likeness = (type(item).__name__, item == declared.default, item < 0, item == 0)
        return self._part([Trait(TraitKind.NUMBER, declared.name, likeness)])

    def _shape(self, name: str, shape: Shape) -> _Part:
        """Shapes are many, and their outlines few."""
        return self._of_outline(name, len(shape), 1 in shape, 0 in shape[:1], 0 in shape[1:-1], 0 in shape[-1:])

    def _outline(
        self, name: str, rank: int, has_unit_axis: bool, first_empty: bool, inner_empty: bool, last_empty: bool
    ) -> _Part:
        is_empty = first_empty or inner_empty or last_empty
        traits = [
            Trait(TraitKind.RANK, name, rank),
            Trait(TraitKind.UNIT_AXIS, name, has_unit_axis),
            Trait(TraitKind.EMPTY, name, is_empty),
            Trait(TraitKind.FIRST_AXIS_EMPTY, name, first_empty),
            Trait(TraitKind.LAST_AXIS_EMPTY, name, last_empty),
            Trait(TraitKind.INNER_AXIS_EMPTY, name, inner_empty),
        ]
        return self._part(traits, {TraitKind.EMPTY: is_empty, TraitKind.NO_AXES: rank == 0})

    def _tensor(
        self,
        name: str,
        dtype: str,
        first_dtype: str,
        layout: Arrangement | None,
        format: str,
        is_cpu_scalar: bool,
        is_number: bool,
        requires_grad: bool,
        target: Argument,
        same_as: str | None,
    ) -> _Part:
        traits = [
            Trait(TraitKind.DTYPE, name, dtype),
            Trait(TraitKind.LAYOUT, name, layout),
            Trait(TraitKind.FORMAT, name, format),
            Trait(TraitKind.CPU_SCALAR, name, is_cpu_scalar),
            Trait(TraitKind.NUMBER, name, dtype if is_number else None),
            Trait(TraitKind.REQUIRES_GRAD, name, requires_grad),
            Trait(TraitKind.MIXED_DTYPES, name, dtype != first_dtype),
            Trait(TraitKind.TARGET, name, target),
            Trait(TraitKind.SAME_AS, name, same_as),
        ]
        features = {
            TraitKind.LAYOUT: layout is not None,
            TraitKind.MIXED_DTYPES: dtype != first_dtype,
            TraitKind.REQUIRES_GRAD: requires_grad,
            TraitKind.SAME_AS: same_as is not None,
        }
        return self._part(traits, features)

    def _dtypes(self, count: int, *leading: str) -> _Part:
        only = Trait(TraitKind.ONLY_DTYPE, value=leading[0] if count == 1 else None)
        return self._part([Trait(TraitKind.LEADING_DTYPES, value=frozenset(leading)), only])

    def _stretches(self, *shapes: Shape) -> _Part:
        """Each tensor that has a size of 1 where another has more or none, if their shapes broadcast."""
        found = []
        for (position, shape), (_, other) in itertools.permutations(enumerate(shapes), 2):
            if 1 not in shape:
                continue
            sizes = list(zip(reversed(shape), reversed(other), strict=False))
            if not all(own == theirs or 1 in (own, theirs) for own, theirs in sizes):
                continue
            for own, theirs in sizes:
                if own == 1 and theirs != 1:
                    found.append(Trait(TraitKind.BROADCAST, f"tensor {position}", theirs == 0))
        return self._part(found, {TraitKind.BROADCAST: True}) if found else _NO_TRAITS


# A form's searches, one for each SoC, come one after another.
finder_for = functools.lru_cache(maxsize=1)(TraitFinder)
