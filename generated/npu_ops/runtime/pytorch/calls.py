"""What a call's arguments mean together: the device that it runs on, and the descriptors that its contract takes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.schema_types import BaseType
from ..contracts.signature import Argument, Input, tensors_among
from ..contracts.tensor import Tensor
from .device import describe, describe_shape, device_of
from .values import NUMBERS, tensors_in

# The dtypes in which ATen wraps a number.
_WRAPPED_DTYPES = {
    bool: "bool",
    torch.SymBool: "bool",
    int: "int64",
    torch.SymInt: "int64",
    complex: "complex128",
}


def may_lack_tensors(contract: Contract) -> bool:
    """Whether some call has no tensor that says which device it is for."""
    return not any(_is_one_tensor(declared) and not declared.on_host for declared in contract.inputs)


def _is_one_tensor(declared: Input) -> bool:
    return declared.type.base == BaseType.TENSOR and not declared.type.is_list and not declared.type.optional


def leading_tensor(contract: Contract, args: Sequence[Any]) -> torch.Tensor | None:
    """An argument that is on the outputs' device. A CPU scalar may come before it."""
    if args and isinstance(args[0], torch.Tensor) and args[0].shape and not contract.inputs[0].on_host:
        return args[0]
    tensors = tensors_in(arg for declared, arg in zip(contract.inputs, args, strict=True) if not declared.on_host)
    return next((tensor for tensor in tensors if device_of(tensor).type != "cpu"), tensors[0] if tensors else None)


def device_of_call(contract: Contract, args: Sequence[Any]) -> torch.device:
    """That of its tensors, its `Device` or its generator, and otherwise the current NPU if there is one."""
    if (leading := leading_tensor(contract, args)) is not None:
        return device_of(leading)
    given = [(declared, arg) for declared, arg in zip(contract.inputs, args, strict=True) if arg is not None]
    for declared, arg in given:
        if declared.type.base == BaseType.DEVICE:
            return torch.device(arg)
    for declared, arg in given:
        if declared.takes_number:
            return torch.device("cpu")  # as with ATen's ops on numbers alone
        if isinstance(arg, torch.Generator):
            return arg.device
    torch_npu = sys.modules.get("torch_npu")
    return torch.device("npu" if torch_npu is not None and torch_npu.npu.is_available() else "cpu")


def describe_call(
    contract: Contract, args: Sequence[Any], describe_one: Callable[[Any], Any] | None = None
) -> list[Argument]:
    """The bound arguments as descriptors. By default they have strides only if the contract may read them."""
    describe_one = describe_one or (describe if contract.reads_strides or contract.steps else describe_shape)
    described = []
    for declared, arg in zip(contract.inputs, args, strict=True):
        value = describe_one(arg)
        if declared.takes_number and isinstance(arg, NUMBERS):
            value = Tensor(
                (), _WRAPPED_DTYPES.get(type(arg), "float64"), is_cpu_scalar=True, value=value, is_number=True
            )
        elif declared.on_host:
            for descriptor, tensor in zip(tensors_among([value]), tensors_in([arg]), strict=True):
                descriptor.on_host = device_of(tensor).type != "npu"
        described.append(value)
    return described


def with_numbers_as_tensors(contract: Contract, args: Sequence[Any]) -> list[Any]:
    """For a spec's mathematics, which takes tensors. A float is no wider than the tensors beside it, as in ATen."""
    if not any(declared.takes_number for declared in contract.inputs):
        return list(args)
    is_wide = any(tensor.dtype in (torch.float64, torch.complex128) for tensor in tensors_in(args))
    dtypes = {"float64": torch.float32, "complex128": torch.complex64} if not is_wide else {}
    converted = list(args)
    for position, (declared, arg) in enumerate(zip(contract.inputs, args, strict=False)):
        if declared.takes_number and isinstance(arg, NUMBERS):
            name = _WRAPPED_DTYPES.get(type(arg), "float64")
            converted[position] = torch.scalar_tensor(
                args[position], dtype=dtypes.get(name) or getattr(torch, name), device="cpu"
            )
    return converted
