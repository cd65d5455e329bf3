"""An op's arguments and results as torch passes them, where a tensor may come alone or in a list."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch

from ..contracts.contract import Contract
from ..contracts.schema_types import BaseType

Item = TypeVar("Item")


def tensors_in(values: Iterable[object]) -> list[torch.Tensor]:
    """The tensors among the values, those in lists included."""
    tensors = []
    for value in values:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
        elif isinstance(value, list | tuple):
            tensors += [item for item in value if isinstance(item, torch.Tensor)]
    return tensors


def map_items(value: Any, item_type: type[Item], change: Callable[[Item], object]) -> Any:
    """The value, or the list, with each item of this type changed."""
    if isinstance(value, item_type):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(map_items(item, item_type, change) for item in value)
    return value


def bind_torch(contract: Contract, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """Every argument in order. A contract's defaults name their dtypes, and those become torch's."""
    bound = contract.bind(args, kwargs)
    for position, declared in enumerate(contract.inputs):
        if isinstance(bound[position], str) and declared.type.base == BaseType.SCALAR_TYPE:
            bound[position] = getattr(torch, bound[position])
    return bound


def by_input_name(contract: Contract, bound: Sequence[Any]) -> dict[str, Any]:
    return {declared.name: value for declared, value in zip(contract.inputs, bound, strict=True)}


def as_returned(results: Sequence[Any]) -> Any:
    """As an op returns its results: None for none, one alone, and several in a tuple."""
    if len(results) == 1:
        return results[0]
    return tuple(results) if results else None


def as_results(returned: Any) -> tuple[Any, ...]:
    """What an op has returned, as a tuple. None may be one absent tensor, so it stays as one result."""
    return returned if isinstance(returned, tuple) else (returned,)


def find_overload(namespace: str, name: str) -> Any:
    """`torch.ops.<namespace>.<op>.<overload>`, for a name such as "add.Tensor" or "topk"."""
    op, _, overload = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), op), overload or "default")
