"""Resizing, and sampling on a grid."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.aclop.shapes import integers
from opspec.sim.models.computing import Results, gradients
from opspec.sim.models.precision import wide

aten = torch.ops.aten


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


def _aligns_corners(transformation: str) -> bool:
    if transformation not in ("align_corners", "half_pixel"):
        raise Unmodelled(f"the transformation {transformation}")
    return transformation == "align_corners"


@model("ResizeD")
def resize(
    x: Tensor,
    y: Out,
    *,
    sizes: list[int],
    scales: list[float],
    coordinate_transformation_mode: str,
    mode: str,
    roi: list[float] | None = None,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    nearest_mode: str = "",
) -> Results:
    """A line is resized as an image of one row."""
    options = (sizes, _aligns_corners(coordinate_transformation_mode), *(scale or None for scale in scales))
    if mode == "linear":
        return (aten.upsample_linear1d.default(wide(x).squeeze(2), *options),)
    if mode != "cubic" or cubic_coeff_a != -0.75 or exclude_outside:
        raise Unmodelled("all but torch's linear and cubic modes")
    return (aten.upsample_bicubic2d.default(wide(x), *options),)


@model("ResizeGradD")
def resize_backward(
    grad: Tensor,
    y: Out,
    *,
    original_size: list[int],
    scales: list[float],
    coordinate_transformation_mode: str,
    mode: str,
) -> Results:
    if mode != "linear":
        raise Unmodelled(f"mode {mode}")
    options = (grad.shape[3:], original_size, _aligns_corners(coordinate_transformation_mode), *scales)
    return (aten.upsample_linear1d_backward.default(wide(grad).squeeze(2), *options),)


@model("UpsampleNearest3d")
def nearest_3d(x: Tensor, y: Out, *, output_size: list[int]) -> Tensor:
    return F.interpolate(x, output_size)


@model("UpsampleNearest3dGrad")
def nearest_3d_backward(grad: Tensor, y: Out, *, input_size: list[int], output_size: list[int]) -> Results:
    return (aten.upsample_nearest3d_backward.default(wide(grad), output_size, input_size),)


@model("UpsampleTrilinear3d")
def trilinear(x: Tensor, y: Out, *, output_size: list[int], align_corners: bool) -> Tensor:
    return F.interpolate(wide(x), output_size, mode="trilinear", align_corners=align_corners)


@model("UpsampleTrilinear3dGrad")
def trilinear_backward(
    grad: Tensor, y: Out, *, input_size: list[int], output_size: list[int], align_corners: bool
) -> Results:
    return (aten.upsample_trilinear3d_backward.default(wide(grad), output_size, input_size, align_corners),)


@model("AffineGrid")
def affine_grid(theta: Tensor, size: Tensor, y: Out, *, align_corners: bool) -> Tensor:
    return torch.affine_grid_generator(wide(theta), integers(size), align_corners).view(y.shape)


@model("GridSampler2D", "GridSampler3D")
def sample(
    x: Tensor, grid: Tensor, y: Out, *, interpolation_mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    return F.grid_sample(wide(x), wide(grid), interpolation_mode, padding_mode, align_corners)


@model("GridSampler2DGrad", "GridSampler3DGrad")
def sample_backward(
    grad: Tensor,
    x: Tensor,
    grid: Tensor,
    grad_x: Out,
    grad_grid: Out,
    *,
    interpolation_mode: str,
    padding_mode: str,
    align_corners: bool,
) -> Results:
    modes = (interpolation_mode, padding_mode, align_corners)
    return gradients(lambda x, grid: F.grid_sample(x, grid, *modes), [x, grid], grad)
