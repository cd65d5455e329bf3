"""The random kernels of a captured graph, which read their seed and offset from device memory at each replay."""

import torch
from torch import Tensor

from opspec.sim.modelling import model
from opspec.sim.models.dropout import dropout, generate_mask
from opspec.sim.models.random_numbers import any_integers, exponential, integers, multinomial, normal, uniform
from opspec.sim.models.seeded import captured


@model("aclnnInplaceUniformTensor")
def uniform_captured(self: Tensor, low: float, high: float, seed: Tensor, offset: Tensor, step: int) -> Tensor:
    return uniform(self, low, high, *captured(seed, offset, step))


@model("aclnnInplaceNormalTensor")
def normal_captured(self: Tensor, mean: float, std: float, seed: Tensor, offset: Tensor, step: int) -> Tensor:
    return normal(mean, std, *captured(seed, offset, step), self)


@model("aclnnStatelessExponentialTensor")
def exponential_captured(self: Tensor, seed: Tensor, offset: Tensor, step: int, rate: float) -> Tensor:
    return exponential(self, self.numel(), rate, *captured(seed, offset, step))


@model("aclnnInplaceRandomTensor")
def integers_captured(self: Tensor, low: int, high: int, seed: Tensor, offset: Tensor, step: int) -> Tensor:
    return integers(self, low, high, *captured(seed, offset, step))


@model("aclnnInplaceRandomWithoutFromToTensor")
def any_integers_captured(self: Tensor, seed: Tensor, offset: Tensor, step: int) -> Tensor:
    return any_integers(self, *captured(seed, offset, step))


@model("aclnnMultinomialTensor")
def multinomial_captured(
    self: Tensor, samples: int, replacement: bool, seed: Tensor, offset: Tensor, step: int, out: Tensor
) -> Tensor:
    return multinomial(self, samples, replacement, *captured(seed, offset, step), out)


@model("aclnnDropoutGenMaskV2Tensor")
def generate_mask_captured(
    shape: list[int], p: float, seed: Tensor, offset: Tensor, step: int, dtype: torch.dtype, out: Tensor
) -> Tensor:
    return generate_mask(shape, p, *captured(seed, offset, step), out)


@model("aclnnDropoutV3Tensor")
def dropout_captured(
    self: Tensor,
    noise_shape: Tensor | None,
    p: float,
    seed: Tensor,
    offset: Tensor,
    step: int,
    out: Tensor,
    mask: Tensor,
) -> tuple[Tensor, Tensor | None]:
    return dropout(self, noise_shape, p, *captured(seed, offset, step), out, mask)
