"""The fused kernels of language models, each with the mathematics of its aclnn twin."""

from collections.abc import Mapping

from torch import Tensor

from opspec.sim.modelling import InOut, Out, Unmodelled, model, same
from opspec.sim.models.aclop.convolution import image_padding
from opspec.sim.models.attention import kv_cache, pieces, rotary
from opspec.sim.models.computing import Results
from opspec.sim.models.fused import norms
from opspec.sim.models.quant import elementwise
from opspec.sim.models.quant.matmul import quant_convolution


def _in_order(results: Mapping[str, object], names: str) -> tuple[object, ...]:
    return tuple(results.get(name) for name in names.split())


@model("RmsNorm")
def rms_norm(x: Tensor, gamma: Tensor, y: Out, rstd: Out, *, epsilon: float) -> Results:
    return norms.rms_norm(x, gamma, epsilon)


@model("RmsNormGrad")
def rms_norm_backward(dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor, dx: Out, dgamma: Out) -> tuple[object, ...]:
    return _in_order(norms.rms_norm_grad(dy, x, rstd, gamma, dx), "dx dgamma")


@model("AddRmsNorm")
def add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, y: Out, rstd: Out, x: Out, *, epsilon: float
) -> tuple[object, ...]:
    return _in_order(norms.add_rms_norm(x1, x2, gamma, epsilon, y), "y rstd x")


@model("AddLayerNorm")
def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    y: Out,
    mean: Out,
    rstd: Out,
    x: Out,
    *,
    epsilon: float,
    additional_output: bool,
) -> tuple[object, ...]:
    return _in_order(norms.add_layer_norm(x1, x2, gamma, beta, epsilon, additional_output), "y mean rstd x")


@model("AddLayerNormGrad")
def add_layer_norm_backward(
    dy: Tensor,
    x1: Tensor,
    x2: Tensor,
    rstd: Tensor,
    mean: Tensor,
    gamma: Tensor,
    dsum: Tensor | None,
    dx: Out,
    dgamma: Out,
    dbeta: Out,
) -> tuple[object, ...]:
    return _in_order(norms.add_layer_norm_grad(dy, x1, x2, rstd, mean, gamma, dsum), "dx dgamma dbeta")


@model("DeepNorm")
def deep_norm(
    x: Tensor, gx: Tensor, beta: Tensor, gamma: Tensor, mean: Out, rstd: Out, y: Out, *, alpha: float, epsilon: float
) -> tuple[object, ...]:
    return _in_order(norms.deep_norm(x, gx, beta, gamma, alpha, epsilon), "mean rstd y")


@model("DeepNormGrad")
def deep_norm_backward(
    dy: Tensor,
    x: Tensor,
    gx: Tensor,
    gamma: Tensor,
    mean: Tensor,
    rstd: Tensor,
    dx: Out,
    dgx: Out,
    dbeta: Out,
    dgamma: Out,
    *,
    alpha: float,
) -> tuple[object, ...]:
    return _in_order(norms.deep_norm_grad(dy, x, gx, gamma, mean, rstd, alpha), "dx dgx dbeta dgamma")


same("RotaryMul", lambda x, r1, r2: rotary.rotate(x, r1, r2))


@model("RotaryMulGrad")
def rotary_backward(
    x: Tensor, r1: Tensor, r2: Tensor, dy: Tensor, dx: Out, dr1: Out, dr2: Out, *, need_backward: bool
) -> tuple[object, ...]:
    return _in_order(rotary.rotary_grad(dy, r1, r2, rotary.Rotary.HALF, x if need_backward else None), "dx dcos dsin")


@model("ScaledMaskedSoftmax")
def masked_softmax(x: Tensor, mask: Tensor, y: Out, *, scale: float, fixed_triu_mask: bool) -> Tensor:
    return pieces.scaled_masked_softmax(x, mask, scale, fixed_triu_mask, y)


@model("ScaledMaskedSoftmaxGrad")
def masked_softmax_backward(
    grad: Tensor, y: Tensor, mask: Tensor, dx: Out, *, scale: float, fixed_triu_mask: bool
) -> Tensor:
    return pieces.scaled_masked_softmax_grad(grad, y, mask, scale, fixed_triu_mask, dx)


@model("QuantConv2D")
def quantized_convolution(
    x: Tensor,
    filter: Tensor,
    scale: Tensor,
    bias: Tensor | None,
    y: Out,
    *,
    dtype: int,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    groups: int,
    data_format: str,
    offset_x: int,
    round_mode: str,
) -> Tensor:
    window = (strides[2:], image_padding(pads, data_format), dilations[2:])
    return quant_convolution(x, filter, bias, scale, None, *window, False, None, groups, offset_x, round_mode, y)


@model("Quantize")
def quantize(x: Tensor, scales: Tensor, zeros: Tensor | None, y: Out, *, axis: int, dtype: str) -> Tensor:
    return elementwise.quantize(x, scales, zeros, dtype, axis, y)


@model("Scatter")
def scatter_runs(data: InOut, indices: Tensor, updates: Tensor, *, reduce: str, axis: int) -> None:
    if reduce != "update":
        raise Unmodelled(f"reduce {reduce}")
    kv_cache.scatter_update(data, indices, updates, axis)
