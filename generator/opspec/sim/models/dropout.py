"""Dropout. Its masks hold a bit for each element, which is 1 where the element is kept."""

import torch
from torch import Tensor

from opspec.sim.modelling import model, same
from opspec.sim.models.precision import wide
from opspec.sim.models.seeded import packed_keep_mask, unpack_mask

same("aclnnMaskedScale", lambda self, mask, scale: wide(self) * mask * scale)
same("aclnnDropoutV3Grad", lambda grad, mask, scale: wide(grad) * unpack_mask(mask, grad.shape) * scale)


@model("aclnnDropoutGenMask")
def generate_mask(shape: list[int], p: float, seed: int, offset: int, out: Tensor) -> Tensor:
    return packed_keep_mask(out.numel(), p, seed, offset)


@model("aclnnDropoutGenMaskV2")
def generate_mask_v2(shape: list[int], p: float, seed: int, offset: int, dtype: torch.dtype, out: Tensor) -> Tensor:
    return generate_mask(shape, p, seed, offset, out)


@model("aclnnDropoutDoMask")
def apply_mask(self: Tensor, mask: Tensor, p: float, out: Tensor) -> Tensor:
    if p == 0:
        return self
    if p == 1:
        return torch.zeros_like(self)
    return torch.where(unpack_mask(mask, self.shape), wide(self) / (1 - p), 0)


@model("aclnnDropoutV3")
def dropout(
    self: Tensor, noise_shape: Tensor | None, p: float, seed: int, offset: int, out: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor | None]:
    """`noise_shape` is reserved. The kernel leaves the mask unwritten when it keeps all or nothing."""
    mask = packed_keep_mask(mask.numel(), p, seed, offset)
    return apply_mask(self, mask, p, out), None if p in (0, 1) else mask
