"""Holds results to what the contract declares of them."""

from __future__ import annotations

from typing import Any

import torch

from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.signature import Output, OutputList, OutputNumber, Result
from ....runtime.contracts.strides import contiguous_strides
from ....runtime.contracts.tensor import Number
from ....runtime.contracts.unpredicted import is_predicted
from ...cases.outputs import holds_values
from ..results import Failure, ProblemKind
from .form import FormUnderTest, Values
from .tensors import effective_strides, flat


def signature(result: Any) -> str:
    """A tensor's dtype and shape, those of each in a list, or a number's type."""
    if isinstance(result, list):
        return f"[{', '.join(map(signature, result))}]"
    if isinstance(result, torch.Tensor):
        return f"{_dtype(result)}{list(result.shape)}"
    return "None" if result is None else type(result).__name__.removeprefix("Sym").lower()


def hold_to_contract(form: FormUnderTest, plan: Plan, given: Values, results: Values, who: str) -> None:
    """The outputs have the declared shapes, dtypes, strides and values, and are the arguments that they should be."""
    contract = form.contract
    same = dict(zip(reversed(contract.output_names), reversed(form.target_names), strict=False)) | dict(
        contract.aliases
    )
    if contract.kind is FormKind.INPLACE:
        same[contract.output_names[0]] = contract.inputs[0].name
    for name, declared in zip(contract.output_names, plan.outputs, strict=True):
        result = results[name]
        if not _is_as_declared(result, declared):
            found = repr(result) if isinstance(result, Number) else signature(result)
            raise Failure(ProblemKind.OUTPUT, f"{who} gives {name} as {found}; the contract says {_text(declared)}")
        if name not in same:
            _hold_to_strides(name, result, declared, who)
        elif declared is not None and not all(map(_same_view, flat(result), flat((results | given)[same[name]]))):
            raise Failure(ProblemKind.OUTPUT, f"{who} does not return the argument {same[name]} as {name}")


def written(form: FormUnderTest, plan: Plan, results: Values) -> Values:
    """The results that hold values."""
    outputs = zip(form.contract.output_names, plan.outputs, strict=True)
    unwritten = {name for name, output in outputs if not holds_values(output)}
    return {name: value for name, value in results.items() if name not in unwritten and value is not None}


def _is_as_declared(result: Any, declared: Result) -> bool:
    if declared is None:
        return result is None
    if isinstance(declared, OutputNumber):
        if declared.value is None:
            return isinstance(result, Number | torch.SymInt | torch.SymFloat | torch.SymBool)
        return isinstance(result, Number) and (result == declared.value or repr(result) == repr(declared.value))
    if isinstance(declared, OutputList):
        is_as_long = isinstance(result, list) and len(result) == len(declared.items)
        return is_as_long and all(map(_is_as_declared, result, declared.items))
    if not isinstance(result, torch.Tensor) or _dtype(result) != declared.dtype or result.ndim != len(declared.shape):
        return False
    # A fake's size that depends on values cannot be compared with its bound.
    sizes = zip(result.shape, declared.shape, strict=True)
    shape = [
        bound if type(size) is not int and axis in declared.open_axes else size
        for axis, (size, bound) in enumerate(sizes)
    ]
    return all(type(size) is int for size in shape) and declared.admits(tuple(shape))


def _hold_to_strides(name: str, result: Any, declared: Result, who: str) -> None:
    if isinstance(declared, OutputList):
        for index, (tensor, item) in enumerate(zip(result, declared.items, strict=True)):
            _hold_to_strides(f"{name}[{index}]", tensor, item, who)
    if not isinstance(declared, Output) or any(type(size) is not int or size == 0 for size in result.shape):
        return
    strides = declared.strides
    if strides is None:
        strides = contiguous_strides(result.shape)
    elif declared.open_axes or not is_predicted(*strides):
        return
    if effective_strides(result.shape, result.stride()) != effective_strides(result.shape, strides):
        found = f"{who} gives {name} the strides {list(result.stride())}"
        raise Failure(ProblemKind.MEMORY, f"{found}; the contract says {list(strides)}")


def _text(declared: Result) -> str:
    if declared is None:
        return "None"
    if isinstance(declared, OutputNumber):
        return "a number" if declared.value is None else repr(declared.value)
    if isinstance(declared, OutputList):
        return f"[{', '.join(map(_text, declared.items))}]"
    sizes = [str(size) for size in declared.shape]
    for axis in declared.open_axes:
        sizes[axis] = f"at most {sizes[axis]}" if declared.is_bounded else "any"
    return f"{declared.dtype}[{', '.join(sizes)}]"


def _dtype(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _same_view(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a is b or (a.data_ptr(), a.shape, a.stride()) == (b.data_ptr(), b.shape, b.stride())
