import torch
import torch.nn.functional as F

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import randint, randn, table, torch_npu
from tests.sim.models.test_rotary_and_caches import with_runs

CLOSE = {"grad": True, "rtol": 1e-4, "atol": 1e-4}
MASK = randn(2, 1, 32, 32) > 0.5


def rows():
    return randn(2, 3, 8)


def rotated(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def quantized_convolution(x, weight, scale, bias):
    packed = scale.view(torch.int32).long()
    return torch_npu.npu_quant_conv2d(x, weight, packed, (2, 1), (1, 0), (1, 2), 1, 0, "rint", torch.float16, bias)


def scaled_convolution(x, weight, scale, bias):
    return (F.conv2d(x.float(), weight.float(), bias.float(), (2, 1), (1, 0), (1, 2)) * scale[:, None, None]).half()


test_against_torch = table(
    case(
        "RmsNorm RmsNormGrad",
        lambda x, g: torch_npu.npu_rms_norm(x, g, 0.1)[0],
        rows(),
        randn(8),
        oracle=lambda x, g: F.rms_norm(x, (8,), g, 0.1),
        **CLOSE,
    ),
    case(
        "AddRmsNorm",
        lambda x, y, g: torch_npu.npu_add_rms_norm(x, y, g, 0.1)[::2],
        rows(),
        rows(),
        randn(8),
        oracle=lambda x, y, g: (F.rms_norm(x + y, (8,), g, 0.1), x + y),
    ),
    case(
        "AddLayerNorm AddLayerNormGrad",
        lambda *args: torch_npu.npu_add_layer_norm(*args, 0.1, True)[::3],
        rows(),
        rows(),
        randn(8),
        randn(8),
        oracle=lambda x, y, g, b: (F.layer_norm(x + y, (8,), g, b, 0.1), x + y),
        **CLOSE,
    ),
    case(
        "DeepNorm DeepNormGrad",
        lambda *args: torch_npu.npu_deep_norm(*args, 0.3, 0.1)[2],
        rows(),
        rows(),
        randn(8),
        randn(8),
        oracle=lambda x, y, b, g: F.layer_norm(0.3 * x + y, (8,), g, b, 0.1),
        **CLOSE,
    ),
    case(
        "RotaryMul RotaryMulGrad",
        lambda *args: torch_npu.npu_rotary_mul(*args),
        randn(2, 3, 2, 64),
        randn(1, 3, 1, 64),
        randn(1, 3, 1, 64),
        oracle=rotated,
        **CLOSE,
    ),
    harness.case(
        "ScaledMaskedSoftmax ScaledMaskedSoftmaxGrad",
        lambda x: torch_npu.npu_scaled_masked_softmax(x, MASK.npu(), 0.5),
        randn(2, 2, 32, 32),
        oracle=lambda x: (x / 2).masked_fill(MASK, -torch.inf).softmax(-1),
        **CLOSE,
    ),
    harness.case(
        "QuantConv2D",
        quantized_convolution,
        randint(-9, 9, 1, 2, 5, 6, dtype=torch.int8),
        randint(-9, 9, 3, 2, 2, 2, dtype=torch.int8),
        torch.tensor([0.5, 0.25, 3]),
        randint(-9, 9, 3, dtype=torch.int32),
        oracle=scaled_convolution,
    ),
)


test_quantizing = table(
    case(
        "Quantize",
        lambda x, scales, zeros: torch_npu.npu_quantize(x, scales, zeros, torch.qint8, 1),
        20 * randn(2, 3, 4),
        torch.tensor([0.1, 0.5, 2.0]),
        torch.tensor([3, 0, -5], dtype=torch.int32),
        oracle=lambda x, scales, zeros: torch.quantize_per_channel(x, scales, zeros, 1, torch.qint8).int_repr(),
    ),
    case(
        "Scatter",
        lambda data, starts, updates: torch_npu.scatter_update(data, starts, updates, -2),
        randn(2, 3, 6, 8),
        torch.tensor([4, 1]),
        randn(2, 3, 2, 8),
        oracle=lambda data, starts, updates: with_runs(data, updates, starts.tolist()),
    ),
)
