import torch.nn.functional as F

from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randn, table


def image(kernels, function):
    return case(kernels, function, randn(2, 3, 8, 7), grad=True)


def volume(kernels, function):
    return case(kernels, function, randn(2, 2, 6, 4, 5), grad=True)


def sampled(x, grid):
    return F.grid_sample(x, grid, "bilinear", "reflection", True)


test_like_the_cpu = table(
    image("AdaptiveAvgPool2d AdaptiveAvgPool2dGrad", lambda x: F.adaptive_avg_pool2d(x, (3, 2))),
    image("AvgPoolV2 AvgPoolV2Grad", lambda x: F.avg_pool2d(x, (3, 2), (2, 1), 1, count_include_pad=False)),
    image("AvgPoolV2 AvgPoolV2Grad", lambda x: F.avg_pool2d(x, 3, 2, 1)),
    image(
        "MaxPoolWithArgmaxV1 MaxPoolGradWithArgmaxV1", lambda x: F.max_pool2d(x, (3, 2), (2, 1), (1, 0), ceil_mode=True)
    ),
    image("ResizeNearestNeighborV2 ResizeNearestNeighborV2Grad", lambda x: F.interpolate(x, (11, 5))),
    image("ResizeBilinearV2 ResizeBilinearV2Grad", lambda x: F.interpolate(x, (11, 5), mode="bilinear")),
    image("ResizeBilinearV2", lambda x: F.interpolate(x, (11, 5), mode="bilinear", align_corners=True)),
    volume("AvgPool3D AvgPool3DGrad", lambda x: F.avg_pool3d(x, (3, 2, 2), (2, 1, 2), 1, count_include_pad=False)),
    volume("MaxPool3D MaxPool3DGrad", lambda x: F.max_pool3d(x, (3, 2, 2), (2, 1, 2), (1, 0, 0), ceil_mode=True)),
    volume("UpsampleNearest3d UpsampleNearest3dGrad", lambda x: F.interpolate(x, (7, 3, 8))),
    volume("UpsampleTrilinear3d UpsampleTrilinear3dGrad", lambda x: F.interpolate(x, (7, 3, 8), mode="trilinear")),
    case("AffineGrid", lambda theta: F.affine_grid(theta, (2, 1, 3, 4), False), randn(2, 2, 3), grad=True),
    case("GridSampler2D GridSampler2DGrad", sampled, randn(2, 3, 4, 5), randn(2, 3, 2, 2), grad=True),
    case("GridSampler3D GridSampler3DGrad", sampled, randn(2, 3, 4, 5, 3), randn(2, 3, 2, 2, 3), grad=True),
    case("ResizeD ResizeGradD", lambda x: F.interpolate(x, None, 1.7, "linear"), randn(2, 3, 5), grad=True),
    image("ResizeD ResizeGradD", lambda x: F.interpolate(x, (11, 3), mode="bicubic", align_corners=True)),
)
