import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import (
    call,
    close,
    equal,
    float4,
    int8,
    mx_factors,
    mx_quantises,
    pack_int4,
    quantises,
    rounds,
    unpack_int4,
)
from tests.sim.models.harness import launches, rand, randint, randn, torch_npu

HALF, BF16, E4M3 = torch.float16, torch.bfloat16, torch.float8_e4m3fn


def columns(results):
    """Results along the last axis but one, as if they were along the last."""
    return results[0].mT, results[1].transpose(-2, -3)


@launches("aclnnQuantize aclnnAscendQuantV3")
def test_static():
    x, scale, offset = randn(3, 16) * 9, rand(3, low=0.1), randint(-5, 5, 3, dtype=torch.int32)
    rounds(call("npu_quantize", x, scale, offset, torch.qint8, 0), x / scale[:, None] + offset[:, None])
    expected = x * scale[:, None] + offset[:, None]
    rounds(call("npu_quantize", x, scale, offset.float(), torch.qint8, -2, False), expected)
    rounds(unpack_int4(call("npu_quantize", x, scale[:1], None, torch.quint4x2, -1, False)), x * scale[0], 7)


@launches("aclnnAscendQuant", hide="aclnnAscendQuantV3")
def test_a_tie_rounds_to_even():
    x = torch.tensor([[1.0, 3, -5, 900]])
    equal(
        call("npu_quantize", x, torch.full((4,), 0.5), torch.tensor([0.0, 0, 1, 0]), torch.qint8, -1, False),
        [[0, 2, -2, 127]],
    )


@launches("aclnnAscendAntiQuant aclnnDequantBias")
def test_dequantising():
    x, scale, offset, rows = int8(3, 16), rand(16), randn(16), rand(3)
    close(call("npu_anti_quant", x, scale, offset=offset), (x + offset) * scale)
    close(call("npu_anti_quant", pack_int4(x), scale, src_dtype=torch.quint4x2), x * scale)
    close(call("npu_dequant_bias", x.int(), scale, rows, offset), x * scale * rows[:, None] + offset)
    close(call("npu_dequant_bias", x.int(), scale, rows, x[0].int()), (x + x[0]) * scale * rows[:, None])


@launches("aclnnGroupQuant")
def test_a_scale_for_each_group():
    x, scale = randn(5, 8), rand(2, 8, high=50)
    out = call(
        "npu_group_quant",
        x,
        scale,
        torch.tensor([2, 5], dtype=torch.int32),
        offset=torch.tensor([3.0]),
        dst_dtype=torch.int8,
    )
    rounds(out, x * scale[[0, 0, 1, 1, 1]] + 3)


@launches("aclnnDynamicQuantV2")
def test_dynamic():
    x, smooth, ends = randn(5, 16, dtype=HALF), rand(2, 16, dtype=HALF), torch.tensor([2, 5], dtype=torch.int32)
    quantises(
        call("npu_dynamic_quant", x, smooth_scales=smooth, group_index=ends), x.double() * smooth[[0, 0, 1, 1, 1]]
    )
    quantises(call("npu_dynamic_quant", x, dst_type=torch.quint4x2), x, 7)
    y, scale, offset = call("npu_dynamic_quant_asymmetric", x)
    assert (y.amin(1) == -128).all() and (y.amax(1) == 127).all()
    rounds(y, x / scale[:, None] + offset[:, None])


@launches("aclnnDynamicQuant", hide="aclnnDynamicQuantV2 aclnnDynamicQuantV3 aclnnDynamicQuantV4")
def test_dynamic_of_version_1():
    x, smooth = randn(2, 3, 16, dtype=HALF), rand(16, dtype=HALF)
    quantises(call("npu_dynamic_quant", x, smooth_scales=smooth), x.double() * smooth)


@launches("aclnnDynamicQuantV3", soc="950", hide="aclnnDynamicQuantV4 aclnnDynamicMxQuantV3")
def test_dynamic_by_channel():
    x = randn(2, 5, 16, dtype=HALF)
    y, scale = call("npu_dynamic_quant", x, quant_mode="perchannel")
    quantises((y.mT, scale), x.mT)


@launches("aclnnDynamicQuantV4", soc="950")
def test_hifloat8_codes():
    """One value for each width of exponent, a tie, and one that is denormal."""
    x = torch.tensor([[15, 1, -1.0625, 0.5, 2, 0.25, 2**-4, 2**-8, 2**-22, 0]], dtype=BF16)
    y, scale = call("npu_dynamic_quant", x, dst_type=torch_npu.hifloat8, quant_mode="pertensor", dst_type_max=15.0)
    equal(scale.flatten(), [1.0])
    equal(
        y,
        [
            [
                0b0_01_01_111,
                0b0_0001_000,
                0b1_0001_001,
                0b0_001_1_000,
                0b0_001_0_000,
                0b0_01_10_000,
                0b0_10_100_00,
                0b0_11_1000_0,
                1,
                0,
            ]
        ],
    )


@launches("aclnnQuantMax aclnnGroupedQuantMax", soc="950")
def test_with_the_largest_magnitude():
    x, scale = randn(5, 8), torch.tensor([3.0, 20.0])
    y, peak = call("npu_quant_max", x, scale[:1], dst_dtype=E4M3)
    close((y.float(), peak[0]), ((x * 3).to(E4M3), x.abs().max()))
    y, peaks = call("npu_quant_max", x, scale, dst_dtype=E4M3, group_list=torch.tensor([2, 5]))
    close((y.float(), *peaks), ((x * scale[[0, 0, 1, 1, 1], None]).to(E4M3), x[:2].abs().max(), x[2:].abs().max()))


@launches("aclnnGeluQuant")
def test_after_gelu():
    x, scale, offset = randn(3, 16), rand(16, high=50), randn(16)
    quantises(call("npu_gelu_quant", x, input_scale=scale), F.gelu(x) * scale)
    y, _ = call("npu_gelu_quant", x, input_scale=scale, input_offset=offset, approximate="tanh", quant_mode="static")
    rounds(y, F.gelu(x, approximate="tanh") * scale + offset)


def kronecker_operands():
    x, left, right = (int8(*shape, high=3).half() for shape in ((3, 4, 16), (4, 4), (16, 16)))
    return (x, left, right), x.flatten(1).double() @ torch.kron(left.T.contiguous(), right).double()


@launches("aclnnFlatQuant aclnnRotateQuant")
def test_after_a_transform():
    operands, expected = kronecker_operands()
    y, scale = call("npu_kronecker_quant", *operands, 0.5)
    close(scale, expected.abs().amax(1) / 14)
    rounds(unpack_int4(y).flatten(1), expected / scale[:, None], 7)
    x, rotation = int8(3, 128).half(), int8(16, 16).half()
    quantises(
        call("npu_rotate_quant", x, rotation, dst_dtype=torch.int8),
        x.double() @ torch.block_diag(*[rotation.double()] * 8),
    )


@launches("aclnnFlatQuantV2", soc="950")
def test_float4_after_a_transform():
    operands, expected = kronecker_operands()
    y, scale = call("npu_kronecker_quant", *operands, 1.0, torch_npu.float4_e2m1fn_x2, 8.0)
    factors = mx_factors(scale, 64)
    equal(factors[:, ::32], 2 ** (expected.abs().view(3, 2, 32).amax(-1) / 8).log2().ceil())
    assert (float4(y) - (expected / factors).clamp(-6, 6)).abs().max() <= 1


@launches("", soc="950")
@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("rint", [6, 0, 1, -2, 4, -1]), ("round", [6, 0.5, 1, -3, 6, -1.5]), ("floor", [6, 0, 0.5, -3, 4, -1.5])],
)
def test_float4_roundings(rounding, expected):
    x = torch.tensor([[7, 0.25, 0.75, -2.5, 5, -1.25]], dtype=BF16) * 4
    y, scale = call("npu_dynamic_mx_quant", x, round_mode=rounding)
    equal(float4(y), [expected])
    equal(scale, [[[129, 0]]])


def check_mx(**options):
    x = randn(64, 96, dtype=BF16)
    mx_quantises(call("npu_dynamic_mx_quant", x, dst_type=E4M3), x)
    mx_quantises(
        columns(call("npu_dynamic_mx_quant", x, axis=0, dst_type=E4M3, scale_alg=1, **options)), x.T, ceiling=True
    )
    results = call("npu_dynamic_mx_quant_with_dual_axis", x, dst_type=E4M3)
    mx_quantises(results[:2], x)
    mx_quantises(columns(results[2:]), x.T)


@launches("aclnnGroupedDynamicMxQuantV2", soc="950")
def test_mx_groups():
    x, ends = randn(96, 8, dtype=BF16), torch.tensor([32, 96], dtype=torch.int32)
    y, scale = call("npu_grouped_dynamic_mx_quant", x, ends, dst_type=E4M3)
    mx_quantises(columns((y[:32], scale[:1])), x[:32].T)
    mx_quantises(columns((y[32:], scale[1:2])), x[32:].T)


NEWER = "aclnnDynamicMxQuantV2 aclnnDynamicMxQuantV3 aclnnDynamicMxQuantWithDualAxisV2"
NEWER_BLOCKS = "aclnnDynamicBlockQuantV2 aclnnGroupedDynamicBlockQuantV2"


@launches("aclnnDynamicMxQuantV3 aclnnDynamicMxQuantWithDualAxisV2", soc="950")
def test_mx():
    check_mx(max_low_bound=1e-9)


@launches("aclnnDynamicMxQuantV2", soc="950", hide="aclnnDynamicQuantV4 aclnnDynamicMxQuantV3")
def test_mx_of_version_2():
    check_mx()


@launches(
    "aclnnDynamicMxQuant aclnnDynamicMxQuantWithDualAxis",
    soc="950",
    hide=f"{NEWER} {NEWER_BLOCKS}",
)
def test_mx_of_version_1():
    check_mx()


@launches("aclnnAntiMxQuant aclnnDynamicBlockMxQuant aclnnDynamicDualLevelMxQuant", soc="950")
def test_other_mx_kernels():
    x = randn(64, 64, dtype=BF16) * torch.tensor([1, 8], dtype=BF16).repeat_interleave(32)
    y, by_row, by_column = call("npu_dynamic_block_mx_quant", x, dst_type=E4M3)
    peaks = F.max_pool2d(x[None].double().abs(), 32)[0]
    factors = torch.kron(2 ** (peaks.log2().floor() - 8), torch.ones(32, 32))
    equal(mx_factors(by_row, 64), factors)
    equal(mx_factors(by_column.transpose(0, 1), 64).T, factors)
    equal(y.float(), (x / factors).clamp(-448, 448).to(E4M3).float())
    close(call("npu_anti_mx_quant", y, by_row, dst_type=torch.float32, src_type=E4M3), y.double() * factors)
    x = randn(2, 1024, dtype=BF16)
    y, coarse, fine = call("npu_dynamic_dual_level_mx_quant", x)
    close(coarse, x.float().abs().view(2, 2, 512).amax(-1) / 6)
    close(float4(y) * mx_factors(fine, 1024) * coarse.repeat_interleave(512, 1), x, 0.2)


def check_blocks():
    x = randn(5, 200, dtype=HALF)
    y, scale = call("npu_dynamic_block_quant", x)
    quantises((y[:, :128], scale[:, 0]), x[:, :128])
    quantises((y[:, 128:], scale[:, 1]), x[:, 128:])
    y, scale = call(
        "npu_grouped_dynamic_block_quant", x, torch.tensor([2, 5], dtype=torch.int32), dst_type=E4M3, row_block_size=128
    )
    close(scale[:2, 0], torch.stack([x[:2, :128].abs().max(), x[2:, :128].abs().max()]).float() / 448)
    equal(y[2:, 128:].float(), (x[2:, 128:].float() / scale[1, 1]).to(E4M3).float())


@launches(NEWER_BLOCKS, soc="950")
def test_blocks():
    check_blocks()


@launches("aclnnDynamicBlockQuant aclnnGroupedDynamicBlockQuant", soc="950", hide=f"{NEWER} {NEWER_BLOCKS}")
def test_blocks_of_version_1():
    check_blocks()
