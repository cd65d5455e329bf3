"""Matmuls with quantised operands or weights, or with other work fused in."""

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype, model
from opspec.sim.models.fused.activations import activate
from opspec.sim.models.groups import GroupList, group_slices
from opspec.sim.models.quant.formats import affine, decode, decode_scale, encode, is_packed_scale, packed_offset
from opspec.sim.models.quant.formats import round_to_integers as rounded
from opspec.sim.models.quant.products import (
    Blocks,
    Stored,
    assisted_product,
    dequantised_weight,
    scaled_product,
    spread,
    stored,
)
from opspec.sim.models.versions import Results, versions

_OPERANDS = "x1 x2 x1_scale x2_scale y_scale !x1_offset x2_offset y_offset bias"
_QUANT = f"{_OPERANDS} transpose_x1 transpose_x2 group_size"
_FUSED = f"{_OPERANDS} !x3 activation group_size out"


@versions(
    {
        "aclnnQuantMatmulV5": f"{_QUANT} out",
        "aclnnQuantMatmulWeightNz": f"{_QUANT} out",
        "aclnnQuantMatmulReduceSumWeightNz": f"{_QUANT} summed_axes _keep_dims out",
        "aclnnFusedQuantMatmul": _FUSED,
        "aclnnFusedQuantMatmulWeightNz": _FUSED,
    }
)
def quant_matmul(
    x1: Tensor,
    x2: Tensor,
    out: Tensor,
    group_size: int,
    x1_scale: Tensor | None = None,
    x2_scale: Tensor | None = None,
    y_scale: Tensor | None = None,
    x2_offset: Tensor | None = None,
    y_offset: Tensor | None = None,
    bias: Tensor | None = None,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
    summed_axes: list[int] | None = None,
    activation: str = "",
) -> Results:
    if transpose_x1 or transpose_x2:
        raise Unmodelled("operands that are transposed by a flag")
    x, weight = Stored.operand(x1).values(), Stored.operand(x2).values()
    left, right, blocks = stored(x1_scale), stored(x2_scale), Blocks.unpack(group_size)
    if out.dtype == torch.int32:
        return {"out": scaled_product(x, weight, bias=bias)}
    if summed_axes and left is not None:
        left = Stored(left.data.unsqueeze(-1), left.format)
    if x2_offset is not None and x2_offset.ndim == 2:
        weight, x2_offset = weight - spread(x2_offset.float(), -2, weight.shape[-2], blocks.k), None
    if y_offset is not None:
        result = assisted_product(x, weight, left, right, y_offset)
    else:
        result = scaled_product(x, weight, left, right, bias, blocks)
    if x2_scale is not None and is_packed_scale(x2_scale):
        x2_offset = packed_offset(x2_scale) if out.dtype == torch.int8 else None
    result = affine(result, None if y_scale is None else decode_scale(y_scale), x2_offset)
    if summed_axes:
        result = result.sum(0)  # The kernel never reads the axes, and torch_npu's list of them dangles.
    return {"out": encode(activate(result.float(), activation), out)}


@model("aclnnQuantBatchMatmulInplaceAdd")
def quant_matmul_add(
    x1: Tensor,
    x2: Tensor,
    x1_scale: Tensor | None,
    x2_scale: Tensor,
    y: Tensor,
    transpose_x1: bool,
    transpose_x2: bool,
    group_size: int,
) -> Tensor:
    if transpose_x1 or transpose_x2:
        raise Unmodelled("operands that are transposed by a flag")
    blocks = Blocks.unpack(group_size)
    return y + scaled_product(decode(x1), decode(x2), stored(x1_scale), stored(x2_scale), blocks=blocks)


@model("aclnnDualLevelQuantMatmulWeightNz")
def dual_level_matmul(
    x1: Tensor,
    x2: Tensor,
    x1_coarse: Tensor,
    x2_coarse: Tensor,
    x1_fine: Tensor,
    x2_fine: Tensor,
    bias: Tensor | None,
    transpose_x1: bool,
    transpose_x2: bool,
    coarse_size: int,
    fine_size: int,
    out: Tensor,
) -> Tensor:
    """x2 and its fine scales have a row for each column of the result, and its coarse scales a column."""
    if transpose_x1 or not transpose_x2:
        raise Unmodelled("a transposed x1, or an x2 that is not")

    def values(x: Tensor, coarse: Tensor, fine: Tensor) -> Tensor:
        elements = decode(x, "float4_e2m1")
        k = elements.shape[-1]
        return elements * spread(coarse, -1, k, coarse_size) * spread(decode(fine).flatten(-2), -1, k, fine_size)

    return affine(values(x1, x1_coarse, x1_fine) @ values(x2, x2_coarse.mT, x2_fine).mT, None, bias)


_WEIGHT_QUANT = "x weight antiquant_scale antiquant_offset quant_scale quant_offset bias group_size"


@versions(
    {
        "aclnnWeightQuantBatchMatmulV2": f"{_WEIGHT_QUANT} y",
        "aclnnWeightQuantBatchMatmulV3": f"{_WEIGHT_QUANT} _inner_precise y",
        "aclnnWeightQuantBatchMatmulNz": f"{_WEIGHT_QUANT} y",
    }
)
def weight_quant_matmul(
    x: Tensor,
    weight: Tensor,
    antiquant_scale: Tensor,
    group_size: int,
    y: Tensor,
    antiquant_offset: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    bias: Tensor | None = None,
) -> Results:
    # The adapter has no way to label MX scales, which therefore come as bytes.
    scale = Stored(antiquant_scale, "float8_e8m0") if acl_dtype(antiquant_scale) == "uint8" else stored(antiquant_scale)
    weights = dequantised_weight(Stored.operand(weight), scale, antiquant_offset, x.dtype, group_size)
    result = affine(x.float() @ weights, None, bias)
    if quant_scale is not None and is_packed_scale(quant_scale):
        quant_scale, quant_offset = decode_scale(quant_scale), packed_offset(quant_scale)
    return {"y": encode(affine(result, quant_scale, quant_offset), y)}


_DEQUANT = "!bias x_scale !x_offset smooth_scale mode transposed out"


@versions(
    {
        "aclnnQuantMatmulDequant": f"x weight weight_scale {_DEQUANT}",
        "aclnnQuantGroupedMatmulDequant": f"x weight weight_scale groups {_DEQUANT}",
        "aclnnQuantGroupedMatmulDequantWeightNZ": f"x weight weight_scale groups {_DEQUANT}",
    }
)
def quantise_and_multiply(
    x: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    transposed: bool,
    out: Tensor,
    mode: str = "pertoken",
    groups: Tensor | None = None,
    x_scale: Tensor | None = None,
    smooth_scale: Tensor | None = None,
) -> None:
    values = affine(x.float(), smooth_scale)
    if x_scale is None:
        x_scale = values.abs().amax(-1 if mode == "pertoken" else (0, 1)) / 127
    x_scale = x_scale.reshape(-1, 1).expand(len(x), 1)
    values = rounded(values / x_scale, -128, 127)
    weights, scales = Stored.experts(weight), Stored.of(weight_scale)
    runs = [(0, slice(None))] if groups is None else group_slices(groups, GroupList.ENDS, len(x))
    for group, rows in runs:
        matrix, scale = (weights, scales) if groups is None else (weights[group], scales[group])
        result = scaled_product(values[rows], matrix.values().mT if transposed else matrix.values(), None, scale)
        # A 64-bit scale has x's multiplied in already.
        out[rows] = result if is_packed_scale(weight_scale) else result * x_scale[rows]


@model("aclnnFusedMatmul")
def fused_matmul(
    x1: Tensor, x2: Tensor, bias: Tensor | None, x3: Tensor | None, operation: str, cube_math_type: int, y: Tensor
) -> Tensor:
    result = affine(x1.float() @ x2.float(), None, bias)
    if x3 is not None and operation in ("add", "mul"):
        return result + x3 if operation == "add" else result * x3
    return result if operation == "16cast32" else activate(result, operation)


_PERMUTED = "perm_x1 perm_x2 perm_y"
_TRANSPOSE = f"x1 x2 bias y_scale {_PERMUTED} _cube_math_type splits out"
_TRANSPOSE_QUANT = f"x1 x2 bias x1_scale x2_scale _dtype _group_size {_PERMUTED} splits out"


@versions(
    {
        "aclnnTransposeBatchMatMul": _TRANSPOSE,
        "aclnnTransposeBatchMatMulWeightNz": _TRANSPOSE,
        "aclnnTransposeQuantBatchMatMul": _TRANSPOSE_QUANT,
        "aclnnTransposeQuantBatchMatMulWeightNz": _TRANSPOSE_QUANT,
    }
)
def transpose_batch_matmul(
    x1: Tensor,
    x2: Tensor,
    perm_x1: list[int],
    perm_x2: list[int],
    perm_y: list[int],
    splits: int,
    out: Tensor,
    bias: Tensor | None = None,
    y_scale: Tensor | None = None,
    x1_scale: Tensor | None = None,
    x2_scale: Tensor | None = None,
) -> Results:
    def permuted(scale: Tensor | None, perm: list[int]) -> Stored | None:
        if scale is not None and scale.ndim == 4:  # MX scales have their operand's axes.
            return Stored(scale.permute(*perm, 3), acl_dtype(scale))
        return stored(scale)

    x, weight = decode(x1).permute(perm_x1), decode(x2).permute(perm_x2)
    result = scaled_product(x, weight, permuted(x1_scale, perm_x1), permuted(x2_scale, perm_x2), bias).permute(perm_y)
    if y_scale is not None:
        result = affine(result.flatten(1), decode_scale(y_scale), packed_offset(y_scale))
    if splits > 1:
        result = result.reshape(len(result), splits, -1).transpose(0, 1)
    return {"out": encode(result.float(), out)}


@model("aclnnQuantConvolution")
def quant_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    scale: Tensor,
    offset: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int] | None,
    groups: int,
    x_offset: int,
    rounding: str | None,
    out: Tensor,
) -> Tensor:
    axes = x.ndim - 2
    if transposed or x_offset or offset is not None or len(padding) != axes:
        raise Unmodelled("a transposed convolution, an offset, or padding that differs by side")
    operands = decode(x).double(), decode(weight).double()
    result = torch.convolution(*operands, None, stride, padding, dilation, False, [0] * axes, groups).movedim(1, -1)
    # As in a matmul, the bias joins the sum unless it is a float beside a float32 scale.
    if bias is not None and (is_packed_scale(scale) or not bias.is_floating_point()):
        result, bias = result + bias, None
    return encode(affine(result, decode_scale(scale), bias).float().movedim(-1, 1), out)


@model("aclnnAddLora")
def add_lora(
    y: Tensor,
    x: Tensor,
    weight_b: Tensor,
    indices: Tensor,
    weight_a: Tensor | None,
    layer: int,
    scale: float,
    offset: int,
    size: int,
    out: Tensor,
) -> None:
    """It adds to y in place, which torch_npu's adapter relies on."""
    columns = slice(offset, None if size == -1 else offset + size)
    for adapter in set(indices[indices >= 0].tolist()):
        rows = indices == adapter
        low = x[rows] if weight_a is None else (x[rows].float() @ weight_a[adapter, layer].float().mT).to(x.dtype)
        update = low.float() @ weight_b[adapter, layer].float().mT * scale
        y[rows, columns] = (y[rows, columns] + update).to(y.dtype)
    out.copy_(y)
