"""What follows from a tensor's sizes and strides, as ATen works it out."""

from __future__ import annotations

from collections.abc import Sequence

from .numbers import maximum

Sizes = tuple[int, ...]

# By memory format, the axes from the innermost to the outermost.
_CHANNELS_LAST = {"channels_last": (1, 3, 2, 0), "channels_last_3d": (1, 4, 3, 2, 0)}


def contiguous_strides(shape: Sequence[int]) -> Sizes:
    strides = []
    step = 1
    for size in reversed(shape):
        strides.append(step)
        step = step * (size if type(size) is int and size > 0 else maximum(size, 1))
    return tuple(reversed(strides))


def strides_for(shape: Sizes, memory_format: str) -> Sizes:
    """Those of a new tensor in this format."""
    if memory_format == "contiguous_format":
        return contiguous_strides(shape)
    order = _CHANNELS_LAST.get(memory_format, ())
    if len(order) != len(shape) or not order:
        raise ValueError(f"a tensor of {len(shape)} dimensions cannot have this memory format")
    strides = [0] * len(shape)
    step = 1
    for axis in order:
        strides[axis] = step
        step = step * shape[axis]
    return tuple(strides)


def _is_packed(shape: Sizes, strides: Sizes, order: Sequence[int]) -> bool:
    """Whether the axes, from the innermost in this order, leave no gap. One of size 1 may have any stride."""
    step = 1
    for axis in order:
        if shape[axis] != 1:
            if strides[axis] != step:
                return False
            step = step * shape[axis]
    return True


def is_contiguous(shape: Sizes, strides: Sizes, memory_format: str = "contiguous_format") -> bool:
    if order := _CHANNELS_LAST.get(memory_format):
        return len(order) == len(shape) and _is_packed(shape, strides, order)
    return 0 in shape or _is_packed(shape, strides, range(len(shape))[::-1])


def is_dense(shape: Sizes, strides: Sizes) -> bool:
    """Whether it is contiguous in some order of its axes."""
    return 0 in shape or _is_packed(shape, strides, sorted(range(len(shape)), key=strides.__getitem__))


def suggested_format(shape: Sizes, strides: Sizes) -> str:
    """`suggest_memory_format`: a format whose order the strides have, even with gaps."""
    for name, order in _CHANNELS_LAST.items():
        if len(order) == len(shape) and _has_order(shape, strides, order):
            return name
    return "contiguous_format"


def _has_order(shape: Sizes, strides: Sizes, order: Sequence[int]) -> bool:
    if 0 in shape or strides[1] == 0:
        return False
    least = 0
    for axis in order:
        # Where every axis but the first has one element, the order is ambiguous, and counts as the usual one.
        if strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * shape[axis]
    return True


def dense_strides(shape: Sizes, strides: Sizes) -> Sizes:
    """Those that `torch.empty_like` gives: the tensor's own if it is dense, and otherwise its order without gaps."""
    if is_dense(shape, strides):
        return strides
    order = list(range(len(shape)))[::-1]
    # An insertion sort, since an axis that is broadcast has no place in the order and must stay where it is.
    for placed in range(1, len(order)):
        moving = placed
        for earlier in reversed(range(placed)):
            inner, outer = order[earlier], order[moving]
            if strides[inner] == 0 or strides[outer] == 0:
                continue
            if strides[inner] < strides[outer]:
                break
            if strides[inner] > strides[outer] or shape[inner] > shape[outer]:
                order[earlier], order[moving] = outer, inner
                moving = earlier
    dense = [0] * len(shape)
    step = 1
    for axis in order:
        dense[axis] = step
        step = step * maximum(shape[axis], 1)
    return tuple(dense)


def view_strides(shape: Sizes, strides: Sizes, new_shape: Sizes) -> Sizes | None:
    """Those of a view with as many elements. None if an axis of the view would span a gap."""
    if not shape:
        return (1,) * len(new_shape)
    if 0 in shape:
        return strides if shape == new_shape else contiguous_strides(new_shape)
    new_strides = [0] * len(new_shape)
    new_axis = len(new_shape) - 1
    base, old_count, new_count = strides[-1], 1, 1
    for axis in reversed(range(len(shape))):
        old_count = old_count * shape[axis]
        ends_run = axis == 0 or (shape[axis - 1] != 1 and strides[axis - 1] != old_count * base)
        if not ends_run:
            continue
        while new_axis >= 0 and (new_count < old_count or new_shape[new_axis] == 1):
            new_strides[new_axis] = new_count * base
            new_count = new_count * new_shape[new_axis]
            new_axis -= 1
        if new_count != old_count:
            return None
        base, old_count, new_count = strides[axis - 1], 1, 1
    return tuple(new_strides)
