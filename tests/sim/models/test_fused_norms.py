import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import call, close, gradients, int8, mx_quantises, quantises, rms, rounds, updated
from tests.sim.models.harness import launches, rand, randn

HALF, BF16, E4M3 = torch.float16, torch.bfloat16, torch.float8_e4m3fn
EPSILON = 0.1


def inverse_rms(x, axes=-1):
    return (x.double().square().mean(axes, keepdim=True) + EPSILON) ** -0.5


def halves(*shapes):
    return [randn(*shape, dtype=HALF) for shape in shapes]


@launches("aclnnRmsNorm aclnnRmsNormGrad aclnnGemmaRmsNorm")
def test_rms_norm():
    x, gamma, grad = randn(2, 3, 8), randn(3, 8), randn(2, 3, 8)
    y, rstd = call("npu_rms_norm", x, gamma, EPSILON)
    close((y, rstd), (rms(x, gamma, EPSILON), inverse_rms(x, (1, 2))))
    close(call("npu_rms_norm_backward", grad, x, gamma, rstd), gradients(lambda *a: rms(*a, EPSILON), grad, x, gamma))
    close(call("npu_gemma_rms_norm", x, gamma, EPSILON), (rms(x, gamma + 1, EPSILON), rstd))


@launches("aclnnAddRmsNorm aclnnAddRmsNormCast aclnnInplaceAddRmsNorm")
def test_add_rms_norm():
    inputs = halves((3, 16), (3, 16), (16,))
    x = inputs[0].double() + inputs[1]
    y = rms(x, inputs[2], EPSILON)
    close(call("npu_add_rms_norm", *inputs, EPSILON), (y, inverse_rms(x), x))
    close(call("npu_add_rms_norm_cast", *inputs, EPSILON), (y, y, inverse_rms(x), x))
    close(updated("npu_add_rms_norm_v2", *inputs, EPSILON)[:2], (y, x))


@launches("aclnnRmsNormQuant aclnnAddRmsNormQuantV2 aclnnAddRmsNormDynamicQuantV2")
def test_quantised_results():
    x1, x2, gamma, beta, smooth1, smooth2 = halves((3, 32), (3, 32), *[(32,)] * 4)
    scale, offset = torch.tensor([0.05], dtype=HALF), torch.tensor([3], dtype=torch.int8)
    rounds(
        call("npu_rms_norm_quant", x1, gamma, beta, scale, offset, EPSILON),
        (rms(x1, gamma, EPSILON) + beta) / scale + 3,
    )
    x, scales, offsets = x1.double() + x2, rand(32, low=0.02, high=0.1), int8(32).int()
    y = rms(x, gamma, EPSILON) + beta
    results = call("npu_add_rms_norm_quant", x1, x2, gamma, scales, offsets, beta, epsilon=EPSILON)
    rounds(results[0], y / scales + offsets)
    close(results[2], x)
    options = {"smooth_scale1": smooth1, "smooth_scale2": smooth2, "beta": beta, "epsilon": EPSILON}
    y1, y2, total, scale1, scale2 = call("npu_add_rms_norm_dynamic_quant", x1, x2, gamma, **options)
    quantises((y1, scale1), y * smooth1)
    quantises((y2, scale2), y * smooth2)
    close(total, x)


@launches("aclnnAddRmsNormQuant", hide="aclnnAddRmsNormQuantV2")
def test_a_quantised_result_of_version_1():
    (x1, x2, gamma), scales, offsets = halves((3, 32), (3, 32), (32,)), rand(32, low=0.02, high=0.1), int8(32).int()
    results = call("npu_add_rms_norm_quant", x1, x2, gamma, scales, offsets, epsilon=EPSILON)
    rounds(results[0], rms(x1.double() + x2, gamma, EPSILON) / scales + offsets)


@launches(
    "aclnnRmsNormQuantV3 aclnnRmsNormGradQuant aclnnRmsNormDynamicMxQuant aclnnAddRmsNormDynamicMxQuant", soc="950"
)
def test_quantised_results_on_the_950():
    x1, x2, gamma, beta = halves((3, 64), (3, 64), (64,), (64,))
    scale, options = torch.tensor([20.0]), {"beta": beta, "epsilon": EPSILON}
    y = rms(x1, gamma, EPSILON) + beta
    rounds(call("npu_rms_norm_quant_v2", x1, gamma, scale, offset=scale / 4, div_mode=False, **options)[0], y * 20 + 5)
    mx_quantises(call("npu_rms_norm_dynamic_mx_quant", x1, gamma, dst_type=E4M3, **options), y.half())
    results = call("npu_add_rms_norm_dynamic_mx_quant", x1, x2, gamma, dst_type=E4M3, **options)
    mx_quantises(results[::2], (rms(x1.double() + x2, gamma, EPSILON) + beta).half())
    dx, dgamma = call("_npu_rms_norm_backward_quant", x2, x1, inverse_rms(x1).float(), gamma, 1 / scale)
    expected = gradients(lambda *a: rms(*a, EPSILON), x2, x1, gamma)
    rounds(dx, expected[0] * 20)
    close(dgamma, expected[1])


@launches("aclnnAddLayerNorm aclnnAddLayerNormGrad aclnnDeepNorm aclnnDeepNormGrad")
def test_layer_norms():
    def oracle(alpha):
        return lambda x1, x2, gamma, beta: F.layer_norm(alpha * x1 + x2, [8], gamma, beta, EPSILON)

    x1, x2, grad, sum_grad, gamma, beta = *randn(4, 3, 8), *randn(2, 8)
    y, mean, rstd, x = call("npu_add_layer_norm", x1, x2, gamma, beta, EPSILON, True)
    close((y, mean, x), (oracle(1)(x1, x2, gamma, beta), (x1 + x2).mean(1, keepdim=True), x1 + x2))
    dx, _, dgamma, dbeta = gradients(oracle(1), grad, x1, x2, gamma, beta)
    results = call("npu_add_layer_norm_backward", grad, x1, x2, rstd, mean, gamma, sum_grad)
    close(results, (dx + sum_grad, dx + sum_grad, dgamma, dbeta))
    mean, rstd, y = call("npu_deep_norm", x1, x2, beta, gamma, 0.3, EPSILON)
    close(y, oracle(0.3)(x1, x2, gamma, beta))
    dx, dgx, dgamma, dbeta = gradients(oracle(0.3), grad, x1, x2, gamma, beta)
    close(call("npu_deep_norm_backward", grad, x1, x2, gamma, mean, rstd, 0.3), (dx, dgx, dbeta, dgamma))


@launches("aclnnGroupNormSilu aclnnGroupNormSwish aclnnGroupNormSwishGrad")
@pytest.mark.parametrize("shape", [(2, 6, 3, 4), (3, 6)])
def test_group_norms(shape):
    def oracle(x, gamma, beta, slope=1.5):
        y = F.group_norm(x, 2, gamma, beta, EPSILON)
        return y / (1 + (-slope * y).exp())

    x, grad, gamma, beta = *randn(2, *shape), *randn(2, 6)
    variance, mean = torch.var_mean(x.view(len(x), 2, -1), -1, correction=0)
    statistics = mean, (variance + EPSILON).rsqrt()
    close(call("npu_group_norm_silu", x, gamma, beta, 2, EPSILON), (oracle(x, gamma, beta, 1), *statistics))
    close(call("npu_group_norm_swish", x, 2, gamma, beta, EPSILON, 1.5), (oracle(x, gamma, beta), *statistics))
    results = call("npu_group_norm_swish_grad", grad, x, 2, gamma, beta, *statistics, [True] * 3, 1.5)
    close(results, gradients(oracle, grad, x, gamma, beta))
