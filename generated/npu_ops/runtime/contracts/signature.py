"""What an op takes and gives, as a contract sees it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

from .schema_types import ArgumentType
from .tensor import Number, Shape, Tensor

Item = TypeVar("Item")

# A tensor is a descriptor, and a list is a tuple. A dtype, a memory format, a layout or a device is its name.
Value: TypeAlias = Tensor | Number | str | None
Argument: TypeAlias = Value | tuple[Value, ...]


class Required(Enum):
    """Stands for the default of an input that has none."""

    REQUIRED = "required"


REQUIRED: Final = Required.REQUIRED


@dataclass(frozen=True)
class Input:
    name: str
    spelled_type: str  # as in the schema: "Tensor?", "int[2]"
    default: Argument | Required = REQUIRED
    keyword: bool = False
    mutated: bool = False
    target: bool = False  # the out= argument of an output
    on_host: bool = False  # a CPU tensor, whatever the device of the others
    takes_number: bool = False  # a Python number may stand for the tensor

    @functools.cached_property
    def type(self) -> ArgumentType:
        return ArgumentType.parse(self.spelled_type)


class Output(NamedTuple):
    """What the rules say of one result. A fake makes these on every call, and a named tuple is the quickest to make."""

    shape: Shape
    dtype: str
    written: bool = True
    strides: Shape | None = None  # None for a contiguous tensor
    open_axes: tuple[int, ...] = ()  # their sizes depend on values, and `shape` has their upper bounds
    is_bounded: bool = True  # False: those sizes have no bound, and `shape` has 0 for them

    def admits(self, shape: Sequence[int]) -> bool:
        """Whether a real result may have this shape."""
        if not self.open_axes or len(shape) != len(self.shape):
            return tuple(shape) == self.shape
        for axis, (size, declared) in enumerate(zip(shape, self.shape, strict=True)):
            if axis not in self.open_axes and size != declared:
                return False
            if axis in self.open_axes and self.is_bounded and size > declared:
                return False
        return True


@dataclass(frozen=True)
class OutputList:
    """What the rules say of a result of type `Tensor[]`."""

    items: tuple[Output, ...]


@dataclass(frozen=True)
class OutputNumber:
    """What the rules say of a result that is a number."""

    value: Number | None  # None where only the device knows it


@dataclass(frozen=True)
class FromSteps:
    """What the rules say of a result that the steps assign. `Contract.infer` follows the steps for the rest."""

    shape: Shape | None = None
    dtype: str | None = None
    written: bool = True
    strides: Shape | None = None


Result: TypeAlias = Output | OutputList | OutputNumber | None
Outputs: TypeAlias = tuple[Result, ...]


@dataclass(frozen=True)
class Signature:
    """The part of a contract that is enough to read a call."""

    name: str  # "add.Tensor", "add_.Tensor", "topk"
    schema: str  # as registered with PyTorch, every mutation annotated
    inputs: tuple[Input, ...]

    @functools.cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(declared.name for declared in self.inputs)

    @functools.cached_property
    def inputs_by_name(self) -> Mapping[str, Input]:
        return dict(zip(self.input_names, self.inputs, strict=True))

    @functools.cached_property
    def target_names(self) -> tuple[str, ...]:
        """The names of the out= arguments."""
        return tuple(declared.name for declared in self.inputs if declared.target)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """Every argument in order, defaults filled in. They may be descriptors or torch's own values."""
        rest = self.inputs[len(args) :]
        if kwargs and (unknown := kwargs.keys() - {each.name for each in rest}):
            raise TypeError(f"{self.schema} cannot take {', '.join(sorted(unknown))}")
        if len(args) > len(self.inputs):
            raise TypeError(f"{self.schema} cannot take so many arguments")
        bound = list(args)
        for each in rest:
            value = kwargs.get(each.name, each.default)
            if value is REQUIRED:
                raise TypeError(f"{self.schema} needs {each.name}")
            bound.append(value)
        return bound


def items_of(argument: Item | tuple[Item, ...] | None) -> tuple[Item, ...]:
    """A list's items, or a single value as the only item. An absent argument has none."""
    if isinstance(argument, tuple):
        return argument
    return () if argument is None else (argument,)


def tensors_among(args: Iterable[Argument]) -> list[Tensor]:
    """The descriptors among the arguments, those in lists included."""
    found = []
    for argument in args:
        if isinstance(argument, Tensor):
            found.append(argument)
        elif isinstance(argument, tuple):
            found += [item for item in argument if isinstance(item, Tensor)]
    return found
