"""Upsampling, sampling on a grid, and padding with an image's own values."""

from collections.abc import Callable

import torch
from torch import Tensor

from opspec.sim.modelling import same
from opspec.sim.models.computing import widened
from opspec.sim.models.precision import wide

aten = torch.ops.aten


def _scaled(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """An upsampling op, whose only floats are its scales. CANN takes one that is not positive as absent."""
    return lambda x, *args: op(wide(x), *[None if isinstance(arg, float) and arg <= 0 else arg for arg in args])


NO_SCALES = "It takes no scales, so a `scale_factor` counts only through the output's size."

same("aclnnUpsampleNearest1d", aten.upsample_nearest1d.default, differs=NO_SCALES)
same("aclnnUpsampleNearest1dV2", _scaled(aten.upsample_nearest1d.default))
same("aclnnUpsampleNearest1dBackward", _scaled(aten.upsample_nearest1d_backward.default))
same("aclnnUpsampleNearest2d", aten.upsample_nearest2d.default, differs=NO_SCALES)
same("aclnnUpsampleNearest2dV2", _scaled(aten.upsample_nearest2d.default))
same("aclnnUpsampleNearest2dBackward", _scaled(aten.upsample_nearest2d_backward.default))
same("aclnnUpsampleNearest3d", _scaled(aten.upsample_nearest3d.default))
same("aclnnUpsampleNearest3dBackward", _scaled(aten.upsample_nearest3d_backward.default))
same("aclnnUpsampleNearestExact1d", _scaled(aten._upsample_nearest_exact1d.default))
same("aclnnUpsampleNearestExact1dBackward", _scaled(aten._upsample_nearest_exact1d_backward.default))
same("aclnnUpsampleNearestExact2d", _scaled(aten._upsample_nearest_exact2d.default))
same("aclnnUpsampleNearestExact2dBackward", _scaled(aten._upsample_nearest_exact2d_backward.default))
same("aclnnUpsampleNearestExact3d", _scaled(aten._upsample_nearest_exact3d.default))
same("aclnnUpsampleNearestExact3dBackward", _scaled(aten._upsample_nearest_exact3d_backward.default))
same("aclnnUpsampleLinear1d", _scaled(aten.upsample_linear1d.default))
same("aclnnUpsampleLinear1dBackward", _scaled(aten.upsample_linear1d_backward.default))
same("aclnnUpsampleBilinear2d", _scaled(aten.upsample_bilinear2d.default))
same("aclnnUpsampleBilinear2dBackward", _scaled(aten.upsample_bilinear2d_backward.default))
same("aclnnUpsampleBilinear2dBackwardV2", _scaled(aten.upsample_bilinear2d_backward.default))
same("aclnnUpsampleBilinear2dAA", _scaled(aten._upsample_bilinear2d_aa.default))
same("aclnnUpsampleBilinear2dAABackward", _scaled(aten._upsample_bilinear2d_aa_backward.default))
same("aclnnUpsampleBicubic2d", _scaled(aten.upsample_bicubic2d.default))
same("aclnnUpsampleBicubic2dBackward", _scaled(aten.upsample_bicubic2d_backward.default))
same("aclnnUpsampleBicubic2dAA", _scaled(aten._upsample_bicubic2d_aa.default))
same("aclnnUpsampleBicubic2dAAGrad", _scaled(aten._upsample_bicubic2d_aa_backward.default))
same("aclnnUpsampleTrilinear3d", _scaled(aten.upsample_trilinear3d.default))
same("aclnnUpsampleTrilinear3dBackward", _scaled(aten.upsample_trilinear3d_backward.default))

same("aclnnAffineGrid", widened(aten.affine_grid_generator.default))
same("aclnnGridSampler2D", widened(aten.grid_sampler_2d.default))
same("aclnnGridSampler2DBackward", widened(aten.grid_sampler_2d_backward.default))
same("aclnnGridSampler3D", widened(aten.grid_sampler_3d.default))
same("aclnnGridSampler3DBackward", widened(aten.grid_sampler_3d_backward.default))


def _padded(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The CPU cannot pad booleans in these ways."""
    return lambda x, padding: op(x.view(torch.uint8) if x.dtype == torch.bool else x, padding)


same("aclnnReflectionPad1d", _padded(aten.reflection_pad1d.default))
same("aclnnReflectionPad2d", _padded(aten.reflection_pad2d.default))
same("aclnnReflectionPad3d", _padded(aten.reflection_pad3d.default))
same("aclnnReplicationPad1d", _padded(aten.replication_pad1d.default))
same("aclnnReplicationPad2d", _padded(aten.replication_pad2d.default))
same("aclnnReplicationPad3d", _padded(aten.replication_pad3d.default))
same("aclnnReflectionPad1dBackward", widened(aten.reflection_pad1d_backward.default))
same("aclnnReflectionPad2dBackward", widened(aten.reflection_pad2d_backward.default))
same("aclnnReflectionPad3dBackward", widened(aten.reflection_pad3d_backward.default))
same("aclnnReplicationPad1dBackward", widened(aten.replication_pad1d_backward.default))
same("aclnnReplicationPad2dBackward", widened(aten.replication_pad2d_backward.default))
same("aclnnReplicationPad3dBackward", widened(aten.replication_pad3d_backward.default))
