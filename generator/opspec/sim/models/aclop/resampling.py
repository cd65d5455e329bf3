"""Resizing, and sampling on a grid."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.aclop.shapes import integers
from opspec.sim.models.computing import Results, gradients
from opspec.sim.models.nn.resampling import NO_SCALES
from opspec.sim.models.precision import wide

aten = torch.ops.aten


@model("ResizeNearestNeighborV2", differs=NO_SCALES)
def nearest(x: Tensor, size: Tensor, y: Out, *, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    if align_corners:
        raise Unmodelled("`align_corners`")
    return F.interpolate(x, integers(size), mode="nearest-exact" if half_pixel_centers else "nearest")


@model("ResizeNearestNeighborV2Grad", differs=NO_SCALES)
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


@model("ResizeBilinearV2", differs=NO_SCALES)
def bilinear(x: Tensor, size: Tensor, y: Out, *, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    return _bilinear(x, integers(size), align_corners, half_pixel_centers)


@model("ResizeBilinearV2Grad", differs=NO_SCALES)
def bilinear_backward(grad: Tensor, x: Tensor, y: Out, *, align_corners: bool, half_pixel_centers: bool) -> Results:
    size = list(grad.shape[2:])
    return gradients(lambda x: _bilinear(x, size, align_corners, half_pixel_centers), [torch.zeros_like(x)], grad)


def _resizer(
    mode: str,
    sizes: list[int],
    scales: list[float],
    transformation: str,
    cubic_coefficient: float,
    excludes_outside: int,
) -> Callable[[Tensor], Tensor]:
    """In linear mode, a line may come as an image of one row."""
    if transformation not in ("align_corners", "half_pixel"):
        raise Unmodelled(f"the transformation {transformation}")
    options = (transformation == "align_corners", *(scale or None for scale in scales))
    if mode == "linear":
        return lambda x: aten.upsample_linear1d.default(x.flatten(2), sizes[-1:], *options)
    if mode != "cubic" or cubic_coefficient != -0.75 or excludes_outside:
        raise Unmodelled("all but torch's linear and cubic modes")
    return lambda x: aten.upsample_bicubic2d.default(x, sizes, *options)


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
) -> Tensor:
    return _resizer(mode, sizes, scales, coordinate_transformation_mode, cubic_coeff_a, exclude_outside)(wide(x))


@model("ResizeGradD")
def resize_backward(
    grad: Tensor,
    y: Out,
    *,
    original_size: list[int],
    scales: list[float],
    coordinate_transformation_mode: str,
    mode: str,
    roi: list[float] | None = None,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    nearest_mode: str = "",
    data_format: str = "NCHW",
) -> Tensor:
    """In HWNC the result is laid out so too, though `y` is described as NCHW."""
    if data_format == "HWNC":
        grad = grad.permute(2, 3, 0, 1)
    resized = _resizer(
        mode, list(grad.shape[2:]), scales, coordinate_transformation_mode, cubic_coeff_a, exclude_outside
    )
    (result,) = gradients(resized, [y.new_zeros(original_size)], grad)
    return result.permute(2, 3, 0, 1).reshape(y.shape) if data_format == "HWNC" else result


@model("UpsampleNearest3d", differs=NO_SCALES)
def nearest_3d(x: Tensor, y: Out, *, output_size: list[int]) -> Tensor:
    return F.interpolate(x, output_size)


@model("UpsampleNearest3dGrad", differs=NO_SCALES)
def nearest_3d_backward(grad: Tensor, y: Out, *, input_size: list[int], output_size: list[int]) -> Results:
    return (aten.upsample_nearest3d_backward.default(wide(grad), output_size, input_size),)


@model("UpsampleTrilinear3d", differs=NO_SCALES)
def trilinear(x: Tensor, y: Out, *, output_size: list[int], align_corners: bool) -> Tensor:
    return F.interpolate(wide(x), output_size, mode="trilinear", align_corners=align_corners)


@model("UpsampleTrilinear3dGrad", differs=NO_SCALES)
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
