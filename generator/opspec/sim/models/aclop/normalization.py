"""Batch, layer and group normalization. These kernels pass variances where aclnn's pass inverse deviations."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import InOut, Out, Unmodelled, model
from opspec.sim.models.computing import Results
from opspec.sim.models.nn.normalization import channel_sums, gather_sums, normalize, per_channel, track
from opspec.sim.models.precision import wide


def _count(x: Tensor) -> int:
    """The elements of one channel."""
    return len(x) * math.prod(x.shape[2:])


@model("BNInfer")
def infer(x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor, y: Out, *, epsilon: float) -> None:
    normalize(x, scale, offset, mean, variance, epsilon, y)


@model("BNInferGrad")
def infer_backward(grad: Tensor, scale: Tensor, variance: Tensor, y: Out, *, epsilon: float) -> Tensor:
    return grad * per_channel(scale * (wide(variance) + epsilon).rsqrt(), grad)


@model("BNTrainingReduce", "BN3DTrainingReduce")
def sums(x: Tensor, sum: Out, square_sum: Out, *, epsilon: float = 0.0) -> Results:
    return channel_sums(x.double()), channel_sums(x.double().square())


@model("BNTrainingUpdate", "BN3DTrainingUpdate")
def update(
    x: Tensor,
    sum: Tensor,
    square_sum: Tensor,
    scale: Tensor,
    offset: Tensor,
    y: Out,
    running_mean: InOut,
    running_variance: InOut,
    batch_mean: Out,
    batch_variance: Out,
    *,
    epsilon: float,
    factor: float,
) -> Results:
    count = _count(x)
    mean = sum / count
    variance = (square_sum / count - mean.square()).clamp(min=0)
    normalize(x, scale, offset, mean, variance, epsilon, y)
    track(running_mean, running_variance, mean, variance, count, factor)
    return None, None, None, mean, variance


def _standardized(x: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    return (x - per_channel(mean, x)) * (per_channel(variance, x) + epsilon).rsqrt()


@model("BNTrainingUpdateGrad", "BN3DTrainingUpdateGrad")
def affine_gradients(
    grad: Tensor, x: Tensor, mean: Tensor, variance: Tensor, grad_scale: Out, grad_offset: Out, *, epsilon: float
) -> Results:
    return channel_sums(grad * _standardized(x, mean, variance, epsilon)), channel_sums(grad)


@model("BNTrainingReduceGrad", "BN3DTrainingReduceGrad")
def input_gradient(
    grad: Tensor,
    x: Tensor,
    grad_scale: Tensor,
    grad_offset: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    y: Out,
    *,
    epsilon: float,
) -> Tensor:
    shared = per_channel(grad_offset, x) + _standardized(x, mean, variance, epsilon) * per_channel(grad_scale, x)
    return infer_backward(grad - shared / _count(x), scale, variance, y, epsilon=epsilon)


@model("ReduceMeanWithCount")
def weighted_mean(x: Tensor, counts: Tensor, total: Tensor, y: Out, *, axes: list[int], keep_dims: bool) -> Tensor:
    return (wide(x) * counts / total).sum(axes, keep_dims)


@model("SyncBatchNormGatherStatsWithCounts")
def gather_deviations(
    means: Tensor,
    invstds: Tensor,
    counts: Tensor,
    mean: Tensor,
    total: Tensor,
    invstd: Out,
    running_variance: InOut,
    *,
    momentum: float,
    epsilon: float,
) -> Results:
    """Each device gives a row of `means`, `invstds` and `counts`."""
    variance = (counts * (invstds**-2 - epsilon + (means - mean).square())).sum(0) / total
    track(None, running_variance, mean, variance, total, momentum)
    return (variance + epsilon).rsqrt(), None


@model("SyncBNTrainingUpdate")
def track_mean(mean: Tensor, running_mean: InOut, *, momentum: float) -> Tensor:
    return running_mean.lerp(mean, momentum)


@model("SyncBatchNormGatherStats")
def gather_statistics(
    sums: Tensor,
    square_sums: Tensor,
    counts: Tensor,
    mean: Out,
    invstd: Out,
    running_mean: InOut,
    running_variance: InOut,
    *,
    momentum: float,
    eps: float,
) -> None:
    gather_sums(sums, square_sums, counts, running_mean, running_variance, momentum, eps, mean, invstd)


@model("SyncBatchNormBackwardReduce")
def centre_gradient_sums(
    total: Tensor, products: Tensor, mean: Tensor, invstd: Tensor, centred: Out, grad_weight: Out
) -> Results:
    result = wide(products) - wide(total) * mean
    return result, result * invstd


@model("SyncBatchNormBackwardElemt")
def apply_gradient_means(
    grad: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor, mean_grad: Tensor, centred: Tensor, y: Out
) -> Tensor:
    """Each statistic comes broadcast to the shape of `x`."""
    return (wide(grad) - mean_grad - (wide(x) - mean) * wide(invstd).square() * centred) * invstd * weight


def _layer_norm(
    x: Tensor, gamma: Tensor, beta: Tensor, first_axis: int, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, the mean and the variance."""
    variance, mean = torch.var_mean(wide(x), list(range(first_axis % x.ndim, x.ndim)), correction=0, keepdim=True)
    return (x - mean) * (variance + epsilon).rsqrt() * gamma + beta, mean, variance


@model("LayerNorm", differs="Its third output is the variance.")
def layer_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    y: Out,
    mean: Out,
    variance: Out,
    *,
    begin_norm_axis: int,
    begin_params_axis: int,
    epsilon: float,
) -> Results:
    return _layer_norm(x, gamma, beta, begin_norm_axis, epsilon)


@model("LayerNormV3")
def layer_norm_v3(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    y: Out,
    mean: Out,
    rstd: Out,
    *,
    begin_norm_axis: int,
    begin_params_axis: int,
    epsilon: float,
) -> Results:
    *results, variance = _layer_norm(x, gamma, beta, begin_norm_axis, epsilon)
    return *results, (variance + epsilon).rsqrt()


@model("LayerNormGrad", differs="It is not told `eps`, and takes 1e-12 for float32 and 1e-5 for other dtypes.")
def layer_norm_backward(
    grad: Tensor, x: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor, grad_x: Out, grad_gamma: Out, grad_beta: Out
) -> Results:
    epsilon = 1e-12 if x.dtype == torch.float32 else 1e-5
    rstd, gamma = (wide(variance) + epsilon).rsqrt(), wide(gamma)
    backward = torch.ops.aten.native_layer_norm_backward.default
    return tuple(backward(wide(grad), wide(x), gamma.shape, wide(mean), rstd, gamma, gamma, [True] * 3))


@model("GroupNorm")
def group_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    y: Out,
    mean: Out,
    variance: Out,
    *,
    num_groups: int,
    eps: float,
    is_training: bool,
) -> Results:
    groups = wide(x).reshape(len(x), num_groups, -1)
    result = F.group_norm(wide(x), num_groups, wide(gamma), wide(beta), eps)
    return result, groups.mean(-1), groups.var(-1, correction=0)


@model("GroupNormSwish")
def group_norm_with_rstd(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    y: Out,
    mean: Out,
    rstd: Out,
    *,
    num_groups: int,
    eps: float,
    activate_swish: bool,
) -> Results:
    sizes = (len(x), x.shape[1], math.prod(x.shape[2:]))
    result, *statistics = torch.native_group_norm(wide(x), wide(gamma), wide(beta), *sizes, num_groups, eps)
    return F.silu(result) if activate_swish else result, *statistics


@model("NormalizeBatch")
def normalize_sequences(x: Tensor, lengths: Tensor, y: Out, *, normalize_type: str, epsilon: float) -> Tensor:
    """Each sample is [features, time], and its statistics are those of its first `length` steps."""
    if normalize_type not in ("per_feature", "all_features"):
        raise Unmodelled(f"the type {normalize_type}")
    axes = [1] if normalize_type == "per_feature" else [0, 1]
    samples = []
    for sample, length in zip(wide(x), lengths.tolist(), strict=True):
        deviation, mean = torch.std_mean(sample[:, :length], axes, keepdim=True)
        samples.append((sample - mean) / (deviation + epsilon))
    return torch.stack(samples)
