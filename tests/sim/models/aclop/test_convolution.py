import torch
import torch.nn.functional as F

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randn, table, torch_npu

CLOSE = {"grad": True, "rtol": 1e-4, "atol": 1e-4}
FLAT = ((2, 1), (1, 2), (1, 2), 2)
DEEP = ((2, 1, 1), (0, 1, 2), (1, 1, 2), 1)


def depthwise_backward(grad, x, weight):
    return torch.ops.npu._conv_depthwise2d_backward(grad, x, weight, (3, 2), *FLAT[:3], (True, True))


def depthwise_gradients(grad, x, weight):
    return torch.func.vjp(lambda x, weight: F.conv2d(x, weight, None, *FLAT[:3], 3), x, weight)[1](grad)


test_like_the_cpu = table(
    case(
        "Conv2D Conv2DBackpropInput Conv2DBackpropFilter",
        lambda *args: F.conv2d(*args, *FLAT),
        randn(2, 4, 7, 8),
        randn(6, 2, 3, 2),
        randn(6),
        **CLOSE,
    ),
    case(
        "Conv2DTranspose",
        lambda *args: F.conv_transpose2d(*args, (3, 2), (1, 0), (2, 1)),
        randn(2, 4, 3, 4),
        randn(4, 3, 3, 2),
        randn(3),
        **CLOSE,
    ),
    case(
        "DepthwiseConv2D",
        lambda x, w, b: torch.ops.aten._conv_depthwise2d(x, w, (3, 2), b, *FLAT[:3]),
        randn(2, 3, 7, 8),
        randn(3, 1, 3, 2),
        randn(3),
        oracle=lambda *args: F.conv2d(*args, *FLAT[:3], 3),
    ),
    # The adapter hands this kernel the input in place of the gradient, so they are one tensor here.
    case(
        "BiasAddGrad",
        lambda x, w: torch.ops.npu.slow_conv_dilated2d_backward(x, x, w, (1, 1), (1, 1), (0, 0), (1, 1), [True] * 3)[2],
        randn(2, 3, 4, 5),
        randn(3, 3, 1, 1),
        oracle=lambda x, w: torch.einsum("nchw->c", x),
    ),
    case("Im2col Col2im", lambda x: F.unfold(x, (2, 3), (2, 1), (1, 0), (1, 2)), randn(2, 3, 6, 7), grad=True),
)

test_default_routes = table(
    harness.case(
        "Conv3D Conv3DBackpropInput Conv3DBackpropFilter",
        lambda *args: torch_npu.npu_convolution(*args, *DEEP),
        randn(1, 2, 4, 5, 6),
        randn(3, 2, 2, 3, 2),
        randn(3),
        oracle=lambda *args: F.conv3d(*args, *DEEP),
        **CLOSE,
    ),
    harness.case(
        "Conv3DTranspose",
        lambda *args: torch_npu.npu_convolution_transpose(*args, (0, 1, 1), (1, 0, 0), (2, 1, 1), (1, 1, 2), 1),
        randn(1, 2, 3, 4, 5),
        randn(2, 3, 2, 3, 2),
        randn(3),
        oracle=lambda *args: F.conv_transpose3d(*args, (2, 1, 1), (0, 1, 1), (1, 0, 0), 1, (1, 1, 2)),
        **CLOSE,
    ),
    harness.case(
        "DepthwiseConv2DBackpropInput DepthwiseConv2DBackpropFilter",
        depthwise_backward,
        randn(2, 3, 4, 10),
        randn(2, 3, 7, 8),
        randn(3, 1, 3, 2),
        oracle=depthwise_gradients,
    ),
)
