"""Random streams that depend on a launch's seed and offset alone, and the bit masks that dropout makes from them.

The numbers follow each kernel's distribution, but are not those of the device's Philox generator.
"""

import hashlib
import math
from collections.abc import Sequence

import torch
from torch import Tensor

_WORD = 2**64
_BITS = torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device="cpu")


def stream(seed: int, offset: int) -> torch.Generator:
    """Kernels declare the two numbers as signed or unsigned, and get the same stream either way."""
    digest = hashlib.blake2b(f"{seed % _WORD} {offset % _WORD}".encode(), digest_size=8).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest, "little"))


def captured(seed: Tensor, offset: Tensor, offset_in_graph: int) -> tuple[int, int]:
    """The seed and offset of a kernel that reads them from device memory, so that each replay of a graph differs."""
    return int(seed), int(offset) + offset_in_graph


def keep_mask(shape: Sequence[int], drop_probability: float, seed: int, offset: int) -> Tensor:
    """True for each element that dropout keeps. An element's fate depends on its flat position, not on the shape."""
    draws = torch.rand(tuple(shape), dtype=torch.float32, generator=stream(seed, offset))
    return draws >= drop_probability


def packed_keep_mask(size: int, drop_probability: float, seed: int, offset: int) -> Tensor:
    """`keep_mask` in `size` bytes, lowest bit first."""
    return (keep_mask((size, 8), drop_probability, seed, offset) * _BITS).sum(1, dtype=torch.uint8)


def unpack_mask(mask: Tensor, shape: Sequence[int]) -> Tensor:
    """The first bits of a packed mask, as booleans of this shape."""
    count = math.prod(shape)
    if mask.numel() * 8 < count:
        raise ValueError(f"a mask of {mask.numel()} bytes is too short for {count} elements")
    bits = mask.view(torch.uint8).reshape(-1, 1) & _BITS
    return bits.bool().flatten()[:count].reshape(tuple(shape))
