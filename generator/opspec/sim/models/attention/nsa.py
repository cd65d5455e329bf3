"""Native sparse attention: compressing the keys, attending to those to choose blocks, and attending to the blocks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled
from opspec.sim.models.attention.core import Attention
from opspec.sim.models.attention.layouts import sequences
from opspec.sim.models.attention.masks import UNLIMITED, outside_band, window
from opspec.sim.models.attention.sparse import Sparse, restricted, write_gradients
from opspec.sim.models.groups import slices_to
from opspec.sim.models.moe.gating import top_indices
from opspec.sim.models.versions import Results, versions


@versions(
    {
        "aclnnNsaCompress": "x weight lengths _layout size stride are_counts out",
        "aclnnNsaCompressGrad": "grad x weight lengths size stride are_counts _layout dx dweight",
    }
)
def compress(
    x: Tensor, weight: Tensor, lengths: list[int], size: int, stride: int, are_counts: int, grad: Tensor | None = None
) -> Results:
    """Each window of a sequence's tokens becomes their weighted sum."""
    runs = slices_to(accumulate(lengths) if are_counts else lengths)
    starts = torch.tensor([start for run in runs for start in range(run.start, run.stop - size + 1, stride)]).long()
    weight = weight.float()
    if grad is None:
        out = torch.zeros(len(starts), *x.shape[1:])
        for step in range(size):
            out.addcmul_(x[starts + step], weight[step, :, None])
        return {"out": out}
    dx, dweight = torch.zeros(x.shape), torch.zeros(weight.shape)
    for step in range(size):
        dx.index_add_(0, starts + step, grad * weight[step, :, None])
        dweight[step] = (grad.float() * x[starts + step]).sum((0, 2))
    return {"dx": dx, "dweight": dweight}


@versions({"aclnnNsaCompressWithCache": "x weight slots lengths table _layout size stride are_counts _page_size cache"})
def compress_into_cache(
    x: Tensor,
    weight: Tensor,
    slots: Tensor,
    lengths: list[int],
    table: Tensor | None,
    size: int,
    stride: int,
    are_counts: int,
    cache: Tensor,
) -> None:
    """Only for the sequences whose newest token completes a window."""
    if table is None or not are_counts:
        raise Unmodelled("a call without a block table, or with running totals for lengths")
    for slot, tokens in zip(slots.tolist(), sequences(x, "BSND", lengths, table), strict=True):
        if tokens.shape[1] >= size and (tokens.shape[1] - size) % stride == 0:
            cache.view(-1, *x.shape[2:])[slot] = (tokens[:, -size:].float() * weight.T[..., None]).sum(1)


def _operands(
    query: Tensor,
    caches: tuple[Tensor, Tensor],
    lengths: tuple[list[int] | None, ...],
    layout: str,
    heads: tuple[int, int],
    table: Tensor | None,
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    keys, values = (
        sequences(x, "TND" if table is None else "BSH" if x.ndim == 3 else "BSND", lengths[1], table, heads[1])
        for x in caches
    )
    for operands in zip(sequences(query, layout, lengths[0], heads=heads[0]), keys, values, strict=True):
        yield operands[0].float(), operands[1].float(), operands[2].float()


def _query_lengths(lengths: list[int] | None, layout: str, table: Tensor | None) -> list[int] | None:
    """The kernels for inference take each sequence's own count of queries, which is one by default."""
    if table is None or layout != "TND":
        return lengths
    return list(accumulate(lengths or [1] * len(table)))


def _write(
    tensor: Tensor | None, layout: str, lengths: list[int] | None, values: list[Tensor], heads: int = -1
) -> None:
    if tensor is not None:
        for part, value in zip(sequences(tensor, layout, lengths, heads=heads), values, strict=True):
            part.copy_(value)


def _block_importance(weights: Tensor, blocks: int, span: int, overlap: int) -> Tensor:
    """Block j gets the weight of compressed token `span * j - m - n`, for every m < span and n < overlap."""
    padded = F.pad(weights, (span + overlap, span * blocks))
    firsts = torch.arange(blocks) * span + span + overlap
    return torch.stack([padded[..., firsts - m - n] for m in range(span) for n in range(overlap)]).sum(0)


@versions(
    {
        "aclnnNsaCompressAttention": "query key value mask block_mask query_lengths key_lengths block_ends scale heads"
        " layout _mode size stride block count peak total out chosen",
        "aclnnNsaCompressAttentionInfer": "query key value !mask table query_lengths key_lengths _block_ends"
        " !block_mask heads key_heads block count size stride scale layout _page_size _mode out chosen",
    }
)
def compressed_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale: float,
    heads: int,
    layout: str,
    size: int,
    stride: int,
    block: int,
    count: int,
    out: Tensor,
    chosen: Tensor,
    key_heads: int = -1,
    mask: Tensor | None = None,
    block_mask: Tensor | None = None,
    table: Tensor | None = None,
    query_lengths: list[int] | None = None,
    key_lengths: list[int] | None = None,
    block_ends: list[int] | None = None,
    peak: Tensor | None = None,
    total: Tensor | None = None,
) -> None:
    lengths = _query_lengths(query_lengths, layout, table)
    results, choices = [], []
    for index, (q, k, v) in enumerate(
        _operands(query, (key, value), (lengths, key_lengths), layout, (heads, key_heads), table)
    ):
        rows = slice(0, q.shape[1])
        attention = Attention(q, k, v, scale, None if mask is None else window(mask, rows, slice(0, k.shape[1])).bool())
        results.append(attention.forward())
        run = slices_to(block_ends)[index] if block_ends else slice(0, -(-((k.shape[1] - 1) * stride + size) // block))
        blocks = run.stop - run.start
        importance = _block_importance(
            attention.summed_probabilities(results[-1]), blocks, block // stride, size // stride
        )
        if block_mask is not None:
            importance.masked_fill_(window(block_mask, rows, slice(0, blocks)).bool(), -torch.inf)
        choices.append(F.pad(top_indices(importance, count), (0, max(count - blocks, 0)), value=-1))
    _write(out, layout, lengths, [each.out for each in results])
    _write(chosen, layout, lengths, choices)
    _write(peak, layout, lengths, [each.peak[..., None] for each in results])
    _write(total, layout, lengths, [each.total[..., None] for each in results])


_LENGTHS = "query_lengths key_lengths"


@versions(
    {
        "aclnnNsaSelectedAttention": f"query key value indices mask {_LENGTHS} scale heads layout _mode block _count"
        " peak total out",
        "aclnnNsaSelectedAttentionGrad": f"query key value out dy peak total indices {_LENGTHS} mask scale block _count"
        " heads layout _mode dq dk dv",
        "aclnnNsaSelectedAttentionInfer": f"query key value indices !mask table {_LENGTHS} layout heads key_heads block"
        " _count _page_size scale _mode out",
    }
)
def selected_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    indices: Tensor,
    scale: float,
    heads: int,
    layout: str,
    block: int,
    out: Tensor,
    key_heads: int = -1,
    mask: Tensor | None = None,
    table: Tensor | None = None,
    query_lengths: list[int] | None = None,
    key_lengths: list[int] | None = None,
    peak: Tensor | None = None,
    total: Tensor | None = None,
    dy: Tensor | None = None,
    dq: Tensor | None = None,
    dk: Tensor | None = None,
    dv: Tensor | None = None,
) -> None:
    """A mask, if there is one, is the causal one."""
    lengths = _query_lengths(query_lengths, layout, table)
    if layout != "TND":
        indices = indices.reshape(len(indices), -1, *indices.shape[-2:])
    lists = sequences(indices, "TND" if layout == "TND" else "BSND", lengths)
    operands = _operands(query, (key, value), (lengths, key_lengths), layout, (heads, key_heads), table)
    attentions = (
        restricted(
            Attention(q, k, v, scale, None if mask is None else outside_band(q.shape[1], k.shape[1], UNLIMITED, 0)),
            listed,
            block,
        )
        for (q, k, v), listed in zip(operands, lists, strict=True)
    )
    if dy is not None and peak is not None and total is not None:
        call = Sparse(query, key, value, indices, scale, block, layout, 0, out, layout, lengths, key_lengths)
        peaks, totals = ([part[..., 0] for part in call.queries(x)] for x in (peak, total))
        write_gradients(replace(call, dy=dy, dq=dq, dk=dk, dv=dv), attentions, peaks, totals)
        return
    results = [attention.forward() for attention in attentions]
    _write(out, layout, lengths, [each.out for each in results], heads)
    _write(peak, layout, lengths, [each.peak[..., None] for each in results])
    _write(total, layout, lengths, [each.total[..., None] for each in results])
