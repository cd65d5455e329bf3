"""A contract's outputs on a device, for sizes that may be symbolic."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch

from ...target.env import Env
from ..contracts.contract import Contract
from ..contracts.errors import ContractError
from ..contracts.results import NewSize
from ..contracts.schema_types import BaseType
from ..contracts.signature import Argument, Output, OutputList, Outputs, Result, tensors_among
from ..contracts.tensor import Tensor
from .device import env_on
from .sizes import is_symbolic
from .values import map_items

Rules = Callable[[Sequence[Argument], NewSize | None], Outputs]

_STAND_INS_FOR_FLOAT64 = ("float32", "float16", "bfloat16")


def rules_on(contract: Contract, device: torch.device) -> Rules:
    infer = infer_on_cpu if device.type == "cpu" else Contract.infer
    return functools.partial(infer, contract, env_on(device, contract.options))


def infer_on(
    contract: Contract, device: torch.device, described: Sequence[Argument], *, may_be_symbolic: bool = True
) -> Outputs:
    rules = rules_on(contract, device)
    if not (may_be_symbolic and is_symbolic(described)):
        return rules(described, None)
    from . import symbolic

    return symbolic.infer(rules, described)


def infer_on_cpu(contract: Contract, env: Env, args: Sequence[Argument], new_size: NewSize | None = None) -> Outputs:
    """As `Contract.infer`, but float64 may stand for another floating dtype, and is then kept."""
    try:
        return contract.infer(env, args, new_size)
    except ContractError:
        if not any(map(_is_float64, tensors_among(args))):
            raise
        for stand_in in _STAND_INS_FOR_FLOAT64:
            try:
                outputs = contract.infer(env, _without_float64(contract, args, stand_in), new_size)
            except ContractError:
                continue
            return tuple(_back_to_float64(output, stand_in) for output in outputs)
        raise


def _is_float64(tensor: Tensor) -> bool:
    return tensor.dtype == "float64" and not tensor.is_number


def _without_float64(contract: Contract, args: Sequence[Argument], stand_in: str) -> list[Argument]:
    def narrowed(tensor: Tensor) -> Tensor:
        return tensor.replace(dtype=stand_in) if _is_float64(tensor) else tensor

    return [
        stand_in
        if declared.type.base is BaseType.SCALAR_TYPE and arg == "float64"
        else map_items(arg, Tensor, narrowed)
        for declared, arg in zip(contract.inputs, args, strict=True)
    ]


def _back_to_float64(result: Result, stand_in: str) -> Result:
    def widened(output: Output) -> Output:
        return output._replace(dtype="float64") if output.dtype in (stand_in, "float32") else output

    if isinstance(result, OutputList):
        return OutputList(tuple(map(widened, result.items)))
    return widened(result) if isinstance(result, Output) else result
