"""What the harness reads of the simulator's records. It must stand without opspec, so it cannot import them."""

from __future__ import annotations

from typing import Protocol, TypeGuard

import torch

from .form import Values
from .tensors import named_tensors


class RecordedTensor(Protocol):
    address: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    format: str
    value: tuple[complex, ...] | None  # the elements of a host constant


class RecordedScalar(Protocol):
    value: complex
    dtype: str


class RecordedLaunch(Protocol):
    kernel: str
    args: dict[str, object]  # a list is a tuple, a null is None, and a dtype is its name
    refused: str | None
    cached: bool
    workspace: int  # its address, or 0


class Misfit(Protocol):
    summary: str
    prototype: str
    source: str
    is_null: bool


def is_recorded_tensor(argument: object) -> TypeGuard[RecordedTensor]:
    return hasattr(argument, "address")


def is_recorded_scalar(argument: object) -> TypeGuard[RecordedScalar]:
    return hasattr(argument, "dtype") and not is_recorded_tensor(argument)


def storage(tensor: torch.Tensor) -> int:
    """The address by which a launch knows the tensor's memory; 0 if it has none on the device."""
    return tensor.untyped_storage().data_ptr() if tensor.device.type == "npu" else 0


def names_by_storage(*groups: Values) -> dict[int, list[str]]:
    """The names of the tensors at each address on the device."""
    owners: dict[int, list[str]] = {}
    for values in groups:
        for name, tensor in named_tensors(values):
            if address := storage(tensor):
                owners.setdefault(address, []).append(name)
    return owners
