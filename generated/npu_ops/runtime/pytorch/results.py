"""Holds what a reference has computed to the outputs that the contract declares."""

from __future__ import annotations

import cmath
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ..contracts.contract import Contract
from ..contracts.results import NewSize, tensors_of
from ..contracts.schema_types import BaseType
from ..contracts.signature import Output, OutputList, OutputNumber, Outputs, Result
from .memory import has_output_layout
from .values import NUMBERS, tensors_in

_NUMBER_TYPES: dict[BaseType, Callable[[Any], Any]] = {
    BaseType.INT: int,
    BaseType.SYM_INT: int,
    BaseType.FLOAT: float,
    BaseType.BOOL: bool,
}


def fit(result: object, shape: Sequence[int], dtype: torch.dtype | str, what: str) -> torch.Tensor:
    """Adds or drops size-1 axes, and casts. Anything more would hide a wrong formula."""
    if not isinstance(result, torch.Tensor):
        raise RuntimeError(f"{what} is {result!r}, but it must be a tensor")
    if result.shape != tuple(shape):
        if [size for size in result.shape if size != 1] != [size for size in shape if size != 1]:
            raise RuntimeError(f"{what} has the shape {list(result.shape)}, but is declared as {list(shape)}")
        result = result.reshape(tuple(shape))
    torch_dtype: torch.dtype = getattr(torch, dtype) if isinstance(dtype, str) else dtype
    return result if result.dtype == torch_dtype else result.to(torch_dtype)


class _Marked(int):
    """A size's upper bound, which can be told from every other int where it comes out as an output's size."""

    bound: int | None


def with_real_sizes(
    contract: Contract, infer: Callable[[NewSize], Outputs], computed: Mapping[str, Any]
) -> Outputs | None:
    """The outputs for the sizes that the values gave. None unless each is a size of some result, within its bound."""
    marks: list[_Marked] = []

    def mark(bound: int | None) -> int:
        marks.append(_Marked(bound or 0))
        marks[-1].bound = bound
        return marks[-1]

    real: dict[int, int] = {}
    for name, result in zip(contract.output_names, infer(mark), strict=True):
        for output, tensor in zip(tensors_of(result), tensors_in([computed.get(name)]), strict=False):
            for size, real_size in zip(output.shape, tensor.shape, strict=False):
                if isinstance(size, _Marked) and tensor.ndim == len(output.shape):
                    real.setdefault(id(size), real_size)
    if any(id(each) not in real or (each.bound is not None and real[id(each)] > each.bound) for each in marks):
        return None
    sizes = iter(marks)
    return infer(lambda bound: real[id(next(sizes))])


def as_declared(value: Any, result: Result, base: BaseType, what: str, storages: set[int]) -> Any:
    """A tensor is laid out as the fake says, and in none of `storages`. Its own storage is added to them."""
    if result is None:
        return None
    if isinstance(result, OutputNumber):
        return _number(value, result, base, what)
    if not isinstance(result, OutputList):
        return _with_own_memory(_tensor(value, result, what), result, storages)
    if value is None and not any(item.written for item in result.items):
        value = [None] * len(result.items)
    if not isinstance(value, list | tuple):
        raise RuntimeError(f"{what} is a {type(value).__name__}, but it must be a list of tensors")
    if len(value) != len(result.items):
        raise RuntimeError(f"{what} has {len(value)} tensors, but is declared with {len(result.items)}")
    return [
        as_declared(item, output, base, f"item {index} of {what}", storages)
        for index, (item, output) in enumerate(zip(value, result.items, strict=True))
    ]


def _tensor(value: object, output: Output, what: str) -> torch.Tensor:
    if not output.written and (value is None or output.shape in ((), (0,))):
        value = torch.zeros(output.shape)  # a placeholder, as the device's is
    if not (output.open_axes and isinstance(value, torch.Tensor)):
        return fit(value, output.shape, output.dtype, what)
    if not output.admits(value.shape):
        raise RuntimeError(f"{what} has the shape {list(value.shape)}, but is declared as at most {list(output.shape)}")
    return fit(value, value.shape, output.dtype, what)


def _with_own_memory(result: torch.Tensor, output: Output, storages: set[int]) -> torch.Tensor:
    if not has_output_layout(result, output.strides) or result.untyped_storage().data_ptr() in storages:
        if output.strides is None:
            result = result.clone(memory_format=torch.contiguous_format)
        else:
            result = result.new_empty_strided(result.shape, output.strides).copy_(result)
    storages.add(result.untyped_storage().data_ptr())
    return result.detach() if result.requires_grad else result


def _number(value: Any, declared: OutputNumber, base: BaseType, what: str) -> Any:
    """A compiled graph has the declared number as a constant, so the reference may give no other."""
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        value = value.item()
    if declared.value is not None:
        is_close = isinstance(value, float | complex) and cmath.isclose(value, declared.value, rel_tol=1e-6)
        if value is not None and value != declared.value and not is_close:
            raise RuntimeError(f"{what} is {value!r}, but the spec's rules or steps give {declared.value!r}")
        value = declared.value
    if not isinstance(value, NUMBERS):
        raise RuntimeError(f"{what} is {value!r}, but it must be a number")
    return _NUMBER_TYPES[base](value) if base in _NUMBER_TYPES else value
