"""Which keys each query may not see."""

from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled

COMPRESSED_SIZE = 2048
UNLIMITED = 1 << 40


class SparseMode(IntEnum):
    DEFAULT = 0
    ALL_MASK = 1
    LEFT_UP_CAUSAL = 2
    RIGHT_DOWN_CAUSAL = 3
    BAND = 4
    PREFIX = 5
    PREFIX_COMPRESSED = 6
    RIGHT_DOWN_CAUSAL_BAND = 7  # The last sequence is a band.
    BAND_LEFT_UP_CAUSAL = 8  # The first sequence is a band.


def outside_band(queries: int, keys: int, before: int, after: int, shift: int = 0) -> Tensor:
    """Query i sees the keys from i + shift - before to i + shift + after."""
    distance = torch.arange(keys) - torch.arange(shift, shift + queries)[:, None]
    return (distance < -before) | (distance > after)


def causal(queries: int, keys: int, mode: int) -> Tensor | None:
    """For the kernels that take a mode and no mask."""
    if mode not in (SparseMode.DEFAULT, SparseMode.RIGHT_DOWN_CAUSAL):
        raise Unmodelled(f"sparse_mode {mode}")
    return outside_band(queries, keys, UNLIMITED, 0, keys - queries) if mode else None


def hidden_keys(mask: Tensor, mode: int, rows: slice, columns: slice, before: int, after: int) -> Tensor:
    """For the queries and keys at `rows` and `columns` of a full mask. In modes 2 to 4 the mask is only a triangle."""
    queries, keys = rows.stop - rows.start, columns.stop - columns.start
    if mode in (SparseMode.DEFAULT, SparseMode.ALL_MASK, SparseMode.PREFIX):
        hidden = window(mask, rows, columns).bool()
        if mode == SparseMode.DEFAULT and (before < queries or after < keys):
            return hidden | outside_band(queries, keys, before, after)
        return hidden
    if mode not in (SparseMode.LEFT_UP_CAUSAL, SparseMode.RIGHT_DOWN_CAUSAL, SparseMode.BAND):
        raise Unmodelled(f"sparse_mode {mode}")
    # The kernel reads the mask's tiles along the diagonal, so with another mask the result depends on its tiling.
    corner = mask[..., :16, :16].bool()
    if not torch.equal(corner, torch.ones_like(corner).triu(1)):
        raise Unmodelled(f"sparse_mode {mode} with a mask that is not the upper triangle")
    if mode != SparseMode.BAND:
        before, after = UNLIMITED, 0
    return outside_band(queries, keys, before, after, 0 if mode == SparseMode.LEFT_UP_CAUSAL else keys - queries)


def window(tensor: Tensor, rows: slice, columns: slice) -> Tensor:
    """The part of a mask or a bias for some queries and keys. One row serves all queries."""
    if tensor.shape[-1] < columns.stop or 1 < tensor.shape[-2] < rows.stop:
        raise ValueError(f"a mask or bias of {list(tensor.shape)} does not cover {rows.stop} by {columns.stop} scores")
    return tensor[..., columns] if tensor.shape[-2] == 1 else tensor[..., rows, columns]


def of_batch(tensor: Tensor, index: int) -> Tensor:
    """A sequence's part of a mask or a bias, whose batch may be broadcast or left out."""
    return tensor if tensor.ndim == 2 else tensor[index if len(tensor) > 1 else 0]
