"""An op's arguments and results as torch passes them, where a tensor may come alone or in a list."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch

from ..contracts.contract import Contract
from ..contracts.schema_types import BaseType

Item = TypeVar("Item")

NUMBERS = (bool, int, float, complex, torch.SymBool, torch.SymInt, torch.SymFloat)
_NAMED_IN_TORCH = (BaseType.SCALAR_TYPE, BaseType.MEMORY_FORMAT, BaseType.LAYOUT)


def tensors_in(values: Iterable[object]) -> list[torch.Tensor]:
    """The tensors among the values, those in lists included."""
    tensors = []
    for value in values:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
        elif isinstance(value, (list, tuple)):
            tensors += [item for item in value if isinstance(item, torch.Tensor)]
    return tensors


def map_items(value: Any, item_type: type[Item], change: Callable[[Item], object]) -> Any:
    """The value, or the list, with each item of this type changed."""
    if isinstance(value, item_type):
        return change(value)
    if isinstance(value, (list, tuple)):
        return type(value)(map_items(item, item_type, change) for item in value)
    return value


def bind_torch(contract: Contract, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """Every argument in order. A contract's defaults name their dtypes and the like, and those become torch's."""
    bound = contract.bind(args, kwargs)
    for position, declared in enumerate(contract.inputs):
        if isinstance(bound[position], str):
            if declared.type.base in _NAMED_IN_TORCH:
                bound[position] = getattr(torch, bound[position])
            elif declared.type.base == BaseType.DEVICE:
                bound[position] = torch.device(bound[position])
    return bound


def by_input_name(contract: Contract, bound: Sequence[Any]) -> dict[str, Any]:
    return {declared.name: value for declared, value in zip(contract.inputs, bound, strict=True)}


def returned_by(contract: Contract, results: Sequence[Any]) -> Any:
    """As the op returns its results: None for none, one alone, and several in a tuple."""
    if not results or not contract.returns_outputs:
        return None
    return results[0] if len(results) == 1 else tuple(results)


def as_results(returned: Any) -> tuple[Any, ...]:
    """What an op has returned, as a tuple. None may be one absent tensor, so it stays as one result."""
    return returned if isinstance(returned, tuple) else (returned,)


def find_overload(namespace: str, name: str) -> Any:
    """`torch.ops.<namespace>.<op>.<overload>`, for a name such as "add.Tensor" or "topk"."""
    op, _, overload = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), op), overload or "default")
