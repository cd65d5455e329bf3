"""Rounding to a quantized dtype's steps, for training that is aware of them."""

import torch
from torch import Tensor

from opspec.sim.modelling import model
from opspec.sim.models.computing import Results
from opspec.sim.models.precision import wide


def _fake_quantized(x: Tensor, scale: Tensor, zero_point: Tensor, lowest: int, highest: int) -> Results:
    """The rounded values, and whether each was in range."""
    scaled = wide(x) / scale
    steps = (scaled + zero_point).round() if zero_point.is_floating_point() else scaled.round() + zero_point
    return (steps.clamp(lowest, highest) - zero_point) * scale, (steps >= lowest) & (steps <= highest)


@model("aclnnFakeQuantPerTensorAffineCachemask")
def per_tensor(
    x: Tensor, scale: Tensor, zero_point: Tensor, enabled: float, lowest: int, highest: int, *outputs: Tensor
) -> Results:
    if enabled < 1:
        return x, torch.ones_like(x, dtype=torch.bool)
    return _fake_quantized(x, scale, zero_point, lowest, highest)


@model("aclnnFakeQuantPerChannelAffineCachemask")
def per_channel(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int, lowest: int, highest: int, *outputs: Tensor
) -> Results:
    shape = [1] * x.ndim
    shape[axis] = -1
    return _fake_quantized(x, scale.reshape(shape), zero_point.reshape(shape), lowest, highest)
