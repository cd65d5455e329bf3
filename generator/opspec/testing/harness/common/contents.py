"""The random elements of a test's tensors."""

from __future__ import annotations

import math

import torch

from ....runtime.contracts.calls import Sample
from ....runtime.contracts.tensor import Shape
from ....runtime.pytorch.compat import FLOAT4_PAIRS
from ....target.dtypes import DTYPES, Category

_SHARES_OF_ZEROS = (0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.25, 0.75, 0.75, 0.0, 1.0)


def filled(sample: Sample, generator: torch.Generator) -> torch.Tensor:
    dtype = getattr(torch, sample.dtype)
    stated = sample.value if isinstance(sample.value, tuple) else sample.data
    if stated is not None:
        return torch.tensor(stated, dtype=dtype).reshape(sample.shape)
    if sample.is_cpu_scalar:
        return torch.tensor(sample.item(), dtype=dtype if sample.is_number else None).to(dtype)
    low, high = (None if bound is None else bound.real for bound in sample.bounds)
    category = DTYPES[sample.dtype].category
    if category == Category.QUANTIZED:
        return torch._empty_affine_quantized(sample.shape, dtype=dtype)
    if category == Category.OPAQUE or dtype == FLOAT4_PAIRS:  # torch converts nothing to these
        bits = torch.int16 if dtype.itemsize == 2 else torch.int8
        return torch.randint(-128, 128, sample.shape, generator=generator, dtype=bits).view(dtype)
    if category < Category.FLOATING:
        return _random_integers(sample.shape, dtype, low, high, generator)
    if low is not None and high is not None:
        return (low + (high - low) * torch.rand(sample.shape, generator=generator)).to(dtype)
    noise = torch.randn(sample.shape, generator=generator, dtype=torch.cfloat if dtype.is_complex else torch.float)
    # Values keep clear of a lone bound, which is often a pole.
    if low is not None:
        noise = low + 0.25 + noise.abs()
    elif high is not None:
        noise = high - 0.25 - noise.abs()
    return noise.to(dtype)


def with_zeros(sample: Sample, tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Some of the elements made zero. Random ones are all nonzero and distinct, so a count of such never varies."""
    low, high = (0 if bound is None else bound.real for bound in sample.bounds)
    is_stated = sample.value is not None or sample.data is not None
    if is_stated or not low <= 0 <= high or DTYPES[sample.dtype].category > Category.COMPLEX:
        return tensor
    share = _SHARES_OF_ZEROS[int(torch.randint(len(_SHARES_OF_ZEROS), (), generator=generator))]
    ranks = torch.randperm(tensor.numel(), generator=generator).reshape(tensor.shape)
    return torch.where(ranks < int(share * tensor.numel()), torch.zeros_like(tensor), tensor)


def _random_integers(
    shape: Shape, dtype: torch.dtype, low: float | None, high: float | None, generator: torch.Generator
) -> torch.Tensor:
    """Between the bounds. Where one is lacking, they stay near the other, or near zero."""
    span = 18
    least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    if low is not None:
        first = math.ceil(low)
    elif high is not None:
        first = math.floor(high) - span
    else:
        first = -span // 2
    first = max(least, first)
    last = min(most, 1 << 62, first + span if high is None else math.floor(high))
    return torch.randint(first, max(first, last) + 1, shape, generator=generator).to(dtype)
