"""RMS, layer and group norms with a residual sum, an activation or quantisation fused in."""

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, launch_env, model
from opspec.sim.models.quant.formats import affine, encode, packed_format, quantise_rows
from opspec.sim.models.quant.mx import MxRule, quantise_mx
from opspec.sim.models.versions import Results, versions


def _axes(gamma: Tensor) -> list[int]:
    """The trailing axes that gamma spans. Leading axes of size 1 do not count."""
    leading = next((axis for axis, size in enumerate(gamma.shape) if size != 1), gamma.ndim - 1)
    return list(range(leading - gamma.ndim, 0))


def rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """The result and the inverse of the root mean square, in float32."""
    x = x.float()
    rstd = (x.square().mean(_axes(gamma), keepdim=True) + epsilon).rsqrt()
    return x * rstd * gamma, rstd


def _per_row(statistic: Tensor, x: Tensor, gamma: Tensor) -> Tensor:
    count = len(_axes(gamma))
    return statistic.reshape(*x.shape[:-count], *[1] * count)


def _rms_norm_grad(dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    rstd = _per_row(rstd, x, gamma)
    normed, scaled = x * rstd, dy.float() * gamma
    dx = (scaled - normed * (scaled * normed).mean(_axes(gamma), keepdim=True)) * rstd
    return dx, (dy * normed).sum_to_size(gamma.shape)


def _layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    mean = x.mean(_axes(gamma), keepdim=True)
    y, rstd = rms_norm(x - mean, gamma, epsilon)
    return y + beta, mean, rstd


def _layer_norm_grad(dy: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    dx, dgamma = _rms_norm_grad(dy, x - _per_row(mean, x, gamma), rstd, gamma)
    dx -= (dy.float() * gamma).mean(_axes(gamma), keepdim=True) * _per_row(rstd, x, gamma)
    return dx, dgamma, dy.float().sum_to_size(gamma.shape)


@model("aclnnRmsNorm")
def plain_rms_norm(x: Tensor, gamma: Tensor, epsilon: float, y: Tensor, rstd: Tensor) -> tuple[Tensor, Tensor]:
    return rms_norm(x, gamma, epsilon)


@model("aclnnGemmaRmsNorm")
def gemma_rms_norm(x: Tensor, gamma: Tensor, epsilon: float, y: Tensor, rstd: Tensor) -> tuple[Tensor, Tensor]:
    return rms_norm(x, gamma.float() + 1, epsilon)


@versions(
    {
        "aclnnRmsNormGrad": "dy x rstd gamma dx dgamma",
        "aclnnRmsNormGradQuant": "dy x rstd gamma scale offset _mode divide dx dgamma",
    }
)
def rms_norm_grad(
    dy: Tensor,
    x: Tensor,
    rstd: Tensor,
    gamma: Tensor,
    dx: Tensor,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    divide: bool = True,
) -> Results:
    values, dgamma = _rms_norm_grad(dy, x, rstd, gamma)
    return {"dx": encode(affine(values, scale, offset, divide=divide), dx), "dgamma": dgamma}


@versions(
    {
        "aclnnAddRmsNorm": "x1 x2 gamma epsilon y rstd x",
        "aclnnAddRmsNormCast": "x1 x2 gamma epsilon y_float y rstd x",
        "aclnnInplaceAddRmsNorm": "x1 x2 gamma epsilon rstd",
    }
)
def add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float, y: Tensor | None = None) -> Results:
    x = x1.float() + x2
    normed, rstd = rms_norm(x, gamma, epsilon)
    if y is None:
        return {"x1": normed, "x2": x, "rstd": rstd}
    return {"y": normed, "y_float": normed, "rstd": rstd, "x": x}


_STATIC = "x1 x2 gamma scale1 scale2 offset1 offset2"


@versions(
    {
        "aclnnRmsNormQuant": "x1 gamma beta scale1 offset1 epsilon y1",
        "aclnnRmsNormQuantV3": "x1 gamma scale1 offset1 beta epsilon divide _wants_rstd y1 rstd",
        "aclnnAddRmsNormQuant": f"{_STATIC} axis epsilon divide y1 y2 x",
        "aclnnAddRmsNormQuantV2": f"{_STATIC} beta axis epsilon divide y1 y2 x normed",
    }
)
def rms_norm_static_quant(
    x1: Tensor,
    gamma: Tensor,
    scale1: Tensor,
    epsilon: float,
    y1: Tensor,
    x2: Tensor | None = None,
    beta: Tensor | None = None,
    offset1: Tensor | None = None,
    scale2: Tensor | None = None,
    offset2: Tensor | None = None,
    axis: int = -1,
    divide: bool = True,
    y2: Tensor | None = None,
    rstd: Tensor | None = None,
    normed: Tensor | None = None,
) -> Results:
    if axis % x1.ndim != x1.ndim - 1:
        raise Unmodelled("scales along another axis than the last")
    x = affine(x1.float(), None, x2)
    values, inverse = rms_norm(x, gamma, epsilon)
    results = {"x": x, "rstd": None if rstd is None else inverse, "normed": None if normed is None else values}
    for name, y, scale, offset in (("y1", y1, scale1, offset1), ("y2", y2, scale2, offset2)):
        if y is not None and scale is not None:
            scaled = affine(affine(values, None, beta), scale, offset, divide=divide)
            results[name] = encode(scaled, y, name=packed_format(y))
    return results


@versions({"aclnnAddRmsNormDynamicQuantV2": "x1 x2 gamma smooth1 smooth2 beta epsilon wanted y1 y2 x scale1 scale2"})
def add_rms_norm_dynamic_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    epsilon: float,
    y1: Tensor,
    y2: Tensor,
    smooth1: Tensor | None = None,
    smooth2: Tensor | None = None,
    beta: Tensor | None = None,
    wanted: list[bool] | None = None,
) -> Results:
    results = {"x": x1.float() + x2}
    values = affine(rms_norm(results["x"], gamma, epsilon)[0], None, beta)
    first, second = wanted or (True, smooth1 is not None and smooth2 is not None)
    if first:
        results["y1"], results["scale1"] = quantise_rows(affine(values, smooth1), y1)
    if second:
        results["y2"], results["scale2"] = quantise_rows(affine(values, smooth2), y2)
    return results


_MX = "gamma beta epsilon algorithm rounding _dtype wants_rstd y"


@versions(
    {"aclnnRmsNormDynamicMxQuant": f"x1 {_MX} scale rstd", "aclnnAddRmsNormDynamicMxQuant": f"x1 x2 {_MX} x scale rstd"}
)
def rms_norm_mx_quant(
    x1: Tensor,
    gamma: Tensor,
    epsilon: float,
    algorithm: int,
    rounding: str,
    wants_rstd: bool,
    y: Tensor,
    scale: Tensor,
    x2: Tensor | None = None,
    beta: Tensor | None = None,
) -> Results:
    x = affine(x1.float(), None, x2)
    values, rstd = rms_norm(x, gamma, epsilon)
    elements, codes = quantise_mx(affine(values, None, beta).to(x1.dtype), y, scale, MxRule(rounding, algorithm))
    return {"y": elements, "scale": codes, "x": x, "rstd": rstd if wants_rstd else None}


@versions({"aclnnAddLayerNorm": "x1 x2 gamma beta bias epsilon wants_sum y mean rstd x"})
def add_layer_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor, epsilon: float, wants_sum: bool, bias: Tensor | None = None
) -> Results:
    x = affine(x1.float() + x2, None, bias)
    y, mean, rstd = _layer_norm(x, gamma, beta, epsilon)
    results = {"y": y, "x": x if wants_sum else None}
    # CANN says that the 310P's statistics are invalid.
    return results if launch_env().family == "Ascend310P" else results | {"mean": mean, "rstd": rstd}


@versions({"aclnnAddLayerNormGrad": "dy x1 x2 rstd mean gamma dsum dx dgamma dbeta"})
def add_layer_norm_grad(
    dy: Tensor, x1: Tensor, x2: Tensor, rstd: Tensor, mean: Tensor, gamma: Tensor, dsum: Tensor | None = None
) -> Results:
    dx, dgamma, dbeta = _layer_norm_grad(dy, x1.float() + x2, mean, rstd, gamma)
    return {"dx": affine(dx, None, dsum), "dgamma": dgamma, "dbeta": dbeta}


@versions({"aclnnDeepNorm": "x gx beta gamma alpha epsilon mean rstd y"})
def deep_norm(x: Tensor, gx: Tensor, beta: Tensor, gamma: Tensor, alpha: float, epsilon: float) -> Results:
    y, mean, rstd = _layer_norm(alpha * x.float() + gx, gamma, beta, epsilon)
    return {"y": y, "mean": mean, "rstd": rstd}


@versions({"aclnnDeepNormGrad": "dy x gx gamma mean rstd alpha dx dgx dbeta dgamma"})
def deep_norm_grad(
    dy: Tensor, x: Tensor, gx: Tensor, gamma: Tensor, mean: Tensor, rstd: Tensor, alpha: float
) -> Results:
    dgx, dgamma, dbeta = _layer_norm_grad(dy, alpha * x.float() + gx, mean, rstd, gamma)
    return {"dx": alpha * dgx, "dgx": dgx, "dbeta": dbeta, "dgamma": dgamma}


def _by_channel(x: Tensor) -> Tensor:
    return x.float().reshape(*x.shape[:2], x.shape[2:].numel()).contiguous()


def _channel_affine(x: Tensor, gamma: Tensor | None, beta: Tensor | None) -> Tensor:
    return affine(x, None if gamma is None else gamma[:, None], None if beta is None else beta[:, None])


@versions(
    {
        "aclnnGroupNormSilu": "x gamma beta groups epsilon y mean rstd",
        "aclnnGroupNormSwish": "x gamma beta groups _layout epsilon activated slope y mean rstd",
    }
)
def group_norm_swish(
    x: Tensor,
    groups: int,
    epsilon: float,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
    activated: bool = True,
    slope: float = 1.0,
) -> Results:
    values = _by_channel(x)
    batch, channels, size = values.shape
    normed, mean, rstd = torch.native_group_norm(values, None, None, batch, channels, size, groups, epsilon)
    y = _channel_affine(normed, gamma, beta).view(x.shape)
    return {"y": y * torch.sigmoid(slope * y) if activated else y, "mean": mean, "rstd": rstd}


@versions(
    {
        "aclnnGroupNormSwishGrad": "dy mean rstd x gamma beta groups _layout slope wants_dgamma wants_dbeta"
        " dx dgamma dbeta"
    }
)
def group_norm_swish_grad(
    dy: Tensor,
    mean: Tensor,
    rstd: Tensor,
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    groups: int,
    slope: float,
    wants_dgamma: bool,
    wants_dbeta: bool,
) -> Results:
    values = _by_channel(x)
    mean, rstd = (each.float().reshape(len(x), groups).contiguous() for each in (mean, rstd))
    normed = (values.view(len(x), groups, -1) - mean[..., None]) * rstd[..., None]
    inner = torch.ops.aten.silu_backward(
        _by_channel(dy), slope * _channel_affine(normed.view(values.shape), gamma, beta)
    )
    dx, dgamma, dbeta = torch.ops.aten.native_group_norm_backward(
        inner, values, mean, rstd, gamma.float(), *values.shape, groups, [True, wants_dgamma, wants_dbeta]
    )
    return {"dx": dx.view(x.shape), "dgamma": dgamma, "dbeta": dbeta}
