import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, randn, table

MASKED = "aclnnMaxPool2dWithMask aclnnMaxPool2dWithMaskBackward"


def with_indices(pool, *args, **options):
    def function(x):
        pooled, indices = pool(x, *args, return_indices=True, **options)
        return pooled, indices.long()

    return function


def unpooled(pool, unpool, x):
    pooled, indices = pool(x, 2, return_indices=True)
    return lambda values: unpool(values, indices.to(values.device), 2), pooled


def overlapping(x):
    return F.max_pool2d(x, (3, 2), (2, 1), (1, 0), ceil_mode=True)


test_like_the_cpu = table(
    case(
        "aclnnAvgPool2d aclnnAvgPool2dBackward",
        lambda x: F.avg_pool2d(x, (3, 2), (2, 1), 1, True, False),
        randn(2, 3, 8, 7),
        grad=True,
    ),
    case(
        "aclnnAvgPool2d aclnnAvgPool2dBackward",
        lambda x: F.avg_pool2d(x, 2, divisor_override=3),
        randn(3, 6, 7),
        grad=True,
    ),
    case(
        "aclnnAvgPool3d aclnnAvgPool3dBackward",
        lambda x: F.avg_pool3d(x, (3, 2, 2), (2, 1, 2), 1, True, False),
        randn(2, 2, 6, 5, 4),
        grad=True,
    ),
    case(
        "aclnnAdaptiveAvgPool2d aclnnAdaptiveAvgPool2dBackward",
        lambda x: F.adaptive_avg_pool2d(x, (3, 2)),
        randn(2, 3, 7, 5),
        grad=True,
    ),
    case(
        "aclnnAdaptiveAvgPool3d aclnnAdaptiveAvgPool3dBackward",
        lambda x: F.adaptive_avg_pool3d(x, (3, 2, 4)),
        randn(2, 7, 5, 6),
        grad=True,
    ),
    case(
        "aclnnAdaptiveMaxPool2d aclnnAdaptiveMaxPool2dBackward",
        with_indices(F.adaptive_max_pool2d, (3, 2)),
        randn(2, 3, 7, 5),
        grad=True,
    ),
    case(
        "aclnnAdaptiveMaxPool3d aclnnAdaptiveMaxPool3dBackward",
        with_indices(F.adaptive_max_pool3d, (3, 2, 2)),
        randn(2, 2, 7, 5, 3),
        grad=True,
    ),
    case(MASKED, overlapping, randn(2, 3, 8, 7), grad=True),
    case(MASKED, overlapping, randn(3, 8, 7), grad=True, soc="910A"),
    case(MASKED, lambda x: F.max_pool2d(x, 1, (2, 1)), randn(2, 3, 20, 9), grad=True),
    case(
        "aclnnMaxPool2dWithIndices aclnnMaxPool2dWithIndicesBackward",
        with_indices(F.max_pool2d, (3, 2), (2, 1), 1, (1, 2)),
        randn(2, 3, 8, 7),
        grad=True,
        soc="950",
    ),
    case(
        "aclnnMaxPool3dWithArgmax aclnnMaxPool3dWithArgmaxBackward",
        with_indices(F.max_pool3d, (3, 2, 2), (2, 1, 2), 1),
        randn(2, 2, 6, 5, 4),
        grad=True,
    ),
    case("aclnnMaxUnpool2d", *unpooled(F.max_pool2d, F.max_unpool2d, randn(2, 3, 4, 6)), grad=True),
    case("aclnnMaxUnpool3d", *unpooled(F.max_pool3d, F.max_unpool3d, randn(2, 2, 4, 6))),
    case("aclnnMaxPool2dWithMask", overlapping, randn(2, 3, 8, 7, dtype=torch.bfloat16)),
)
