"""An op's fake: its outputs' shapes, dtypes and strides, from its contract."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.kinds import FormKind
from ..contracts.results import tensors_of
from ..contracts.schema_types import BaseType
from ..contracts.signature import Output, OutputList, Outputs, Result
from .calls import describe_call, device_of_call, leading_tensor, may_lack_tensors
from .device import device_of
from .inference import infer_on
from .sizes import same_shape
from .values import by_input_name, returned_by, tensors_in


def needs_fake_mode(contract: Contract) -> bool:
    """Whether a Meta kernel will not do, since it can make no symbol and takes the device from the arguments."""
    has_number = any(kind.base != BaseType.TENSOR for kind in contract.output_types)
    has_host_tensor = any(declared.on_host for declared in contract.inputs)
    return bool(contract.value_sizes or contract.steps) or has_number or has_host_tensor or may_lack_tensors(contract)


def fake_kernel(contract: Contract, *, with_aliases: bool) -> Callable[..., Any]:
    """`with_aliases` is for a schema that returns the aliases too, as torch_npu's do."""
    if contract.kind != FormKind.FUNCTIONAL:
        return _resizing_fake(contract)

    def fake(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        leading = _leading(contract, bound)
        results = {}
        for name, output in zip(contract.output_names, _infer(contract, leading, bound), strict=True):
            if name not in contract.aliases:
                results[name] = _made(contract, name, output, leading)
            elif with_aliases:
                values = by_input_name(contract, bound) | results
                results[name] = None if output is None else values[contract.aliases[name]]
        return returned_by(contract, list(results.values()))

    return fake


def _resizing_fake(contract: Contract) -> Callable[..., Any]:
    """The fake of an out= or in-place variant."""

    def fake(*args: Any, **kwargs: Any) -> Any:
        bound = contract.bind(args, kwargs)
        outputs = _infer(contract, _leading(contract, bound), bound)
        targets = [bound[position] for position in contract.target_positions]
        for target, result in zip(targets, outputs, strict=True):
            for tensor, output in zip(tensors_in([target]), tensors_of(result), strict=False):
                if not same_shape(tensor.shape, output.shape):
                    tensor.resize_(output.shape)
        return returned_by(contract, targets)

    return fake


def _leading(contract: Contract, args: Sequence[Any]) -> torch.Tensor:
    """A tensor that the outputs are made beside."""
    leading = leading_tensor(contract, args)
    return torch.empty(0, device=device_of_call(contract, args)) if leading is None else leading


def _infer(contract: Contract, leading: torch.Tensor, args: Sequence[Any]) -> Outputs:
    described = describe_call(contract, args)
    if contract.value_sizes or contract.steps:
        from .unbacked import infer_with_unbacked_sizes  # it imports sympy

        return infer_with_unbacked_sizes(contract, leading, described)
    return infer_on(contract, device_of(leading), described, may_be_symbolic=type(leading) is not torch.Tensor)


def _made(contract: Contract, name: str, result: Result, leading: torch.Tensor) -> Any:
    if isinstance(result, Output):
        return _new_tensor(result, leading)
    if result is None:
        return None
    if isinstance(result, OutputList):
        return [_new_tensor(item, leading) for item in result.items]
    if result.value is not None:
        return result.value
    from .unbacked import unknown_number

    return unknown_number(contract.output_types[contract.output_names.index(name)].base, leading)


def _new_tensor(output: Output, leading: torch.Tensor) -> torch.Tensor:
    dtype = getattr(torch, output.dtype)
    if output.strides is None:
        return leading.new_empty(output.shape, dtype=dtype)
    return leading.new_empty_strided(output.shape, output.strides, dtype=dtype)
