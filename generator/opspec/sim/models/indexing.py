"""Reading and writing elements that indices or masks choose."""

import torch
from torch import Tensor

from opspec.sim.modelling import Shrunk, Unmodelled, model, same

aten = torch.ops.aten

_REPLACE = 0
_REDUCTIONS = {1: "sum", 2: "prod", 3: "amax", 4: "amin", 5: "mean"}

same("aclnnNonzeroV2", lambda self: Shrunk(self.nonzero().T))
same("aclnnMaskedSelect", lambda self, mask: Shrunk(self.masked_select(mask.bool())))
same("aclnnInplaceMaskedFillScalar", lambda self, mask, value: self.masked_fill_(mask.bool(), value))
same("aclnnInplaceMaskedFillTensor", lambda self, mask, value: self.masked_fill_(mask.bool(), value.reshape(())))
same("aclnnInplaceMaskedScatter", lambda self, mask, source: self.masked_scatter(mask.bool(), source))

same("aclnnIndexSelect", aten.index_select.default)
same("aclnnGather", lambda self, dim, index: self.gather(dim, index.long()))
same("aclnnTake", lambda self, index: self.take(index.long()))
same("aclnnInplacePut", lambda self, index, source, accumulate: self.put(index.long(), source, accumulate))


@model("aclnnNonzero")
def nonzero(self: Tensor, out: Tensor) -> Shrunk | None:
    """For an output with no elements, the kernel returns at once and reports no size."""
    return Shrunk(self.nonzero()) if out.numel() else None


@model("aclnnGatherV3")
def gather_slices(self: Tensor, dim: int, index: Tensor, batch_dims: int, mode: int, out: Tensor) -> Tensor:
    """`mode` tunes the kernel for scattered or clustered indices, and changes no value."""
    dim %= self.ndim
    if batch_dims == 0:
        return self.index_select(dim, index.flatten()).reshape(*self.shape[:dim], *index.shape, *self.shape[dim + 1 :])
    batches = zip(self, index, out, strict=True)
    return torch.stack([gather_slices(rows, dim - 1, at, batch_dims - 1, mode, part) for rows, at, part in batches])


@model("aclnnOneHot")
def one_hot(self: Tensor, classes: int, on: Tensor, off: Tensor, axis: int, out: Tensor) -> Tensor:
    hits = self.unsqueeze(-1) == torch.arange(classes)
    return torch.where(hits, on.flatten()[0], off.flatten()[0]).movedim(-1, axis)


def _subscripts(self: Tensor, indices: list[Tensor]) -> list[Tensor | None]:
    """An empty vector of the indexed tensor's own dtype stands for a whole axis."""
    return [None if index.shape == (0,) and index.dtype == self.dtype else index for index in indices]


@model("aclnnIndex")
def index(self: Tensor, indices: list[Tensor], out: Tensor) -> Tensor | None:
    # An index that really is empty looks like a whole axis when `self` holds integers too.
    if out.numel() == 0:
        return None
    result: Tensor = aten.index.Tensor(self, _subscripts(self, indices))
    return result


@model("aclnnIndexPutImpl")
def index_put(self: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool, unsafe: bool) -> None:
    subscripts = _subscripts(self, indices)
    if any(subscript is not None for subscript in subscripts):
        aten.index_put_.default(self, subscripts, values.to(self.dtype), accumulate)


@model("aclnnScatterNdUpdate")
def scatter_nd_update(self: Tensor, indices: Tensor, updates: Tensor) -> None:
    self.index_put_(indices.unbind(-1), updates)


# The kernels below update a copy of `self`. Adapters often pass one tensor as both, and then nothing is copied.


@model("aclnnIndexAdd")
def index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float, out: Tensor) -> None:
    out.copy_(self).index_add_(dim, index, source.to(out.dtype), alpha=alpha)


@model("aclnnIndexAddV2")
def index_add_v2(self: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float, mode: int, out: Tensor) -> None:
    if mode == 0 and alpha != 1:
        raise Unmodelled("alpha in mode 0, which the kernel ignores unless it is told to be deterministic")
    index_add(self, dim, index, source, alpha, out)


@model("aclnnIndexCopy")
def index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor, out: Tensor) -> None:
    out.copy_(self).index_copy_(dim, index.long(), source)


same("aclnnInplaceIndexCopy", lambda self, dim, index, source: self.index_copy_(dim, index.long(), source))


@model("aclnnIndexFill", inplace="aclnnInplaceIndexFill")
@model("aclnnIndexFillTensor", inplace="aclnnInplaceIndexFillTensor")
def index_fill(self: Tensor, dim: int, index: Tensor | list[int], value: float, out: Tensor) -> None:
    out.copy_(self).index_fill_(dim, torch.as_tensor(index, dtype=torch.int64), value)


@model("aclnnScatterReduce", inplace="aclnnInplaceScatterReduce")
def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: int, include_self: bool, out: Tensor
) -> None:
    if reduce == _REPLACE:
        out.copy_(self).scatter_(dim, index.long(), src.to(out.dtype))
    elif reduce in _REDUCTIONS:
        reduction = _REDUCTIONS[reduce]
        out.copy_(self).scatter_reduce_(dim, index.long(), src.to(out.dtype), reduction, include_self=include_self)
    else:
        raise Unmodelled(f"reduce {reduce}")


@model("aclnnScatter", inplace="aclnnInplaceScatter")
def scatter(self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: int, out: Tensor) -> None:
    scatter_reduce(self, dim, index, src, reduce, True, out)


@model("aclnnScatterValue", inplace="aclnnInplaceScatterValue")
def scatter_value(self: Tensor, dim: int, index: Tensor, value: float, reduce: int, out: Tensor) -> None:
    scatter(self, dim, index, out.new_full((), value).expand(index.shape), reduce, out)


@model("aclnnScatterAdd")
def scatter_add(self: Tensor, dim: int, index: Tensor, src: Tensor, out: Tensor) -> None:
    out.copy_(self).scatter_add_(dim, index.long(), src.to(out.dtype))


@model("aclnnCoalesceSparse")
def coalesce(
    unique: Tensor, groups: Tensor, indices: Tensor, values: Tensor, new_indices: Tensor, new_values: Tensor
) -> None:
    """Entry i of a sparse tensor goes to entry `groups[i]`, where the values of equal indices are summed."""
    new_indices.index_copy_(0, groups.long(), indices)
    new_values.zero_().index_add_(0, groups, values)
