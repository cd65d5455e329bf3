"""Convolution, and unfolding an image into columns."""

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model, same
from opspec.sim.models.computing import Results, gradients, wide_or_none, widened
from opspec.sim.models.precision import wide

aten = torch.ops.aten

same("aclnnIm2col", aten.im2col.default)
same("aclnnIm2colBackward", widened(aten.col2im.default))
same("aclnnConvTbc", widened(aten.conv_tbc.default))
same("aclnnChannelShuffle", lambda x, groups: x.unflatten(1, (groups, -1)).transpose(1, 2).flatten(1, 2))


def alike_at_both_ends(padding: list[int]) -> list[int]:
    """One amount for each axis, from the amounts before and after it."""
    if padding[::2] != padding[1::2]:
        raise Unmodelled("unequal padding at the two ends of an axis")
    return padding[::2]


def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    if len(padding) == 2 * (x.ndim - 2):
        padding = alike_at_both_ends(padding)
    output_padding = output_padding if transposed else [0]
    return torch.convolution(
        wide(x), wide(weight), wide_or_none(bias), stride, padding, dilation, transposed, output_padding, groups
    )


same("aclnnConvolution", convolution)


@model("aclnnConvDepthwise2d")
def depthwise(
    x: Tensor,
    weight: Tensor,
    kernel_size: list[int],
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    out: Tensor,
    cube_math_type: int,
) -> Tensor:
    return convolution(x, weight, bias, stride, padding, dilation, False, [0], x.shape[1])


same("aclnnConvolutionBackward", widened(aten.convolution_backward.default))


@model("aclnnConvTbcBackward")
def conv_tbc_backward(
    grad: Tensor, x: Tensor, weight: Tensor, bias: Tensor, pad: int, cube_math_type: int, *outputs: Tensor
) -> Results:
    return gradients(lambda *inputs: aten.conv_tbc.default(*inputs, pad), [x, weight, bias], grad)
