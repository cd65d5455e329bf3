"""Where a test's tensor lies in its storage. Its descriptor and the tensor itself are both made from this."""

from __future__ import annotations

import functools
import math
from enum import auto
from typing import NamedTuple

from ..backports import StrEnum, assert_never
from .strides import contiguous_strides
from .tensor import Shape


class Arrangement(StrEnum):
    """A way in which a tensor differs from a new contiguous one."""

    STRIDED = auto()  # every second item of a tensor that is twice as long
    TRANSPOSED = auto()
    CHANNELS_LAST = auto()
    OFFSET = auto()  # contiguous, in the second half of its storage


class Placement(NamedTuple):
    """A view of a contiguous tensor of the shape `base`."""

    base: Shape
    strides: Shape
    offset: int = 0


@functools.lru_cache(maxsize=4096)
def placement(shape: Shape, arrangement: Arrangement | None) -> Placement | None:
    """None for a new contiguous tensor, which is all that some shapes allow."""
    if arrangement is None or not shape:
        return None
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    order = list(range(len(shape)))
    match arrangement:
        case Arrangement.TRANSPOSED if len(shape) > 1:
            first, second = long_axes[-2:] if len(long_axes) > 1 else order[-2:]
            order[first], order[second] = second, first
            return _permuted(shape, order)
        case Arrangement.STRIDED | Arrangement.TRANSPOSED:
            return _every_second(shape, long_axes[-1]) if long_axes else None
        case Arrangement.CHANNELS_LAST:
            return _permuted(shape, [0, *order[2:], 1]) if len(shape) > 2 else None
        case Arrangement.OFFSET:
            return Placement((2, *shape), contiguous_strides(shape), math.prod(shape))
        case _:
            assert_never(arrangement)


def _permuted(shape: Shape, order: list[int]) -> Placement:
    """`order` has the axes from the outermost in memory to the innermost."""
    base = tuple(shape[axis] for axis in order)
    strides = dict(zip(order, contiguous_strides(base), strict=True))
    return Placement(base, tuple(strides[axis] for axis in range(len(shape))))


def _every_second(shape: Shape, axis: int) -> Placement:
    base = (*shape[:axis], 2 * shape[axis], *shape[axis + 1 :])
    strides = list(contiguous_strides(base))
    offset = strides[axis]
    strides[axis] *= 2
    return Placement(base, tuple(strides), offset)
