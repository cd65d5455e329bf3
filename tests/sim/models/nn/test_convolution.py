import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, randn, table

BOTH = "aclnnConvolution aclnnConvolutionBackward"
CLOSE = {"grad": True, "rtol": 1e-4, "atol": 1e-4}


def in_float(function):
    return lambda *args: function(*[arg.float() for arg in args]).to(args[0].dtype)


test_like_the_cpu = table(
    case(BOTH, lambda *args: F.conv1d(*args, 2, 1), randn(2, 3, 9), randn(4, 3, 3), randn(4), **CLOSE),
    case(
        BOTH,
        lambda *args: F.conv2d(*args, (2, 1), (1, 2), (1, 2), 2),
        randn(2, 4, 7, 8),
        randn(6, 2, 3, 2),
        randn(6),
        **CLOSE,
    ),
    case(BOTH, F.conv2d, randn(3, 5, 6), randn(2, 3, 2, 3), **CLOSE),
    case(BOTH, F.conv3d, randn(1, 2, 4, 5, 6), randn(3, 2, 2, 3, 2), randn(3), **CLOSE),
    case(
        BOTH,
        lambda *args: F.conv_transpose2d(*args, (3, 2), (1, 0), (2, 1), 2),
        randn(2, 4, 3, 4),
        randn(4, 3, 3, 2),
        randn(6),
        **CLOSE,
    ),
    case(BOTH, F.conv2d, randn(2, 3, 5, 6).half(), randn(2, 3, 2, 3).half(), oracle=in_float(F.conv2d), grad=True),
    case(
        "aclnnConvDepthwise2d",
        lambda x, w, b: torch.ops.aten._conv_depthwise2d(x, w, (3, 2), b, (2, 1), (1, 0), (1, 2)),
        randn(2, 3, 7, 8),
        randn(6, 1, 3, 2),
        randn(6),
        oracle=lambda *args: F.conv2d(*args, (2, 1), (1, 0), (1, 2), 3),
    ),
    case(
        "aclnnConvTbc aclnnConvTbcBackward",
        lambda *args: F.conv_tbc(*args, 1),
        randn(6, 2, 3),
        randn(3, 3, 4),
        randn(4),
        **CLOSE,
    ),
    case(
        "aclnnIm2col aclnnIm2colBackward",
        lambda x: F.unfold(x, (2, 3), (2, 1), (1, 0), (1, 2)),
        randn(2, 3, 6, 7),
        grad=True,
    ),
    case("aclnnIm2colBackward", lambda x: F.fold(x, (4, 5), 2), randn(8, 12), grad=True),
    case("aclnnChannelShuffle", lambda x: F.channel_shuffle(x, 2), randn(2, 6, 3, 2)),
    case(
        "aclnnConvolution",
        lambda *args: torch._nnpack_spatial_convolution(*args, (1, 2), (2, 1)),
        randn(2, 3, 5, 6),
        randn(2, 3, 2, 3),
        randn(2),
        oracle=lambda *args: F.conv2d(*args, (2, 1), (1, 2)),
    ),
)
