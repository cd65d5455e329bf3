import torch.nn.functional as F

from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randn, table


def image(kernels, function):
    return case(kernels, function, randn(2, 3, 8, 7), grad=True)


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
)
