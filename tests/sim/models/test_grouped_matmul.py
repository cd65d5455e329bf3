import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import (
    call,
    close,
    int8,
    mx_factors,
    mx_quantises,
    nz,
    pack_int4,
    packed_scale,
    quantises,
    rounds,
    swiglu,
)
from tests.sim.models.harness import launches, rand, randint, randn, torch_npu

V5 = "aclnnGroupedMatmulV5"
HALF, E4M3 = torch.float16, torch.float8_e4m3fn
SIZES, ENDS, EXPERT = torch.tensor([2, 0, 3]), torch.tensor([2, 2, 5]), torch.tensor([0, 0, 2, 2, 2])


def by_row(x, weights):
    return torch.einsum("mk,mkn->mn", x.double(), weights.double()[EXPERT])


def grouped(x, weight, groups=ENDS, **options):
    lists = {name: [value] if isinstance(value, torch.Tensor) else value for name, value in options.items()}
    return call("npu_grouped_matmul", [x], [weight], group_list=groups, **{"split_item": 2, "group_type": 0} | lists)[0]


def check_floats():
    x, weight, bias = randn(5, 16, dtype=HALF), randn(3, 16, 32, dtype=HALF), randn(3, 32, dtype=HALF)
    close(grouped(x, weight, bias=bias), by_row(x, weight) + bias[EXPERT])
    close(grouped(x, weight, SIZES, group_list_type=1), by_row(x, weight))


@launches(V5)
def test_floats():
    check_floats()


@launches("aclnnGroupedMatmulV4", hide=V5)
def test_floats_of_version_4():
    check_floats()


@launches("", soc="310P")
def test_floats_on_the_310p():
    check_floats()


@launches(f"aclnnGroupedMatmul {V5}")
def test_lists():
    xs, weights, biases = [randn(2, 4), randn(3, 4)], [randn(4, 6), randn(4, 6)], [randn(6), randn(6)]
    expected = [x @ weight + bias for x, weight, bias in zip(xs, weights, biases, strict=True)]
    close(call("npu_grouped_matmul", xs, weights, bias=biases, group_type=-1), expected)
    close(call("npu_grouped_matmul", xs, weights, bias=biases, group_type=0, split_item=2), [torch.cat(expected)])
    close(call("npu_grouped_matmul", [torch.cat(xs)], weights, bias=biases, group_list=[2, 5], split_item=1), expected)


@launches(V5)
def test_rows_past_the_last_group_stay_unwritten():
    assert grouped(randn(7, 4), randn(3, 4, 4)).isnan().any(1).tolist() == [False] * 5 + [True] * 2


@launches(f"{V5} aclnnGroupedMatmulWeightNz")
def test_int8():
    x, weight, bias = int8(5, 32), int8(3, 32, 32), randint(-50, 50, 3, 32, dtype=torch.int32)
    scale, tokens = rand(3, 32, high=0.5), rand(5, high=0.1)
    expected = (by_row(x, weight) + bias[EXPERT]) * scale[EXPERT]
    rounds(grouped(x, weight, bias=bias, scale=packed_scale(scale)), expected)
    options = {"bias": bias, "scale": scale, "per_token_scale": tokens, "output_dtype": HALF}
    close(grouped(x, nz(weight), act_type=5, **options), F.silu(expected * tokens[:, None]))
    pairs = torch.tensor([[0, 2], [2, 3], [1, 0]])
    close(grouped(x, weight, pairs, group_list_type=2, **options), expected * tokens[:, None])


@launches(V5)
def test_int4_weights():
    x, weight, scale, offset = (
        randn(5, 64, dtype=HALF),
        int8(3, 64, 16),
        rand(3, 2, 16, dtype=HALF),
        randn(3, 2, 16, dtype=HALF),
    )
    weights = (weight + offset.double().repeat_interleave(32, 1)) * scale.repeat_interleave(32, 1)
    close(grouped(x, pack_int4(weight), antiquant_scale=scale, antiquant_offset=offset), by_row(x, weights))


@launches(f"{V5} aclnnGroupedMatmulAdd")
def test_groups_along_k():
    x, weight, before = randn(5, 4, dtype=HALF), randn(5, 6, dtype=HALF), randn(3, 4, 6)
    expected = torch.einsum("km,kn,kg->gmn", x.double(), weight.double(), F.one_hot(EXPERT).double())
    close(grouped(x.npu().T, weight, group_type=2), expected)
    close(call("npu_grouped_matmul_add", before.view(12, 6), x, weight, ENDS), (before + expected).view(12, 6))


@launches("aclnnGroupedMatmulAddV2 aclnnQuantGroupedMatmulInplaceAdd", soc="950")
def test_accumulating_on_the_950():
    x, weight, before = randn(5, 4, dtype=E4M3), randn(5, 6, dtype=E4M3), randn(3, 4, 6)
    member = F.one_hot(EXPERT).double()
    expected = torch.einsum("km,kn,kg->gmn", x.double(), weight.double(), member)
    close(call("npu_grouped_matmul_add", before, x.half(), weight.half(), SIZES, group_list_type=1), before + expected)
    left, right = (randint(124, 130, 3, size, 2, dtype=torch.uint8) for size in (4, 6))
    factors = 2.0 ** (left[..., :1].double() + right[:, None, :, 0] - 254)
    e8m0 = torch_npu.float8_e8m0fnu
    options = {"x1_scale": left.npu().transpose(0, 1), "x1_scale_dtype": e8m0, "x2_scale_dtype": e8m0}
    close(call("npu_add_quant_gmm", before, x.npu().T, weight, right, ENDS, **options), before + expected * factors)


def check_finalizing(weight, stored, scale, **options):
    x, tokens, logit, shared = int8(5, 64, high=100), rand(5), rand(5), (randn(2, 64) * 99).bfloat16()
    rows = torch.tensor([3, 0, 1, 3, 2])
    expected = torch.zeros(4, 64, dtype=torch.float64).index_add(0, rows, by_row(x, weight) * (tokens * logit)[:, None])
    expected[1:3] += 0.5 * shared
    options |= {"shared_input": shared, "shared_input_weight": 0.5, "shared_input_offset": 1, "output_bs": 4}
    options |= {"scale": scale, "pertoken_scale": tokens, "logit": logit, "row_index": rows}
    close(call("npu_grouped_matmul_finalize_routing", x, stored, SIZES, **options), expected)


def check_both_finalizings():
    weight, scale = int8(3, 64, 64), rand(3, 1, 64)
    check_finalizing(weight * scale, nz(weight), scale[:, 0])
    check_finalizing(weight * scale, pack_int4(weight), packed_scale(scale), bias=8 * (weight * scale).sum(1))


NEWER = "aclnnGroupedMatmulFinalizeRoutingV3 aclnnGroupedMatmulFinalizeRoutingWeightNzV2"


@launches(NEWER)
def test_finalizing():
    check_both_finalizings()


@launches("aclnnGroupedMatmulFinalizeRoutingV2 aclnnGroupedMatmulFinalizeRoutingWeightNz", hide=NEWER)
def test_finalizing_of_older_versions():
    check_both_finalizings()


@launches("aclnnGroupedMatmulSwigluQuantWeightNZ aclnnGroupedMatmulSwigluQuantWeightNzV2")
@pytest.mark.parametrize("is_tiled", [False, True])
def test_swiglu_quant(is_tiled):
    x, weight, scale, tokens = int8(5, 32), int8(3, 32, 64), rand(3, 64, high=0.1), rand(5)
    expected = swiglu(by_row(x, weight) * scale[EXPERT] * tokens[:, None])
    stored = weight.view(3, 2, 16, 2, 32).permute(0, 3, 1, 2, 4).contiguous() if is_tiled else nz(weight)
    quantises(call("npu_grouped_matmul_swiglu_quant", x, stored, ENDS, scale, tokens), expected)
    quantises(
        call("npu_grouped_matmul_swiglu_quant_v2", x, [stored], [scale], tokens, SIZES, group_list_type=1), expected
    )


@launches("aclnnGroupedMatmulSwigluQuantV2 aclnnGroupedMatmulV4", soc="950")
def test_mx_operands():
    x, weight, e8m0 = randn(5, 64, dtype=E4M3), randn(3, 64, 128, dtype=E4M3), torch_npu.float8_e8m0fnu
    left, right = randint(124, 128, 5, 1, 2, dtype=torch.uint8), randint(124, 128, 3, 1, 128, 2, dtype=torch.uint8)
    expected = by_row(x.double() * mx_factors(left, 64), weight.double() * mx_factors(right.transpose(1, 2), 64).mT)
    dtypes = {"scale_dtype": e8m0, "per_token_scale_dtype": e8m0, "output_dtype": torch.float32}
    close(grouped(x, weight, scale=right, per_token_scale=left, **dtypes), expected)
    options = {"dequant_mode": 2, "dequant_dtype": torch.float32, "quant_mode": 2, "quant_dtype": E4M3}
    options |= {"weight_scale_dtype": e8m0, "x_scale_dtype": e8m0}
    mx_quantises(
        call("npu_grouped_matmul_swiglu_quant_v2", x, [weight], [right], left, ENDS, **options), swiglu(expected)
    )
