"""Quantising with given scales or with those of the values themselves, and dequantising."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype, model
from opspec.sim.models.groups import GroupList, group_of_rows, group_slices, write_rows
from opspec.sim.models.quant.formats import (
    LARGEST,
    affine,
    decode,
    encode,
    packed_format,
    quantise_rows,
    round_to_integers,
)
from opspec.sim.models.quant.mx import MxRule, ScaleAlgorithm, block_peaks, quantise_mx
from opspec.sim.models.quant.products import MX_BLOCK, spread
from opspec.sim.models.versions import Results, versions


def along(parameter: Tensor | None, axis: int, x: Tensor) -> Tensor | None:
    """A vector of parameters, shaped to run along an axis of x."""
    if parameter is None or parameter.ndim > 1 or parameter.numel() == 1:
        return parameter
    return parameter.view(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


def dequantise(x: Tensor, weight_scale: Tensor | None, row_scale: Tensor | None, bias: Tensor | None) -> Tensor:
    """A matmul's integer sums as floats. An integer bias is added before the scales, and another after them."""
    if bias is not None and not bias.is_floating_point():
        x, bias = x + bias, None
    values = affine(x.float(), weight_scale)
    return affine(values, None if row_scale is None else row_scale.reshape(*x.shape[:-1], 1), bias)


@versions(
    {
        "aclnnAscendQuant": "x scale offset squared rounding _dtype y",
        "aclnnAscendQuantV3": "x scale offset squared rounding _dtype axis y",
    }
)
def ascend_quant(
    x: Tensor, scale: Tensor, offset: Tensor | None, squared: bool, rounding: str, y: Tensor, axis: int = -1
) -> Results:
    factors = scale.float().square() if squared else scale
    values = affine(x.float(), along(factors, axis, x), along(offset, axis, x))
    name = packed_format(y)
    return {"y": encode(values, y, "rint" if name.startswith("float8") and rounding == "round" else rounding, name)}


@model("aclnnQuantize")
def quantize(x: Tensor, scales: Tensor, zeros: Tensor | None, dtype: object, axis: int, out: Tensor) -> Tensor:
    return encode(affine(x.float(), along(scales, axis, x), along(zeros, axis, x), divide=True), out)


@model("aclnnAscendAntiQuant")
def anti_quant(x: Tensor, scale: Tensor, offset: Tensor | None, dtype: int, squared: bool, y: Tensor) -> Tensor:
    return affine(affine(decode(x, packed_format(x)), None, offset), scale.float().square() if squared else scale)


@model("aclnnGroupQuant")
def group_quant(x: Tensor, scale: Tensor, groups: Tensor, offset: Tensor | None, dtype: int, y: Tensor) -> None:
    if x.numel():
        group = group_of_rows(groups, GroupList.ENDS, len(x))
        write_rows(y, encode(affine(x[: len(group)].float(), scale[group], offset), y, name=packed_format(y)))


@model("aclnnDequantBias")
def dequant_bias(
    x: Tensor, weight_scale: Tensor, row_scale: Tensor | None, bias: Tensor | None, dtype: int, out: Tensor
) -> Tensor:
    return dequantise(x, weight_scale, row_scale, bias)


_DYNAMIC = "x smooth_scales groups _dtype"


@versions(
    {
        "aclnnDynamicQuant": "x smooth_scales y scale",
        "aclnnDynamicQuantV2": f"{_DYNAMIC} y scale offset",
        "aclnnDynamicQuantV3": f"{_DYNAMIC} _symmetric mode y scale offset",
        "aclnnDynamicQuantV4": f"{_DYNAMIC} _symmetric mode largest y scale offset",
    }
)
def dynamic_quant(
    x: Tensor,
    y: Tensor,
    scale: Tensor,
    smooth_scales: Tensor | None = None,
    groups: Tensor | None = None,
    mode: str = "pertoken",
    largest: float = 0.0,
    offset: Tensor | None = None,
) -> None:
    axes = {"pertoken": [-1], "perchannel": [-2], "pertensor": list(range(x.ndim))}.get(mode)
    if axes is None:
        raise Unmodelled(f"the mode {mode!r}")
    if x.numel() == 0:
        return
    if groups is not None and smooth_scales is not None:
        group = group_of_rows(groups, GroupList.ENDS, x[..., 0].numel())
        values = x.flatten(0, -2)[: len(group)].float() * smooth_scales[group]
    else:
        values = affine(x.float(), along(smooth_scales, -2 if mode == "perchannel" else -1, x))
    name = packed_format(y)
    high = largest if largest and name == "hifloat8" else LARGEST[name]
    if offset is None:
        scales, offsets = values.abs().amax(axes, keepdim=True) / high, None
    else:
        low = -high - 1 if name.startswith("int") else -high
        peak = values.amax(axes, keepdim=True)
        scales = (peak - values.amin(axes, keepdim=True)) / (high - low)
        offsets = high - peak / scales
        write_rows(offset, offsets)
    write_rows(y, encode(affine((values / scales).where(scales != 0, 0), None, offsets), y, name=name))
    write_rows(scale, scales)


@versions(
    {
        "aclnnQuantMax": "x scale rounding _dtype y peak",
        "aclnnGroupedQuantMax": "x scale groups rounding _dtype y peak",
    }
)
def quant_max(x: Tensor, scale: Tensor, rounding: str, y: Tensor, peak: Tensor, groups: Tensor | None = None) -> None:
    for group, rows in group_slices([len(x)] if groups is None else groups, GroupList.ENDS, len(x)):
        y[rows] = encode(x[rows].float() * scale.flatten()[group], y, rounding)
        peak.view(-1)[group] = x[rows].abs().max() if x[rows].numel() else 0


@versions({"aclnnTransQuantParamV2": "scale offset out", "aclnnTransQuantParamV3": "scale offset round_to_nearest out"})
def trans_quant_param(scale: Tensor, out: Tensor, offset: Tensor | None = None, round_to_nearest: int = 0) -> Results:
    """The scale's 19 highest bits, a flag in bit 46, and the offset in the 9 bits below that."""
    bits = scale.view(torch.int32).long()
    if round_to_nearest:
        bits = bits + 0xFFF + (bits >> 13 & 1)
    packed = bits & 0xFFFFE000 | 1 << 46
    if offset is not None:
        packed = packed | (round_to_integers(offset, -256, 255).long() & 0x1FF) << 37
    return {"out": packed.view(out.dtype)}


@model("aclnnGeluQuant")
def gelu_quant(
    x: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    approximate: str,
    mode: str,
    rounding: str,
    dtype: int,
    y: Tensor,
    out_scale: Tensor | None,
) -> tuple[Tensor, Tensor | None]:
    values = affine(F.gelu(x.float(), approximate=approximate), scale)
    if mode == "static":
        return encode(affine(values, None, offset), y, rounding), None
    return quantise_rows(values, y, rounding)


@versions(
    {"aclnnFlatQuant": "x left right clip_ratio y scale", "aclnnFlatQuantV2": "x left right clip_ratio largest y scale"}
)
def kronecker_quant(
    x: Tensor, left: Tensor, right: Tensor, clip_ratio: float, y: Tensor, scale: Tensor, largest: float = 0.0
) -> None:
    values = (left.float() @ (x.float() @ right.float()).to(x.dtype).float()).to(x.dtype).float().flatten(1)
    if acl_dtype(y) == "float4_e2m1":
        rule = MxRule(algorithm=ScaleAlgorithm.CEILING_FLOAT4, largest=largest) if largest else MxRule()
        elements, scales = quantise_mx(values, y, scale, rule)
    else:
        scales = values.abs().amax(1, keepdim=True) / (LARGEST["int4"] / clip_ratio)
        elements = encode(values / scales, y, name="int4")
    write_rows(y, elements)
    write_rows(scale, scales)


@model("aclnnRotateQuant")
def rotate_quant(
    x: Tensor,
    rotation: Tensor,
    alpha: Tensor | None,
    axis: int,
    rounding: str,
    algorithm: int,
    largest: float,
    transposed: bool,
    y: Tensor,
    scale: Tensor,
) -> tuple[Tensor, Tensor]:
    if transposed:
        raise Unmodelled("a transposed result")
    blocks = torch.unflatten(x.float(), -1, (-1, rotation.shape[-1]))
    rotated = torch.einsum("...bi,bij->...bj", blocks, rotation.float().expand(blocks.shape[-2], -1, -1))
    values = rotated.flatten(-2).to(x.dtype).float()
    if alpha is not None and alpha.numel() and 0 < float(alpha) < 1:
        limit = float(alpha) * spread(block_peaks(values, axis, MX_BLOCK), axis, values.shape[axis], MX_BLOCK)
        values = values.clamp(-limit, limit)
    if packed_format(y).startswith("int"):
        return quantise_rows(values, y, rounding)
    return quantise_mx(values, y, scale, MxRule(rounding, algorithm, largest), axis)
