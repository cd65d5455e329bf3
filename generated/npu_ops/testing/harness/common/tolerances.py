"""How far a tensor may be from the expected one, and which of its elements that puts to any test."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch

from ....runtime.pytorch.compat import FLOAT4_PAIRS
from ....runtime.pytorch.device import DTYPE_NAMES
from ....target.dtypes import DTYPES, Category
from .form import FormUnderTest
from .tensors import on_host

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


def precision(tensors: Iterable[torch.Tensor]) -> float:
    """That of the narrowest dtype. An 8-bit float is exact in every dtype that it is computed in."""
    return max((_PRECISION.get(tensor.dtype, 0.0) for tensor in tensors), default=0.0)


def is_inexact(tensor: torch.Tensor) -> bool:
    return _is_inexact_dtype(tensor.dtype)


def _is_inexact_dtype(dtype: torch.dtype) -> bool:
    """torch does no arithmetic on pairs of 4-bit floats, so they count as bits."""
    return (dtype.is_floating_point and dtype != FLOAT4_PAIRS) or dtype.is_complex


def exactly(tensor: torch.Tensor) -> torch.Tensor:
    """The values on the host, in a dtype that has arithmetic and rounds no further."""
    if tensor.dtype == FLOAT4_PAIRS or DTYPES[DTYPE_NAMES[tensor.dtype]].category == Category.OPAQUE:
        return on_host(tensor).view(torch.int16 if tensor.itemsize == 2 else torch.int8).double()  # its bits
    return on_host(tensor).to(torch.complex128 if tensor.is_complex() else torch.float64)


@dataclass(frozen=True)
class Closeness:
    rtol: float = 0.0
    atol: float = 0.0

    def around(self, expected: torch.Tensor) -> torch.Tensor:
        """The error that each element may have."""
        return self.atol + self.rtol * expected.abs()


def stated(form: FormUnderTest, name: str) -> Closeness:
    """What the spec's `tolerance` allows."""
    return Closeness(*form.tolerance.get(name, form.tolerance.get("*", (0.0, 0.0))))


def tolerance(
    form: FormUnderTest, name: str, dtype: torch.dtype, expected: torch.Tensor, input_precision: float
) -> Closeness:
    """For a result in `dtype`. It scales with the expected values, however small they are."""
    widest = stated(form, name)
    if not _is_inexact_dtype(dtype):
        return widest
    rtol = max(input_precision, _PRECISION.get(dtype, _FLOAT8_PRECISION))
    # An element that is small because its terms cancel has the error of a typical element.
    typical = _mean_size(expected)
    return Closeness(max(rtol, widest.rtol), max(rtol * typical, _smallest_step(dtype), widest.atol))


def _mean_size(values: torch.Tensor) -> float:
    """Of those that are finite."""
    mean = values.abs().sum().item() / max(values.numel(), 1)
    if math.isfinite(mean):
        return mean
    sizes = values[values.isfinite()].abs()
    return float(sizes.mean()) if sizes.numel() else 0.0


@functools.cache
def _smallest_step(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).tiny * torch.finfo(dtype).eps


def tests_anything(form: FormUnderTest, name: str, expected: torch.Tensor) -> bool:
    """Whether some element is a number, and one that the spec's tolerance would not let a zero stand for."""
    values = exactly(expected)
    allowed = stated(form, name)
    if allowed.rtol or allowed.atol:
        return bool((values.isfinite() & (values.abs() > allowed.around(values))).any())
    return values.numel() > 0 and (cmath.isfinite(values.sum().item()) or bool(values.isfinite().any()))
