"""CPU tensors that view device memory, and writing a model's results through them."""

import ctypes
import math

import torch

from opspec.sim import bridge
from opspec.sim.kernels import Refusal
from opspec.sim.records import TensorArg
from opspec.target.dtypes import PER_BYTE, storage_dtype


def torch_dtype(name: str) -> torch.dtype:
    """The dtype in which a model sees `name`: bytes, where torch has no such dtype or cannot compute in it."""
    dtype: torch.dtype = getattr(torch, storage_dtype(name))
    return dtype


def elements(data: bytes, dtype: str) -> tuple[complex, ...]:
    return tuple(torch.frombuffer(bytearray(data), dtype=torch_dtype(dtype)).tolist()) if data else ()


def view(name: str, arg: TensorArg, aclop: bool) -> torch.Tensor:
    dtype = torch_dtype(arg.dtype)
    if arg.value is not None:
        tensor = torch.tensor(arg.value, dtype=dtype)
        tensor = tensor if arg.dtype == "string" else tensor.reshape(arg.shape)
    else:
        tensor = _device_view(name, arg, dtype, aclop)
    vars(tensor).update(acl_dtype=arg.dtype, acl_format=arg.format)
    return tensor


def _device_view(name: str, arg: TensorArg, dtype: torch.dtype, aclop: bool) -> torch.Tensor:
    shape, strides = _in_bytes(arg) if arg.dtype in PER_BYTE else (arg.shape, arg.strides)
    if min((arg.offset, *shape, *strides)) < 0:
        raise Refusal(f"`{name}` has a negative size, stride or offset: {arg}")
    if 0 in shape:
        return torch.empty_strided(shape, strides, dtype=dtype)
    last = arg.offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    room = bridge.library().sim_extent(arg.address) // dtype.itemsize
    if room == 0 or (last >= room and not aclop):
        raise Refusal(f"`{name}` does not lie in device memory: {arg}")
    storage = torch.frombuffer((ctypes.c_char * (room * dtype.itemsize)).from_address(arg.address), dtype=dtype)
    # torch_npu describes a view to aclop by the view's address and the whole storage's shape, which then overhangs.
    return storage if last >= room else storage.as_strided(shape, strides, arg.offset)


def _in_bytes(arg: TensorArg) -> tuple[tuple[int, ...], tuple[int, ...]]:
    count = PER_BYTE[arg.dtype]
    dense = [axis for axis, size in enumerate(arg.shape) if arg.strides[axis] == 1 and size % count == 0]
    if not dense:
        return (math.ceil(math.prod(arg.shape) / count),), (1,)
    return (
        tuple(size // count if axis == dense[-1] else size for axis, size in enumerate(arg.shape)),
        tuple(1 if axis == dense[-1] else stride // count for axis, stride in enumerate(arg.strides)),
    )


def store(results: list[tuple[str, object, object]]) -> None:
    """Write each (name, output, value), or nothing if any value does not fit."""
    # Values are copied first, since one may be a view of memory that another overwrites.
    writes = [write for result in results for write in _writes(*result)]
    for output, value in writes:
        output.copy_(value)


def report_resize(given: object, output: object) -> None:
    """Pass on the shape of an output that the model shrank with `resize_`, as `masked_select` must."""
    if not isinstance(given, TensorArg) or not isinstance(output, torch.Tensor) or given.dtype in PER_BYTE:
        return
    if output.shape != given.shape:
        bridge.library().sim_resize(given.address, output.ndim, (ctypes.c_int64 * output.ndim)(*output.shape))


def _writes(name: str, output: object, value: object) -> list[tuple[torch.Tensor, torch.Tensor]]:
    if output is None or value is None:
        return []
    if isinstance(output, list):
        if not isinstance(value, list | tuple) or len(value) != len(output):
            raise ValueError(f"`{name}` needs a list of {len(output)} tensors")
        pairs = enumerate(zip(output, value, strict=True))
        return [write for index, pair in pairs for write in _writes(f"{name}[{index}]", *pair)]
    if not isinstance(output, torch.Tensor) or not isinstance(value, torch.Tensor):
        raise ValueError(f"`{name}` needs a tensor, but got {type(value).__name__}")
    if [size for size in output.shape if size != 1] != [size for size in value.shape if size != 1]:
        raise ValueError(
            f"the result for `{name}` has shape {list(value.shape)}, but `{name}` has {list(output.shape)}"
        )
    return [(output, value.detach().to(output.dtype, copy=True).reshape(output.shape))]
