import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import (
    call,
    close,
    equal,
    gradients,
    int8,
    mx_quantises,
    quantises,
    rounds,
    swiglu,
    unpack_int4,
)
from tests.sim.models.harness import launches, rand, randint, randn, torch_npu

HALF, BF16, E4M3 = torch.float16, torch.bfloat16, torch.float8_e4m3fn
GROUP = [0, 0, 1, 1, 1]


def clipped(gate, linear, limit=1.5, alpha=1.2, bias=0.5):
    gate = gate.double().clamp(max=limit)
    return gate / (1 + (-alpha * gate).exp()) * (linear.clamp(-limit, limit).double() + bias)


@launches("aclnnSwiGlu aclnnSwiGluGrad")
def test_swiglu():
    x, grad = randn(2, 6, 3), randn(2, 3, 3)
    close(call("npu_swiglu", x, 1), swiglu(x.mT).mT)
    close([call("npu_swiglu_backward", grad, x, 1)], gradients(lambda x: swiglu(x.mT).mT, grad, x))


@launches("aclnnGeGluV3 aclnnGeGluV3Backward aclnnGeluMul")
@pytest.mark.parametrize(("form", "left"), [("none", True), ("tanh", False)])
def test_geglu(form, left):
    def oracle(x):
        gate, linear = x.chunk(2, -1) if left else x.chunk(2, -1)[::-1]
        return F.gelu(gate, approximate=form) * linear

    x, grad, options = randn(3, 8), randn(3, 4), (-1, int(form == "tanh"), left)
    y, gelu = call("npu_geglu", x, *options)
    close(y, oracle(x))
    close([call("npu_geglu_grad", grad, x, gelu, *options)], gradients(oracle, grad, x))
    close(call("npu_gelu_mul", x if left else x.roll(4, -1), approximate=form), oracle(x))


@launches("aclnnClippedSwiglu")
def test_clipped():
    x, options = randn(5, 8) * 2, {"alpha": 1.2, "limit": 1.5, "bias": 0.5}
    close(call("npu_clipped_swiglu", x, **options), clipped(x[:, ::2], x[:, 1::2]))
    y = call("npu_clipped_swiglu", x, group_index=torch.tensor([1, 2]), interleaved=False, **options)
    close(y[:3], clipped(x[:3, :4], x[:3, 4:]))
    assert y[3:].isnan().all()


@launches("aclnnSwiGluQuantV2")
def test_swiglu_quant():
    x, smooth, offsets, ends = randn(5, 32), rand(2, 16, high=40), randn(2, 16), torch.tensor([2, 5], dtype=torch.int32)
    options = {"smooth_scales": smooth, "group_index": ends}
    y, _ = call("npu_swiglu_quant", x, offsets=offsets, activate_left=True, **options)
    rounds(y, swiglu(x) * smooth[GROUP] + offsets[GROUP])
    y, multiplier = call("npu_swiglu_quant", x, quant_mode=1, dst_type=torch.quint4x2, **options)
    assert unpack_int4(y).abs().amax(1).tolist() == [7] * 5
    quantises((y, 1 / multiplier), swiglu(x.roll(16, -1)) * smooth[GROUP], 7)


@launches("aclnnDequantSwigluQuantV2")
def test_dequantising_first():
    x, weight, tokens, smooth = int8(5, 128, high=99).int(), rand(2, 128, high=0.1), rand(5, 1), rand(2, 64)
    values = x * weight[GROUP] * tokens
    options = {"weight_scale": weight, "activation_scale": tokens, "quant_scale": smooth, "quant_mode": 1}
    options |= {"group_index": torch.tensor([2, 3]), "clamp_limit": 1.5, "glu_alpha": 1.2, "glu_bias": 0.5}
    quantises(call("npu_dequant_swiglu_quant", x, **options), swiglu(values.roll(64, -1)) * smooth[GROUP])
    quantises(
        call("npu_dequant_swiglu_quant", x, swiglu_mode=1, **options),
        clipped(values[:, ::2], values[:, 1::2]) * smooth[GROUP],
    )


@launches("aclnnDequantSwigluQuant", hide="aclnnDequantSwigluQuantV2")
def test_dequantising_first_with_a_static_scale():
    x, weight, tokens, bias = (
        int8(5, 128, high=99).int(),
        rand(1, 128, high=0.1),
        rand(5, 1),
        randint(-9, 9, 128, dtype=torch.int32),
    )
    options = {"quant_scale": torch.tensor([0.25]), "quant_offset": torch.tensor([3.0]), "activate_left": True}
    y, _ = call("npu_dequant_swiglu_quant", x, weight_scale=weight, activation_scale=tokens, bias=bias, **options)
    rounds(y, swiglu((x + bias) * weight * tokens) * 4 + 3)


@launches("aclnnSwigluMxQuant aclnnSwigluMxQuantWithDualAxis aclnnSwigluBackwardMxQuantWithDualAxis", soc="950")
def test_mx_results():
    x, grad = randn(64, 128, dtype=BF16), randn(64, 64, dtype=BF16)
    mx_quantises(call("npu_swiglu_mx_quant", x, activate_left=True, dst_type=E4M3), swiglu(x).to(BF16))
    for results, expected in (
        (call("npu_swiglu_mx_quant_with_dual_axis", x), swiglu(x)),
        (call("_npu_swiglu_backward_mx_quant_with_dual_axis", x, grad), gradients(swiglu, grad, x)[0]),
    ):
        mx_quantises(results[:2], expected.to(BF16), ceiling=True)
        mx_quantises((results[2].T, results[3].transpose(0, 1)), expected.to(BF16).T, ceiling=True)


@launches("aclnnSwigluGroupQuant aclnnSwigluGroupQuantGrad", soc="950")
def test_weighted_and_clamped():
    def oracle(x, weight):
        return clipped(*x.chunk(2, -1), alpha=1, bias=0) * weight

    x, weight, grad = randn(4, 256, dtype=HALF), rand(4, 1), randn(4, 128, dtype=HALF)
    options = {"weight": weight, "clamp_limit": 1.5}
    groups = {"group_index": torch.tensor([1, 3]), "output_origin": True}
    y, scale, origin = call("npu_swiglu_group_quant", x, quant_mode=3, **groups, **options)
    close(scale, torch.stack([part.abs().max() for part in oracle(x, weight).split([1, 3])]) / 15)
    scaled = (oracle(x, weight) / scale[[0, 1, 1, 1], None]).float()
    equal(y, call("npu_quant_max", scaled, torch.ones(1), round_mode="round", dst_dtype=torch_npu.hifloat8)[0])
    equal(call("npu_swiglu_group_quant", x, quant_mode=2, scale=1 / scale, **groups, **options)[0], y)
    close(
        call("npu_swiglu_group_quant_backward", grad, x, y_origin=origin, **options),
        gradients(oracle, grad, x, weight),
        3e-3,
    )
