"""Convolution. Strides and dilations have an entry for every axis, and `pads` two for each axis of the image."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.grad import conv2d_input, conv2d_weight, conv3d_input, conv3d_weight

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.aclop.shapes import integers
from opspec.sim.models.nn.convolution import alike_at_both_ends, convolution
from opspec.sim.models.nn.normalization import channel_sums
from opspec.sim.models.precision import wide


def image_padding(pads: list[int], data_format: str = "NCHW") -> list[int]:
    """The padding of each axis, as torch takes it."""
    if not data_format.startswith("NC"):
        raise Unmodelled(f"the layout {data_format}")
    return alike_at_both_ends(pads)


@model("Conv2D", "Conv3D")
def forward(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    y: Out,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    groups: int = 1,
    data_format: str,
) -> Tensor:
    return convolution(x, filter, bias, strides[2:], image_padding(pads, data_format), dilations[2:], False, [], groups)


@model("Conv2DTranspose", "Conv3DTranspose")
def transposed(
    size: Tensor,
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    y: Out,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    output_padding: list[int],
    groups: int = 1,
    data_format: str,
) -> Tensor:
    """The result has the size that is asked for, whatever `output_padding` says."""
    padding = image_padding(pads, data_format)
    spare = [
        y.shape[axis] - (x.shape[axis] - 1) * strides[axis] - (filter.shape[axis] - 1) * dilations[axis] - 1 + 2 * pad
        for axis, pad in enumerate(padding, 2)
    ]
    return convolution(x, filter, bias, strides[2:], padding, dilations[2:], True, spare, groups)


@model("Conv2DBackpropInput", "Conv3DBackpropInput")
def input_gradient(
    size: Tensor,
    filter: Tensor,
    grad: Tensor,
    y: Out,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    groups: int = 1,
    data_format: str,
) -> Tensor:
    op: Callable[..., Tensor] = conv2d_input if y.ndim == 4 else conv3d_input
    padding = image_padding(pads, data_format)
    return op(integers(size), wide(filter), wide(grad), strides[2:], padding, dilations[2:], groups)


@model("Conv2DBackpropFilter", "Conv3DBackpropFilter")
def filter_gradient(
    x: Tensor,
    size: Tensor,
    grad: Tensor,
    y: Out,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    groups: int = 1,
    data_format: str,
) -> Tensor:
    op: Callable[..., Tensor] = conv2d_weight if y.ndim == 4 else conv3d_weight
    padding = image_padding(pads, data_format)
    return op(wide(x), y.shape, wide(grad), strides[2:], padding, dilations[2:], groups)


@model("BiasAddGrad")
def bias_gradient(grad: Tensor, y: Out, *, data_format: str) -> Tensor:
    return channel_sums(grad if data_format.startswith("NC") else grad.movedim(-1, 1))


def _grouped(filter: Tensor) -> Tensor:
    """A depthwise filter, which comes as [1, channels out, height, width], as that of a grouped convolution."""
    if filter.shape[0] != 1:
        raise Unmodelled("a filter with an axis for the channel multiplier")
    return filter.transpose(0, 1)


@model("DepthwiseConv2D")
def depthwise(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    y: Out,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    data_format: str,
) -> Tensor:
    padding = image_padding(pads, data_format)
    return convolution(x, _grouped(filter), bias, strides[2:], padding, dilations[2:], False, [], x.shape[1])


@model("DepthwiseConv2DBackpropInput")
def depthwise_input_gradient(
    size: Tensor,
    filter: Tensor,
    grad: Tensor,
    y: Out,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    data_format: str,
) -> Tensor:
    return input_gradient(
        size,
        _grouped(filter),
        grad,
        y,
        strides=strides,
        pads=pads,
        dilations=dilations,
        groups=y.shape[1],
        data_format=data_format,
    )


@model("DepthwiseConv2DBackpropFilter")
def depthwise_filter_gradient(
    x: Tensor,
    size: Tensor,
    grad: Tensor,
    y: Out,
    *,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    data_format: str,
) -> Tensor:
    return filter_gradient(
        x, size, grad, y, strides=strides, pads=pads, dilations=dilations, groups=x.shape[1], data_format=data_format
    )


@model("Im2col")
def unfold(
    x: Tensor,
    y: Out,
    *,
    ksizes: list[int],
    strides: list[int],
    dilations: list[int],
    padding_mode: str,
    pads: list[int],
) -> Tensor:
    if padding_mode != "CALCULATED":
        raise Unmodelled(f"padding mode {padding_mode}")
    columns: Tensor = torch.ops.aten.im2col.default(x, ksizes, dilations, image_padding(pads), strides)
    return columns.reshape(y.shape)


@model("Col2im")
def fold(
    x: Tensor,
    size: Tensor,
    y: Out,
    *,
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
) -> Tensor:
    result: Tensor = torch.ops.aten.col2im.default(
        wide(x).flatten(1, 2), integers(size), kernel_size, dilation, padding, stride
    )
    return result
