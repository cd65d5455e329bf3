"""Activations and softmax."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model, same
from opspec.sim.models.computing import Results
from opspec.sim.models.nn import activations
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
same("PRelu", lambda x, weight: activations.prelu(x, weight, x))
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


@model("PReluGrad")
def prelu_backward(grad: Tensor, x: Tensor, weight: Tensor, grad_x: Out, grad_weight: Out) -> Results:
    return activations.prelu_backward(grad, x, weight, grad_x, grad_weight)


@model("CeluV2")
def celu(x: Tensor, y: Out, *, alpha: float) -> Tensor:
    return F.celu(x, alpha)


@model("GLU")
def glu(x: Tensor, y: Out, *, dim: int) -> Tensor:
    return F.glu(wide(x), dim)


@model("GLUGrad")
def glu_backward(grad: Tensor, x: Tensor, y: Out, *, dim: int) -> Results:
    return (aten.glu_backward.default(wide(grad), wide(x), dim),)


@model("HardShrink")
def hardshrink(x: Tensor, y: Out, *, lambd: float) -> Tensor:
    return F.hardshrink(x, lambd)


@model("SoftShrink")
def softshrink(x: Tensor, y: Out, *, lambd: float) -> Tensor:
    return F.softshrink(x, lambd)


@model("HardShrinkGrad", "SoftShrinkGrad")
def shrink_backward(grad: Tensor, x: Tensor, y: Out, *, lambd: float) -> Tensor:
    return grad.masked_fill(x.abs() <= lambd, 0)
