"""Writing keys and values into caches, and reading them back."""

from itertools import pairwise

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, launch_env, model
from opspec.sim.models.attention.layouts import from_pages
from opspec.sim.models.attention.rotary import Rotary, rotate
from opspec.sim.models.fused.norms import rms_norm
from opspec.sim.models.quant.elementwise import along, dequantise
from opspec.sim.models.quant.formats import affine, encode
from opspec.sim.models.versions import Results, versions

_TILE_BYTES = 32


def _indexable(tensor: Tensor) -> Tensor:
    """torch does not index every dtype that a cache may have."""
    return tensor.view({1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.itemsize])


def write_slots(pages: Tensor, slots: Tensor, rows: Tensor) -> None:
    """Puts a row in each slot of [pages, tokens, ...]. A negative slot is skipped."""
    slots = slots.flatten().long()
    used, size = slots >= 0, pages.shape[1]
    rows = _indexable(rows).reshape(len(slots), *pages.shape[2:])
    _indexable(pages)[slots[used] // size, slots[used] % size] = rows[used]


def nz_pages(cache: Tensor) -> Tensor:
    """A view as [pages, tokens, ...] of a cache that is laid out, and shaped, as [pages, tiles, tokens, tile]."""
    if cache.shape[-1] * cache.itemsize != _TILE_BYTES:
        raise ValueError(f"an NZ cache has {_TILE_BYTES} bytes on its last axis, but this one is {list(cache.shape)}")
    return cache.movedim(-2, 1)


def pages_of(cache: Tensor, mode: str) -> Tensor:
    """A cache that is shaped as [pages, tokens, heads, size], whatever its layout."""
    if not mode.endswith("NZ"):
        return cache
    return nz_pages(cache.view(len(cache), -1, cache.shape[1], _TILE_BYTES // cache.itemsize))


def page_slots(starts: Tensor, lengths: list[int], page_size: int) -> Tensor:
    """Each token's slot, given the first slot of every page of each sequence in turn."""
    parts = starts.flatten().split_with_sizes([-(-length // page_size) for length in lengths])
    slots = [(part[:, None] + torch.arange(page_size)).where(part[:, None] >= 0, -1).flatten() for part in parts]
    return torch.cat([each[:length] for each, length in zip(slots, lengths, strict=True)])


_COMPRESSION = "compress_lengths compress_starts lengths mode"


@versions(
    {
        "aclnnScatterPaCache": f"key key_cache slots {_COMPRESSION}",
        "aclnnScatterPaKvCache": f"key key_cache slots value value_cache {_COMPRESSION} scatter_mode _strides _offsets",
    }
)
def scatter_pages(
    key: Tensor,
    key_cache: Tensor,
    slots: Tensor,
    value: Tensor | None = None,
    value_cache: Tensor | None = None,
    compress_lengths: Tensor | None = None,
    compress_starts: Tensor | None = None,
    lengths: Tensor | None = None,
    mode: str = "Norm",
    scatter_mode: str = "None",
) -> None:
    if scatter_mode != "None" or mode not in ("Norm", "PA_NZ"):
        raise Unmodelled(f"the cache mode {mode!r} with the scatter mode {scatter_mode!r}")
    for rows, cache in ((key, key_cache), (value, value_cache)):
        if rows is None or cache is None:
            continue
        if rows.ndim == 4 and compress_lengths is not None and lengths is not None:
            _scatter_compressed(rows, cache, slots, compress_lengths, compress_starts, lengths)
        else:
            write_slots(nz_pages(cache) if mode == "PA_NZ" else cache, slots, rows)


def _scatter_compressed(
    rows: Tensor, cache: Tensor, slots: Tensor, counts: Tensor, starts: Tensor | None, lengths: Tensor
) -> None:
    """Each head keeps its last tokens, or with `starts` has a run of its tokens replaced by their mean."""
    heads = rows.shape[2]
    for index, (slot, count) in enumerate(zip(slots.flatten().tolist(), counts.flatten().tolist(), strict=True)):
        tokens = rows[index // heads, : int(lengths[index // heads]), index % heads]
        if starts is None:
            tokens = tokens[len(tokens) - count :]
        elif count:
            start = int(starts.flatten()[index])
            mean = tokens[start : start + count].float().mean(0, keepdim=True).to(tokens.dtype)
            tokens = torch.cat([tokens[:start], mean, tokens[start + count :]])
        write_slots(cache, slot + torch.arange(len(tokens)), tokens)


@model("aclnnGatherPaKvCache")
def gather_pages(
    key_cache: Tensor,
    value_cache: Tensor,
    table: Tensor,
    lengths: Tensor,
    key: Tensor,
    value: Tensor,
    offsets: Tensor | None,
    mode: str,
    are_totals: bool,
) -> None:
    ends = (lengths if are_totals else lengths.cumsum(0)).tolist()[-len(table) :]
    for cache, out in ((key_cache, key), (value_cache, value)):
        pages = _indexable(nz_pages(cache) if mode == "PA_NZ" else cache)[:, None]
        for index, (start, end) in enumerate(pairwise([0, *ends])):
            first = 0 if offsets is None else int(offsets[index]) // pages.shape[2]
            rows = from_pages(pages, table[index, first:], end - start)
            _indexable(out)[start:end] = rows.reshape(out[start:end].shape)


def _scatter_runs(data: Tensor, indices: Tensor, updates: Tensor, axis: int) -> None:
    """Each update is a run along `axis`. An index is where it starts, or a pair of a batch and that."""
    axis %= data.ndim
    for position, (index, update) in enumerate(zip(indices.reshape(len(updates), -1).tolist(), updates, strict=True)):
        batch, start = index if len(index) == 2 else (position, index[0])
        data[batch].narrow(axis - 1, start, update.shape[axis - 1]).copy_(update)


@model("aclnnInplaceScatterUpdate")
def scatter_update(data: Tensor, indices: Tensor, updates: Tensor, axis: int) -> None:
    _scatter_runs(data, indices, updates, axis)


_QUANT_SCATTER = "data indices updates scales zeros axis quant_axis _reduction"


@versions({"aclnnInplaceQuantScatter": _QUANT_SCATTER, "aclnnInplaceQuantScatterV2": f"{_QUANT_SCATTER} rounding"})
def quant_scatter(
    data: Tensor,
    indices: Tensor,
    updates: Tensor,
    scales: Tensor,
    axis: int,
    quant_axis: int,
    zeros: Tensor | None = None,
    rounding: str | None = None,
) -> None:
    factors, offsets = (
        None if each is None else along(each.flatten(), quant_axis, updates) for each in (scales, zeros)
    )
    _scatter_runs(data, indices, encode(affine(updates.float(), factors, offsets, divide=True), data, rounding), axis)


@model("aclnnScatterList")
def scatter_list(
    tensors: list[Tensor], indices: Tensor, updates: Tensor, mask: Tensor | None, reduce: str | None, axis: int
) -> None:
    """An index is where a run starts, or a pair of that and its length."""
    axis = axis % updates.ndim - 1
    for position, (tensor, update) in enumerate(zip(tensors, updates, strict=True)):
        if mask is None or mask[position]:
            start, length = [*indices[position].reshape(-1).tolist(), update.shape[axis]][:2]
            tensor.narrow(axis, start, length).copy_(update.narrow(axis, 0, length))


_KV = "kv gamma cos sin index key_cache value_cache key_scale value_scale key_offset value_offset"


@versions(
    {
        "aclnnKvRmsNormRopeCache": f"{_KV} epsilon mode wants_outputs key_out value_out",
        "aclnnKvRmsNormRopeCacheV2": f"{_KV} value epsilon mode wants_outputs key_out value_out",
    }
)
def kv_norm_rope_cache(
    kv: Tensor,
    gamma: Tensor,
    cos: Tensor,
    sin: Tensor,
    index: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    epsilon: float,
    mode: str,
    wants_outputs: bool,
    key_scale: Tensor | None = None,
    value_scale: Tensor | None = None,
    key_offset: Tensor | None = None,
    value_offset: Tensor | None = None,
    value: Tensor | None = None,
) -> Results:
    """Without `value`, kv is a latent value to normalise, followed by a key to rotate."""
    has_outputs = wants_outputs and (mode != "Norm" or (value is not None and key_scale is not None))
    if value is None:
        value, key = rms_norm(kv[..., : len(gamma)], gamma, epsilon)[0], kv[..., len(gamma) :]
        if launch_env().family != "Ascend950":  # The others' kernel ignores them.
            key_offset = value_offset = None
    else:
        key = rms_norm(kv, gamma, epsilon)[0]
    key = rotate(key, cos, sin, Rotary.INTERLEAVE_HALF)
    batch, _, tokens, _ = kv.shape
    for values, cache, *factors in (
        (key, key_cache, key_scale, key_offset),
        (value, value_cache, value_scale, value_offset),
    ):
        scale, offset = (
            None if each is None else each.reshape(-1, min(each.numel(), values.shape[-1])) for each in factors
        )
        rows = encode(affine(values.transpose(1, 2).float(), scale, offset), cache)
        if mode == "Norm":
            places = index.view(batch, tokens)
            slots = (places + torch.arange(batch)[:, None] * cache.shape[2]).where(places >= 0, -1)
            write_slots(cache.transpose(1, 2), slots, rows)
        else:
            slots = page_slots(index, [tokens] * batch, cache.shape[1]) if "BLK" in mode else index
            write_slots(pages_of(cache, mode), slots, rows)
    return {"key_out": key, "value_out": value} if has_outputs else {}


@versions(
    {
        "aclnnQkvRmsNormRopeCache": "qkv query_gamma key_gamma cos sin slots query_out key_cache value_cache key_scale"
        " value_scale key_offset value_offset _sizes heads epsilon mode plain_query plain_key plain_value"
    }
)
def qkv_norm_rope_cache(
    qkv: Tensor,
    query_gamma: Tensor,
    key_gamma: Tensor,
    cos: Tensor,
    sin: Tensor,
    slots: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    heads: list[int],
    epsilon: float,
    mode: str,
    key_scale: Tensor | None = None,
    value_scale: Tensor | None = None,
    key_offset: Tensor | None = None,
    value_offset: Tensor | None = None,
    plain_query: Tensor | None = None,
) -> Results:
    if mode != "PA_NZ":
        raise Unmodelled(f"the cache mode {mode!r}")
    query, key, value = torch.unflatten(qkv.float(), -1, (sum(heads), -1)).split_with_sizes(heads, 1)
    query, key = (
        rotate(rms_norm(x, gamma, epsilon)[0], cos[:, None], sin[:, None])
        for x, gamma in ((query, query_gamma), (key, key_gamma))
    )
    write_slots(nz_pages(key_cache), slots, encode(affine(key, key_scale, key_offset, divide=True), key_cache))
    write_slots(
        nz_pages(value_cache), slots, encode(affine(value, value_scale, value_offset, divide=True), value_cache)
    )
    plain = {"plain_query": query.flatten(1), "plain_key": key.flatten(1), "plain_value": value.flatten(1)}
    return {"query_out": query.flatten(1)} | ({} if plain_query is None else plain)


@versions(
    {
        "aclnnDequantRopeQuantKvcache": "x cos sin key_cache value_cache index key_scale value_scale key_offset"
        " value_offset weight_scale row_scale bias sizes _quant_mode _layout wants_outputs mode query key value"
    }
)
def dequant_rope_quant_cache(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    index: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
    sizes: list[int],
    wants_outputs: bool,
    mode: str = "contiguous",
    key_offset: Tensor | None = None,
    value_offset: Tensor | None = None,
    weight_scale: Tensor | None = None,
    row_scale: Tensor | None = None,
    bias: Tensor | None = None,
) -> Results:
    size = key_cache.shape[-1]
    values = x if x.is_floating_point() else dequantise(x, weight_scale, row_scale, bias).to(cos.dtype)
    query, key, value = (torch.unflatten(part, -1, (-1, size)) for part in values.split_with_sizes(sizes, -1))
    cos, sin = (table.reshape(-1, *x.shape[1:-1], 1, size) for table in (cos, sin))
    query, key = (rotate(part, cos, sin).to(cos.dtype) for part in (query, key))
    slots = index
    if mode != "page":
        firsts = index + torch.arange(len(x)) * key_cache.shape[1]
        slots = firsts[:, None] + torch.arange(x.shape[1] if x.ndim == 3 else 1)
    for rows, cache, *factors in (
        (key, key_cache, key_scale, key_offset),
        (value, value_cache, value_scale, value_offset),
    ):
        scale, offset = (None if each is None else each.reshape(-1, size) for each in factors)
        write_slots(cache, slots, encode(affine(rows.float(), scale, offset, divide=True), cache))
    return {"query": query} | ({"key": key, "value": value} if wants_outputs else {})
