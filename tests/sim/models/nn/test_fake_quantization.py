import torch

from tests.sim.models.harness import case, randn, table

SCALES, ZERO_POINTS = torch.tensor([0.1, 0.25, 0.5]), torch.tensor([1, -2, 0], dtype=torch.int32)

test_like_the_cpu = table(
    case(
        "aclnnFakeQuantPerTensorAffineCachemask",
        lambda *args: torch.fake_quantize_per_tensor_affine(*args, -4, 3),
        randn(4, 3),
        SCALES[1:2],
        ZERO_POINTS[1:2],
    ),
    case(
        "aclnnFakeQuantPerChannelAffineCachemask",
        lambda *args: torch.ops.aten.fake_quantize_per_channel_affine_cachemask(*args, 1, -4, 3),
        randn(2, 3, 4),
        SCALES,
        ZERO_POINTS,
    ),
)
