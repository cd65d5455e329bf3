"""The small changes to a call, a shape or a list from which all nearby calls are made."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ...runtime.backports import assert_never
from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.placement import Arrangement
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import Argument, Signature, Value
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


@functools.lru_cache(maxsize=4096)
def fitting_layout(shape: Shape, layout: Arrangement | None) -> Arrangement | None:
    """The layout, if it makes any difference to a tensor of this shape."""
    if layout is None or not shape or 0 in shape:
        return None
    long_axes = sum(size > 1 for size in shape)
    match layout:
        case Arrangement.STRIDED:
            fits = long_axes >= 1
        case Arrangement.TRANSPOSED:
            fits = long_axes >= 2
        case Arrangement.CHANNELS_LAST:
            fits = len(shape) in (4, 5) and shape[1] > 1 and max(shape[2:]) > 1
        case Arrangement.OFFSET:
            fits = True
        case _:
            assert_never(layout)
    return layout if fits else None


def with_tensors_changed(arg: Argument, change: Callable[[Sample], Sample]) -> Argument:
    def changed(item: Value) -> Value:
        return change(item) if isinstance(item, Sample) else item

    return tuple(map(changed, arg)) if isinstance(arg, tuple) else changed(arg)


def with_all_on_device_changed(args: Args, change: Callable[[Sample], Sample]) -> Args:
    """The call with every tensor changed, except those on the host."""

    def changed(tensor: Sample) -> Sample:
        return tensor if tensor.is_cpu else change(tensor)

    return tuple(with_tensors_changed(arg, changed) for arg in args)


def with_one_on_device_changed(args: Args, changes: Callable[[Sample], Iterable[Sample]]) -> Iterator[Args]:
    """The calls with one tensor changed that is not on the host. In a list, that is the last."""
    for position, arg in enumerate(args):
        last = arg[-1] if isinstance(arg, tuple) and arg else arg
        if isinstance(last, Sample) and not last.is_cpu:
            for other in changes(last):
                yield replaced(args, position, (*arg[:-1], other) if isinstance(arg, tuple) else other)


def reaches_device(signature: Signature, args: Args) -> bool:
    """Whether the dispatcher sends the call to the device. An op that needs no tensor finds its own way there."""
    for tensor in samples(args):
        if not tensor.is_cpu:
            return True
    types = [declared.type for declared in signature.inputs if not declared.on_host]
    if any(each.base is BaseType.TENSOR and not each.optional and not each.optional_items for each in types):
        return False
    devices = [
        arg for declared, arg in zip(signature.inputs, args, strict=False) if declared.type.base is BaseType.DEVICE
    ]
    return not devices or "npu" in devices


def names_a_device(signature: Signature, args: Args) -> bool:
    """Without a tensor or a Device to say where it runs, a call goes to the NPU if the process has one."""
    pairs = zip(signature.inputs, args, strict=True)
    is_given = any(declared.type.base is BaseType.DEVICE and arg is not None for declared, arg in pairs)
    return is_given or any(not tensor.is_cpu for tensor in samples(args))


def tensor_lists(args: Args) -> dict[int, tuple[Value, ...]]:
    """The arguments that are lists with tensors in them, by position."""
    return {position: arg for position, arg in enumerate(args) if type(arg) is tuple and samples(arg)}
