import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import call, close, equal, float4, int8, mx_factors, nz, pack_int4, packed_scale, rounds
from tests.sim.models.harness import launches, rand, randint, randn, torch_npu

V5 = "aclnnQuantMatmulV5"
HALF, BF16, E4M3 = torch.float16, torch.bfloat16, torch.float8_e4m3fn


def product(x, weight):
    return x.double() @ weight.double()


def exponents(*shape):
    return randint(124, 130, *shape, dtype=torch.uint8)


def mx_options():
    return {"scale_dtype": torch_npu.float8_e8m0fnu, "pertoken_scale_dtype": torch_npu.float8_e8m0fnu}


def check_int8_result():
    x, weight, bias = int8(2, 3, 32), int8(32, 16), randint(-50, 50, 16, dtype=torch.int32)
    scale, offset = randint(1, 64, 16) / 128, randint(-9, 9, 16).float()
    rounds(
        call("npu_quant_matmul", x, weight, scale, offset=offset, bias=bias),
        (product(x, weight) + bias) * scale + offset,
    )


@launches(f"{V5} aclnnTransQuantParamV2", hide="aclnnTransQuantParamV3")
def test_an_int8_result():
    check_int8_result()


@launches(V5, soc="310P")
def test_an_int8_result_on_the_310p():
    check_int8_result()


@launches("aclnnTransQuantParamV3")
def test_the_bits_of_a_packed_scale():
    scale, offset = torch.tensor([1 + 3 / 4096, -2.0]), torch.tensor([-300.0, 2.5])
    flags = [1 << 46 | 0x100 << 37, 1 << 46 | 2 << 37]
    equal(call("npu_trans_quant_param", scale, offset), [flags[0] | 0x3F800000, flags[1] | 0xC0000000])
    equal(call("npu_trans_quant_param", scale, offset, 1), [flags[0] | 0x3F802000, flags[1] | 0xC0000000])


@launches(f"{V5} aclnnQuantMatmulWeightNz")
def test_scales_for_tokens_and_a_float_bias():
    x, weight, scale, tokens, bias = int8(5, 32), int8(32, 32), rand(32), rand(5), randn(32) * 20
    for stored in (weight, nz(weight)):
        out = call("npu_quant_matmul", x, stored, scale, pertoken_scale=tokens, bias=bias, output_dtype=BF16)
        close(out, product(x, weight) * scale * tokens[:, None] + bias)
    equal(call("npu_quant_matmul", x, weight, scale, output_dtype=torch.int32), product(x, weight))


@launches(V5)
def test_int4_operands():
    x, weight, scale = int8(5, 32), int8(32, 16), randint(1, 64, 16) / 128
    for stored in (pack_int4(weight), pack_int4(weight.T).npu().T):
        close(call("npu_quant_matmul", pack_int4(x), stored, scale, output_dtype=HALF), product(x, weight) * scale)


@launches(V5)
def test_int8_by_int4_with_scales_for_groups():
    x, weight, scale, tokens = int8(3, 512, high=100), int8(512, 16), rand(2, 16, high=0.1), rand(3, 1)
    scaled = weight * scale.repeat_interleave(256, 0)
    options = {"offset": 8 * scaled.sum(0), "pertoken_scale": tokens, "group_sizes": [0, 0, 256], "output_dtype": HALF}
    close(call("npu_quant_matmul", x, pack_int4(weight), packed_scale(scale), **options), product(x, scaled) * tokens)


@launches(V5, soc="950")
def test_float8_with_scales_for_blocks():
    x, weight, left, right = randn(3, 200, dtype=E4M3), randn(200, 130, dtype=E4M3), rand(3, 2), rand(2, 2)
    out = call("npu_quant_matmul", x, weight, right, pertoken_scale=left, group_sizes=[1, 128, 128], output_dtype=HALF)
    blocks = torch.kron(right, torch.ones(128, 128))[:200, :130]
    close(out, product(x.float() * left.repeat_interleave(128, 1)[:, :200], weight.float() * blocks))


@launches(f"{V5} aclnnQuantBatchMatmulInplaceAdd", soc="950")
def test_mx_scales():
    x, weight, left, right = (
        randn(3, 128, dtype=E4M3),
        randn(128, 8, dtype=E4M3),
        exponents(3, 2, 2),
        exponents(2, 8, 2),
    )
    expected = product(x.double() * mx_factors(left, 128), weight.double() * mx_factors(right.transpose(0, 1), 128).T)
    options = {"pertoken_scale": left, "group_sizes": [1, 1, 32], "output_dtype": torch.float32}
    close(call("npu_quant_matmul", x, weight, right, **options, **mx_options()), expected)
    before, e8m0 = randn(3, 8), torch_npu.float8_e8m0fnu
    options = {"x1_scale": left, "group_sizes": [1, 1, 32], "x1_scale_dtype": e8m0, "x2_scale_dtype": e8m0}
    close(call("npu_add_quant_matmul", before, x, weight, right, **options), before + expected)


@launches("aclnnDualLevelQuantMatmulWeightNz", soc="950")
def test_two_levels_of_scales():
    x, weight = (randint(0, 256, rows, 512, dtype=torch.uint8) for rows in (3, 16))
    coarse, fine, bias = (rand(3, 2), rand(2, 16)), (exponents(3, 16, 2), exponents(16, 16, 2)), randn(16) * 50
    left = float4(x) * mx_factors(fine[0], 1024) * coarse[0].repeat_interleave(512, 1)
    right = (float4(weight) * mx_factors(fine[1], 1024)).T * coarse[1].repeat_interleave(512, 0)
    close(call("npu_dual_level_quant_matmul", x, nz(weight), *coarse, *fine, bias=bias), left @ right + bias)


@launches("aclnnQuantMatmulReduceSumWeightNz")
def test_summing_over_the_batch():
    x, weight, tokens, scale = int8(2, 3, 32), int8(2, 32, 32), rand(2, 3), rand(32, dtype=BF16)
    out = call("npu_quant_matmul_reduce_sum", x, nz(weight), x1_scale=tokens, x2_scale=scale)
    close(out, (product(x, weight) * tokens[..., None] * scale).sum(0))


@launches("aclnnFusedQuantMatmul aclnnFusedQuantMatmulWeightNz")
def test_with_gelu():
    x, weight, tokens, scale, bias = int8(3, 32), int8(32, 32), rand(3, high=0.1), rand(32, high=0.3), randn(32)
    expected = F.gelu(product(x, weight) * tokens[:, None] * scale + bias)
    for stored in (weight, nz(weight)):
        close(call("npu_quant_matmul_gelu", x, stored, tokens, scale, bias=bias), expected)


def check_weight_quant(store, **options):
    x, weight, bias = randn(3, 64, dtype=HALF), int8(64, 128), randn(128, dtype=HALF)
    scale, offset = rand(2, 128, dtype=HALF), randn(2, 128, dtype=HALF)
    out = call("npu_weight_quant_batchmatmul", x, store(weight), scale, offset, None, None, bias, 32, **options)
    close(
        out, product(x, (weight.view(2, 32, 128) + offset[:, None].double()).mul(scale[:, None]).flatten(0, 1)) + bias
    )


@launches("aclnnWeightQuantBatchMatmulV2 aclnnWeightQuantBatchMatmulV3")
def test_quantised_weights():
    check_weight_quant(lambda weight: weight)
    check_weight_quant(pack_int4, inner_precise=1)
    check_weight_quant(lambda weight: torch_npu.npu_convert_weight_to_int4pack(nz(weight.int())))
    check_weight_quant(lambda weight: torch_npu.npu_convert_weight_to_int4pack(nz(weight.T.contiguous().int())).T)


@launches("aclnnWeightQuantBatchMatmulNz", soc="950")
def test_quantised_nz_weights_on_the_950():
    check_weight_quant(nz)


@launches("aclnnWeightQuantBatchMatmulV2")
def test_quantised_weights_and_result():
    x, weight, scale = randn(3, 32, dtype=HALF), int8(32, 8), randint(1, 9, 8).half() / 8
    out_scale, out_offset = randint(1, 9, 8) / 4, randint(-9, 9, 8).float()
    out = call("npu_weight_quant_batchmatmul", x, weight, scale, None, out_scale, out_offset)
    rounds(out, product(x, weight * scale) * out_scale + out_offset)


@launches("aclnnQuantMatmulDequant aclnnQuantGroupedMatmulDequant aclnnQuantGroupedMatmulDequantWeightNZ", soc="310P")
def test_quantising_x_first():
    x, weight, scale, smooth = randn(5, 32, dtype=HALF), int8(2, 32, 32), rand(2, 32), rand(32, dtype=HALF)
    steps = (x.double() * smooth).abs().amax(1, keepdim=True) / 127
    each = product((x.double() * smooth / steps).round() * steps, weight.mT) * scale[:, None]
    close(call("npu_quant_matmul_dequant", x, weight[0], scale[0], smooth_scale=smooth), each[0])
    for stored in (weight, nz(weight)):
        out = call("npu_quant_grouped_matmul_dequant", x, stored, scale, torch.tensor([2, 5]), smooth_scale=smooth)
        close(out, torch.cat([each[0, :2], each[1, 2:]]))


@launches("aclnnFusedMatmul", soc="950")
@pytest.mark.parametrize("operation", ["add", "mul", "relu"])
def test_fused_matmul(operation):
    x, weight, other = randn(3, 8, dtype=HALF), randn(8, 4, dtype=HALF), randn(3, 4, dtype=HALF)
    others = [] if operation == "relu" else [other]
    out = call("npu_fused_matmul", x, weight, x3=others[0] if others else None, fused_op_type=operation)
    close(out, getattr(torch, operation)(product(x, weight), *others))


@launches("aclnnTransposeBatchMatMul aclnnTransposeBatchMatMulWeightNz")
def test_transposed_batches():
    x, weight = randn(3, 4, 128, dtype=HALF), randn(4, 128, 128, dtype=HALF)
    expected = torch.einsum("mbk,bkn->mbn", x.double(), weight.double())
    perms, scale = {"perm_x1": [1, 0, 2], "perm_x2": [0, 1, 2], "perm_y": [1, 0, 2]}, rand(512, high=3)
    close(call("npu_transpose_batchmatmul", x, nz(weight), **perms), expected)
    close(
        call("npu_transpose_batchmatmul", x, weight, batch_split_factor=2, **perms),
        torch.stack(expected.flatten(1).chunk(2, 1)),
    )
    rounds(
        call("npu_transpose_batchmatmul", x, weight, scale=packed_scale(scale), **perms),
        expected.reshape(3, 1, 512) * scale,
    )


@launches("aclnnTransposeQuantBatchMatMul aclnnTransposeQuantBatchMatMulWeightNz", soc="950")
def test_transposed_quantised_batches():
    x, weight, left, right = randn(3, 2, 512, dtype=E4M3), randn(2, 512, 128, dtype=E4M3), rand(3), rand(128)
    expected = torch.einsum("mbk,bkn,m,n->mbn", x.double(), weight.double(), left.double(), right.double())
    options = {"x1_scale": left, "x2_scale": right, "perm_x1": [1, 0, 2], "perm_x2": [0, 1, 2], "perm_y": [1, 0, 2]}
    for stored in (weight, nz(weight)):
        close(call("npu_transpose_quant_batchmatmul", x, stored, HALF, **options), expected)


@launches("aclnnQuantConvolution", soc="950")
def test_quantised_convolution():
    x, weight, bias, scale = int8(1, 4, 6, 7), int8(3, 4, 3, 3), randint(-99, 99, 3, dtype=torch.int32), rand(3)
    out = call("npu_quant_conv2d", x, weight, packed_scale(scale), [2, 1], [1, 0], [1, 2], 1, 0, "rint", HALF, bias)
    close(out, F.conv2d(x.double(), weight.double(), bias.double(), (2, 1), (1, 0), (1, 2)) * scale.view(3, 1, 1))


@launches("aclnnAddLora")
def test_lora():
    y, x, up, down = (randn(*shape, dtype=HALF) for shape in ((3, 48), (3, 32), (2, 2, 16, 16), (2, 2, 16, 32)))
    chosen, expected = torch.tensor([1, 0, 1], dtype=torch.int32), y.double()
    expected[:, 16:32] += 0.1 * torch.einsum(
        "bor,bri,bi->bo", up[chosen, 1].double(), down[chosen, 1].double(), x.double()
    )
    close(call("npu_batch_gather_matmul", y, x, up, chosen, down, 1, 0.1, 16, 16), expected)


@launches("aclnnFFNV2")
def test_ffn_with_experts():
    x, first, second = randn(5, 16, dtype=HALF), randn(2, 16, 32, dtype=HALF), randn(2, 16, 16, dtype=HALF)
    biases, expert = (randn(2, 32, dtype=HALF), randn(2, 16, dtype=HALF)), torch.tensor([0, 0, 1, 1, 1])
    gate, linear = (product(x[:, None], first[expert])[:, 0] + biases[0][expert]).chunk(2, -1)
    expected = product((F.silu(gate) * linear)[:, None], second[expert])[:, 0] + biases[1][expert]
    for tokens in ({"expert_tokens": [2, 3]}, {"expert_tokens_index": [2, 5]}):
        close(call("npu_ffn", x, first, second, "swiglu", bias1=biases[0], bias2=biases[1], **tokens), expected)


@launches("aclnnFFNV2")
def test_ffn_quantised():
    x, first, second, scales = int8(5, 16), int8(16, 32), int8(32, 16), (randint(1, 9, 32) / 64, rand(16))
    hidden = ((product(x, first) * scales[0]).relu() * 2 + 3).round()
    options = {
        "deq_scale1": scales[0],
        "deq_scale2": scales[1],
        "scale": torch.tensor([2.0]),
        "offset": torch.tensor([3.0]),
    }
    close(call("npu_ffn", x, first, second, "relu", **options), product(hidden, second) * scales[1])
