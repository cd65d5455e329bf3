"""Sorting, order statistics, searching and unique elements."""

import torch
from torch import Tensor

from opspec.sim.modelling import Shrunk, model, same

aten = torch.ops.aten

_NO_DIM = 1000  # what aclnnUniqueConsecutive takes for "flatten the input"

same("aclnnSort", aten.sort.stable)
same("aclnnKthvalue", aten.kthvalue.default)
same("aclnnMedian", aten.median.default)
same("aclnnMedianDim", aten.median.dim)
same("aclnnNanMedian", aten.nanmedian.default)
same("aclnnNanMedianDim", aten.nanmedian.dim)

# Without `sorted` any order is right. Before the 950, the kernel sorts anyway.
same("aclnnTopk", lambda self, k, dim, largest, sorted_: self.topk(k, dim, largest))
same("aclnnTopkV2", lambda self, k, dim, largest, sorted_, sort_policy: self.topk(k, dim, largest))


@model("aclnnSearchSorted", "aclnnSearchSorteds")
def search_sorted(
    sequence: Tensor, values: Tensor | float, out_int32: bool, right: bool, sorter: Tensor | None, out: Tensor
) -> Tensor:
    if isinstance(values, Tensor):
        values = values.contiguous()
    if sorter is not None:
        sorter = sorter.long().contiguous()
    return torch.searchsorted(sequence.contiguous(), values, right=right, sorter=sorter)


@model("aclnnBucketize")
def bucketize(self: Tensor, boundaries: Tensor, out_int32: bool, right: bool, out: Tensor) -> Tensor:
    return search_sorted(boundaries, self, out_int32, right, None, out)


@model("aclnnUnique")
def unique(
    self: Tensor, sorted_: bool, return_inverse: bool, values: Tensor, inverse: Tensor
) -> tuple[Shrunk, Tensor | None]:
    values, inverse = aten._unique(self, True, return_inverse)
    return Shrunk(values), inverse if return_inverse else None


@model("aclnnUnique2")
def unique_with_counts(
    self: Tensor, sorted_: bool, return_inverse: bool, return_counts: bool, *outputs: Tensor
) -> tuple[Shrunk, Tensor | None, Shrunk | None]:
    values, inverse, counts = aten._unique2(self, True, True, True)
    return (
        Shrunk(values),
        inverse if return_inverse or return_counts else None,
        Shrunk(counts) if return_counts else None,
    )


@model("aclnnUniqueDim")
def unique_slices(
    self: Tensor, sorted_: bool, return_inverse: bool, dim: int, *outputs: Tensor
) -> tuple[Shrunk, Tensor, Shrunk]:
    values, inverse, counts = aten.unique_dim(self, dim, True, True, True)
    return Shrunk(values), inverse, Shrunk(counts)


@model("aclnnUniqueConsecutive")
def unique_consecutive(
    self: Tensor, return_inverse: bool, return_counts: bool, dim: int, *outputs: Tensor
) -> tuple[Shrunk, Tensor | None, Shrunk | None]:
    values, inverse, counts = aten.unique_consecutive(self, True, True, None if dim == _NO_DIM else dim)
    return Shrunk(values), inverse if return_inverse else None, Shrunk(counts) if return_counts else None
