"""Random values for the inputs that are no tensors, and for the elements of tensors that steps read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from ...runtime.contracts.calls import GENERATOR, Sample
from ...runtime.contracts.schema_types import ArgumentType, BaseType
from ...runtime.contracts.signature import REQUIRED, Argument, Input, Value, items_of
from ...runtime.contracts.tensor import Number, Shape
from ...target.dtypes import DTYPES, Category

COMMON_DTYPES = ("float32", "float16", "bfloat16", "int32", "int64", "int8", "uint8", "bool")
MAX_KNOWN_ELEMENTS = 64  # of a tensor whose values a case states

# An option that stands twice in one of these is chosen twice as often.
_LIST_LENGTHS = (1, 1, 2, 2, 3, 4, 0)
_VALUES: dict[BaseType, tuple[Value, ...]] = {
    BaseType.INT: (0, 1, 2, -1, 3, -2),
    BaseType.SYM_INT: (1, 2, 3, 0, -1),
    BaseType.FLOAT: (0.1, 0.3, 1.5),  # 0.1 and 0.3 show a double that has been through a float.
    BaseType.SCALAR: (2, 0.3, -3, 1, 1.5),
    BaseType.BOOL: (False, True),
    BaseType.STR: ("",),
    BaseType.SCALAR_TYPE: COMMON_DTYPES[:5],
    BaseType.GENERATOR: (GENERATOR,),
    BaseType.MEMORY_FORMAT: ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d"),
    BaseType.LAYOUT: ("strided",),  # torch sends a call with any other to another backend
    BaseType.DEVICE: ("npu",),  # each tier puts its own device in its place
}
_ELEMENTS = (0, 1, 2, 3, 5, 8, -1, -4)
_FRACTIONS = (0.25, 0.5, 1.5, -0.75)  # exact in every floating dtype of two bytes or more


class Bounds(NamedTuple):
    low: float | None
    high: float | None

    def allow(self, value: Argument) -> bool:
        low, high = self
        if low is None and high is None:
            return True
        numbers = [item for item in items_of(value) if isinstance(item, (int, float))]
        return all((low is None or n >= low) and (high is None or n <= high) for n in numbers)

    @property
    def leave_no_value(self) -> bool:
        return self.low is not None and self.high is not None and self.low > self.high


NO_BOUNDS = Bounds(None, None)


@dataclass(slots=True)
class ValueSource:
    """What the spec, and the call so far, say of the value of one input."""

    declared: Input
    listed: Sequence[Argument]
    bounds: Bounds
    length: int | None
    first_shape: Shape | None  # that of the call's first tensor
    usual_length: int | None  # that of its first list of tensors

    def draw(self, random: Random) -> Argument:
        declared = self.declared
        base = declared.type.base
        if declared.type.optional and random.random() < 0.35:
            return None
        if declared.default is not REQUIRED and base is not BaseType.BOOL and random.random() < 0.3:
            return declared.default
        if self.listed:
            value = random.choice(self.listed)
            return self._at_its_length(tuple(value)) if isinstance(value, list | tuple) else value
        if base is BaseType.STR and isinstance(declared.default, str):
            return declared.default
        options = [value for value in _VALUES[base] if self.bounds.allow(value)]
        options += [float(end) if base is BaseType.FLOAT else end for end in self.bounds if end is not None]
        return self._new_list(random, declared.type, options) if declared.type.is_list else random.choice(options)

    def _at_its_length(self, items: tuple[Value, ...]) -> tuple[Value, ...]:
        if self.length is None or not items:
            return items
        return tuple(items[index % len(items)] for index in range(self.length))

    def _new_list(self, random: Random, list_type: ArgumentType, options: Sequence[Value]) -> tuple[Value, ...]:
        length = list_type.length
        may_be_a_shape = list_type.base is BaseType.SYM_INT and length is None and self.length is None
        if may_be_a_shape and self.first_shape is not None and random.random() < 0.3:
            return self.first_shape
        if self.length is not None:
            length = self.length
        elif list_type.base is BaseType.SCALAR and self.usual_length is not None:
            length = self.usual_length
        # ATen writes `int[1]` for a list of any length that may also be given as one number.
        elif length is None or (length == 1 and list_type.base is not BaseType.BOOL):
            length = random.choice(_LIST_LENGTHS)
        if random.random() < 0.3:
            return (random.choice(options),) * length
        return tuple(random.choice(options) for _ in range(length))


def with_elements(tensor: Sample, seed: int, bounds: Bounds) -> Sample:
    """The tensor with known values, if it is small and its dtype holds them exactly."""
    options = _element_options(tensor.dtype, bounds)
    if not options or not 0 < tensor.numel() <= MAX_KNOWN_ELEMENTS:
        return tensor
    random = Random(seed)
    elements = [random.choice(options) for _ in range(tensor.numel())]
    if random.random() < 0.5:
        elements.sort(key=lambda element: element.real)  # as offsets and running totals are
    return tensor.changed(value=elements[0] if tensor.is_cpu_scalar else tuple(elements))


def with_sampled_elements(tensor: Sample, elements: Sequence[float]) -> Sample:
    """The tensor with these elements if they fit it, and otherwise with their range."""
    dtype = DTYPES[tensor.dtype]
    is_floating = dtype.category == Category.FLOATING
    if dtype.itemsize == 1 or tensor.dtype.startswith("uint") or is_floating != isinstance(elements[0], float):
        return tensor
    if is_floating and tensor.numel() == len(elements):
        # Rules read a case's elements as they are, so they must be those that the tensor holds.
        return tensor.changed(value=tuple(map(_in_8_bits, elements)))
    if tensor.dtype in ("int32", "int64") and tensor.numel() == len(elements):
        return tensor.changed(value=tuple(elements))
    return tensor.changed(bounds=(min(elements), max(elements)))


def _in_8_bits(number: float) -> float:
    """The nearest number with as few significant bits as bfloat16 has."""
    fraction, exponent = math.frexp(number)
    return math.ldexp(round(fraction * 256), exponent - 8)


def _element_options(dtype: str, bounds: Bounds) -> list[Number]:
    category = DTYPES[dtype].category
    options: list[Number] = []
    if category == Category.BOOL:
        options += [False, True]
    elif category == Category.INTEGRAL:
        options += [element for element in _ELEMENTS if element >= 0 or not dtype.startswith("uint")]
        options += [math.floor(end) for end in bounds if end is not None and 0 <= end < 2**7]
    elif category == Category.FLOATING and DTYPES[dtype].itemsize > 1:
        options += [*map(float, _ELEMENTS), *_FRACTIONS]
    return [option for option in options if bounds.allow(option)]
