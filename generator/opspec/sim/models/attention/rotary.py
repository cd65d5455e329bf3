"""Rotary position embeddings."""

from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled
from opspec.sim.models.versions import Results, versions


class Rotary(IntEnum):
    """Which elements of a head are turned together."""

    HALF = 0
    INTERLEAVE = 1
    QUARTER = 2
    INTERLEAVE_HALF = 3  # Neighbours, but the result has the even elements first.


def _evens_first(x: Tensor, mode: int) -> Tensor:
    return torch.cat([x[..., 0::2], x[..., 1::2]], -1) if mode == Rotary.INTERLEAVE_HALF else x


def _quarter_turn(x: Tensor, mode: int) -> Tensor:
    runs = {Rotary.INTERLEAVE: x.shape[-1] // 2, Rotary.QUARTER: 2}.get(Rotary(mode), 1)
    first, second = torch.unflatten(x, -1, (runs, 2, x.shape[-1] // max(2 * runs, 1))).unbind(-2)
    return torch.stack([-second, first], -2).flatten(-3)


def rotate(x: Tensor, cos: Tensor, sin: Tensor, mode: int = Rotary.HALF) -> Tensor:
    """In float32. Elements beyond the tables' width pass through."""
    width = cos.shape[-1]
    turned = _evens_first(x[..., :width].float(), mode)
    turned = turned * cos + _quarter_turn(turned, mode) * sin
    return turned if width == x.shape[-1] else torch.cat([turned, x[..., width:].float()], -1)


@versions(
    {
        "aclnnRotaryPositionEmbedding": "x cos sin mode out",
        "aclnnRotaryPositionEmbeddingV2": "x cos sin mode matrix out",
        "aclnnInterleaveRope": "x cos sin out",
    }
)
def rotary(
    x: Tensor, cos: Tensor, sin: Tensor, mode: int = Rotary.INTERLEAVE_HALF, matrix: Tensor | None = None
) -> Results:
    if matrix is None:
        return {"out": rotate(x, cos, sin, mode)}
    return {"out": x.float() * cos + x.float() @ matrix.float() * sin}


@versions({"aclnnRotaryPositionEmbeddingGrad": "dy cos sin x mode dx dcos dsin"})
def rotary_grad(dy: Tensor, cos: Tensor, sin: Tensor, mode: int, x: Tensor | None = None) -> Results:
    dy = dy.float()
    dx = dy * cos - _quarter_turn(dy * sin, mode)
    if mode == Rotary.INTERLEAVE_HALF:
        dx = torch.stack(dx.chunk(2, -1), -1).flatten(-2)
    if x is None:
        return {"dx": dx}
    x = _evens_first(x, mode)
    return {
        "dx": dx,
        "dcos": (dy * x).sum_to_size(cos.shape),
        "dsin": (dy * _quarter_turn(x, mode)).sum_to_size(sin.shape),
    }


@versions(
    {
        "aclnnApplyRotaryPosEmb": "query key cos sin _layout",
        "aclnnApplyRotaryPosEmbV2": "query key cos sin _layout mode",
    }
)
def apply_rotary(query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, mode: str = "half") -> Results:
    if mode.upper() not in Rotary.__members__:
        raise Unmodelled(f"the mode {mode!r}")
    return {"query": rotate(query, cos, sin, Rotary[mode.upper()]), "key": rotate(key, cos, sin, Rotary[mode.upper()])}


_CACHED = "positions query key cache sections head_size is_half"


@versions(
    {
        "aclnnRopeWithSinCosCache": f"{_CACHED} query_out key_out",
        "aclnnRopeWithSinCosCacheV2": f"{_CACHED} sections_interleave query_out key_out",
    }
)
def rotary_from_cache(
    positions: Tensor,
    query: Tensor,
    key: Tensor,
    cache: Tensor,
    head_size: int,
    is_half: bool,
    sections: list[int] | None = None,
    sections_interleave: int = 0,
) -> Results:
    """With several rows of positions, each frequency takes its angle from the row whose section it is in."""
    tables = torch.unflatten(cache[positions.long()], -1, (2, -1))
    if positions.ndim == 2:
        if sections is None or sum(sections) != tables.shape[-1]:
            raise ValueError(f"the sections {sections} do not add up to {tables.shape[-1]} frequencies")
        row = torch.arange(len(sections)).repeat_interleave(torch.tensor(sections))
        if sections_interleave:
            row.zero_()
            row[1 : 3 * sections[1] : 3], row[2 : 3 * sections[2] : 3] = 1, 2
        tables = tables.gather(0, row.expand(1, *tables.shape[1:]))[0]
    cos, sin = (tables.tile(2) if is_half else tables.repeat_interleave(2, -1)).chunk(2, -2)
    mode = Rotary.HALF if is_half else Rotary.INTERLEAVE
    query, key = (rotate(torch.unflatten(x, -1, (-1, head_size)), cos, sin, mode).flatten(-2) for x in (query, key))
    return {"query_out": query, "key_out": key}
