"""Activations and softmax."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import model, same
from opspec.sim.models.computing import takes_result, widened
from opspec.sim.models.precision import promoted, wide
from opspec.sim.models.seeded import stream

aten = torch.ops.aten

_FAST_GELU_SLOPE = 1.702
TANH_FORM = "It is the tanh form, whatever `approximate` is."

same("aclnnCelu", aten.celu.default, inplace="aclnnInplaceCelu")
same("aclnnElu", aten.elu.default, inplace="aclnnInplaceElu")
same("aclnnEluBackward", aten.elu_backward.default)
same("aclnnGlu", widened(aten.glu.default))
same("aclnnGluBackward", widened(aten.glu_backward.default))
same("aclnnHardshrink", aten.hardshrink.default)
same("aclnnHardshrinkBackward", aten.hardshrink_backward.default)
same("aclnnHardsigmoid", lambda x: F.hardsigmoid(x.float()), inplace="aclnnInplaceHardsigmoid")
same("aclnnHardsigmoidBackward", aten.hardsigmoid_backward.default)
same("aclnnHardswish", aten.hardswish.default, inplace="aclnnInplaceHardswish")
same("aclnnHardswishBackwardV2", aten.hardswish_backward.default)
same("aclnnHardtanh", aten.hardtanh.default, inplace="aclnnInplaceHardtanh")
same("aclnnHardtanhBackward", aten.hardtanh_backward.default)
same("aclnnLeakyRelu", aten.leaky_relu.default, inplace="aclnnInplaceLeakyRelu")
same("aclnnLeakyReluBackward", aten.leaky_relu_backward.default)
same("aclnnLogSigmoid", aten.log_sigmoid.default)
same("aclnnLogSigmoidForward", lambda x: (F.logsigmoid(x), None))
same("aclnnLogSigmoidBackward", widened(lambda grad, x, buffer: grad * torch.sigmoid(-x)))
same("aclnnMish", aten.mish.default, inplace="aclnnInplaceMish")
same("aclnnMishBackward", widened(aten.mish_backward.default))
same("aclnnSigmoid", aten.sigmoid.default, inplace="aclnnInplaceSigmoid")
same("aclnnSigmoidBackward", widened(aten.sigmoid_backward.default))
same("aclnnSilu", aten.silu.default)
same("aclnnSiluBackward", aten.silu_backward.default)
same("aclnnSoftplus", aten.softplus.default)
same("aclnnSoftplusBackward", aten.softplus_backward.default)
same("aclnnSoftshrink", aten.softshrink.default)
same("aclnnSoftshrinkBackward", aten.softshrink_backward.default)
same("aclnnTanhBackward", aten.tanh_backward.default)
same("aclnnThreshold", aten.threshold.default, inplace="aclnnInplaceThreshold")
same("aclnnThresholdBackward", aten.threshold_backward.default)
same("aclnnAddRelu", lambda x, y, alpha: torch.add(x, y, alpha=alpha).relu(), inplace="aclnnInplaceAddRelu")


@model("aclnnRelu", inplace="aclnnInplaceRelu")
def relu(x: Tensor, out: Tensor) -> None:
    torch.clamp_min(x, 0, out=out)


@model("aclnnGeluBackwardV2")
def gelu_backward(grad: Tensor, x: Tensor, approximate: str, out: Tensor) -> Tensor | None:
    if grad.dtype == x.dtype and grad.shape == x.shape and takes_result(out, x.dtype):
        aten.gelu_backward.grad_input(grad, x, approximate=approximate, grad_input=out)
        return None
    result: Tensor = aten.gelu_backward.default(
        *promoted(grad.expand(out.shape), x.expand(out.shape)), approximate=approximate
    )
    return result


@model("aclnnGeluV2")
def gelu(x: Tensor, approximate: int, out: Tensor) -> Tensor | None:
    form = ("none", "tanh")[approximate]
    if not takes_result(out, x.dtype):
        return F.gelu(x, approximate=form)
    aten.gelu.out(x, approximate=form, out=out)
    return None


@model("aclnnGelu", differs=TANH_FORM)
def tanh_gelu(x: Tensor, out: Tensor) -> Tensor | None:
    return gelu(x, 1, out)


@model("aclnnGeluBackward", differs=TANH_FORM)
def tanh_gelu_backward(grad: Tensor, x: Tensor, out: Tensor) -> Tensor | None:
    return gelu_backward(grad, x, "tanh", out)


def fast_gelu(x: Tensor) -> Tensor:
    return wide(x) * torch.sigmoid(_FAST_GELU_SLOPE * wide(x))


def fast_gelu_backward(grad: Tensor, x: Tensor) -> Tensor:
    result: Tensor = aten.silu_backward.default(wide(grad), _FAST_GELU_SLOPE * wide(x))
    return result


same("aclnnFastGelu", fast_gelu)
same("aclnnFastGeluBackward", fast_gelu_backward)


@model("aclnnHardswishBackward", differs="At -3 and 3 it takes the slope of the curved piece.")
def hardswish_backward(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    slope = torch.where(x > 3, 1, wide(x) / 3 + 0.5)
    return grad * slope.masked_fill(x < -3, 0)


def _slopes(x: Tensor, weight: Tensor) -> Tensor:
    """PReLU's weight, which has one element or one for each channel, shaped to broadcast with `x`."""
    if weight.numel() == 1:
        return weight.reshape(())
    return weight.reshape(-1, *[1] * (x.ndim - 2))


@model("aclnnPrelu")
def prelu(x: Tensor, weight: Tensor, out: Tensor) -> Tensor:
    return torch.where(x > 0, x, x * _slopes(x, weight))


@model("aclnnPreluBackward")
def prelu_backward(
    grad: Tensor, x: Tensor, weight: Tensor, grad_x: Tensor, grad_weight: Tensor
) -> tuple[Tensor, Tensor]:
    slopes = _slopes(x, weight)
    products = torch.where(x > 0, 0, wide(grad) * wide(x))
    return torch.where(x > 0, grad, grad * slopes), products.sum_to_size(slopes.shape)


@model("aclnnRReluWithNoise")
def rrelu(
    x: Tensor, noise: Tensor, lower: float, upper: float, training: bool, seed: int, offset: int, out: Tensor
) -> None:
    if not training:
        out.copy_(F.leaky_relu(x, (lower + upper) / 2))
        return
    if noise.shape != x.shape:  # It may have room to spare.
        noise = noise.view(-1)[: x.numel()].view(x.shape)
    slopes = torch.empty(x.shape).uniform_(lower, upper, generator=stream(seed, offset))
    noise.copy_(slopes.masked_fill(x > 0, 1))
    out.copy_(x * noise)


@model("aclnnInplaceRReluWithNoise")
def rrelu_in_place(
    x: Tensor, noise: Tensor, lower: float, upper: float, training: bool, seed: int, offset: int
) -> None:
    rrelu(x, noise, lower, upper, training, seed, offset, x)


def _along_axis(op: torch._ops.OpOverloadPacket, x: Tensor, dim: int, out: Tensor) -> Tensor | None:
    if not takes_result(out, x.dtype):
        result: Tensor = op(wide(x), dim, False)
        return result
    op.out(x, dim, False, out=out)
    return None


@model("aclnnSoftmax")
def softmax(x: Tensor, dim: int, out: Tensor) -> Tensor | None:
    return _along_axis(aten._softmax, x, dim, out)


@model("aclnnLogSoftmax")
def log_softmax(x: Tensor, dim: int, out: Tensor) -> Tensor | None:
    return _along_axis(aten._log_softmax, x, dim, out)


def _is_dense_apart(out: Tensor, grad: Tensor) -> bool:
    return takes_result(out, grad.dtype) and out.data_ptr() != grad.data_ptr()


@model("aclnnSoftmaxBackward")
def softmax_backward(grad: Tensor, y: Tensor, dim: int, out: Tensor) -> Tensor | None:
    grad, y = wide(grad), wide(y)
    if not _is_dense_apart(out, grad):
        return torch._softmax_backward_data(grad, y, dim, y.dtype)
    torch._softmax_backward_data(grad, y, dim, y.dtype, grad_input=out)
    return None


@model("aclnnLogSoftmaxBackward")
def log_softmax_backward(grad: Tensor, y: Tensor, dim: int, out: Tensor) -> Tensor | None:
    grad, y = wide(grad), wide(y)
    if not _is_dense_apart(out, grad):
        return torch._log_softmax_backward_data(grad, y, dim, y.dtype)
    torch._log_softmax_backward_data(grad, y, dim, y.dtype, out=out)
    return None
