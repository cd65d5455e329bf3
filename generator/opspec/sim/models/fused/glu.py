"""Gated linear units, alone and with quantisation around them."""

from enum import IntEnum

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model
from opspec.sim.models.fused.activations import halves, swiglu, swiglu_grad
from opspec.sim.models.groups import GroupList, group_of_rows, group_slices, write_rows
from opspec.sim.models.quant.elementwise import dequantise
from opspec.sim.models.quant.formats import LARGEST, affine, encode, quantise_rows
from opspec.sim.models.quant.mx import MxRule, dual_axis_mx_quant, quantise_mx
from opspec.sim.models.versions import Results, versions

_ACL_INT4 = 29
_GELU_FORMS = ("none", "tanh")


class Variant(IntEnum):
    PLAIN = 0
    CLIPPED_INTERLEAVED = 1
    CLIPPED = 2
    CLIPPED_AFTER_SILU = 3


def _variant(x: Tensor, dim: int, variant: int, left: bool, limit: float, alpha: float, bias: float) -> Tensor:
    if Variant(variant) == Variant.PLAIN:
        return swiglu(x, dim, left)
    if variant == Variant.CLIPPED_INTERLEAVED:
        dim %= x.ndim
        gate, linear = torch.unflatten(x.float(), dim, (-1, 2)).unbind(dim + 1)
    else:
        gate, linear = halves(x, dim, left)
    linear = linear.clamp(-limit, limit)
    if variant == Variant.CLIPPED_AFTER_SILU:
        return F.silu(gate).clamp(max=limit) * linear
    gate = gate.clamp(max=limit)
    return gate * torch.sigmoid(alpha * gate) * (linear + bias)


def _counted_rows(x: Tensor, groups: Tensor | None) -> Tensor:
    """x as a matrix, without the rows that come after the last group."""
    rows = x.reshape(-1, x.shape[-1])
    return rows if groups is None else rows[: int(groups.sum())]


def _of_groups(table: Tensor | None, group: Tensor, width: int) -> Tensor | None:
    """Each row's parameters, from a table that has one or `width` of them for each group, or for all."""
    if table is None:
        return None
    is_per_channel = table.shape[-1:] == (width,)
    rows = table.reshape(-1, width if is_per_channel else 1)
    return rows if len(rows) == 1 else rows[group]


@model("aclnnSwiGlu")
def swi_glu(x: Tensor, dim: int, out: Tensor) -> Tensor:
    return swiglu(x, dim)


@model("aclnnSwiGluGrad")
def swi_glu_grad(grad: Tensor, x: Tensor, dim: int, out: Tensor) -> Tensor:
    return swiglu_grad(grad.float(), x, dim)


@model("aclnnGeGluV3")
def ge_glu(x: Tensor, dim: int, form: int, activate_left: bool, out: Tensor, gelu: Tensor) -> tuple[Tensor, Tensor]:
    gate, linear = halves(x, dim, activate_left)
    activated = F.gelu(gate, approximate=_GELU_FORMS[form])
    return activated * linear, activated


@model("aclnnGeGluV3Backward")
def ge_glu_grad(grad: Tensor, x: Tensor, gelu: Tensor, dim: int, form: int, activate_left: bool, out: Tensor) -> Tensor:
    gate, linear = halves(x, dim, activate_left)
    parts = [torch.ops.aten.gelu_backward(grad * linear, gate, approximate=_GELU_FORMS[form]), grad.float() * gelu]
    return torch.cat(parts if activate_left else parts[::-1], dim)


@model("aclnnGeluMul")
def gelu_mul(x: Tensor, approximate: str | None, out: Tensor) -> Tensor:
    gate, linear = halves(x)
    return F.gelu(gate, approximate=approximate or "none") * linear


@model("aclnnClippedSwiglu")
def clipped_swiglu(
    x: Tensor, groups: Tensor | None, dim: int, alpha: float, limit: float, bias: float, interleaved: bool, out: Tensor
) -> None:
    """The axes from `dim` on count as one, so it is neighbours in memory that are interleaved."""
    rows = _counted_rows(x.flatten(dim), groups)
    variant = Variant.CLIPPED_INTERLEAVED if interleaved else Variant.CLIPPED
    write_rows(out, _variant(rows, -1, variant, True, limit, alpha, bias))


@model("aclnnSwiGluQuantV2")
def swi_glu_quant(
    x: Tensor,
    smooth_scales: Tensor | None,
    offsets: Tensor | None,
    groups: Tensor | None,
    activate_left: bool,
    mode: str,
    list_kind: int,
    dtype: int,
    y: Tensor,
    scale: Tensor,
) -> None:
    """Its scale is the multiplier, where other kernels give the divisor."""
    if smooth_scales is None or (mode == "static" and offsets is None):
        raise Unmodelled("a call without smooth_scales, or a static one without offsets, for the kernel reads them")
    rows = x.reshape(-1, x.shape[-1])
    group = group_of_rows(groups, list_kind, len(rows))
    width = x.shape[-1] // 2
    values = affine(swiglu(rows[: len(group)], -1, activate_left), _of_groups(smooth_scales, group, width))
    name = "int4" if dtype == _ACL_INT4 else "int8"
    if mode == "static":
        values = affine(values, None, _of_groups(offsets, group, width))
    else:
        multipliers = LARGEST[name] / values.abs().amax(-1, keepdim=True)
        values = values * multipliers
        write_rows(scale, multipliers)
    write_rows(y, encode(values, y, name=name))


_DEQUANT = "x weight_scale row_scale bias quant_scale quant_offset groups activate_left mode"


@versions(
    {
        "aclnnDequantSwigluQuant": f"{_DEQUANT} y scale",
        "aclnnDequantSwigluQuantV2": f"{_DEQUANT} _dtype rounding dim variant limit alpha linear_bias y scale",
    }
)
def dequant_swiglu_quant(
    x: Tensor,
    activate_left: bool,
    y: Tensor,
    scale: Tensor,
    mode: str = "static",
    weight_scale: Tensor | None = None,
    row_scale: Tensor | None = None,
    bias: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    groups: Tensor | None = None,
    rounding: str | None = None,
    dim: int = -1,
    variant: int = Variant.PLAIN,
    limit: float = 0.0,
    alpha: float = 1.0,
    linear_bias: float = 0.0,
) -> None:
    """A static quant_scale divides, and a dynamic one, which smooths, multiplies."""
    if dim % x.ndim != x.ndim - 1 and groups is not None:
        raise Unmodelled("groups with an activation along another axis than the last")
    rows, width = x.reshape(-1, x.shape[-1]), x.shape[-1]
    kind = GroupList.PAIRS if groups is not None and groups.ndim == 2 else GroupList.SIZES
    group = group_of_rows(groups, kind, len(rows))
    values = rows[: len(group)]
    if not x.is_floating_point():
        row_scale = None if row_scale is None else row_scale.flatten()[: len(group)]
        values = dequantise(values, _of_groups(weight_scale, group, width), row_scale, _of_groups(bias, group, width))
    shaped, axis = (values.view(x.shape), dim) if groups is None else (values, -1)
    values = _variant(shaped, axis, variant, activate_left, limit, alpha, linear_bias).flatten(0, -2)
    factors, offsets = (_of_groups(each, group, values.shape[-1]) for each in (quant_scale, quant_offset))
    if mode == "static":
        write_rows(y, encode(affine(values, factors, offsets, divide=True), y, rounding))
    else:
        elements, scales = quantise_rows(affine(values, factors), y, rounding)
        write_rows(y, elements)
        write_rows(scale, scales)


@model("aclnnSwigluMxQuant")
def swiglu_mx_quant(
    x: Tensor,
    groups: Tensor | None,
    dim: int,
    activate_left: bool,
    variant: int,
    limit: float,
    alpha: float,
    bias: float,
    group_mode: int,
    axis: int,
    dtype: int,
    rounding: str,
    algorithm: int,
    largest: float,
    y: Tensor,
    scale: Tensor,
) -> None:
    if groups is not None:
        if group_mode or dim % x.ndim != x.ndim - 1 or axis % x.ndim != x.ndim - 1:
            raise Unmodelled("groups, unless they are counted and both axes are the last")
        x, dim, axis = _counted_rows(x, groups), -1, -1
    values = _variant(x, dim, variant, activate_left, limit, alpha, bias).to(x.dtype)
    elements, codes = quantise_mx(values, y, scale, MxRule(rounding, algorithm, largest), axis)
    write_rows(y, elements)
    write_rows(scale, codes)


_DUAL = "groups activate_left rounding algorithm _dtype largest y1 scale1 y2 scale2"


@versions({"aclnnSwigluMxQuantWithDualAxis": f"x {_DUAL}", "aclnnSwigluBackwardMxQuantWithDualAxis": f"x grad {_DUAL}"})
def swiglu_dual_axis_mx_quant(
    x: Tensor,
    activate_left: bool,
    rounding: str,
    algorithm: int,
    largest: float,
    y1: Tensor,
    scale1: Tensor,
    y2: Tensor,
    scale2: Tensor,
    grad: Tensor | None = None,
    groups: Tensor | None = None,
) -> Results:
    values = swiglu(x, -1, activate_left) if grad is None else swiglu_grad(grad.float(), x, -1, activate_left)
    return dual_axis_mx_quant(values.to(x.dtype), y1, scale1, y2, scale2, algorithm, rounding, largest, groups)


class GroupQuant(IntEnum):
    """The modes that torch_npu's adapter has, both to hifloat8."""

    STATIC = 2
    DYNAMIC = 3


def _clamped(x: Tensor, limit: float) -> Tensor:
    gate, linear = halves(x)
    return torch.cat([gate.clamp(max=limit), linear.clamp(-limit, limit)], -1) if limit > 0 else x.float()


@model("aclnnSwigluGroupQuant")
def swiglu_group_quant(
    x: Tensor,
    weight: Tensor | None,
    groups: Tensor | None,
    multipliers: Tensor | None,
    dtype: int,
    mode: int,
    block: int,
    round_scale: bool,
    limit: float,
    largest: float,
    wants_origin: bool,
    y: Tensor,
    scale: Tensor,
    origin: Tensor | None,
) -> None:
    values = swiglu(_clamped(_counted_rows(x, groups), limit))
    if wants_origin and origin is not None:
        write_rows(origin, values)
    values = affine(values, None if weight is None else weight.reshape(-1, 1)[: len(values)])
    for group, rows in group_slices([len(values)] if groups is None else groups, GroupList.SIZES, len(values)):
        if mode == GroupQuant.STATIC and multipliers is not None:
            values[rows] *= multipliers.flatten()[group]
        elif mode != GroupQuant.DYNAMIC:
            raise Unmodelled(f"quant_mode {mode} with these arguments")
        elif rows.start < rows.stop:
            scale.view(-1)[group] = values[rows].abs().max() / largest
            values[rows] /= scale.view(-1)[group]
    write_rows(y, encode(values, y))


@model("aclnnSwigluGroupQuantGrad")
def swiglu_group_quant_grad(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    origin: Tensor | None,
    groups: Tensor | None,
    limit: float,
    x_grad: Tensor,
    weight_grad: Tensor | None,
) -> None:
    rows, grads = _counted_rows(x, groups), _counted_rows(grad, groups).float()
    weighted = affine(grads, None if weight is None else weight.reshape(-1, 1)[: len(rows)])
    result = swiglu_grad(weighted, _clamped(rows, limit))
    if limit > 0:
        gate, linear = halves(rows)
        result *= torch.cat([gate < limit, linear.abs() < limit], -1)
    write_rows(x_grad.zero_(), result)
    if weight is not None and origin is not None and weight_grad is not None:
        write_rows(weight_grad.zero_(), (grads * _counted_rows(origin, groups)).sum(-1))
