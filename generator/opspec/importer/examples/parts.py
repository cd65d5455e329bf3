"""The numbers and words that make up a call, each of which a search can change by itself."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from opspec.importer.examples.watching import Args
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.sample import Sample
from opspec.runtime.contracts.schema_types import BaseType
from opspec.runtime.contracts.signature import REQUIRED, Argument, Input, Value
from opspec.target.dtypes import DTYPES
from opspec.testing.cases.changes import replaced

FIRST_SIZE = 4  # of every axis and every int, so that most checks of equal sizes pass at once
_FIRST_RANK = 4  # so that most rules find the axes that they read
_MOST_ITEMS = 8  # axes of a tensor, or items of a list
_FIRST_VALUES: dict[BaseType, Value] = {
    BaseType.INT: FIRST_SIZE,
    BaseType.SYM_INT: FIRST_SIZE,
    BaseType.FLOAT: 0.5,
    BaseType.SCALAR: 0.5,
    BaseType.BOOL: False,
    BaseType.STR: "a",
    BaseType.SCALAR_TYPE: "float16",
    BaseType.MEMORY_FORMAT: "contiguous_format",
    BaseType.LAYOUT: "strided",
    BaseType.DEVICE: "npu",
}

_Item = TypeVar("_Item")
UsualDtypes = Mapping[str, Sequence[str]]  # by input


class Kind(Enum):
    SIZE = auto()
    LENGTH = auto()  # a tensor's rank, or the number of a list's items
    SHAPE = auto()
    DTYPE = auto()
    VALUE = auto()


@dataclass(frozen=True)
class Part:
    kind: Kind
    input: int
    value: object
    _changed: Callable[..., Argument]

    def call_with(self, args: Args, value: object) -> Args | None:
        """None if this part cannot have the value."""
        if type(self.value) is float and type(value) is int:
            value = float(value)
        if type(value) is not type(self.value) or value == self.value or not self._can_be(value):
            return None
        return replaced(args, self.input, self._changed(value))

    def _can_be(self, value: object) -> bool:
        if self.kind is Kind.DTYPE:
            return value in DTYPES and DTYPES[str(value)].acl != "undefined"
        if isinstance(value, tuple):
            return all(type(size) is int and size > 0 for size in value)
        if isinstance(value, int) and self.kind is Kind.LENGTH:
            return 0 < value <= _MOST_ITEMS
        if isinstance(value, int) and self.kind is Kind.SIZE:
            return value > 0
        return not isinstance(value, int | float) or abs(value) < 2**62


def first_call(contract: Contract, dtypes: UsualDtypes, *, with_optionals: bool) -> Args:
    args = []
    for declared in contract.inputs:
        default = None if declared.default is REQUIRED else declared.default
        is_given = with_optionals and declared.type.base is BaseType.TENSOR
        keeps_default = (default is not None or declared.type.optional) and not is_given
        args.append(default if keeps_default else first_value(declared, dtypes))
    return tuple(args)


def first_value(declared: Input, dtypes: UsualDtypes) -> Argument:
    kind = declared.type
    value = _FIRST_VALUES.get(kind.base)
    if kind.base is BaseType.TENSOR:
        value = Sample((FIRST_SIZE,) * _FIRST_RANK, next(iter(dtypes.get(declared.name, ())), "float16"))
    return (value,) * (kind.length or 2) if kind.is_list else value


def with_last_axis(argument: Argument, count: int, size: int) -> Argument:
    """Gives the size to the axis that is `count` from the end, if that still has its first size."""
    if isinstance(argument, tuple):
        return tuple(_with_last_axis(item, count, size) if isinstance(item, Sample) else item for item in argument)
    return _with_last_axis(argument, count, size) if isinstance(argument, Sample) else argument


def _with_last_axis(tensor: Sample, count: int, size: int) -> Sample:
    axis = tensor.ndim - count
    if axis < 0 or tensor.shape[axis] != FIRST_SIZE:
        return tensor
    return Sample(replaced(tuple(tensor.shape), axis, size), tensor.dtype)


def parts_of(contract: Contract, args: Args) -> Iterator[Part]:
    for position, (declared, argument) in enumerate(zip(contract.inputs, args, strict=True)):
        if isinstance(argument, Sample):
            yield from _tensor_parts(position, argument, lambda tensor: tensor)
        elif isinstance(argument, tuple):
            yield from _list_parts(position, declared, argument)
        elif argument is not None:
            kind = Kind.DTYPE if declared.type.base is BaseType.SCALAR_TYPE else Kind.VALUE
            yield Part(kind, position, argument, lambda value: value)


def _list_parts(position: int, declared: Input, items: tuple[Value, ...]) -> Iterator[Part]:
    """The tensors of a list stay alike."""
    if items and isinstance(items[0], Sample):
        yield from _tensor_parts(position, items[0], lambda tensor: (tensor,) * len(items))
    else:
        yield from (Part(Kind.VALUE, position, item, partial(replaced, items, at)) for at, item in enumerate(items))
    if declared.type.base is not BaseType.BOOL:
        filler = items[-1] if items else _FIRST_VALUES.get(declared.type.base)
        yield Part(Kind.LENGTH, position, len(items), partial(_with_length, items, filler))


def _tensor_parts(position: int, tensor: Sample, argument: Callable[[Sample], Argument]) -> Iterator[Part]:
    def with_shape(shape: tuple[int, ...]) -> Argument:
        return argument(Sample(shape, tensor.dtype))

    def with_size(axis: int, size: int) -> Argument:
        return with_shape(replaced(shape, axis, size))

    shape = tuple(tensor.shape)
    yield Part(Kind.DTYPE, position, tensor.dtype, lambda dtype: argument(Sample(shape, dtype)))
    yield Part(Kind.LENGTH, position, len(shape), lambda rank: with_shape(_with_length(shape, FIRST_SIZE, rank)))
    yield Part(Kind.SHAPE, position, shape, with_shape)
    yield from (Part(Kind.SIZE, position, size, partial(with_size, axis)) for axis, size in enumerate(shape))


def _with_length(items: tuple[_Item, ...], filler: _Item, length: int) -> tuple[_Item, ...]:
    return (*items, *[filler] * length)[:length]
