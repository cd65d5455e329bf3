import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, rand, randn, table

OLD = "aclnnUpsampleNearest1dV2 aclnnUpsampleNearest2dV2 aclnnUpsampleBilinear2dBackwardV2"
LINEAR = ("linear", "bilinear", "bicubic", "trilinear")


def image(rank):
    return randn(2, 2, *(5, 4, 6)[:rank])


def resized(kernels, mode, rank, **options):
    """By size, and by factors that the size does not give back. Where the mode has corners, they are aligned once."""
    corners = {"align_corners": True} if mode in LINEAR else {}
    size, factors = (8, 3, 7)[:rank], (1.7, 0.8, 1.4)[:rank]
    return [
        case(kernels, lambda x: F.interpolate(x, size, mode=mode, **corners, **options), image(rank), grad=True),
        case(kernels, lambda x: F.interpolate(x, None, factors, mode, **options), image(rank), grad=True),
    ]


def padded(kernel, mode, rank):
    padding = (2, 1, 0, 3, 1, 2)[: 2 * rank]
    return case(f"{kernel} {kernel}Backward", lambda x: F.pad(x, padding, mode), image(rank), grad=True)


def sampled(kernel, rank, *options):
    grid = rand(2, *(3, 2, 4)[:rank], rank, low=-1.3, high=1.3)
    return case(
        f"{kernel} {kernel}Backward", lambda *args: F.grid_sample(*args, *options), image(rank), grid, grad=True
    )


test_like_the_cpu = table(
    *resized("aclnnUpsampleNearest1dV2 aclnnUpsampleNearest1dBackward", "nearest", 1),
    *resized("aclnnUpsampleNearest2dV2 aclnnUpsampleNearest2dBackward", "nearest", 2),
    *resized("aclnnUpsampleNearest3d aclnnUpsampleNearest3dBackward", "nearest", 3),
    *resized("aclnnUpsampleNearestExact1d aclnnUpsampleNearestExact1dBackward", "nearest-exact", 1),
    *resized("aclnnUpsampleNearestExact2d aclnnUpsampleNearestExact2dBackward", "nearest-exact", 2),
    *resized("aclnnUpsampleNearestExact3d aclnnUpsampleNearestExact3dBackward", "nearest-exact", 3),
    *resized("aclnnUpsampleLinear1d aclnnUpsampleLinear1dBackward", "linear", 1),
    *resized("aclnnUpsampleBilinear2d aclnnUpsampleBilinear2dBackwardV2", "bilinear", 2),
    *resized("aclnnUpsampleBicubic2d aclnnUpsampleBicubic2dBackward", "bicubic", 2),
    *resized("aclnnUpsampleTrilinear3d aclnnUpsampleTrilinear3dBackward", "trilinear", 3),
    *resized("aclnnUpsampleBilinear2dAA aclnnUpsampleBilinear2dAABackward", "bilinear", 2, antialias=True),
    *resized("aclnnUpsampleBicubic2dAA aclnnUpsampleBicubic2dAAGrad", "bicubic", 2, antialias=True),
    case("aclnnUpsampleNearest1d", lambda x: F.interpolate(x, 8), image(1), hide=OLD),
    case("aclnnUpsampleNearest2d", lambda x: F.interpolate(x, (8, 3)), image(2), hide=OLD),
    case(
        "aclnnUpsampleBilinear2dBackward",
        lambda x: F.interpolate(x, (8, 3), mode="bilinear"),
        image(2),
        grad=True,
        hide=OLD,
    ),
    padded("aclnnReflectionPad1d", "reflect", 1),
    padded("aclnnReflectionPad2d", "reflect", 2),
    padded("aclnnReflectionPad3d", "reflect", 3),
    padded("aclnnReplicationPad1d", "replicate", 1),
    padded("aclnnReplicationPad2d", "replicate", 2),
    padded("aclnnReplicationPad3d", "replicate", 3),
    sampled("aclnnGridSampler2D", 2, "bilinear", "reflection", True),
    sampled("aclnnGridSampler2D", 2, "bicubic", "border", False),
    sampled("aclnnGridSampler3D", 3, "bilinear", "border", True),
    case("aclnnAffineGrid", lambda theta: F.affine_grid(theta, (2, 1, 3, 4), False), randn(2, 2, 3)),
    case("aclnnReflectionPad2d", lambda x: F.pad(x, (1, 2, 0, 1), "reflect"), randn(2, 3, 4, dtype=torch.float16)),
)
