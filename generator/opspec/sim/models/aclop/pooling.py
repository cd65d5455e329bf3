"""Pooling and resizing of images in NCHW."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.aclop.convolution import image_padding
from opspec.sim.models.aclop.shapes import integers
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


@model("ResizeNearestNeighborV2")
def nearest(x: Tensor, size: Tensor, y: Out, *, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    if align_corners:
        raise Unmodelled("`align_corners`")
    return F.interpolate(x, integers(size), mode="nearest-exact" if half_pixel_centers else "nearest")


@model("ResizeNearestNeighborV2Grad")
def nearest_backward(grad: Tensor, size: Tensor, y: Out, *, align_corners: bool, half_pixel_centers: bool) -> Results:
    resized = torch.tensor(grad.shape[2:])
    return gradients(
        lambda x: nearest(x, resized, grad, align_corners=align_corners, half_pixel_centers=half_pixel_centers),
        [grad.new_zeros(*grad.shape[:2], *integers(size))],
        grad,
    )


def _bilinear(x: Tensor, size: list[int], align_corners: bool, half_pixel_centers: bool) -> Tensor:
    if align_corners == half_pixel_centers:
        raise Unmodelled("all but one of `align_corners` and `half_pixel_centers`")
    return F.interpolate(wide(x), size, mode="bilinear", align_corners=align_corners)


@model("ResizeBilinearV2")
def bilinear(x: Tensor, size: Tensor, y: Out, *, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    return _bilinear(x, integers(size), align_corners, half_pixel_centers)


@model("ResizeBilinearV2Grad")
def bilinear_backward(grad: Tensor, x: Tensor, y: Out, *, align_corners: bool, half_pixel_centers: bool) -> Results:
    size = list(grad.shape[2:])
    return gradients(lambda x: _bilinear(x, size, align_corners, half_pixel_centers), [torch.zeros_like(x)], grad)
