"""CPU tensors that view device memory, and writing a model's results through them."""

import ctypes
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import torch

from opspec.sim import bridge
from opspec.sim.kernels import LaunchRefused
from opspec.sim.records import RecordedValue, TensorArg
from opspec.target.dtypes import PER_BYTE, storage_dtype


@dataclass(frozen=True)
class _Write:
    output: torch.Tensor
    value: torch.Tensor


def torch_dtype(name: str) -> torch.dtype:
    """The dtype in which a model sees `name`: bytes, where torch has no such dtype or cannot compute in it."""
    dtype: torch.dtype = getattr(torch, storage_dtype(name))
    return dtype


def elements(data: bytes, dtype: str) -> tuple[complex, ...]:
    if not data:
        return ()
    return tuple(torch.frombuffer(bytearray(data), dtype=torch_dtype(dtype)).tolist())


def view(name: str, arg: TensorArg, *, aclop: bool) -> torch.Tensor:
    """The argument as a model sees it, with what CANN was told of it in `acl_dtype` and `acl_format`."""
    dtype = torch_dtype(arg.dtype)
    if arg.value is not None:
        tensor = torch.tensor(arg.value, dtype=dtype)
        if arg.dtype != "string":
            tensor = tensor.reshape(arg.shape)
    else:
        tensor = _device_view(name, arg, dtype, aclop=aclop)
    vars(tensor).update(acl_dtype=arg.dtype, acl_format=arg.format)
    return tensor


def _device_view(name: str, arg: TensorArg, dtype: torch.dtype, *, aclop: bool) -> torch.Tensor:
    stored = _in_bytes(arg) if arg.dtype in PER_BYTE else arg
    shape, strides = stored.shape, stored.strides
    if min((arg.offset, *shape, *strides)) < 0:
        raise LaunchRefused(f"`{name}` has a negative size, stride or offset: {arg}")
    if 0 in shape:
        return torch.empty_strided(shape, strides, dtype=dtype)
    last = arg.offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    room = bridge.library().sim_extent(arg.address) // dtype.itemsize
    if room == 0 or (last >= room and not aclop):
        raise LaunchRefused(f"`{name}` does not lie in device memory: {arg}")
    storage = torch.frombuffer((ctypes.c_char * (room * dtype.itemsize)).from_address(arg.address), dtype=dtype)
    # torch_npu describes a view to aclop by the view's address and the whole storage's shape, which then overhangs.
    return storage if last >= room else storage.as_strided(shape, strides, arg.offset)


def _in_bytes(arg: TensorArg) -> TensorArg:
    """A tensor of a packed dtype, counted in bytes. Its elements share bytes along the last axis that allows it."""
    count = PER_BYTE[arg.dtype]
    dense = [axis for axis, size in enumerate(arg.shape) if arg.strides[axis] == 1 and size % count == 0]
    if not dense:
        return replace(arg, shape=(math.ceil(math.prod(arg.shape) / count),), strides=(1,))
    packed = dense[-1]
    shape = list(arg.shape)
    shape[packed] //= count
    strides = [stride // count for stride in arg.strides]
    strides[packed] = 1
    return replace(arg, shape=tuple(shape), strides=tuple(strides))


def store(outputs: Mapping[str, object], results: Mapping[str, object]) -> None:
    """Writes a model's results to the outputs of the same names, or nothing if any result does not fit."""
    for name in results:
        if name not in outputs:
            raise ValueError(f"`{name}` is not an output")
    # Values are copied first, since one may be a view of memory that another overwrites.
    writes: list[_Write] = []
    for name, output in outputs.items():
        writes += _writes(name, output, results.get(name))
    for write in writes:
        write.output.copy_(write.value)


def report_resize(given: RecordedValue, output: object) -> None:
    """Pass on the shape of an output that the model shrank with `resize_`, as `masked_select` must."""
    if not isinstance(given, TensorArg) or not isinstance(output, torch.Tensor) or given.dtype in PER_BYTE:
        return
    if output.shape != given.shape:
        bridge.library().sim_resize(given.address, output.ndim, (ctypes.c_int64 * output.ndim)(*output.shape))


def _writes(name: str, output: object, value: object) -> Iterator[_Write]:
    if output is None or value is None:
        return
    if isinstance(output, list):
        if not isinstance(value, list | tuple) or len(value) != len(output):
            raise ValueError(f"`{name}` needs a list of {len(output)} tensors")
        for index, tensor in enumerate(output):
            yield from _writes(f"{name}[{index}]", tensor, value[index])
        return
    if not isinstance(output, torch.Tensor) or not isinstance(value, torch.Tensor):
        raise ValueError(f"`{name}` needs a tensor, but got {type(value).__name__}")
    if [size for size in output.shape if size != 1] != [size for size in value.shape if size != 1]:
        raise ValueError(
            f"the result for `{name}` has shape {list(value.shape)}, but `{name}` has {list(output.shape)}"
        )
    yield _Write(output, value.detach().to(output.dtype, copy=True).reshape(output.shape))
