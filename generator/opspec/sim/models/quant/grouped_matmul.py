"""Matmuls with a weight for each group of rows, or a product for each group of terms."""

from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled
from opspec.sim.models.fused.activations import activate, swiglu
from opspec.sim.models.groups import GroupList, group_slices, slices_to
from opspec.sim.models.quant.formats import affine, decode, encode, is_packed_scale, packed_offset, quantise_rows
from opspec.sim.models.quant.mx import MxRule, quantise_mx
from opspec.sim.models.quant.products import (
    MX_BLOCK,
    Blocks,
    Stored,
    assisted_product,
    dequantised_weight,
    scaled_product,
    stored,
)
from opspec.sim.models.versions import versions

_ACTIVATIONS = ("", "relu", "gelu_tanh", "gelu_erf", "fastgelu", "silu")
_FLOAT8_BLOCK = 128


class Split(IntEnum):
    """The axis that is divided among the groups."""

    NONE = -1
    M = 0
    K = 2


def _part(tensors: list[Tensor] | None, group: int, *, stacked: bool) -> Stored | None:
    """A group's part of an argument that is one tensor for all groups if `stacked`, and else one tensor for each."""
    if not tensors or tensors[0].numel() == 0:
        return None
    return Stored.of(tensors[0])[group] if stacked else Stored.of(tensors[group])


def _data(part: Stored | None) -> Tensor | None:
    return None if part is None else part.data


def _expert_product(
    x: Stored,
    weight: Stored,
    x_scale: Stored | None,
    scale: Stored | None,
    bias: Tensor | None = None,
    offset: Tensor | None = None,
) -> Tensor:
    if x.format == "int8" and weight.format == "int4" and bias is not None:
        return assisted_product(x.values(), weight.values(), x_scale, scale, bias, offset)
    if offset is not None:
        raise Unmodelled("an offset, unless x is int8 and the weight int4")
    if scale is None and not x.is_integer:
        return affine(x.values() @ weight.values(), None, bias)
    blocks = Blocks() if x.is_integer else Blocks(n=_FLOAT8_BLOCK, k=_FLOAT8_BLOCK)
    return scaled_product(x.values(), weight.values(), x_scale, scale, bias, blocks)


def _term_product(
    x: Tensor, weight: Tensor, x_scale: Tensor | None, scale: Tensor | None, group: int, terms: slice
) -> Tensor:
    """The product over one group of k. Scales along k start afresh in each group, for which each has a spare place."""
    left, right = stored(x_scale), stored(scale)
    if left is not None and right is not None and (right.is_mx or (left.data.ndim == 2 and len(left.data) == len(x))):
        size = 2 * MX_BLOCK if right.is_mx else _FLOAT8_BLOCK
        first = terms.start // size + group
        places = slice(first, first - (terms.start - terms.stop) // size)
        left, right = left[:, places], right[places]
    else:
        left, right = left and left[group], right and right[group]
    if terms.start == terms.stop:
        left = right = None
    blocks = Blocks(n=_FLOAT8_BLOCK, k=_FLOAT8_BLOCK)
    return scaled_product(x[:, terms], weight, left, right, blocks=blocks)


@dataclass(frozen=True)
class GroupedMatmul:
    x: list[Tensor]
    weight: list[Tensor]
    out: list[Tensor]
    bias: list[Tensor] | None = None
    scale: list[Tensor] | None = None
    offset: list[Tensor] | None = None
    antiquant_scale: list[Tensor] | None = None
    antiquant_offset: list[Tensor] | None = None
    x_scale: list[Tensor] | None = None
    groups: Tensor | list[int] | None = None
    split: int = Split.M
    list_kind: int = GroupList.ENDS
    activation: int = 0

    def runs(self) -> list[tuple[int, slice]]:
        if len(self.x) == 1 and self.groups is not None:
            return group_slices(self.groups, self.list_kind, len(self.x[0]))
        return list(enumerate(slices_to(torch.tensor([len(x) for x in self.x]).cumsum(0).tolist())))

    def rows_scale(self, group: int, rows: slice) -> Stored | None:
        if self.x_scale is None or len(self.x) > 1:
            return _part(self.x_scale, group, stacked=False)
        scale = Stored.of(self.x_scale[0])
        return scale[rows] if len(scale.data) == len(self.x[0]) else scale[group]

    def product(self, group: int, rows: slice) -> Tensor:
        x = Stored.operand(self.x[0], packed=self.x[0].dtype == torch.int32)
        x = x[rows] if len(self.x) == 1 else Stored(self.x[group], x.format)
        stacked = self.weight[0].ndim > 2
        packed = x.format != "float32"
        weight = Stored.experts(self.weight[0 if stacked else group], packed=packed)
        weight = weight[group] if stacked else weight
        bias, scale, offset, antiquant_scale, antiquant_offset = (
            _part(tensors, group, stacked=stacked)
            for tensors in (self.bias, self.scale, self.offset, self.antiquant_scale, self.antiquant_offset)
        )
        if antiquant_scale is not None and x.format in ("float16", "bfloat16"):
            weights = dequantised_weight(weight, antiquant_scale, _data(antiquant_offset), x.data.dtype)
            return affine(x.values() @ weights, None, _data(bias))
        if antiquant_scale is not None:
            weight = Stored(dequantised_weight(weight, antiquant_scale, None, torch.float32), "float32")
            if scale is None:
                return scaled_product(x.values(), weight.data, self.rows_scale(group, rows), None, _data(bias))
        if self.out[0].dtype == torch.int32:
            return scaled_product(x.values(), weight.values(), bias=_data(bias))
        result = _expert_product(x, weight, self.rows_scale(group, rows), scale, _data(bias), _data(offset))
        if scale is not None and is_packed_scale(scale.data) and self.out[0].dtype == torch.int8:
            return result + packed_offset(scale.data)
        return result


_WEIGHTS = "x weight bias scale offset antiquant_scale antiquant_offset"
_V4 = (
    f"{_WEIGHTS} x_scale groups !activation_input !activation_scale !activation_offset _split_item split list_kind"
    " activation"
)
_OUTPUTS = "out !activation_out !scale_out"


@versions(
    {
        "aclnnGroupedMatmul": f"{_WEIGHTS} groups _split_item out",
        "aclnnGroupedMatmulV4": f"{_V4} {_OUTPUTS}",
        "aclnnGroupedMatmulV5": f"{_V4} _tuning {_OUTPUTS}",
        "aclnnGroupedMatmulWeightNz": f"{_V4} _tuning _group_size {_OUTPUTS}",
    },
    record=GroupedMatmul,
)
def grouped_matmul(call: GroupedMatmul) -> None:
    if Split(call.split) == Split.K:
        _split_terms(call)
        return
    for group, rows in call.runs():
        if rows.start < rows.stop:
            result = activate(call.product(group, rows).float(), _ACTIVATIONS[call.activation])
            target = call.out[0][rows] if len(call.out) == 1 else call.out[group]
            target.copy_(encode(result, call.out[0]).view(target.shape))


def _split_terms(call: GroupedMatmul) -> None:
    if call.groups is None or len(call.x) > 1 or call.bias or call.antiquant_scale or call.activation:
        raise Unmodelled("groups along k with no list, several x, a bias, a weight's scale or an activation")
    x, weights = decode(call.x[0]), [decode(weight) for weight in call.weight]
    x_scale, scale = (tensors[0] if tensors else None for tensors in (call.x_scale, call.scale))
    for group, terms in group_slices(call.groups, call.list_kind, x.shape[1]):
        weight = weights[0][terms] if len(weights) == 1 else weights[group]
        target = call.out[0][group] if call.out[0].ndim == 3 else call.out[group]
        target.copy_(_term_product(x, weight, x_scale, scale, group, terms))


@versions(
    {
        "aclnnGroupedMatmulAdd": "x weight groups y transpose_x transpose_weight split",
        "aclnnGroupedMatmulAddV2": "x weight groups y transpose_x transpose_weight split list_kind",
        "aclnnQuantGroupedMatmulInplaceAdd": "x weight x_scale scale groups y list_kind _group_size",
    }
)
def grouped_matmul_add(
    x: Tensor,
    weight: Tensor,
    groups: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_weight: bool = False,
    split: int = Split.K,
    list_kind: int = GroupList.ENDS,
    x_scale: Tensor | None = None,
    scale: Tensor | None = None,
) -> None:
    if split != Split.K or transpose_weight:
        raise Unmodelled("groups along another axis than k, or a transposed weight")
    left, right = decode(x).mT if transpose_x else decode(x), decode(weight)
    sums = y.view(-1, len(left), right.shape[1])
    for group, terms in group_slices(groups, list_kind, len(right)):
        sums[group] += _term_product(left, right[terms], x_scale, scale, group, terms)


_ROUTING = (
    "x_scale groups shared logit row_index _dtype shared_weight shared_offset transpose_x transpose_weight list_kind"
)
_FINALIZE = f"x weight scale bias offset !antiquant_scale !antiquant_offset {_ROUTING}"


@versions(
    {
        "aclnnGroupedMatmulFinalizeRoutingWeightNz": f"x weight scale bias {_ROUTING} out",
        "aclnnGroupedMatmulFinalizeRoutingV2": f"{_FINALIZE} out",
        "aclnnGroupedMatmulFinalizeRoutingV3": f"{_FINALIZE} _tuning out",
        "aclnnGroupedMatmulFinalizeRoutingWeightNzV2": f"{_FINALIZE} _tuning out",
    }
)
def grouped_matmul_finalize_routing(
    x: Tensor,
    weight: Tensor,
    groups: Tensor,
    list_kind: int,
    shared_weight: float,
    shared_offset: int,
    transpose_x: bool,
    transpose_weight: bool,
    out: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    offset: Tensor | None = None,
    x_scale: Tensor | None = None,
    shared: Tensor | None = None,
    logit: Tensor | None = None,
    row_index: Tensor | None = None,
) -> None:
    if transpose_x or transpose_weight or row_index is None:
        raise Unmodelled("operands that are transposed by a flag, or a call with no row_index")
    biases, scales, offsets, x_scales = (None if each is None else [each] for each in (bias, scale, offset, x_scale))
    call = GroupedMatmul([x], [weight], [out], biases, scales, offsets, x_scale=x_scales)
    out.zero_()
    if shared is not None:
        out[shared_offset : shared_offset + len(shared)] = shared.float() * shared_weight
    for group, rows in group_slices(groups, list_kind, len(x)):
        result = affine(call.product(group, rows), None if logit is None else logit[rows, None])
        out.index_add_(0, row_index[rows], result.to(out.dtype))


_SWIGLU = (
    "x weight scale assist !bias x_scale smooth_scale groups _dequant_mode _dequant_dtype quant_mode list_kind _tuning"
    " out out_scale"
)


@versions(
    {
        "aclnnGroupedMatmulSwigluQuantWeightNZ": "x weight assist !offset scale x_scale groups out out_scale"
        " out_offset",
        "aclnnGroupedMatmulSwigluQuantV2": _SWIGLU,
        "aclnnGroupedMatmulSwigluQuantWeightNzV2": _SWIGLU,
    }
)
def grouped_matmul_swiglu_quant(
    x: Tensor,
    weight: Tensor | list[Tensor],
    scale: Tensor | list[Tensor],
    x_scale: Tensor,
    groups: Tensor,
    out: Tensor,
    out_scale: Tensor,
    assist: Tensor | list[Tensor] | None = None,
    smooth_scale: Tensor | None = None,
    quant_mode: int = 0,
    list_kind: int = GroupList.ENDS,
) -> None:
    if quant_mode not in (0, 2):
        raise Unmodelled(f"quant_mode {quant_mode}")
    weights, scales, assists = ([each] if isinstance(each, Tensor) else each for each in (weight, scale, assist))
    call = GroupedMatmul([x], weights or [], [out_scale], assists, scales, x_scale=[x_scale])
    for group, rows in group_slices(groups, list_kind, len(x)):
        if rows.start == rows.stop:
            continue
        result = affine(swiglu(call.product(group, rows)), None if smooth_scale is None else smooth_scale[group])
        if quant_mode == 0:
            out[rows], out_scale[rows] = quantise_rows(result, out)
        else:
            out[rows], out_scale[rows] = quantise_mx(result, out, out_scale, MxRule())
