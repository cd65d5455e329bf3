"""Deformable convolution: an image is sampled at shifted places, and then convolved with a stride of one window."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.computing import Results, gradients, wide_or_none
from opspec.sim.models.precision import wide


@dataclass(frozen=True)
class _Sampler:
    size: Sequence[int]
    stride: Sequence[int]
    pads: Sequence[int]  # top, bottom, left, right
    dilation: Sequence[int]
    groups: int
    modulated: bool

    def __call__(self, x: Tensor, offsets: Tensor) -> Tensor:
        """The channels of `offsets` are [column shift, row shift or weight; group; window row; window column]."""
        if not self.modulated:
            raise Unmodelled("offsets with no weights, which CANN does not take either")
        batch, channels, height, width = x.shape
        # Each becomes [batch, group, 1, output row, window row, output column, window column].
        parts = torch.unflatten(wide(offsets), 1, (3, self.groups, 1, *self.size)).permute(1, 0, 2, 3, 6, 4, 7, 5)
        rows = parts[1] + self._places(0, offsets.shape[2])[:, :, None, None]
        columns = parts[0] + self._places(1, offsets.shape[3])
        planes = wide(x).reshape(batch, self.groups, channels // self.groups, height * width)
        sampled = planes.new_zeros(())
        for (row, row_share), (column, column_share) in itertools.product(
            _neighbours(rows, height), _neighbours(columns, width)
        ):
            index = (row * width + column).flatten(3).expand(*planes.shape[:3], -1)
            sampled = sampled + planes.gather(3, index) * (row_share * column_share * parts[2]).flatten(3)
        return sampled.view(batch, channels, offsets.shape[2] * self.size[0], -1)

    def _places(self, axis: int, outputs: int) -> Tensor:
        starts = torch.arange(outputs)[:, None] * self.stride[axis] - self.pads[2 * axis]
        return starts + torch.arange(self.size[axis]) * self.dilation[axis]


def _neighbours(places: Tensor, length: int) -> list[tuple[Tensor, Tensor]]:
    """The pixels on either side of each place, and their shares. One outside the image has none."""
    below = places.detach().floor()
    sides = [(below, 1 - (places - below)), (below + 1, places - below)]
    return [(pixel.long().clamp(0, length - 1), share * ((pixel >= 0) & (pixel < length))) for pixel, share in sides]


@model("aclnnDeformableConv2d")
def convolve(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    bias: Tensor | None,
    size: list[int],
    stride: list[int],
    pads: list[int],
    dilation: list[int],
    groups: int,
    offset_groups: int,
    modulated: bool,
    *outputs: Tensor | None,
) -> Results:
    sampled = _Sampler(size, stride[2:], pads, dilation[2:], offset_groups, modulated)(x, offsets)
    return F.conv2d(sampled, wide(weight), wide_or_none(bias), size, groups=groups), sampled


@model("aclnnDeformableConv2dBackward")
def convolve_backward(
    x: Tensor,
    grad: Tensor,
    sampled: Tensor,
    weight: Tensor,
    offsets: Tensor,
    size: list[int],
    stride: list[int],
    pads: list[int],
    dilation: list[int],
    groups: int,
    offset_groups: int,
    modulated: bool,
    *outputs: Tensor,
) -> Results:
    of_sampled, of_weight = gradients(lambda x, w: F.conv2d(x, w, None, size, groups=groups), [sampled, weight], grad)
    sampler = _Sampler(size, stride[2:], pads, dilation[2:], offset_groups, modulated)
    of_x, of_offsets = gradients(sampler, [x, offsets], of_sampled)
    return of_x, of_weight, of_offsets, wide(grad).sum((0, 2, 3))


def _channels_first(data_format: str, *tensors: Tensor) -> list[Tensor]:
    if data_format != "NHWC":
        raise Unmodelled(f"the layout {data_format}")
    return [tensor.movedim(3, 1) for tensor in tensors]


@model("DeformableOffsets")
def sample(
    x: Tensor,
    offsets: Tensor,
    y: Out,
    *,
    ksize: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    deformable_groups: int,
    data_format: str,
    modulated: bool,
) -> Tensor:
    sampler = _Sampler(ksize, strides[1:3], pads, dilations[1:3], deformable_groups, modulated)
    return sampler(*_channels_first(data_format, x, offsets)).movedim(1, 3)


@model("DeformableOffsetsGrad")
def sample_backward(
    grad: Tensor,
    x: Tensor,
    offsets: Tensor,
    grad_x: Out,
    grad_offsets: Out,
    *,
    ksize: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    deformable_groups: int,
    data_format: str,
    modulated: bool,
) -> Results:
    sampler = _Sampler(ksize, strides[1:3], pads, dilations[1:3], deformable_groups, modulated)
    grad, *inputs = _channels_first(data_format, grad, x, offsets)
    return tuple(each.movedim(1, 3) for each in gradients(sampler, inputs, grad))
