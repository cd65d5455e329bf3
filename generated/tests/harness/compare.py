"""Holds results to the contract and to expected values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

from .form import Form, Values
from .results import Failure
from .subject import contracts, drawing
from .tensors import flat

# A few units in the last place, since a route may round its intermediate values.
_PRECISION = {
    torch.float64: 1e-6,
    torch.complex128: 1e-6,
    torch.float32: 2e-4,
    torch.complex64: 2e-4,
    torch.float16: 5e-3,
    torch.complex32: 5e-3,
    torch.bfloat16: 4e-2,
}
_FLOAT8_PRECISION = 0.26


def signature(tensor: torch.Tensor | None) -> str:
    return "None" if tensor is None else f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"


def first_line(error: BaseException) -> str:
    error = getattr(error, "inner_exception", error)  # torch.compile's own first line names only the backend
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def hold_to_contract(form: Form, plan: contracts.Plan, given: Values, results: Values, who: str) -> None:
    """The outputs have the declared shapes and dtypes, and are the arguments that they should be."""
    contract = form.contract
    targets = [input.name for input in contract.inputs if input.target]
    same = dict(zip(contract.output_names[::-1], targets[::-1], strict=False)) | dict(contract.aliases)
    if contract.kind == "inplace":
        same[contract.output_names[0]] = contract.inputs[0].name
    for name, declared in zip(contract.output_names, plan.outputs, strict=True):
        expected = "None" if declared is None else f"{declared.dtype}{list(declared.shape)}"
        if signature(results[name]) != expected:
            raise Failure("output", f"{who} gives {name} as {signature(results[name])}; the contract says {expected}")
        if declared and name in same and not _same_view(results[name], given[same[name]]):
            raise Failure("output", f"{who} does not return the argument {same[name]} as {name}")


def _same_view(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a is b or (a.data_ptr(), a.shape, a.stride()) == (b.data_ptr(), b.shape, b.stride())


def written(form: Form, plan: contracts.Plan, results: Values) -> Values:
    """The results that hold values."""
    outputs = dict(zip(form.contract.output_names, plan.outputs, strict=True))
    unwritten = {name for name, output in outputs.items() if output is None or not output.written}
    return {name: value for name, value in results.items() if name not in unwritten and value is not None}


def defined(case: drawing.Case, values: Values) -> Values:
    """Leaves out what has no value for an empty input, such as its mean."""
    if case.degeneracy < drawing.EMPTY:
        return values
    return {name: value for name, value in values.items() if not any(x.isnan().any() for x in flat(value))}


def precision(tensors: Iterable[torch.Tensor]) -> float:
    """That of the narrowest dtype. An 8-bit float is exact in every dtype that it is computed in."""
    return max((_PRECISION.get(tensor.dtype, 0.0) for tensor in tensors), default=0.0)


def mismatch(form: Form, name: str, actual: torch.Tensor, expected: torch.Tensor, inputs: float) -> str | None:
    """How two tensors of as many elements differ, beyond the precision of the `inputs` and their own."""
    if not actual.numel():
        return None
    inexact = actual.is_floating_point() or actual.is_complex()
    wide = torch.complex128 if actual.is_complex() or expected.is_complex() else torch.float64
    got = actual.detach().cpu()
    want = expected.detach().cpu().reshape(got.shape)
    if inexact and (want.is_floating_point() or want.is_complex()) and got.itemsize > 1:
        # What overflows the output's dtype is infinite there.
        want = torch.where(want.to(got.dtype).isinf(), want.to(got.dtype).to(wide), want.to(wide))
    got, want = got.to(wide), want.to(wide)
    rtol = max(inputs, _PRECISION.get(actual.dtype, _FLOAT8_PRECISION)) if inexact else 0.0
    # A sum that cancels has the error of its largest term.
    atol = rtol * max(1.0, float(want.abs().nan_to_num(0.0, 0.0).max()))
    spec_rtol, spec_atol = form.tolerance.get(name, form.tolerance.get("*", (0.0, 0.0)))
    rtol, atol = max(rtol, spec_rtol), max(atol, spec_atol)
    wrong = ~torch.isclose(got, want, rtol=rtol, atol=atol, equal_nan=True)
    if not wrong.any():
        return None
    index = tuple(wrong.nonzero()[0].tolist())
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements, the first at {list(index)}: "
        f"{got[index].item():.6g} and {want[index].item():.6g} (rtol {rtol:.2g}, atol {atol:.2g})"
    )


def hold_to_values(form: Form, actual: Values, expected: Values, inputs: Any, rule: str, whose: str) -> bool:
    """Compares what both have, and says whether that included any element."""
    compared = False
    narrowest = precision(flat(inputs))
    for name, value in actual.items():
        for got, want in zip(flat(value), flat(expected.get(name)), strict=False):
            if [size for size in got.shape if size != 1] != [size for size in want.shape if size != 1]:
                raise Failure(rule, f"{whose} give {name} the shapes {list(got.shape)} and {list(want.shape)}")
            if how := mismatch(form, name, got, want, narrowest):
                raise Failure(rule, f"{whose} differ in {name}: {how}")
            compared |= got.numel() > 0
    return compared
