"""Quantisation with a scale for each block: a float32, or in the microscaling (MX) formats a power of two."""

import math
from dataclasses import dataclass
from enum import IntEnum

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype, model
from opspec.sim.models.groups import GroupList, group_slices
from opspec.sim.models.quant.formats import E8M0_BIAS, LARGEST, affine, decode, encode
from opspec.sim.models.quant.products import MX_BLOCK, spread
from opspec.sim.models.versions import Results, versions


class ScaleAlgorithm(IntEnum):
    FLOOR = 0  # the OCP specification's, under which the largest values may saturate
    CEILING = 1
    CEILING_FLOAT4 = 2


@dataclass(frozen=True)
class MxRule:
    rounding: str | None = None
    algorithm: int = ScaleAlgorithm.FLOOR
    largest: float = 0.0  # what a block's peak is scaled to at most; 0 is the format's largest value
    least_peak: float = 0.0
    block: int = MX_BLOCK

    def exponents(self, peaks: Tensor, name: str) -> Tensor:
        if ScaleAlgorithm(self.algorithm) == ScaleAlgorithm.FLOOR:
            exponents = torch.frexp(peaks).exponent - math.frexp(LARGEST[name])[1]
        else:
            peaks = peaks.clamp(min=self.least_peak)
            largest = self.largest if self.algorithm == ScaleAlgorithm.CEILING_FLOAT4 else 0
            exponents = ceil_log2(peaks / (largest or LARGEST[name]))
        exponents = exponents.clamp(-E8M0_BIAS, E8M0_BIAS).where(peaks != 0, -E8M0_BIAS)
        return exponents.where(peaks.isfinite(), E8M0_BIAS + 1)


def ceil_log2(values: Tensor) -> Tensor:
    mantissas, exponents = torch.frexp(values)
    return exponents - (mantissas == 0.5).int()


def block_peaks(values: Tensor, axis: int, block: int) -> Tensor:
    """The largest magnitude in each block along `axis`. The last block may be short."""
    padded = F.pad(values.abs().movedim(axis, -1), (0, -values.shape[axis] % block))
    return torch.unflatten(padded, -1, (-1, block)).amax(-1).movedim(-1, axis)


def _scale_codes(exponents: Tensor, axis: int, out: Tensor) -> Tensor:
    """MX scales are stored in pairs along `axis`, and the pair is the last axis."""
    axis %= exponents.ndim
    codes = F.pad(exponents.movedim(axis, -1) + E8M0_BIAS, (0, exponents.shape[axis] % 2))
    return torch.unflatten(codes, -1, (-1, 2)).movedim(-2, axis).to(torch.uint8).contiguous().view(out.dtype)


def _divided(values: Tensor, exponents: Tensor) -> Tensor:
    return torch.ldexp(values.double(), -exponents.double()).where(exponents <= E8M0_BIAS, math.nan).float()


def quantise_mx(values: Tensor, y: Tensor, scale: Tensor, rule: MxRule, axis: int = -1) -> tuple[Tensor, Tensor]:
    """The values and their scales, as the outputs `y` and `scale` store them."""
    exponents = rule.exponents(block_peaks(values.float(), axis, rule.block), acl_dtype(y))
    elements = _divided(values, spread(exponents, axis, values.shape[axis], rule.block))
    return encode(elements, y, rule.rounding), _scale_codes(exponents, axis, scale)


def quantise_mx_groups(values: Tensor, y: Tensor, scale: Tensor, rule: MxRule, groups: Tensor, kind: int) -> None:
    """Along the first axis, starting afresh in each group. Each group has a spare place among the scales for that."""
    for group, rows in group_slices(groups, kind, len(values)):
        if rows.start < rows.stop:
            y[rows], codes = quantise_mx(values[rows], y, scale, rule, 0)
            first = rows.start // (2 * rule.block) + group
            scale[first : first + len(codes)] = codes


_MX = "x axis rounding _dtype block algorithm"


@versions(
    {
        "aclnnDynamicMxQuant": f"{_MX} y scale",
        "aclnnDynamicMxQuantV2": f"{_MX} largest y scale",
        "aclnnDynamicMxQuantV3": f"{_MX} largest least_peak y scale",
        "aclnnGroupedDynamicMxQuantV2": "x groups rounding _dtype block algorithm largest y scale",
    }
)
def dynamic_mx_quant(
    x: Tensor,
    block: int,
    y: Tensor,
    scale: Tensor,
    axis: int = 0,
    groups: Tensor | None = None,
    rounding: str | None = None,
    algorithm: int = ScaleAlgorithm.FLOOR,
    largest: float = 0.0,
    least_peak: float = 0.0,
) -> Results:
    rule = MxRule(rounding, algorithm, largest, least_peak, block)
    if groups is not None:
        quantise_mx_groups(x, y, scale, rule, groups, GroupList.ENDS)
        return {}
    elements, codes = quantise_mx(x, y, scale, rule, axis)
    return {"y": elements, "scale": codes}


@versions(
    {
        "aclnnDynamicMxQuantWithDualAxis": "x rounding _dtype algorithm y1 scale1 y2 scale2",
        "aclnnDynamicMxQuantWithDualAxisV2": "x rounding _dtype algorithm largest y1 scale1 y2 scale2",
    }
)
def dual_axis_mx_quant(
    x: Tensor,
    y1: Tensor,
    scale1: Tensor,
    y2: Tensor,
    scale2: Tensor,
    algorithm: int,
    rounding: str | None = None,
    largest: float = 0.0,
    groups: Tensor | None = None,
) -> Results:
    rule = MxRule(rounding, algorithm, largest)
    results = dict(zip(("y1", "scale1"), quantise_mx(x, y1, scale1, rule), strict=True))
    if groups is not None:
        quantise_mx_groups(x, y2, scale2, rule, groups, GroupList.ENDS)
        return results
    return results | dict(zip(("y2", "scale2"), quantise_mx(x, y2, scale2, rule, -2), strict=True))


@model("aclnnDynamicBlockMxQuant")
def square_block_mx_quant(
    x: Tensor, rounding: str, dtype: int, algorithm: int, largest: float, y: Tensor, scale1: Tensor, scale2: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    peaks = block_peaks(block_peaks(x.float(), -1, MX_BLOCK), -2, MX_BLOCK)
    exponents = MxRule(rounding, algorithm, largest).exponents(peaks, acl_dtype(y))
    by_row = exponents.repeat_interleave(MX_BLOCK, -2)[..., : x.shape[-2], :]
    by_column = exponents.repeat_interleave(MX_BLOCK, -1)[..., : x.shape[-1]]
    elements = encode(_divided(x, spread(by_row, -1, x.shape[-1], MX_BLOCK)), y, rounding)
    return elements, _scale_codes(by_row, -1, scale1), _scale_codes(by_column, -2, scale2)


@model("aclnnDynamicDualLevelMxQuant")
def dual_level_mx_quant(
    x: Tensor,
    smooth_scale: Tensor | None,
    rounding: str,
    coarse_size: int,
    fine_size: int,
    y: Tensor,
    coarse: Tensor,
    fine: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    values = affine(x.float(), smooth_scale)
    scales = block_peaks(values, -1, coarse_size) / LARGEST[acl_dtype(y)]
    divisors = spread(scales, -1, x.shape[-1], coarse_size)
    scaled = (values / divisors).where(divisors != 0, 0).to(x.dtype)
    elements, codes = quantise_mx(scaled, y, fine, MxRule(rounding, block=fine_size))
    return elements, scales, codes


@model("aclnnAntiMxQuant")
def anti_mx_quant(x: Tensor, scale: Tensor, axis: int, dtype: int, y: Tensor) -> Tensor:
    values = decode(x)
    axis %= values.ndim
    scales = decode(scale, "float8_e8m0").movedim(-1, axis + 1).flatten(axis, axis + 1)
    return values * spread(scales, axis, values.shape[axis], MX_BLOCK)


_BLOCK = "least_scale rounding _dtype rows columns"


@versions(
    {
        "aclnnDynamicBlockQuant": f"x {_BLOCK} y scale",
        "aclnnDynamicBlockQuantV2": f"x {_BLOCK} largest y scale",
        "aclnnGroupedDynamicBlockQuant": f"x groups {_BLOCK} list_kind y scale",
        "aclnnGroupedDynamicBlockQuantV2": f"x groups {_BLOCK} list_kind largest y scale",
    }
)
def dynamic_block_quant(
    x: Tensor,
    least_scale: float,
    rows: int,
    columns: int,
    y: Tensor,
    scale: Tensor,
    rounding: str | None = None,
    largest: float = 0.0,
    groups: Tensor | None = None,
    list_kind: int = GroupList.ENDS,
) -> None:
    name = acl_dtype(y)
    if name not in LARGEST:
        raise Unmodelled(f"an output of {name}")
    largest = largest if largest and name == "hifloat8" else LARGEST[name]
    height = x.shape[-2]
    for group, run in group_slices([height] if groups is None else groups, list_kind, height):
        if run.start == run.stop:
            continue
        values = x[..., run, :].float()
        scales = block_peaks(block_peaks(values, -1, columns), -2, rows) / largest
        if least_scale:  # It bounds the multiplier, of which the scale is the inverse.
            scales = scales.clamp(max=1 / least_scale)
        divisors = spread(spread(scales, -1, values.shape[-1], columns), -2, values.shape[-2], rows)
        y[..., run, :] = encode((values / divisors).where(divisors != 0, 0), y, rounding)
        scale.narrow(-2, run.start // rows + group, scales.shape[-2]).copy_(scales)
