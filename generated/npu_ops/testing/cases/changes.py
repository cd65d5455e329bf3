"""The small changes to a call, a shape or a list from which all nearby calls are made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.signature import Argument, Value
from ...runtime.contracts.tensor import Number, Shape
from ...target.dtypes import DTYPES, Category

Args = tuple[Argument, ...]
Item = TypeVar("Item")


def replaced(items: tuple[Item, ...], position: int, value: Item) -> tuple[Item, ...]:
    return (*items[:position], value, *items[position + 1 :])


def with_each(args: Args, position: int, values: Iterable[Argument]) -> Iterator[Args]:
    """The call with each of the values in one position."""
    return (replaced(args, position, value) for value in values)


def other_lengths(items: tuple[Item, ...]) -> list[tuple[Item, ...]]:
    """The list emptied, one item shorter, and one longer."""
    return [(), items[1:], items + items[-1:]]


def with_rank(shape: Shape, rank: int) -> Shape:
    """The shape with leading axes dropped, or with leading axes of size 1 added."""
    return ((1,) * rank + shape)[len(shape) :]


def at_and_beside(numbers: Iterable[int]) -> list[int]:
    return [number + step for number in numbers for step in (-1, 0, 1)]


def index_limits(tensor: Sample) -> list[int]:
    """The numbers that bound a dimension of the tensor, or an index into one."""
    return [tensor.ndim, -tensor.ndim, *tensor.shape]


def cpu_scalar_of(dtype: str) -> Sample:
    values: dict[Category, Number] = {Category.BOOL: True, Category.INTEGRAL: 2}
    return Sample((), dtype, is_cpu_scalar=True, value=values.get(DTYPES[dtype].category, 1.5))


def fitting_layout(shape: Shape, layout: str | None) -> str | None:
    """The layout, if it makes a tensor of this shape non-contiguous."""
    long_axes = sum(size > 1 for size in shape)
    needed = 2 if layout == "transposed" else 1
    return layout if 0 not in shape and long_axes >= needed else None


def with_tensors_changed(arg: Argument, change: Callable[[Sample], Sample]) -> Argument:
    def changed(item: Value) -> Value:
        return change(item) if isinstance(item, Sample) else item

    return tuple(map(changed, arg)) if isinstance(arg, tuple) else changed(arg)


def with_all_on_device_changed(args: Args, change: Callable[[Sample], Sample]) -> Args:
    """The call with every tensor changed, except CPU scalars."""

    def changed(tensor: Sample) -> Sample:
        return tensor if tensor.is_cpu_scalar else change(tensor)

    return tuple(with_tensors_changed(arg, changed) for arg in args)


def with_one_on_device_changed(args: Args, changes: Callable[[Sample], Iterable[Sample]]) -> Iterator[Args]:
    """The calls with one tensor changed that is no CPU scalar. In a list, that is the last."""
    for position, arg in enumerate(args):
        tensors = samples([arg])
        if tensors and not tensors[-1].is_cpu_scalar:
            for other in changes(tensors[-1]):
                yield replaced(args, position, (*arg[:-1], other) if isinstance(arg, tuple) else other)


def tensor_lists(args: Args) -> dict[int, tuple[Value, ...]]:
    """The arguments that are lists with tensors in them, by position."""
    return {position: arg for position, arg in enumerate(args) if isinstance(arg, tuple) and samples([arg])}
