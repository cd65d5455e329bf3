"""Gathering, scattering and selecting."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import InOut, Out, Outs, Shrunk, Unmodelled, model, same
from opspec.sim.models.aclop.shapes import integers
from opspec.sim.models.nn.embedding import embedding_backward, embedding_bag
from opspec.sim.models.seeded import unpack_mask

aten = torch.ops.aten

same("MaskedSelect", lambda x, mask: Shrunk(x.masked_select(mask)))
same("MaskedScatter", lambda x, mask, updates: x.masked_scatter(mask, updates))


@model("NonZero")
def nonzero(x: Tensor, y: Out, *, transpose: bool = False) -> Shrunk:
    return Shrunk(x.nonzero().T if transpose else x.nonzero())


@model("GatherV2")
def gather_slices(x: Tensor, indices: Tensor, axis: Tensor, y: Out, *, batch_dims: int = 0) -> Tensor:
    if batch_dims:
        raise Unmodelled("`batch_dims`")
    return x.index_select(int(axis), indices.flatten().long()).reshape(y.shape)


@model("GatherV2D")
def gather_slices_of_axis(x: Tensor, indices: Tensor, y: Out, *, axis: int) -> Tensor:
    return gather_slices(x, indices, torch.tensor(axis), y)


@model("Gather")
def gather_rows(x: Tensor, indices: Tensor, y: Out, *, validate_indices: bool) -> Tensor:
    return x[indices.long()].reshape(y.shape)


@model("ScatterUpdate")
def put_rows(x: Tensor, indices: Tensor, updates: Tensor, y: Out, *, use_locking: bool) -> Tensor:
    return x.index_put((indices.long(),), updates)


@model("ScatterNdUpdate")
def put(x: InOut, indices: Tensor, updates: Tensor, *, use_locking: bool) -> None:
    x.index_put_(indices.long().unbind(-1), updates)


@model("ScatterNdAdd")
def put_sums(x: InOut, indices: Tensor, updates: Tensor, *, use_locking: bool) -> None:
    x.index_put_(indices.long().unbind(-1), updates, accumulate=True)


@model("IndexFillD")
def fill_by_masks(x: Tensor, kept: Tensor, filling: Tensor, y: Out, *, dim: int) -> Tensor:
    return torch.where(kept != 0, x, filling)


@model("GatherElements")
def gather(x: Tensor, index: Tensor, y: Out, *, dim: int) -> Tensor:
    return x.gather(dim, index.long())


@model("ScatterElements")
def scatter(x: Tensor, index: Tensor, updates: Tensor, y: Out, *, axis: int, reduction: str = "none") -> Tensor:
    if reduction == "add":
        return x.scatter_add(axis, index.long(), updates)
    if reduction != "none":
        raise Unmodelled(f"reduction {reduction}")
    return x.scatter(axis, index.long(), updates)


@model("ArgMaxGrad")
def scatter_one_each(x: Tensor, indices: Tensor, updates: Tensor, y: Out, *, dimension: int) -> Tensor:
    shape = list(x.shape)
    shape[dimension] = 1
    return x.scatter(dimension, indices.long().reshape(shape), updates.reshape(shape))


@model("InplaceIndexAdd")
def index_add(x: Tensor, indices: Tensor, updates: Tensor, alpha: Tensor, y: Out, *, axis: int) -> Tensor:
    return x.index_add(axis, indices.long(), updates * alpha)


def _by_axis(indexed: Tensor, indices: list[Tensor]) -> list[Tensor | None]:
    """An index for each axis that `indexed` marks, and None for the others."""
    given = iter(indices)
    return [next(given) if marked else None for marked in integers(indexed)]


@model("Index")
def index(x: Tensor, indexed: Tensor, result_shape: Tensor, indices: list[Tensor], y: Out) -> Tensor:
    result: Tensor = aten.index.Tensor(x, _by_axis(indexed, indices))
    return result


@model("IndexPutV2")
def index_put(
    x: Tensor, values: Tensor, indexed: Tensor, strides: Tensor, indices: list[Tensor], y: Out, *, accumulate: bool
) -> Tensor:
    result: Tensor = aten.index_put.default(x, _by_axis(indexed, indices), values, accumulate)
    return result


@model("EmbeddingDenseGrad")
def embedding_gradient(
    grad: Tensor, indices: Tensor, y: Out, *, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> None:
    embedding_backward(grad, indices, num_weights, padding_idx, scale_grad_by_freq, y)


@model("EmbeddingBag")
def bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    sample_weights: Tensor | None,
    outputs: Outs,
    *,
    mode: str,
    scale_grad_by_freq: bool,
    sparse: bool,
    include_last_offset: bool,
    padding_idx: int,
) -> list[Tensor | None]:
    options = (scale_grad_by_freq, ("sum", "mean", "max").index(mode), sparse, sample_weights, include_last_offset)
    return list(embedding_bag(weight, indices, offsets, *options, padding_idx, *outputs))


@model("MaskedFillRange")
def fill_ranges(x: Tensor, start: Tensor, end: Tensor, value: Tensor, y: Out, *, axis: int) -> Tensor:
    """Each row of `start` and `end` has a range for each of the first samples of `x`, and one `value`."""
    result = x.clone()
    if axis % x.ndim == 0 and start.shape[1] > 1:
        raise Unmodelled("several ranges of the first axis")
    for starts, ends, filling in zip(start.tolist(), end.tolist(), value, strict=True):
        for sample, (first, last) in enumerate(zip(starts, ends, strict=True)):
            part = result if axis % x.ndim == 0 else result[sample : sample + 1]
            part.movedim(axis, 0)[first:last] = filling
    return result


@model("SignBitsPack")
def pack_signs(x: Tensor, y: Out, *, size: int) -> Tensor:
    """A bit is 1 unless its number is negative, and the first number has the lowest bit."""
    bits = F.pad(x >= 0, (0, -len(x) % 8)).view(size, -1, 8)
    return (bits << torch.arange(8)).sum(-1)


@model("SignBitsUnpack")
def unpack_signs(x: Tensor, y: Out, *, dtype: int, size: int) -> Tensor:
    return unpack_mask(x, y.shape) * 2 - 1
