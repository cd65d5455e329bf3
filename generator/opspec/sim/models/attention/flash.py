"""FlashAttentionScore and its gradient: attention for training, over a padded batch or packed sequences."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled
from opspec.sim.models.attention.core import Attended, Attention, with_rope
from opspec.sim.models.attention.layouts import Span, heads_first, is_packed, spans
from opspec.sim.models.attention.masks import SparseMode, hidden_keys, of_batch, window
from opspec.sim.models.seeded import keep_mask, unpack_mask
from opspec.sim.models.versions import versions

_COMPRESSED_ROWS = 1024  # of an ALiBi bias


class PseType(IntEnum):
    AFTER_SCALE = 0
    BEFORE_SCALE = 1
    ALIBI = 2  # The argument has a slope for each head.
    ALIBI_SQRT = 3


def statistics_of(tensor: Tensor, span: Span, *, token_major: bool = False) -> Tensor:
    """A view of one sequence's softmax statistics, as [heads, tokens, copies].

    For packed sequences the tensor's shape is [tokens, heads, copies], but unless it is `token_major` each sequence's
    part of it is laid out head by head.
    """
    if tensor.ndim == 4:
        return span.of(tensor)
    part = tensor[span.tokens]
    return part.transpose(0, 1) if token_major else part.view(tensor.shape[1], len(span), tensor.shape[2])


@dataclass(frozen=True)
class Flash:
    """The forward kernels write `peak`, `total` and `out`, and the backward kernels read them."""

    query: Tensor
    key: Tensor
    value: Tensor
    scale: float
    keep_prob: float
    before: int
    after: int
    heads: int
    layout: str
    mode: int
    peak: Tensor
    total: Tensor
    out: Tensor
    pse: Tensor | None = None
    pse_type: int = PseType.BEFORE_SCALE
    drop_mask: Tensor | None = None
    seed: int | None = None
    offset: int = 0
    mask: Tensor | None = None
    prefix: list[int] | None = None
    sink: Tensor | None = None
    query_rope: Tensor | None = None
    key_rope: Tensor | None = None
    query_ends: list[int] | None = None
    key_ends: list[int] | None = None
    query_start: list[int] | None = None
    key_start: list[int] | None = None
    softmax_layout: str = ""
    dy: Tensor | None = None
    dq: Tensor | None = None
    dk: Tensor | None = None
    dv: Tensor | None = None
    dq_rope: Tensor | None = None
    dk_rope: Tensor | None = None
    dsink: Tensor | None = None

    def as_queries(self, tensor: Tensor) -> Tensor:
        return heads_first(tensor, self.layout.upper(), self.heads)

    def as_keys(self, tensor: Tensor) -> Tensor:
        return heads_first(tensor, self.layout.upper(), self.heads * self.key.shape[-1] // self.query.shape[-1])

    def statistics(self, tensor: Tensor, span: Span) -> Tensor:
        return statistics_of(tensor, span, token_major=self.softmax_layout in ("same_as_input", "TND"))

    def sequences(self) -> Iterator[tuple[Span, Span, Attention]]:
        query = with_rope(
            self.as_queries(self.query), None if self.query_rope is None else self.as_queries(self.query_rope)
        )
        key = with_rope(self.as_keys(self.key), None if self.key_rope is None else self.as_keys(self.key_rope))
        value = self.as_keys(self.value).float()
        layout = self.layout.upper()
        query_ends, key_ends = (self.query_ends, self.key_ends) if is_packed(layout) else (None, None)
        pairs = list(zip(spans(query, layout, query_ends), spans(key, layout, key_ends), strict=True))
        sizes = [(self.heads, len(queries), len(keys)) for queries, keys in pairs]
        filled = [index for index, (_, count, _) in enumerate(sizes) if count]
        kept, biases = self._kept(sizes), self._biases(sizes)
        sink = None if self.sink is None else self.sink.float()
        for index in filled:
            queries, keys = pairs[index]
            hidden = self._hidden(index, len(queries), len(keys), filled)
            operands = queries.of(query), keys.of(key), keys.of(value)
            yield (
                queries,
                keys,
                Attention(*operands, self.scale, hidden, biases[index], sink, kept[index], self.keep_prob),
            )

    def _hidden(self, index: int, queries: int, keys: int, filled: list[int]) -> Tensor | None:
        if self.mask is None:
            return None
        mode = self.mode
        if mode == SparseMode.RIGHT_DOWN_CAUSAL_BAND:
            mode = SparseMode.BAND if index == filled[-1] else SparseMode.RIGHT_DOWN_CAUSAL
        elif mode == SparseMode.BAND_LEFT_UP_CAUSAL:
            mode = SparseMode.BAND if index == filled[0] else SparseMode.LEFT_UP_CAUSAL
        elif mode == SparseMode.PREFIX_COMPRESSED:
            mode = SparseMode.RIGHT_DOWN_CAUSAL
        hidden = hidden_keys(
            of_batch(self.mask, index), mode, slice(0, queries), slice(0, keys), self.before, self.after
        )
        if self.mode == SparseMode.PREFIX_COMPRESSED and self.prefix is not None:
            hidden[:, : self.prefix[index]] = False
        return hidden

    def _kept(self, sizes: list[tuple[int, int, int]]) -> list[Tensor | None]:
        count = sum(heads * queries * keys for heads, queries, keys in sizes)
        if self.keep_prob >= 1:
            return [None] * len(sizes)
        if self.drop_mask is not None:
            return list(_split(unpack_mask(self.drop_mask, [count]), sizes))
        if self.seed is None:
            return [None] * len(sizes)
        return list(_split(keep_mask([count], 1 - self.keep_prob, self.seed, self.offset), sizes))

    def _biases(self, sizes: list[tuple[int, int, int]]) -> list[Tensor | None]:
        if self.pse is None:
            return [None] * len(sizes)
        if PseType(self.pse_type) in (PseType.ALIBI, PseType.ALIBI_SQRT):
            slopes = self.pse.float().expand(len(sizes), self.heads)
            return [self._alibi(row, queries, keys) for row, (_, queries, keys) in zip(slopes, sizes, strict=True)]
        pse = self.pse.float() * (self.scale if self.pse_type == PseType.BEFORE_SCALE else 1)
        if pse.ndim == 1:
            is_one_row = len(pse) == sum(heads * keys for heads, _, keys in sizes)
            return list(_split(pse, [(heads, 1 if is_one_row else queries, keys) for heads, queries, keys in sizes]))
        if pse.shape[-2] == _COMPRESSED_ROWS and (is_packed(self.layout.upper()) or sizes[0][1] > _COMPRESSED_ROWS):
            return [_uncompressed(of_batch(pse, index), q, k) for index, (_, q, k) in enumerate(sizes)]
        if any(pse.shape[-2:] not in ((1, keys), (queries, keys)) for _, queries, keys in sizes):
            raise ValueError(f"a pse of {list(pse.shape)} does not fit the scores")
        return [window(of_batch(pse, index), slice(0, q), slice(0, k)) for index, (_, q, k) in enumerate(sizes)]

    def _alibi(self, slopes: Tensor, queries: int, keys: int) -> Tensor:
        shift = (self.key_start or [0])[0] - (self.query_start or [0])[0]
        distance = (torch.arange(keys) + shift - torch.arange(queries)[:, None]).abs()
        return -slopes[:, None, None] * (distance.sqrt() if self.pse_type == PseType.ALIBI_SQRT else distance)


def _uncompressed(pse: Tensor, queries: int, keys: int) -> Tensor:
    """A causal ALiBi bias depends only on how far back a key lies, and its last row has every distance."""
    if queries != keys:
        raise ValueError(f"a compressed pse needs as many queries as keys, but there are {queries} and {keys}")
    ahead = (torch.arange(keys) - torch.arange(queries)[:, None]).clamp(max=0)
    return pse[:, -1, ahead - 1]


def _split(flat: Tensor, sizes: list[tuple[int, int, int]]) -> Iterator[Tensor]:
    parts = flat.split_with_sizes([heads * queries * keys for heads, queries, keys in sizes])
    return (part.view(size) for part, size in zip(parts, sizes, strict=True))


_QKV = "query key value"
_ROPED = "query query_rope key key_rope value"
_MASKS = "pse drop_mask _padding_mask mask"
_ENDS = "query_ends key_ends"
_STARTS = "query_start key_start"
_SHAPE = "scale keep_prob before after heads layout"
_MODES = f"{_SHAPE} _inner_precise mode"
_RESULTS = "peak total _softmax out"
_SCALES = "!query_scale !key_scale !value_scale"


@versions(
    {
        "aclnnFlashAttentionScore": f"{_QKV} {_MASKS} prefix {_MODES} {_RESULTS}",
        "aclnnFlashAttentionScoreV2": f"{_QKV} {_MASKS} prefix {_STARTS} {_MODES} pse_type {_RESULTS}",
        "aclnnFlashAttentionScoreV3": f"{_QKV} {_MASKS} sink prefix {_STARTS} {_MODES} pse_type {_RESULTS}",
        "aclnnFlashAttentionScoreV4": f"{_QKV} {_MASKS} query_rope key_rope {_SCALES} sink prefix {_ENDS} {_STARTS}"
        f" {_MODES} _dtype pse_type softmax_layout seed offset {_RESULTS}",
        "aclnnFlashAttentionVarLenScore": f"{_QKV} {_MASKS} prefix {_ENDS} {_MODES} {_RESULTS}",
        "aclnnFlashAttentionVarLenScoreV2": f"{_QKV} {_MASKS} prefix {_ENDS} {_STARTS} {_MODES} pse_type {_RESULTS}",
        "aclnnFlashAttentionVarLenScoreV3": f"{_ROPED} {_MASKS} prefix {_ENDS} {_STARTS} {_MODES} pse_type {_RESULTS}",
        "aclnnFlashAttentionVarLenScoreV4": f"{_QKV} {_MASKS} prefix {_ENDS} {_MODES} softmax_layout {_RESULTS}",
        "aclnnFlashAttentionVarLenScoreV5": f"{_ROPED} {_MASKS} sink prefix {_ENDS} {_STARTS} {_MODES} pse_type"
        f" softmax_layout {_RESULTS}",
    },
    record=Flash,
)
def flash_attention(call: Flash) -> None:
    out = call.as_queries(call.out)
    for queries, _, attention in call.sequences():
        attended = attention.forward()
        queries.of(out).copy_(attended.out)
        call.statistics(call.peak, queries).copy_(attended.peak[..., None])
        call.statistics(call.total, queries).copy_(attended.total[..., None])


_SAVED = f"dy {_MASKS} {_RESULTS}"
_GRADS = "dq dk dv dpse"
_ROPED_GRADS = "dq dq_rope dk dk_rope dv dpse"


@versions(
    {
        "aclnnFlashAttentionScoreGrad": f"{_QKV} {_SAVED} prefix {_MODES} {_GRADS}",
        "aclnnFlashAttentionScoreGradV2": f"{_QKV} {_SAVED} prefix {_STARTS} {_MODES} pse_type {_GRADS}",
        "aclnnFlashAttentionScoreGradV3": f"{_QKV} {_SAVED} sink prefix {_STARTS} {_MODES} pse_type {_GRADS} dsink",
        "aclnnFlashAttentionScoreGradV4": f"{_QKV} {_SAVED} sink query_rope key_rope {_SCALES} !dy_scale !out_scale"
        f" prefix {_ENDS} {_STARTS} {_SHAPE} softmax_layout _inner_precise mode pse_type seed offset _dtype"
        " dq dk dv dq_rope dk_rope dpse dsink",
        "aclnnFlashAttentionUnpaddingScoreGrad": f"{_QKV} {_SAVED} prefix {_ENDS} {_MODES} {_GRADS}",
        "aclnnFlashAttentionUnpaddingScoreGradV2": f"{_QKV} {_SAVED} prefix {_ENDS} {_STARTS} {_MODES} pse_type"
        f" {_GRADS}",
        "aclnnFlashAttentionUnpaddingScoreGradV3": f"{_ROPED} {_SAVED} prefix {_ENDS} {_STARTS} {_MODES} pse_type"
        f" {_ROPED_GRADS}",
        "aclnnFlashAttentionUnpaddingScoreGradV4": f"{_QKV} {_SAVED} prefix {_ENDS} {_MODES} {_GRADS} softmax_layout",
        "aclnnFlashAttentionUnpaddingScoreGradV5": f"{_ROPED} {_SAVED} sink prefix {_ENDS} {_STARTS} {_MODES} pse_type"
        f" softmax_layout {_ROPED_GRADS} dsink",
    },
    record=Flash,
)
def flash_attention_grad(call: Flash) -> None:
    """CANN reserves dpse, and does not write it."""
    if call.dy is None:
        return
    if call.peak is None or call.total is None or call.out is None:
        raise Unmodelled("a call without the forward kernel's result and statistics")
    for grad in (call.dq, call.dk, call.dv, call.dq_rope, call.dk_rope, call.dsink):
        if grad is not None:
            grad.zero_()
    dy, out = call.as_queries(call.dy), call.as_queries(call.out)
    size = call.as_queries(call.query).shape[-1]
    for queries, keys, attention in call.sequences():
        peak, total = (call.statistics(each.contiguous(), queries)[..., 0] for each in (call.peak, call.total))
        grads = attention.backward(queries.of(dy).float(), Attended(queries.of(out).float(), peak, total))
        for target, values in ((call.dq, grads.query[..., :size]), (call.dq_rope, grads.query[..., size:])):
            if target is not None:
                queries.of(call.as_queries(target)).copy_(values)
        for target, values in (
            (call.dk, grads.key[..., :size]),
            (call.dk_rope, grads.key[..., size:]),
            (call.dv, grads.value),
        ):
            if target is not None:
                keys.of(call.as_keys(target)).copy_(values)
        if call.dsink is not None and grads.sink is not None:
            call.dsink.add_(grads.sink)
