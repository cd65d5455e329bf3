"""Attention to chosen keys only: those that an indexer lists for each query, or those of a mask of blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype
from opspec.sim.models.attention.core import Attended, Attention, with_rope
from opspec.sim.models.attention.layouts import sequences
from opspec.sim.models.attention.masks import SparseMode, causal
from opspec.sim.models.quant.formats import decode
from opspec.sim.models.quant.products import spread
from opspec.sim.models.versions import versions

Lengths = Tensor | list[int] | None


def listed_keys(indices: Tensor, block: int, keys: int) -> Tensor:
    """How often each query lists each key, from [..., queries, listed blocks]. An index out of range lists none."""
    count = -(-keys // block)
    places = indices.long().where((indices >= 0) & (indices < count), count)
    times = torch.zeros(*indices.shape[:-1], count + 1).scatter_add_(-1, places, torch.ones(places.shape))
    return times[..., :count].repeat_interleave(block, -1)[..., :keys]


def restricted(attention: Attention, indices: Tensor, block: int) -> Attention:
    """A key that is listed twice counts twice, which a bias of log 2 brings about."""
    bias = listed_keys(indices, block, attention.key.shape[1]).log()
    return replace(
        attention, bias=bias if len(bias) == 1 else bias.repeat_interleave(len(attention.query) // len(bias), 0)
    )


def grouped_statistics(tensor: Tensor, layout: str, lengths: Lengths) -> list[Tensor]:
    """Each sequence's view, as [key heads, heads of each, tokens], of [batch?, key heads, tokens, heads of each]."""
    return [part.mT for part in sequences(tensor, "NTD" if layout == "TND" else "BNSD", lengths)]


@dataclass(frozen=True)
class Sparse:
    query: Tensor
    key: Tensor
    value: Tensor
    indices: Tensor
    scale: float
    block: int
    layout: str
    mode: int
    out: Tensor
    key_layout: str = ""
    query_lengths: Lengths = None
    key_lengths: Lengths = None
    table: Tensor | None = None
    query_rope: Tensor | None = None
    key_rope: Tensor | None = None
    sink: Tensor | None = None
    tile: int = 0  # of a quantised cache
    rope_size: int = 0
    scales_inline: int = 1
    wants_statistics: bool = False
    peak: Tensor | None = None
    total: Tensor | None = None
    dy: Tensor | None = None
    dq: Tensor | None = None
    dk: Tensor | None = None
    dv: Tensor | None = None
    dq_rope: Tensor | None = None
    dk_rope: Tensor | None = None

    def queries(self, tensor: Tensor) -> list[Tensor]:
        return sequences(tensor, self.layout, self.query_lengths)

    def keys(self, tensor: Tensor) -> list[Tensor]:
        return sequences(tensor, self.key_layout or self.layout, self.key_lengths, self.table)

    def attentions(self) -> Iterator[Attention]:
        if self.tile:
            keys = [self._dequantised(rows) for rows in self.keys(self.key)]
            values = [rows[..., : -self.rope_size] for rows in keys]
        else:
            ropes = None if self.key_rope is None else self.keys(self.key_rope)
            keys = [with_rope(rows, ropes[i] if ropes else None) for i, rows in enumerate(self.keys(self.key))]
            values = self.keys(self.value)
        queries = self.queries(with_rope(self.query, self.query_rope))
        for query, key, value, indices in zip(queries, keys, values, self.queries(self.indices), strict=True):
            hidden = causal(query.shape[1], key.shape[1], self.mode)
            yield restricted(
                Attention(query, key, value.float(), self.scale, hidden, sink=self.sink), indices, self.block
            )

    def _dequantised(self, rows: Tensor) -> Tensor:
        """A row has the quantised latent part, the rotary part, and a float32 for each tile. It is the value too."""
        if not self.scales_inline:
            raise Unmodelled("a cache whose scales are stored apart")
        size = self.query.shape[-1] - self.rope_size
        latent, rope, scales = rows.tensor_split([size, size + self.rope_size * self.query.itemsize], -1)
        factors = spread(scales.contiguous().view(torch.float32), -1, size, self.tile)
        return with_rope(decode(latent, acl_dtype(self.key)) * factors, rope.contiguous().view(self.query.dtype))


_OPERANDS = "query key value indices"
_LENGTHS = "table query_lengths key_lengths"
_SHAPE = "block layout key_layout mode _before _after _attention_mode"


@versions(
    {
        "aclnnSparseFlashAttention": f"{_OPERANDS} {_LENGTHS} query_rope key_rope scale {_SHAPE} wants_statistics"
        " out peak total",
        "aclnnSparseFlashAttentionV2": f"{_OPERANDS} {_LENGTHS} query_rope key_rope sink scale {_SHAPE}"
        " wants_statistics out peak total",
        "aclnnKvQuantSparseFlashAttention": f"{_OPERANDS} !key_scale !value_scale {_LENGTHS} scale _key_mode"
        f" _value_mode {_SHAPE} scales_inline tile rope_size out",
    },
    record=Sparse,
)
def sparse_attention(call: Sparse) -> None:
    results = [attention.forward() for attention in call.attentions()]
    for out, attended in zip(call.queries(call.out.zero_()), results, strict=True):
        out.copy_(attended.out)
    if call.wants_statistics and call.peak is not None and call.total is not None:
        peaks, totals = (
            grouped_statistics(x.zero_(), call.layout, call.query_lengths) for x in (call.peak, call.total)
        )
        for peak, total, attended in zip(peaks, totals, results, strict=True):
            peak.copy_(attended.peak.view(peak.shape))
            total.copy_(attended.total.view(total.shape))


@versions(
    {
        "aclnnSparseFlashAttentionGrad": f"{_OPERANDS} dy out peak total query_lengths key_lengths query_rope key_rope"
        " scale block layout mode _before _after _deterministic dq dk dv dq_rope dk_rope"
    },
    record=Sparse,
)
def sparse_attention_grad(call: Sparse) -> None:
    if call.peak is None or call.total is None:
        raise Unmodelled("a call without the forward kernel's statistics")
    peaks, totals = (grouped_statistics(x, call.layout, call.query_lengths) for x in (call.peak, call.total))
    write_gradients(call, call.attentions(), [x.flatten(0, 1) for x in peaks], [x.flatten(0, 1) for x in totals])


def write_gradients(call: Sparse, attentions: Iterator[Attention], peaks: list[Tensor], totals: list[Tensor]) -> None:
    if call.dy is None:
        return
    saved = zip(attentions, call.queries(call.dy), call.queries(call.out), peaks, totals, strict=True)
    grads = [
        attention.backward(dy.float(), Attended(out.float(), *statistics)) for attention, dy, out, *statistics in saved
    ]
    size = call.query.shape[-1]
    for target, split, values in (
        (call.dq, call.queries, [each.query[..., :size] for each in grads]),
        (call.dq_rope, call.queries, [each.query[..., size:] for each in grads]),
        (call.dk, call.keys, [each.key[..., :size] for each in grads]),
        (call.dk_rope, call.keys, [each.key[..., size:] for each in grads]),
        (call.dv, call.keys, [each.value for each in grads]),
    ):
        if target is not None:
            for part, value in zip(split(target.zero_()), values, strict=True):
                part.copy_(value)


_BLOCKS = "blocks !mask block_shape query_lengths key_lengths"
_LAYOUTS = "layout key_layout _key_heads mask_type scale"


@versions(
    {
        "aclnnBlockSparseAttention": f"query key value {_BLOCKS} !table {_LAYOUTS} _inner_precise _page_size _before"
        " _after wants_lse out lse",
        "aclnnBlockSparseAttentionGrad": f"dy query key value out lse {_BLOCKS} {_LAYOUTS} _before _after dq dk dv",
    }
)
def block_sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    blocks: Tensor,
    block_shape: list[int],
    layout: str,
    key_layout: str,
    mask_type: int,
    scale: float,
    out: Tensor,
    query_lengths: list[int] | None = None,
    key_lengths: list[int] | None = None,
    wants_lse: int = 0,
    lse: Tensor | None = None,
    dy: Tensor | None = None,
    dq: Tensor | None = None,
    dk: Tensor | None = None,
    dv: Tensor | None = None,
) -> None:
    """Its lengths are each sequence's own, in a packed layout too."""
    if mask_type:
        raise Unmodelled(f"mask_type {mask_type}")
    query_lengths, key_lengths = (
        list(accumulate(lengths)) if lengths and layout == "TND" else lengths
        for lengths in (query_lengths, key_lengths)
    )
    call = Sparse(
        query, key, value, blocks, scale, 0, layout, SparseMode.DEFAULT, out, key_layout, query_lengths, key_lengths
    )

    def attentions() -> Iterator[Attention]:
        for q, k, v, chosen in zip(call.queries(query), call.keys(key), call.keys(value), blocks, strict=True):
            rows, columns = torch.arange(q.shape[1]) // block_shape[0], torch.arange(k.shape[1]) // block_shape[1]
            yield Attention(q.float(), k.float(), v.float(), scale, (chosen == 0)[:, rows][..., columns])

    if dy is not None and lse is not None:
        peaks = [part[..., 0] for part in call.queries(lse)]
        call = replace(call, dy=dy, dq=dq, dk=dk, dv=dv)
        write_gradients(call, attentions(), peaks, [torch.ones_like(peak) for peak in peaks])
        return
    results = [attention.forward() for attention in attentions()]
    for part, attended in zip(call.queries(out.zero_()), results, strict=True):
        part.copy_(attended.out)
    if wants_lse and lse is not None:
        for part, attended in zip(call.queries(lse), results, strict=True):
            part.copy_(attended.log_sum_exp[..., None])
