"""Activations, softmax and losses."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model, same
from opspec.sim.models.computing import Results, wide_or_none
from opspec.sim.models.nn import activations, losses
from opspec.sim.models.precision import wide

aten = torch.ops.aten

same("Relu", aten.relu.default)
same("ReluGrad", lambda grad, x: aten.threshold_backward.default(grad, x, 0))
same("Sigmoid", aten.sigmoid.default)
same("SigmoidGrad", lambda y, grad: aten.sigmoid_backward.default(wide(grad), wide(y)))
same("TanhGrad", lambda y, grad: aten.tanh_backward.default(wide(grad), wide(y)))
same("Gelu", lambda x: F.gelu(x, approximate="tanh"), differs=activations.TANH_FORM)
same(
    "GeluGrad",
    lambda grad, x, y: aten.gelu_backward.default(grad, x, approximate="tanh"),
    differs=activations.TANH_FORM,
)
same("FastGelu", activations.fast_gelu)
same("FastGeluGrad", activations.fast_gelu_backward)
same("Mish", aten.mish.default)
same("MishGrad", lambda grad, x: aten.mish_backward.default(wide(grad), wide(x)))
same("SiluGrad", aten.silu_backward.default)
same("SwishGrad", lambda grad, x, y: aten.silu_backward.default(grad, x))
same("HardSigmoid", aten.hardsigmoid.default)
same("HardSigmoidGrad", aten.hardsigmoid_backward.default)
same("HardSwish", aten.hardswish.default)
same("HardSwishGrad", aten.hardswish_backward.default)
same("LogSigmoid", lambda x: F.logsigmoid(x))
same("LogSigmoidGrad", lambda grad, x: grad * torch.sigmoid(-wide(x)))


@model("Swish")
def swish(x: Tensor, y: Out, *, scale: float) -> Tensor:
    return x * torch.sigmoid(scale * wide(x))


@model("LeakyRelu")
def leaky_relu(x: Tensor, y: Out, *, negative_slope: float) -> Tensor:
    return F.leaky_relu(x, negative_slope)


@model("LeakyReluGrad")
def leaky_relu_backward(grad: Tensor, x: Tensor, y: Out, *, negative_slope: float) -> Tensor:
    return torch.where(x > 0, grad, grad * negative_slope)


@model("Elu")
def elu(x: Tensor, y: Out, *, alpha: float, scale: float, input_scale: float) -> Results:
    return (aten.elu.default(x, alpha, scale, input_scale),)


@model("EluGradV2")
def elu_backward(
    grad: Tensor, x: Tensor, y: Out, *, alpha: float, scale: float, input_scale: float, is_result: bool
) -> Results:
    return (aten.elu_backward.default(grad, alpha, scale, input_scale, is_result, x),)


@model("HardtanhGrad")
def hardtanh_backward(x: Tensor, grad: Tensor, y: Out, *, min_val: float, max_val: float) -> Tensor:
    return grad.masked_fill((x <= min_val) | (x >= max_val), 0)


@model("SoftplusV2")
def softplus(x: Tensor, y: Out, *, beta: float, threshold: float) -> Tensor:
    return F.softplus(x, beta, threshold)


@model("SoftplusV2Grad")
def softplus_backward(grad: Tensor, x: Tensor, y: Out, *, beta: float, threshold: float) -> Results:
    return (aten.softplus_backward.default(grad, x, beta, threshold),)


@model("ThresholdV2D")
def apply_threshold(x: Tensor, y: Out, *, threshold: float, value: float) -> Tensor:
    return torch.threshold(x, threshold, value)


@model("ThresholdGradV2D")
def threshold_backward(grad: Tensor, x: Tensor, y: Out, *, threshold: float) -> Tensor:
    return grad.masked_fill(x <= threshold, 0)


def _only(axes: list[int]) -> int:
    if len(axes) != 1:
        raise Unmodelled(f"{len(axes)} axes")
    return axes[0]


@model("SoftmaxV2")
def softmax(x: Tensor, y: Out, *, axes: list[int]) -> Tensor | None:
    return activations.softmax(x, _only(axes), y)


@model("SoftmaxGrad")
def softmax_backward(softmax: Tensor, grad: Tensor, y: Out, *, axes: list[int]) -> Tensor | None:
    return activations.softmax_backward(grad, softmax, _only(axes), y)


@model("LogSoftmaxV2")
def log_softmax(x: Tensor, y: Out, *, axes: list[int]) -> Tensor | None:
    return activations.log_softmax(x, _only(axes), y)


@model("LogSoftmaxGrad")
def log_softmax_backward(grad: Tensor, x: Tensor, y: Out, *, axis: list[int]) -> Tensor | None:
    return activations.log_softmax_backward(grad, x, _only(axis), y)


@model("SoftmaxCrossEntropyWithLogits")
def soft_cross_entropy(logits: Tensor, labels: Tensor, loss: Out, backprop: Out) -> Results:
    """As in TensorFlow, `backprop` is the gradient only where the labels of a row sum to 1."""
    log_probs = wide(logits).log_softmax(-1)
    return -(labels * log_probs).sum(-1), log_probs.exp() - labels


def _numbered(reduction: str) -> int:
    return losses.Reduction[reduction.upper()]


@model("MseLoss")
def mse(x: Tensor, target: Tensor, y: Out, *, reduction: str) -> Tensor:
    return losses.mse(x, target, _numbered(reduction))


@model("MseLossGrad")
def mse_backward(x: Tensor, target: Tensor, grad: Tensor, y: Out, *, reduction: str) -> Tensor:
    return losses.mse_backward(grad, x, target, _numbered(reduction))


@model("LpLoss")
def l1(x: Tensor, target: Tensor, y: Out, *, reduction: str, p: int) -> Tensor:
    if p != 1:
        raise Unmodelled(f"p = {p}")
    return losses.l1(x, target, _numbered(reduction))


@model("L1LossGrad")
def l1_backward(grad: Tensor, x: Tensor, target: Tensor, y: Out, *, reduction: str) -> Tensor:
    return losses.l1_backward(grad, x, target, _numbered(reduction))


@model("SmoothL1LossV2")
def smooth_l1(x: Tensor, target: Tensor, y: Out, *, reduction: str, sigma: float) -> Tensor:
    return F.smooth_l1_loss(wide(x), wide(target), reduction=reduction, beta=sigma)


@model("SmoothL1LossGradV2")
def smooth_l1_backward(x: Tensor, target: Tensor, grad: Tensor, y: Out, *, reduction: str, sigma: float) -> Results:
    return (aten.smooth_l1_loss_backward.default(wide(grad), wide(x), wide(target), _numbered(reduction), sigma),)


@model("NLLLoss")
def nll(
    x: Tensor, target: Tensor, weight: Tensor, y: Out, total_weight: Out, *, reduction: str, ignore_index: int = -100
) -> Results:
    return losses.nll(x, target, weight, _numbered(reduction), ignore_index)


@model("NLLLossGrad")
def nll_backward(
    x: Tensor,
    grad: Tensor,
    target: Tensor,
    weight: Tensor,
    total_weight: Tensor,
    y: Out,
    *,
    reduction: str,
    ignore_index: int = -100,
) -> Tensor | None:
    return losses.nll_backward(grad, x, target, weight, _numbered(reduction), ignore_index, total_weight, y)


@model("BinaryCrossEntropy")
def bce(x: Tensor, target: Tensor, weight: Tensor | None, y: Out, *, reduction: str) -> Tensor:
    return F.binary_cross_entropy(wide(x), wide(target), wide_or_none(weight), reduction=reduction)


@model("BinaryCrossEntropyGrad")
def bce_backward(x: Tensor, target: Tensor, grad: Tensor, weight: Tensor | None, y: Out, *, reduction: str) -> Results:
    tensors = map(wide_or_none, (grad, x, target, weight))
    return (aten.binary_cross_entropy_backward.default(*tensors, _numbered(reduction)),)


@model("SigmoidCrossEntropyWithLogitsV2")
def bce_with_logits(x: Tensor, target: Tensor, weight: Tensor, pos_weight: Tensor, y: Out, *, reduction: str) -> Tensor:
    return torch.binary_cross_entropy_with_logits(
        wide(x), wide(target), wide(weight), wide(pos_weight), _numbered(reduction)
    )


@model("SigmoidCrossEntropyWithLogitsGradV2")
def bce_with_logits_backward(
    x: Tensor, target: Tensor, grad: Tensor, weight: Tensor, pos_weight: Tensor, y: Out, *, reduction: str
) -> Tensor:
    return losses.bce_with_logits_backward(grad, x, target, weight, pos_weight, _numbered(reduction))
