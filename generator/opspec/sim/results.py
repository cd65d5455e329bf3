"""Writes a model's results to the kernel's outputs."""

import ctypes
from collections.abc import Iterator, Sequence

from torch import Tensor

from opspec.sim import bridge
from opspec.sim.memory import may_overlap
from opspec.sim.modelling import Shrunk
from opspec.sim.records import contiguous_strides


def store(names: Sequence[str], outputs: Sequence[object], values: Sequence[object]) -> None:
    """Writes each value to its output, or nothing if any does not fit."""
    writes = [write for each in zip(names, outputs, values, strict=True) for write in _writes(*each)]
    # A value may be a view of memory that one of the writes changes.
    copies = [value.clone() if _views_any(value, writes) else value for _, value in writes]
    for (output, _), value in zip(writes, copies, strict=True):
        output.copy_(value)


def store_one(name: str, output: object, value: object) -> None:
    """`store`, with a short way for the commonest case."""
    if value is output:
        return
    if type(value) is Tensor and type(output) is Tensor and value.shape == output.shape and _is_fresh(value):
        output.copy_(value)
    else:
        store([name], [output], [value])


def report_shape(output: Tensor, shape: Sequence[int]) -> None:
    """Tells the adapter the shape of an output whose size depends on values."""
    vars(output)["acl_reported_shape"] = tuple(shape)
    # Outputs are told apart by their addresses. One with no elements has none, and keeps its shape.
    if address := vars(output)["acl_address"]:
        bridge.library().sim_resize(address, len(shape), (ctypes.c_int64 * len(shape))(*shape))


def _is_fresh(value: Tensor) -> bool:
    """Whether torch allocated it. It cannot resize device memory."""
    return value.untyped_storage().resizable()


def _views_any(value: Tensor, writes: Sequence[tuple[Tensor, Tensor]]) -> bool:
    return not _is_fresh(value) and any(may_overlap(value, output) for output, _ in writes)


def _writes(name: str, output: object, value: object) -> Iterator[tuple[Tensor, Tensor]]:
    if output is None or value is None or value is output:
        return
    if isinstance(output, list):
        if not isinstance(value, list | tuple) or len(value) != len(output):
            raise ValueError(f"`{name}` needs a list of {len(output)} tensors")
        for index, tensor in enumerate(output):
            yield from _writes(f"{name}[{index}]", tensor, value[index])
        return
    if isinstance(output, Tensor) and isinstance(value, Shrunk):
        yield _shrink(name, output, value.value), value.value
        return
    if not isinstance(output, Tensor) or not isinstance(value, Tensor):
        raise ValueError(f"`{name}` needs a tensor, but got {type(value).__name__}")
    if value.shape == output.shape:
        yield output, value
    elif [size for size in output.shape if size != 1] == [size for size in value.shape if size != 1]:
        yield output, value.reshape(output.shape)
    else:
        raise ValueError(
            f"the result for `{name}` has shape {list(value.shape)}, but `{name}` has {list(output.shape)}"
        )


def _shrink(name: str, output: Tensor, value: Tensor) -> Tensor:
    if value.numel() > output.numel():
        raise ValueError(f"`{name}` has {output.numel()} elements, but its result has {value.numel()}")
    report_shape(output, value.shape)
    return output.as_strided(value.shape, contiguous_strides(tuple(value.shape)))
