"""Pooling over regions of interest. Each output is a weighted sum over rows, and then over columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Out, model
from opspec.sim.models.computing import Results, gradients
from opspec.sim.models.precision import wide


class _EndMode(IntEnum):
    PLAIN = 0
    INCLUSIVE = 1  # the far corner lies inside the region
    HALF_PIXEL = 2  # as is every mode above it


@dataclass(frozen=True)
class _Alignment:
    scale: float
    samples: int  # in a bin, along each axis; 0 for about one a pixel
    end_mode: int

    def weights(self, start: float, end: float, bins: int, length: int) -> Tensor:
        """[bin, pixel] along one axis, for the mean of each bin's linearly interpolated samples."""
        start, end = start * self.scale, (end + 1 if self.end_mode == _EndMode.INCLUSIVE else end) * self.scale
        if self.end_mode >= _EndMode.HALF_PIXEL:
            start, extent = start - 0.5, end - start
        else:
            extent = max(end - start, 1)
        samples = self.samples if self.samples > 0 else max(math.ceil(extent / bins), 1)
        places = start + (torch.arange(bins * samples).view(bins, samples, 1) + 0.5) * extent / (bins * samples)
        shares = (1 - (places.clamp(0, length - 1) - torch.arange(length)).abs()).clamp(min=0)
        return (shares * ((places >= -1) & (places <= length))).mean(1)

    def regions(self, rois: Tensor, bins: Sequence[int], size: Sequence[int]) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each region's image, and the weights of its rows and columns."""
        for image, left, top, right, bottom in rois[:, :5].tolist():
            yield int(image), self.weights(top, bottom, bins[0], size[0]), self.weights(left, right, bins[1], size[1])


@model("aclnnROIAlign")
def align(x: Tensor, rois: Tensor, scale: float, height: int, width: int, samples: int, mode: int, out: Tensor) -> None:
    regions = _Alignment(scale, samples, mode).regions(rois, (height, width), x.shape[2:])
    for index, (image, rows, columns) in enumerate(regions):
        out[index] = rows @ x[image].float() @ columns.T


@model("aclnnROIAlignBackward")
def align_backward(
    grad: Tensor,
    rois: Tensor,
    shape: list[int],
    width: int,
    height: int,
    scale: float,
    samples: int,
    mode: int,
    out: Tensor,
) -> Tensor:
    result = torch.zeros(shape)
    regions = _Alignment(scale, samples, mode).regions(rois, (height, width), shape[2:])
    for index, (image, rows, columns) in enumerate(regions):
        result[image] += rows.T @ grad[index].float() @ columns
    return result


@model("ROIAlign")
def align_with_attributes(
    x: Tensor,
    rois: Tensor,
    y: Out,
    *,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sample_num: int,
    roi_end_mode: int = _EndMode.INCLUSIVE,
) -> None:
    align(x, rois, spatial_scale, pooled_height, pooled_width, sample_num, roi_end_mode, y)


@model("ROIAlignGrad")
def align_backward_with_attributes(
    grad: Tensor,
    rois: Tensor,
    y: Out,
    *,
    xdiff_shape: list[int],
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sample_num: int,
    roi_end_mode: int = _EndMode.INCLUSIVE,
) -> Tensor:
    return align_backward(
        grad, rois, xdiff_shape, pooled_width, pooled_height, spatial_scale, sample_num, roi_end_mode, y
    )


def _bin_weights(first: float, last: float, scale: float, bins: int, length: int) -> Tensor:
    """[bin, pixel] along one axis, for the mean of the whole pixels that each bin touches."""
    start, end = math.floor(first + 0.5) * scale, (math.floor(last + 0.5) + 1) * scale
    edges = start + torch.arange(bins + 1)[:, None] * (max(end - start, 0.1) / bins)
    pixels = torch.arange(length)
    inside = (pixels >= edges[:-1].floor()) & (pixels < edges[1:].ceil())
    return inside / inside.sum(1, keepdim=True).clamp(min=1)


def _pool_by_position(x: Tensor, rois: Tensor, scale: float, bins: int) -> Tensor:
    """Each bin has channels of its own. `rois` is [images, 5, regions]."""
    maps = torch.unflatten(wide(x), 1, (-1, bins, bins))
    pooled = []
    for image, left, top, right, bottom in rois.mT.flatten(0, 1).tolist():
        rows = _bin_weights(top, bottom, scale, bins, x.shape[2])
        columns = _bin_weights(left, right, scale, bins, x.shape[3])
        if rows.any() and columns.any():
            pooled.append(torch.einsum("cijhw,ih,jw->cij", maps[int(image)], rows, columns))
        else:
            pooled.append(maps.new_zeros(maps.shape[1:4]))
    return torch.stack(pooled)


@model("PSROIPoolingV2")
def pool_by_position(
    x: Tensor, rois: Tensor, y: Out, *, spatial_scale: float, output_dim: int, group_size: int
) -> Tensor:
    return _pool_by_position(x, rois, spatial_scale, group_size)


@model("PSROIPoolingGradV2D")
def pool_by_position_backward(
    grad: Tensor, rois: Tensor, y: Out, *, spatial_scale: float, output_dim: int, group_size: int, input_size: list[int]
) -> Results:
    return gradients(lambda x: _pool_by_position(x, rois, spatial_scale, group_size), [torch.zeros_like(y)], grad)
