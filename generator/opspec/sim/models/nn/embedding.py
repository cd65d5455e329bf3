"""Embeddings, and bags of them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import model, same
from opspec.sim.models.computing import Results, updating, wide_or_none
from opspec.sim.models.precision import wide

aten = torch.ops.aten

same("aclnnEmbedding", lambda weight, indices: F.embedding(indices.long(), weight))


@model("aclnnEmbeddingDenseBackward")
def embedding_backward(
    grad: Tensor, indices: Tensor, rows: int, padding_row: int, scale_by_frequency: bool, out: Tensor
) -> None:
    """`padding_row` is unsigned, so torch's -1 for none arrives as a row that does not exist."""
    indices = indices.flatten().long()
    grad = wide(grad).reshape(len(indices), out.shape[1])
    if scale_by_frequency:
        grad = grad / indices.bincount()[indices, None]
    with updating([out.zero_()]) as (table,):
        table.index_add_(0, indices, grad.to(table.dtype))
        if 0 <= padding_row < rows:
            table[padding_row] = 0


@model("aclnnEmbeddingRenorm")
def renormalize(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> None:
    with updating([weight]) as (table,):
        torch.embedding_renorm_(table, indices, max_norm, norm_type)


@model("aclnnEmbeddingBag")
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_by_frequency: bool,
    mode: int,
    sparse: bool,
    sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_row: int,
    out: Tensor,
    *records: Tensor,
) -> Results:
    """`records` are each index's bag, each bag's size, and the rows that gave its maxima."""
    bags, *values = aten._embedding_bag.default(
        wide(weight),
        indices.long(),
        offsets.long(),
        scale_by_frequency,
        mode,
        sparse,
        wide_or_none(sample_weights),
        include_last_offset,
        padding_row,
    )
    return bags, *(_fitted(value, record) for value, record in zip(values, records, strict=True))


def _fitted(value: Tensor, out: Tensor) -> Tensor:
    """The lengths of the records vary with the SoC and the mode: one may be left empty, or have a spare entry."""
    return value if value.ndim > 1 else F.pad(value, (0, out.numel() - len(value)))
