"""Batch, layer and group normalization, and the steps of a batch norm that is shared among devices."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import launch_env, model, same
from opspec.sim.models.computing import Results, takes_result, wide_or_none, widened
from opspec.sim.models.precision import wide

aten = torch.ops.aten


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """A value for each channel, shaped to broadcast with `x`."""
    return wide(values).reshape(-1, *[1] * (x.ndim - 2))


def channel_sums(x: Tensor) -> Tensor:
    return wide(x).sum([0, *range(2, x.ndim)])


def channel_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance."""
    return torch.batch_norm_update_stats(wide(x), None, None, 0.0)


def normalize(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, variance: Tensor, eps: float, out: Tensor
) -> None:
    x = wide(x)
    args = (x, wide_or_none(weight), wide_or_none(bias), wide(mean), wide(variance), False, 0.0, eps)
    if takes_result(out, x.dtype):
        torch.native_batch_norm(*args, out=(out, x.new_empty(0), x.new_empty(0)))
    else:
        out.copy_(torch.native_batch_norm(*args)[0])


def track(
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    count: Tensor | int,
    momentum: float,
) -> None:
    """Moves the running statistics towards those of a batch, whose variance is given biased."""
    for running, value in ((running_mean, mean), (running_variance, variance * count / (count - 1))):
        if running is not None:
            running.copy_(wide(running) * (1 - momentum) + value * momentum)


def _saves_variance() -> bool:
    return launch_env().family != "Ascend950"


@model("aclnnBatchNorm", differs="Before the 950, `save_invstd` holds the biased variance.")
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    out: Tensor,
    saved_mean: Tensor,
    saved_spread: Tensor,
) -> None:
    if x.numel() == 0:
        return
    x, channels = wide(x), x.shape[1]
    if training:
        mean, variance = channel_moments(x)
        track(running_mean, running_variance, mean, variance, x.numel() // channels, momentum)
        saved_mean.copy_(mean)
        saved_spread.copy_(variance if _saves_variance() else (variance + eps).rsqrt())
    else:
        mean = x.new_zeros(channels) if running_mean is None else running_mean
        variance = x.new_ones(channels) if running_variance is None else running_variance
    normalize(x, weight, bias, mean, variance, eps, out)


@model("aclnnBatchNormBackward", differs="Before the 950, it reads `save_invstd` as the biased variance.")
def batch_norm_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    saved_mean: Tensor | None,
    saved_spread: Tensor | None,
    training: bool,
    eps: float,
    mask: list[bool],
    *outputs: Tensor | None,
) -> Results:
    if x.numel() == 0:
        return None, torch.zeros(x.shape[1]), torch.zeros(x.shape[1])
    # ATen's kernel would read past the end of a tensor that is too small.
    used = (weight, saved_mean, saved_spread) if training else (weight, running_mean, running_variance)
    if grad.shape != x.shape or any(each is not None and 0 < each.numel() < x.shape[1] for each in used):
        raise ValueError("`grad` must have the shape of `x`, and the weight and statistics an item for each channel")
    if any(each is None or each.numel() == 0 for each in used[1:]):
        raise ValueError("it needs the saved statistics in training, and the running ones otherwise")
    if not training:
        saved_mean = saved_spread = None
    elif saved_spread is not None and _saves_variance():
        saved_spread = (wide(saved_spread) + eps).rsqrt()
    tensors = (grad, x, weight, running_mean, running_variance, saved_mean, saved_spread)
    return tuple(aten.native_batch_norm_backward.default(*map(wide_or_none, tensors), training, eps, mask))


@model("aclnnBatchNormStats")
def batch_statistics(x: Tensor, eps: float, *outputs: Tensor) -> Results:
    mean, variance = channel_moments(x)
    return mean, (variance + eps).rsqrt()


def sums_and_squares(x: Tensor) -> Results:
    return channel_sums(x), channel_sums(wide(x).square())


same("aclnnBatchNormReduce", sums_and_squares)


@model("aclnnBatchNormElemt")
def apply_statistics(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, eps: float, out: Tensor
) -> Tensor:
    y = (wide(x) - per_channel(mean, x)) * per_channel(invstd, x)
    if weight is not None:
        y *= per_channel(weight, x)
    return y if bias is None else y + per_channel(bias, x)


@model("aclnnBatchNormGatherStatsWithCounts")
def gather_statistics(
    x: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
    mean_out: Tensor,
    invstd_out: Tensor,
) -> None:
    """Each device gives a row of `means` and `invstds`."""
    count = counts.float().sum()
    shares = counts.float().reshape(-1, 1) / count
    mean = (shares * means).sum(0)
    variance = (shares * (wide(invstds) ** -2 - eps + (means - mean).square())).sum(0)
    track(running_mean, running_variance, mean, variance, count, momentum)
    mean_out.copy_(mean)
    invstd_out.copy_((variance + eps).rsqrt())


@model("aclnnSyncBatchNormGatherStats")
def gather_sums(
    sums: Tensor,
    square_sums: Tensor,
    counts: Tensor,
    running_mean: Tensor,
    running_variance: Tensor,
    momentum: float,
    eps: float,
    mean_out: Tensor,
    invstd_out: Tensor,
) -> None:
    count = counts.float().sum()
    mean = wide(sums).sum(0) / count
    variance = wide(square_sums).sum(0) / count - mean.square()
    track(running_mean, running_variance, mean, variance, count, momentum)
    mean_out.copy_(mean)
    invstd_out.copy_((variance + eps).rsqrt())


@model("aclnnBatchNormReduceBackward")
def gradient_sums(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    for_input: bool,
    for_weight: bool,
    for_bias: bool,
    *outputs: Tensor | None,
) -> Results:
    total = channel_sums(grad)
    centred = channel_sums(grad * (wide(x) - per_channel(mean, x)))
    of_input = (total, centred) if for_input else (None, None)
    return *of_input, centred * invstd if for_weight else None, total if for_bias else None


@model("aclnnBatchNormElemtBackward")
def apply_gradient_sums(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    total: Tensor,
    centred: Tensor,
    counts: Tensor,
    out: Tensor,
) -> Tensor:
    mean, invstd, total, centred = (per_channel(each, x) for each in (mean, invstd, total, centred))
    result = (grad - (total + (x - mean) * invstd.square() * centred) / counts.float().sum()) * invstd
    return result if weight is None else result * per_channel(weight, x)


@model("aclnnLayerNorm", "aclnnFastLayerNorm")
def layer_norm(
    x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float, *outputs: Tensor | None
) -> Results | None:
    if math.prod(x.shape[: -len(shape)]) == 0:
        return None
    return torch.native_layer_norm(wide(x), shape, wide_or_none(weight), wide_or_none(bias), eps)


same("aclnnLayerNormBackward", widened(aten.native_layer_norm_backward.default))


def _dense(value: object) -> object:
    """The CPU's group norm reads each tensor as dense, and all as of one dtype."""
    return wide(value).contiguous() if isinstance(value, Tensor) else value


same("aclnnGroupNorm", lambda *args: aten.native_group_norm.default(*map(_dense, args)))
same("aclnnGroupNormBackward", lambda *args: aten.native_group_norm_backward.default(*map(_dense, args)))
