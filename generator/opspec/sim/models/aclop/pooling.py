"""Pooling, with the channels before the axes of the image."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.aclop.convolution import image_padding
from opspec.sim.models.computing import Results, gradients
from opspec.sim.models.nn.pooling import Window, read_bit_mask, to_maxima, write_bit_mask
from opspec.sim.models.precision import wide

aten = torch.ops.aten


@model("AdaptiveAvgPool2d")
def adaptive_average(x: Tensor, y: Out, *, output_size: list[int]) -> Results:
    return (aten.adaptive_avg_pool2d.default(wide(x), output_size),)


@model("AdaptiveAvgPool2dGrad")
def adaptive_average_backward(grad: Tensor, y: Out, *, orig_input_shape: list[int]) -> Results:
    return (aten._adaptive_avg_pool2d_backward.default(wide(grad), wide(y)),)


@model("AvgPoolV2")
def average(
    x: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    padding_mode: str,
    pads: list[int],
    data_format: str,
    global_pooling: bool,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: int = 0,
) -> Tensor:
    if padding_mode != "CALCULATED" or global_pooling:
        raise Unmodelled("a window or a padding that the kernel works out")
    padding = image_padding(pads, data_format)
    return F.avg_pool2d(wide(x), ksize[2:], strides[2:], padding, ceil_mode, not exclusive, divisor_override or None)


@model("AvgPoolV2Grad")
def average_backward(
    size: Tensor,
    grad: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    padding_mode: str,
    pads: list[int],
    data_format: str,
    global_pooling: bool,
    ceil_mode: bool,
    exclusive: bool,
) -> Results:
    if padding_mode != "CALCULATED" or global_pooling:
        raise Unmodelled("a window or a padding that the kernel works out")
    window = (ksize[2:], strides[2:], image_padding(pads, data_format))
    return (aten.avg_pool2d_backward.default(wide(grad), wide(y), *window, ceil_mode, not exclusive, None),)


# These two kernels list the entries of their attributes as [1, height, width, 1].
@model("MaxPoolWithArgmaxV1", differs="Its `indices` are a bit mask that only the backward kernel can read.")
def maximum(
    x: Tensor,
    y: Out,
    mask: Out,
    *,
    ksize: list[int],
    strides: list[int],
    pads: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Results:
    window = (ksize[1:3], strides[1:3], pads[1:3], dilation[1:3])
    pooled, indices = aten.max_pool2d_with_indices.default(x, *window, ceil_mode)
    write_bit_mask(mask, Window(*window), x, indices)
    return pooled, None


@model("MaxPoolGradWithArgmaxV1")
def maximum_backward(
    x: Tensor,
    grad: Tensor,
    mask: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    ceil_mode: bool,
) -> Tensor:
    window = Window(ksize[1:3], strides[1:3], pads[1:3], dilations[1:3])
    return to_maxima(grad, x, read_bit_mask(mask, window, x, grad), 2)


@model("AvgPool3D")
def average_3d(
    x: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    pads: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int = 0,
    data_format: str,
) -> Tensor:
    window = (ksize[-3:], strides[-3:], image_padding(pads, data_format))
    return F.avg_pool3d(wide(x), *window, ceil_mode, count_include_pad, divisor_override or None)


@model("AvgPool3DGrad")
def average_3d_backward(
    size: Tensor,
    grad: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    pads: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int = 0,
    data_format: str,
) -> Results:
    options = (ksize[-3:], strides[-3:], image_padding(pads, data_format), ceil_mode, count_include_pad)
    return (aten.avg_pool3d_backward.default(wide(grad), wide(y), *options, divisor_override or None),)


def _maximum_3d(x: Tensor, ksize: list[int], strides: list[int], pads: list[int], dilation: list[int]) -> Tensor:
    """The adapter has lengthened the far `pads` for what `ceil_mode` adds."""
    padded = F.pad(x, [*pads[4:6], *pads[2:4], *pads[0:2]], value=-math.inf)
    return F.max_pool3d(padded, ksize[2:], strides[2:], 0, dilation[2:])


@model("MaxPool3D", differs="Its `indices` are the pooled values.")
def maximum_3d(
    x: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    padding: str,
    pads: list[int],
    dilation: list[int],
    ceil_mode: int,
    data_format: str,
) -> Tensor:
    return _maximum_3d(x, ksize, strides, pads, dilation)


@model("MaxPool3DGrad")
def maximum_3d_backward(
    x: Tensor,
    pooled: Tensor,
    grad: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    padding: str,
    pads: list[int],
    data_format: str,
) -> Results:
    return gradients(lambda x: _maximum_3d(x, ksize, strides, pads, [1] * 5), [x], grad)
