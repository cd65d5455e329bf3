"""Reductions, scans, sorting and counting."""

from collections.abc import Callable

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Shrunk, Unmodelled, model, same
from opspec.sim.models.aclop.shapes import integers
from opspec.sim.models.computing import Results
from opspec.sim.models.precision import wide

_INFINITE_ORDER = 2**31  # a norm's order is the largest or smallest int32 in place of an infinity


def _reduction(kernel: str, op: Callable[[Tensor, list[int], bool], Tensor], *, all_by_default: bool = False) -> None:
    """With no axes, a kernel reduces over all if `all_by_default`, and otherwise over none."""

    @model(kernel)
    def reduce(
        x: Tensor, axes: Tensor, y: Out, *, keep_dims: bool = False, noop_with_empty_axes: bool = not all_by_default
    ) -> Tensor:
        if axes.numel() == 0 and noop_with_empty_axes:
            return x
        return op(wide(x), integers(axes) or list(range(x.ndim)), keep_dims)


def _product(x: Tensor, axes: list[int], keep: bool) -> Tensor:
    for axis in axes:
        x = x.prod(axis, keepdim=True)
    return x if keep else x.squeeze(axes)


_reduction("ReduceSum", torch.sum)
_reduction("ReduceMean", torch.mean)
_reduction("ReduceMax", torch.amax, all_by_default=True)
_reduction("ReduceMin", torch.amin, all_by_default=True)
_reduction("ReduceAll", torch.all)
_reduction("ReduceAny", torch.any)
_reduction("ReduceProd", _product)
_reduction("ReduceLogSumExp", torch.logsumexp)


@model("ReduceMeanD")
def mean(x: Tensor, y: Out, *, axes: list[int], keep_dims: bool) -> Tensor:
    return wide(x).mean(axes, keep_dims)


def _variance(x: Tensor, mean: Tensor, dim: list[int], keepdim: bool, correction: int) -> Tensor:
    squares = (wide(x) - mean).square().sum(dim, keepdim)
    return squares / (x.numel() // max(squares.numel(), 1) - correction)


@model("ReduceStdWithMean")
def deviation(
    x: Tensor,
    mean: Tensor,
    y: Out,
    *,
    dim: list[int],
    unbiased: bool,
    keepdim: bool,
    invert: bool = False,
    epsilon: float = 0.001,
    correction: int = 1,
) -> Tensor:
    variance = _variance(x, mean, dim, keepdim, correction if unbiased else 0)
    return (variance + epsilon).rsqrt() if invert else variance.sqrt()


@model("ReduceStdV2Update")
def variance_or_deviation(
    x: Tensor, mean: Tensor, y: Out, *, dim: list[int], if_std: bool, unbiased: bool, keepdim: bool, correction: int = 1
) -> Tensor:
    variance = _variance(x, mean, dim, keepdim, correction if unbiased else 0)
    return variance.sqrt() if if_std else variance


@model("LpNormReduceV2")
def sum_of_powers(x: Tensor, y: Out, *, p: float, axes: list[int], keepdim: bool, epsilon: float) -> Tensor:
    if abs(p) >= _INFINITE_ORDER:
        return x.abs().amax(axes, keepdim) if p > 0 else x.abs().amin(axes, keepdim)
    return (x != 0 if p == 0 else wide(x).abs() ** p).sum(axes, keepdim)


@model("LpNormUpdateV2")
def root_of_sum(x: Tensor, y: Out, *, p: float, epsilon: float) -> Tensor:
    return (x if p == 0 or abs(p) >= _INFINITE_ORDER else x.pow(1 / p)).clamp(min=epsilon)


@model("ArgMaxV2")
def argmax(x: Tensor, axis: Tensor, y: Out, *, keep_dims: bool = False) -> Tensor:
    return x.argmax(int(axis), keep_dims)


@model("ArgMin")
def argmin(x: Tensor, axis: Tensor, y: Out, *, keep_dims: bool = False) -> Tensor:
    return x.argmin(int(axis), keep_dims)


@model("ArgMaxWithValue")
def largest(x: Tensor, indices: Out, values: Out, *, dimension: int, keep_dims: bool) -> Results:
    found = x.max(dimension, keep_dims)
    return found.indices, found.values


@model("ArgMinWithValue")
def smallest(x: Tensor, indices: Out, values: Out, *, dimension: int, keep_dims: bool) -> Results:
    found = x.min(dimension, keep_dims)
    return found.indices, found.values


same("Cumsum", lambda x, axis: wide(x).cumsum(int(axis)))


@model("Cumprod")
def running_product(x: Tensor, axis: Tensor, y: Out, *, exclusive: bool, reverse: bool) -> Tensor:
    if exclusive or reverse:
        raise Unmodelled("`exclusive` and `reverse`")
    return wide(x).cumprod(int(axis))


@model("Sort")
def sort(x: Tensor, values: Out, indices: Out, *, axis: int, descending: bool) -> Results:
    return tuple(x.sort(stable=True, dim=axis, descending=descending))


@model("SortV2")
def sort_values(x: Tensor, y: Out, *, axis: int, descending: bool) -> Tensor:
    return x.sort(axis, descending).values


@model("TopKV2")
def top(x: Tensor, k: Tensor, values: Out, indices: Out, *, dim: int, largest: bool, sorted: bool) -> Results:
    return tuple(x.topk(int(k), dim, largest, sorted))


@model("Cummax")
def running_maximum(x: Tensor, values: Out, indices: Out, *, dim: int) -> Results:
    return tuple(x.cummax(dim))


@model("Cummin")
def running_minimum(x: Tensor, values: Out, indices: Out, *, axis: int) -> Results:
    return tuple(x.cummin(axis))


@model("SearchSorted")
def search(sequence: Tensor, values: Tensor, y: Out, *, dtype: torch.dtype, right: bool) -> Tensor:
    return torch.searchsorted(sequence, values, right=right)


@model("Histogram")
def histogram(x: Tensor, y: Out, *, bins: int, min: float, max: float) -> Tensor:
    return x.float().histc(bins, min, max)


same("Bincount", lambda x, size, weights: x.bincount(weights, int(size)))


@model("UniqueWithCountsAndSorting")
def unique(
    x: Tensor, y: Out, inverse: Out, counts: Out, *, sorted: bool, return_inverse: bool, return_counts: bool
) -> tuple[Shrunk | None, ...]:
    values, places, repeats = torch._unique2(x, True, True, True)
    wants_places = return_inverse or return_counts
    return Shrunk(values), Shrunk(places) if wants_places else None, Shrunk(repeats) if return_counts else None


@model("UniqueWithCountsExt2")
def unique_slices(
    x: Tensor, axis: Tensor, y: Out, first_places: Out, counts: Out, inverse: Out, *, sorted: bool, return_inverse: bool
) -> tuple[Shrunk | None, ...]:
    """torch_npu drops `first_places`, and this leaves it unwritten."""
    values, places, repeats = torch.ops.aten.unique_dim.default(x, int(axis), True, True, True)
    return Shrunk(values), None, Shrunk(repeats), Shrunk(places)


@model("UniqueConsecutive")
def unique_runs(
    x: Tensor, y: Out, inverse: Out, counts: Out, *, return_idx: bool, return_counts: bool, axis: int | None = None
) -> tuple[Shrunk | Tensor, ...]:
    values, places, repeats = torch.ops.aten.unique_consecutive.default(x, True, True, axis)
    return Shrunk(values), places, Shrunk(repeats)
