"""CPU tensors that view device memory."""

import ctypes
import math
from dataclasses import replace

import torch

from opspec.sim.kernels import LaunchRefused
from opspec.sim.records import TensorArg
from opspec.target.dtypes import PER_BYTE, storage_dtype

# The whole address space as one buffer, which may not start at null.
_FIRST_ADDRESS = 1
_ADDRESS_SPACE = (ctypes.c_char * 2**62).from_address(_FIRST_ADDRESS)


def torch_dtype(name: str) -> torch.dtype:
    """The dtype in which a model sees `name`: bytes, where torch has no such dtype or cannot compute in it."""
    dtype: torch.dtype = getattr(torch, storage_dtype(name))
    return dtype


def elements(data: bytes, dtype: str) -> tuple[complex, ...]:
    if not data:
        return ()
    return tuple(torch.frombuffer(bytearray(data), dtype=torch_dtype(dtype)).tolist())


def view(arg: TensorArg, room: int, *, aclop: bool) -> torch.Tensor:
    """The argument as a model sees it. `room` is the number of bytes of device memory at its address."""
    dtype = torch_dtype(arg.dtype)
    if arg.value is not None:
        constant = torch.tensor(arg.value, dtype=dtype)
        return constant if arg.dtype == "string" else constant.reshape(arg.shape)
    stored = _in_bytes(arg) if arg.dtype in PER_BYTE else arg
    shape, strides = stored.shape, stored.strides
    if min((stored.offset, *shape, *strides)) < 0:
        raise LaunchRefused(f"has a negative size, stride or offset: {arg}")
    if 0 in shape:
        return torch.empty_strided(shape, strides, dtype=dtype)
    needed = 1 + stored.offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    available = room // dtype.itemsize
    if available == 0 or (needed > available and not aclop):
        raise LaunchRefused(f"does not lie in device memory: {arg}")
    # An aclop kernel such as AsStrided reads beyond the shape that it is given.
    count = available if aclop else needed
    storage = torch.frombuffer(_ADDRESS_SPACE, dtype=dtype, count=count, offset=arg.address - _FIRST_ADDRESS)
    # torch_npu describes a view to aclop by the view's address and the whole storage's shape, which then overhangs.
    return storage if needed > available else storage.as_strided(shape, strides, stored.offset)


def may_overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """torch cannot tell, since each argument has a storage of its own."""
    return a.data_ptr() < _end(b) and b.data_ptr() < _end(a)


def _end(tensor: torch.Tensor) -> int:
    storage = tensor.untyped_storage()
    return storage.data_ptr() + storage.nbytes()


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
