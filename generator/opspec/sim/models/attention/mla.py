"""The projections that come before multi-head latent attention, with the writing of its caches."""

from dataclasses import dataclass

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, acl_dtype, model
from opspec.sim.models.attention.kv_cache import page_slots, pages_of, write_slots
from opspec.sim.models.attention.rotary import Rotary, rotate
from opspec.sim.models.fused.norms import rms_norm
from opspec.sim.models.quant.formats import LARGEST, affine, decode, encode, from_nz, quantise_rows
from opspec.sim.models.versions import Results, versions

_PER_TILE = 3


@dataclass(frozen=True)
class Prolog:
    x: Tensor
    query_down: Tensor
    query_up: Tensor
    key_up: Tensor
    key_down: Tensor
    query_gamma: Tensor
    key_gamma: Tensor
    sin: Tensor
    cos: Tensor
    latent_cache: Tensor
    rope_cache: Tensor
    query_epsilon: float
    key_epsilon: float
    cache_mode: str
    query: Tensor
    index: Tensor | None = None
    x_scale: Tensor | None = None
    query_down_scale: Tensor | None = None
    query_up_scale: Tensor | None = None
    key_down_scale: Tensor | None = None
    latent_multiplier: Tensor | None = None
    rope_multiplier: Tensor | None = None
    smooth_scale: Tensor | None = None
    ends: Tensor | None = None
    clip: Tensor | None = None
    cache_quant: int = 0
    caches_are_one: int = 0
    scales_inline: int = 0
    tile: int = 128
    query_factor: float = 1.0
    key_factor: float = 1.0
    normed: Tensor | None = None
    normed_scale: Tensor | None = None

    def linear(self, x: Tensor, weight: Tensor, x_scale: Tensor | None, scale: Tensor | None) -> Tensor:
        """Without scales, a result passes to the next step in the activations' dtype."""
        if scale is not None and scale.dtype != torch.float32:
            raise Unmodelled("MX scales")
        product = x.float() @ decode(from_nz(weight) if weight.ndim == 4 else weight, acl_dtype(weight))
        if scale is None:
            return product.to(self.cos.dtype).float()
        return affine(product * scale, None if x_scale is None else x_scale.reshape(-1, 1))

    def rotated(self, x: Tensor) -> Tensor:
        """Of [tokens, heads, size]."""
        cos, sin = (table.reshape(-1, 1, table.shape[-1]) for table in (self.cos, self.sin))
        return rotate(x, cos, sin, Rotary.INTERLEAVE_HALF)

    def write_cache(self, cache: Tensor, rows: Tensor) -> None:
        if not self.cache_mode.startswith("PA"):
            cache.copy_(rows.view(cache.shape))
            return
        if self.index is None:
            raise ValueError(f"the cache mode {self.cache_mode} needs an index")
        slots = self.index
        if "BLK" in self.cache_mode:
            lengths = (
                [self.x.shape[1]] * len(self.x)
                if self.ends is None
                else self.ends.diff(prepend=torch.zeros(1).int()).tolist()
            )
            slots = page_slots(self.index * cache.shape[1], lengths, cache.shape[1])
        write_slots(pages_of(cache, self.cache_mode), slots, rows)


def _queries(call: Prolog, x: Tensor) -> Results:
    low = call.linear(x, call.query_down, call.x_scale, call.query_down_scale)
    low = rms_norm(low, call.query_gamma, call.query_epsilon)[0] * call.query_factor
    if call.query_up_scale is None:
        normed, scale = low.to(call.cos.dtype), None
        values = normed
    else:
        normed, scale = quantise_rows(affine(low, call.smooth_scale), call.query_up)
        values = decode(normed, acl_dtype(call.query_up))
    heads, size, _ = call.key_up.shape
    full = torch.unflatten(call.linear(values, call.query_up, scale, call.query_up_scale), -1, (heads, -1))
    query = torch.einsum("tnd,ndh->tnh", full[..., :size].to(call.cos.dtype).float(), call.key_up.float())
    rope, query_scale = call.rotated(full[..., size:]), None
    if call.query.itemsize == 1:
        # The attention kernel applies the scales of the query and the cache to the rotary parts' product too.
        query, query_scale = quantise_rows(query.to(call.cos.dtype).float(), call.query)
        rope = affine(rope / query_scale[..., None], call.latent_multiplier)
    return {
        "query": query.reshape(call.query.shape),
        "query_rope": rope.reshape(*call.query.shape[:-1], -1),
        "query_scale": query_scale,
        "normed": None if call.normed is None else normed.view(call.normed.shape),
        "normed_scale": None if call.normed_scale is None else scale,
    }


def _write_keys(call: Prolog, x: Tensor) -> None:
    down, size = call.linear(x, call.key_down, call.x_scale, call.key_down_scale), len(call.key_gamma)
    latent = rms_norm(down[:, :size], call.key_gamma, call.key_epsilon)[0] * call.key_factor
    rope = call.rotated(down[:, None, size:])[:, 0]
    if call.cache_quant != _PER_TILE:
        for cache, values, multiplier in (
            (call.latent_cache, latent, call.latent_multiplier),
            (call.rope_cache, rope, call.rope_multiplier),
        ):
            call.write_cache(cache, encode(affine(values, multiplier if cache.itemsize == 1 else None), cache))
        return
    if not (call.caches_are_one and call.scales_inline):
        raise Unmodelled("a scale for each tile, unless one cache holds everything")
    tiles, largest = torch.unflatten(latent, -1, (-1, call.tile)), LARGEST[acl_dtype(call.latent_cache)]
    scales = affine(tiles.abs().amax(-1, keepdim=True), call.clip) / largest
    parts = encode((tiles / scales).clamp(-largest, largest), call.latent_cache), rope.to(call.cos.dtype), scales
    row = torch.cat([part.flatten(1).contiguous().view(torch.uint8) for part in parts], 1)
    call.write_cache(call.latent_cache, row.view(call.latent_cache.dtype))


_WEIGHTS = "x query_down query_up key_up key_down query_gamma key_gamma sin cos"
_SCALES = "x_scale query_down_scale query_up_scale key_down_scale latent_multiplier rope_multiplier smooth_scale"


@versions(
    {
        "aclnnMlaPrologV2WeightNz": f"{_WEIGHTS} index latent_cache rope_cache {_SCALES} query_epsilon key_epsilon"
        " cache_mode query query_rope query_scale",
        "aclnnMlaPrologV3WeightNz": f"{_WEIGHTS} latent_cache rope_cache index {_SCALES} ends clip query_epsilon"
        " key_epsilon cache_mode _weight_quant cache_quant _query_quant caches_are_one scales_inline tile query_factor"
        " key_factor query query_rope query_scale normed normed_scale",
    },
    record=Prolog,
)
def mla_prolog(call: Prolog) -> Results:
    if call.x.numel() == 0:
        return {}
    x = decode(call.x).flatten(0, -2)
    _write_keys(call, x)
    return _queries(call, x)


@model("MlaProlog")
def mla_prolog_aclop(
    x: Tensor,
    query_down: Tensor,
    query_up: Tensor,
    key_up: Tensor,
    key_down: Tensor,
    query_gamma: Tensor,
    key_gamma: Tensor,
    sin: Tensor,
    cos: Tensor,
    index: Tensor,
    latent_cache: Tensor,
    rope_cache: Tensor,
    x_scale: Tensor | None,
    query_down_scale: Tensor | None,
    query_up_scale: Tensor | None,
    key_down_scale: Tensor | None,
    latent_multiplier: Tensor | None,
    rope_multiplier: Tensor | None,
    smooth_scale: Tensor | None,
    query: Out,
    query_rope: Out,
    latent_cache_out: Out,
    rope_cache_out: Out,
    *,
    rmsnorm_epsilon_cq: float,
    rmsnorm_epsilon_ckv: float,
    cache_mode: str,
) -> tuple[Tensor | None, Tensor | None, Tensor, Tensor]:
    weights = x, query_down, query_up, key_up, key_down, query_gamma, key_gamma, sin, cos
    scales = x_scale, query_down_scale, query_up_scale, key_down_scale, latent_multiplier, rope_multiplier, smooth_scale
    options = rmsnorm_epsilon_cq, rmsnorm_epsilon_ckv, cache_mode
    results = mla_prolog(Prolog(*weights, latent_cache, rope_cache, *options, query, index, *scales))
    return results.get("query"), results.get("query_rope"), latent_cache, rope_cache
