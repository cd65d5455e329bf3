"""Attention for inference: the prompt, incremental and fused kernels, with paged and quantised caches."""

from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype
from opspec.sim.models.attention.core import Attention, with_rope
from opspec.sim.models.attention.layouts import Span, each_length, from_pages, heads_first, is_packed, spans
from opspec.sim.models.attention.masks import COMPRESSED_SIZE, UNLIMITED, SparseMode, hidden_keys, of_batch, window
from opspec.sim.models.quant.formats import affine, decode, decode_scale, encode
from opspec.sim.models.versions import versions


class CacheScale(IntEnum):
    """What a quantised cache has a scale for."""

    CHANNEL = 0
    TOKEN = 1
    HEAD = 2
    TOKEN_AND_HEAD = 3
    PAGED_TOKEN = 4
    PAGED_TOKEN_AND_HEAD = 5


@dataclass(frozen=True)
class Infer:
    query: Tensor
    key: Tensor | list[Tensor]
    value: Tensor | list[Tensor]
    heads: int
    key_heads: int
    scale: float
    layout: str
    out: Tensor
    pse: Tensor | None = None
    mask: Tensor | None = None
    query_lengths: list[int] | None = None
    key_lengths: list[int] | None = None
    score_scale: Tensor | None = None
    weight_scale: Tensor | None = None
    result_scale: Tensor | None = None
    out_scale: Tensor | None = None
    out_offset: Tensor | None = None
    cache_scales: Tensor | None = None
    cache_offsets: Tensor | None = None
    cache_mode: int = CacheScale.CHANNEL
    key_scale: Tensor | None = None
    key_offset: Tensor | None = None
    key_mode: int = CacheScale.CHANNEL
    value_scale: Tensor | None = None
    value_offset: Tensor | None = None
    value_mode: int = CacheScale.CHANNEL
    query_scale: Tensor | None = None
    table: Tensor | None = None
    page_size: int = 0
    query_padding: Tensor | None = None
    key_padding: Tensor | None = None
    key_prefix: Tensor | None = None
    value_prefix: Tensor | None = None
    prefix_length: list[int] | None = None
    query_rope: Tensor | None = None
    key_rope: Tensor | None = None
    sink: Tensor | None = None
    before: int = UNLIMITED
    after: int = UNLIMITED
    mode: int = SparseMode.DEFAULT
    wants_lse: bool = False
    lse: Tensor | None = None

    @property
    def in_layout(self) -> str:
        return self.layout.split("_")[0]

    def queries(self, tensor: Tensor) -> Tensor:
        return heads_first(tensor, self.in_layout, self.heads)

    def query_spans(self) -> list[Span]:
        query = self.queries(self.query)
        # A single query is always there, whatever the lengths say.
        lengths = self.query_lengths if is_packed(self.in_layout) or query.shape[2] > 1 else None
        found = spans(query, self.in_layout, lengths)
        return [_left_padded(span, query.shape[2], self.query_padding if lengths else None) for span in found]


def _left_padded(span: Span, total: int, padding: Tensor | None) -> Span:
    """Under left padding a sequence ends `padding` tokens before the end of its row."""
    if padding is None:
        return span
    end = total - max(int(padding.flatten()[0]), 0)
    return Span(span.batch, slice(end - len(span), end) if end >= len(span) else slice(0, 0))


class _Cache:
    """The keys, the values or the keys' rotary parts, of every sequence."""

    def __init__(self, call: Infer, tensors: Tensor | list[Tensor], batch: int, prefix: Tensor | None = None) -> None:
        self.call = call
        self.heads = call.key_heads or call.heads
        tensors = [tensors] if isinstance(tensors, Tensor) else tensors
        self.format = "int4" if tensors[0].dtype == torch.int32 else acl_dtype(tensors[0])
        self.prefix = None
        if prefix is not None:
            self.prefix = heads_first(prefix, call.in_layout, self.heads)[
                0, :, : call.prefix_length[0] if call.prefix_length else None
            ]
        if call.table is not None:
            self.rows = [self._pages(tensors[0])]
            lengths = each_length(call.key_lengths, batch, call.table.shape[1] * call.page_size)
            self.spans = [Span(index, slice(0, length)) for index, length in enumerate(lengths)]
            return
        self.rows = [heads_first(tensor, call.in_layout, self.heads) for tensor in tensors]
        if len(tensors) > 1:
            lengths = each_length(call.key_lengths, batch, UNLIMITED)
            self.spans = [Span(0, slice(0, min(n, row.shape[2]))) for n, row in zip(lengths, self.rows, strict=True)]
        else:
            padding = call.key_padding if call.key_lengths else None
            found = spans(self.rows[0], call.in_layout, call.key_lengths)
            self.spans = [_left_padded(span, self.rows[0].shape[2], padding) for span in found]

    def _pages(self, cache: Tensor) -> Tensor:
        """As [pages, heads, tokens, size], where NZ pages divide the size into tiles."""
        if cache.ndim == 3:
            return heads_first(cache, "BSH", self.heads)
        if cache.ndim == 5:
            return cache.transpose(2, 3)
        return cache if cache.shape[1:3] == (self.heads, self.call.page_size) else cache.transpose(1, 2)

    def columns(self, index: int) -> slice:
        """Where a sequence's keys are in a mask, a bias or a row of scales."""
        span = self.spans[index]
        start = 0 if is_packed(self.call.in_layout) else span.tokens.start
        return slice(start, start + len(span) + (0 if self.prefix is None else self.prefix.shape[1]))

    def read(self, index: int) -> Tensor:
        span = self.spans[index]
        if self.call.table is not None:
            stored = from_pages(self.rows[0], self.call.table[index], len(span)).flatten(2)
        else:
            stored = span.of(self.rows[index if len(self.rows) > 1 else 0])
        if self.prefix is not None:
            stored = torch.cat([self.prefix, stored], 1)
        # `contiguous()` would leave an empty tensor's strides as they are.
        return decode(stored.clone(memory_format=torch.contiguous_format), self.format)

    def factors(self, tensor: Tensor | None, mode: int, index: int) -> Tensor | None:
        """Scales or offsets, such that they broadcast to a sequence's [heads, tokens, size]."""
        if tensor is None:
            return None
        if mode not in list(CacheScale):
            raise Unmodelled(f"the cache's quantisation mode {mode}")
        tensor = tensor.float()
        if mode in (CacheScale.CHANNEL, CacheScale.HEAD):
            return tensor.reshape(1 if tensor.numel() == 1 else self.heads, 1, -1)
        if mode in (CacheScale.TOKEN, CacheScale.TOKEN_AND_HEAD):
            return tensor.reshape(len(self.spans), -1, tensor.shape[-1], 1)[index, :, self.columns(index)]
        if self.call.table is None:
            raise ValueError(f"the cache's quantisation mode {mode} needs a block table")
        pages = tensor.reshape(len(tensor), -1, self.call.page_size, 1)
        return from_pages(pages, self.call.table[index], len(self.spans[index]))


def _dequantisation(call: Infer, cache: _Cache, index: int, *, is_value: bool) -> tuple[Tensor | None, Tensor | None]:
    """The scale and the offset. The keys' and the values' come apart, or stacked."""
    if call.key_scale is not None:
        scale, offset = (call.value_scale, call.value_offset) if is_value else (call.key_scale, call.key_offset)
        mode = call.value_mode if is_value else call.key_mode
    else:
        scale, offset = (
            None if both is None else both[int(is_value)] for both in (call.cache_scales, call.cache_offsets)
        )
        mode = call.cache_mode
    return cache.factors(scale, mode, index), cache.factors(offset, mode, index)


def _hidden(call: Infer, index: int, rows: slice, columns: slice) -> Tensor | None:
    if call.mask is None:
        return None
    mask, mode = call.mask, call.mode
    is_decoding = not is_packed(call.in_layout) and call.queries(call.query).shape[2] == 1
    if is_decoding and mask.shape[-2:] != (COMPRESSED_SIZE, COMPRESSED_SIZE):
        mask, mode = mask[:, None] if mask.ndim == 2 else mask, SparseMode.ALL_MASK
    elif mode == SparseMode.DEFAULT and (call.query_padding is not None or call.key_padding is not None):
        mode = SparseMode.ALL_MASK
    return hidden_keys(of_batch(mask, index), mode, rows, columns, call.before, call.after)


def _scalar(scale: Tensor | None) -> float:
    return 1.0 if scale is None else float(decode_scale(scale))


_MASKS = "query key value pse mask"
_INT8 = "score_scale weight_scale result_scale out_scale out_offset"
_V2 = (
    f"{_MASKS} query_lengths key_lengths {_INT8} cache_scales cache_offsets table query_padding key_padding"
    " key_scale key_offset value_scale value_offset key_prefix value_prefix prefix_length"
)
_V3 = f"{_V2} query_rope key_rope !key_rope_scale"
_SHAPE = "heads scale before after layout key_heads mode _inner_precise"
_MODES = f"{_SHAPE} page_size cache_mode wants_lse key_mode value_mode"


@versions(
    {
        "aclnnPromptFlashAttentionV3": f"{_MASKS} query_lengths key_lengths {_INT8} {_SHAPE} out",
        "aclnnIncreFlashAttentionV4": f"{_MASKS} key_lengths {_INT8} cache_scales cache_offsets table key_padding"
        " heads scale layout key_heads page_size _inner_precise out",
        "aclnnFusedInferAttentionScoreV2": f"{_V2} {_MODES} out lse",
        "aclnnFusedInferAttentionScoreV3": f"{_V3} {_MODES} out lse",
        "aclnnFusedInferAttentionScoreV4": f"{_V3} query_scale sink {_MODES} _query_mode out lse",
        "aclnnFusedInferAttentionScoreV5": f"{_V3} query_scale sink !query_start !key_start {_MODES} _query_mode"
        " _pse_type out lse",
    },
    record=Infer,
)
def infer_attention(call: Infer) -> None:
    query = with_rope(
        call.queries(decode(call.query)), None if call.query_rope is None else call.queries(call.query_rope)
    )
    if call.query_scale is not None:
        query = query * _query_scales(call, call.query_scale)
    found = call.query_spans()
    keys, values = (
        _Cache(call, call.key, len(found), call.key_prefix),
        _Cache(call, call.value, len(found), call.value_prefix),
    )
    ropes = None if call.key_rope is None else _Cache(call, call.key_rope, len(found))
    packed = is_packed(call.in_layout)
    # A target may be one of the inputs, so the targets are written last.
    whole_out = torch.zeros(call.out.shape, dtype=call.out.dtype)
    out = heads_first(whole_out, call.layout.split("_")[-1], call.heads)
    whole_lse = lse = None
    if call.lse is not None and call.wants_lse:
        whole_lse = torch.full(call.lse.shape, torch.inf)
        lse = heads_first(whole_lse, "TND") if packed else whole_lse
    for index, span in enumerate(found):
        key, rope = keys.read(index), None if ropes is None else ropes.read(index)
        scale, offset = _dequantisation(call, keys, index, is_value=False)
        if call.query_scale is not None:  # The rotary parts of a quantised query and key come divided by the scales.
            key = affine(with_rope(key, rope), scale)
        else:
            key = with_rope(affine(affine(key, None, offset), scale), rope)
        scale, offset = _dequantisation(call, values, index, is_value=True)
        value = affine(affine(values.read(index), None, offset), scale)
        rows, columns = slice(0, len(span)) if packed else span.tokens, keys.columns(index)
        attended = Attention(
            span.of(query),
            key,
            value,
            call.scale * _scalar(call.score_scale),
            _hidden(call, index, rows, columns),
            bias=None if call.pse is None else window(of_batch(call.pse, index), rows, columns),
            sink=None if call.sink is None else call.sink.float(),
            weight_scale=_scalar(call.weight_scale) if call.result_scale is not None else None,
        ).forward()
        scale, offset = (
            each if each is None or each.numel() == 1 else each.reshape(call.heads, 1, -1)
            for each in (call.out_scale, call.out_offset)
        )
        result = affine(attended.out * _scalar(call.result_scale), scale, offset)
        span.of(out).copy_(encode(result, call.out).view(span.of(out).shape))
        if lse is not None:
            span.of(lse).copy_(attended.log_sum_exp[..., None])
    call.out.copy_(whole_out)
    if call.lse is not None:
        call.lse.copy_(torch.zeros(()) if whole_lse is None else whole_lse)


def _query_scales(call: Infer, scale: Tensor) -> Tensor:
    """One scale, or one for each token and head."""
    if scale.numel() == 1:
        return scale.float().reshape(())
    if not scale.is_floating_point() or scale.numel() != call.queries(call.query)[..., 0].numel():
        raise Unmodelled("a query with a scale for each block")
    return call.queries(scale.reshape(*call.query.shape[:-1], -1))
