"""What CANN's sources say of the catalogue's kernels, as each op's contract reports it. docs/kernels.md names them."""

import importlib
import sys
import types
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "generated/npu_ops"
PACKAGE = "catalogue_contracts"
RUNS, REFUSED, OUTSIDE = "runs", "the kernel refuses", "outside the domain"
NINE_AXES = "1, 1, 1, 1, 1, 1, 1, 2, 64"


@pytest.fixture(scope="module")
def load():
    """Imports a module of the contracts alone, since the package around them imports torch."""
    sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = [str(FOLDER)]
    yield lambda name: importlib.import_module(f"{PACKAGE}.{name}")
    for name in [name for name in sys.modules if name.startswith(PACKAGE)]:
        del sys.modules[name]


@pytest.fixture
def plan(load):
    def plan(op, call, soc, **settings):
        contract = load(f"contracts.{op}").CONTRACTS[op]
        env = load("target.env").Env(load("target.socs").find_soc(soc), **settings)
        return contract.plan(env, *load("runtime.contracts.calls").parse_call(contract, call))

    return plan


def outcome(plan):
    if plan.error is None:
        assert plan.launches
        return RUNS
    return {"KernelError": REFUSED, "DomainError": OUTSIDE}[type(plan.error).__name__]


def rotary(x, table, mode="half"):
    return "npu_rotary_mul", f"f16{x}, f16{table}, f16{table}, '{mode}'"


def rotary_grad(x, table, mode="half"):
    return "npu_rotary_mul_backward", f"f16{x}, f16{x}, f16{table}, f16{table}, '{mode}'"


def add_layer_norm(x1, x2, gamma):
    return "npu_add_layer_norm", f"{x1}[2, 16], {x2}[2, 16], {gamma}[16], {gamma}[16]"


def attention(dtype="f16", heads=4, kv_heads=4, size=16):
    cache = f"{dtype}[1, 5, {kv_heads * size}]"
    call = f"{dtype}[1, 1, {heads * size}], {cache}, {cache}, num_heads={heads}, num_key_value_heads={kv_heads}"
    return "npu_incre_flash_attention", call


def apply_rotary(dtype, size):
    return "npu_apply_rotary_pos_emb", ", ".join([f"{dtype}[2, 3, 1, {size}]"] * 4)


def apply_rotary_to(x, table):
    return "npu_apply_rotary_pos_emb", f"f16{x}, f16{x}, f16{table}, f16{table}"


def softmax(keys):
    return "npu_scaled_masked_softmax", f"f16[1, 1, 32, {keys}], bool[1, 1, 32, {keys}]"


def rms_norm_grad(rows, size):
    return "npu_rms_norm_backward", f"f16[{rows}, {size}], f16[{rows}, {size}], f16[{size}], f32[{rows}, 1]"


def rms_norm_quant(shape, code):
    return "npu_rms_norm_quant", f"f16[{shape}], f16[256], f16[256], f16[1], i8[1], dst_dtype={code}"


def batch_norm_grad(weight="f32", running=("f32", "f32"), saved=("f32", "f32")):
    vectors = ", ".join(f"{dtype}[3]" for dtype in (weight, *running, *saved))
    return "native_batch_norm_backward", f"f16[2, 3], f16[2, 3], {vectors}, True, 0.1, [True, True, True]"


def attention_update(parts):
    return "npu_attention_update", f"[{'f32[2], ' * parts}], [{'f32[2, 8], ' * parts}], 0"


def scatter(dtype):
    rows, cache = f"{dtype}[2, 1, 8]", f"{dtype}[1, 4, 1, 8]"
    return "npu_scatter_pa_kv_cache", f"{rows}, {rows}, {cache}, {cache}, i32[2], cache_mode='Norm'"


def routing(options):
    return "npu_moe_init_routing_v2", f"f16[4, 8], i32[4, 2], expert_tokens_num_flag=True, {options}"


def grouped_matmul(x, weight, options=""):
    return "npu_grouped_matmul", f"[{x}], [{weight}], group_list=i64[2], split_item=2, group_type=0, {options}"


FACTS = [
    ("npu_swiglu", "f16[2, 64]", {"310P": RUNS, "910A": REFUSED}),
    ("npu_swiglu", "f16[2, 32]", {"310P": REFUSED, "A2": RUNS}),
    (*scatter("bf16"), {"310P": REFUSED, "A2": RUNS}),
    (*scatter("f32"), {"A2": REFUSED, "950": RUNS}),
    (*routing("expert_num=4, active_num=3"), {"A2": RUNS, "950": REFUSED}),
    (*routing("expert_num=4, quant_mode=3"), {"A2": REFUSED, "950": RUNS}),
    (*routing("expert_num=5121, expert_tokens_num_type=2"), {"A2": OUTSIDE}),
    ("npu_quant_matmul", "i8[2, 8], i8[8, 4], i64[4], output_dtype=bfloat16", {"A2": REFUSED, "950": RUNS}),
    ("npu_quant_matmul", "i8[2, 8], i8[8, 4], bf16[4], output_dtype=float16", {"A2": OUTSIDE}),
    (*grouped_matmul("f16[4, 8]", "f16[2, 8, 16]"), {"310P": RUNS, "910A": REFUSED}),
    (*grouped_matmul("f16[4, 8]", "f16[2, 8, 8]"), {"310P": REFUSED, "A2": RUNS}),
    (*grouped_matmul("f16[4, 8]", "f16[2, 8, 8]", "act_type=1"), {"A2": OUTSIDE}),
    (*grouped_matmul("bf16[4, 8]", "bf16[2, 8, 8]", "bias=[bf16[2, 8]]"), {"A2": REFUSED, "950": RUNS}),
    (*rotary([2, 3, 4, 64], [2, 1, 1, 64], "interleave"), {"A2": RUNS}),
    (*rotary([2, 3, 4, 64], [1, 3, 1, 64], "interleave"), {"A2": RUNS}),
    (*rotary([2, 3, 4, 64], [1, 1, 4, 64], "interleave"), {"A2": RUNS}),
    (*rotary([3, 4, 64], [3, 1, 64], "interleave"), {"A2": RUNS}),
    (*rotary([2, 3, 4, 64], [2, 3, 1, 64], "interleave"), {"A2": REFUSED, "A3": REFUSED, "950": RUNS}),
    (*rotary([2, 3, 4, 64], [2, 3, 4, 64], "interleave"), {"A2": REFUSED, "950": RUNS}),
    (*rotary([2, 3, 4, 64], [1, 1, 1, 64], "interleave"), {"A2": REFUSED, "950": RUNS}),
    (*rotary([4, 4, 2, 64], [1, 1, 2, 64]), {"A2": RUNS}),
    (*rotary([3, 6, 2, 64], [1, 1, 2, 64]), {"A2": REFUSED, "A3": REFUSED, "950": RUNS}),
    (*rotary([1, 32, 2, 64], [1, 1, 2, 64]), {"A2": RUNS}),
    (*rotary([8, 8, 1, 64], [1, 1, 1, 64]), {"A2": RUNS}),
    (*rotary([2, 2, 8, 72], [1, 1, 8, 72]), {"A2": REFUSED}),
    (*rotary([2, 2, 512, 72], [1, 1, 512, 72]), {"A2": RUNS}),
    (*rotary([2, 2, 8, 80], [1, 1, 8, 80]), {"A2": RUNS}),
    (*rotary([2, 3, 4, 64], [1, 3, 4, 64]), {"A2": REFUSED, "950": RUNS}),
    (*rotary([2, 3, 4, 64], [2, 1, 4, 64]), {"A2": RUNS}),
    (*rotary([1, 1, 1, 896], [1, 1, 1, 896]), {"A2": RUNS}),
    (*rotary([1, 1, 1, 898], [1, 1, 1, 898]), {"A2": REFUSED, "950": RUNS}),
    (*rotary_grad([2, 3, 4, 64], [1, 3, 1, 64], "interleave"), {"A2": RUNS}),
    (*rotary_grad([2, 3, 4, 64], [2, 3, 1, 64], "interleave"), {"A2": REFUSED, "950": RUNS}),
    (*rotary_grad([2, 3, 4, 64], [2, 3, 1, 64]), {"A2": RUNS}),
    (*rotary_grad([3, 6, 2, 64], [1, 1, 2, 64]), {"A2": RUNS}),
    (*rotary_grad([2, 3, 4, 64], [2, 1, 4, 64]), {"A2": RUNS}),
    (*rotary_grad([4, 3, 4, 64], [4, 1, 4, 64]), {"A2": REFUSED, "950": RUNS}),
    (*rotary_grad([2, 3, 4, 64], [1, 1, 1, 64]), {"A2": REFUSED, "950": RUNS}),
    (*add_layer_norm("f16", "f32", "f32"), {"310P": REFUSED, "A2": RUNS, "950": RUNS}),
    (*add_layer_norm("f16", "bf16", "f32"), {"A2": OUTSIDE, "950": OUTSIDE}),
    (*add_layer_norm("f32", "f32", "f16"), {"A2": OUTSIDE, "950": OUTSIDE}),
    ("topk", "bf16[4], 2", {"910A": REFUSED, "310P": REFUSED, "A2": RUNS, "950": RUNS}),
    ("topk", f"f16[{NINE_AXES}], 2", {"A2": OUTSIDE}),
    (*attention(), {"310P": RUNS, "910A": REFUSED}),
    (*attention("bf16"), {"310P": REFUSED, "A2": RUNS}),
    (*attention(heads=256, size=512), {"A2": RUNS}),
    (*attention(heads=264, kv_heads=8), {"A2": OUTSIDE}),
    (*attention(heads=128, kv_heads=1), {"A2": OUTSIDE}),
    (*attention(size=528), {"A2": OUTSIDE}),
    (*attention_update(16), {"A2": RUNS}),
    (*attention_update(17), {"A2": OUTSIDE}),
    ("_npu_moe_token_unpermute", "f16[4, 8], i32[4], f32[2, 2]", {"310P": RUNS}),
    ("_npu_moe_token_unpermute", "bf16[4, 8], i32[4]", {"310P": REFUSED, "A2": RUNS}),
    ("_npu_moe_token_unpermute", "f16[4, 8], i32[4], bf16[2, 2]", {"310P": REFUSED, "A2": RUNS}),
    ("npu_moe_gating_top_k_softmax", "f16[4, 8]", {"310P": RUNS, "950": RUNS}),
    ("npu_moe_gating_top_k_softmax", "f32[4, 8]", {"310P": REFUSED, "950": RUNS}),
    ("npu_moe_gating_top_k_softmax", "f32[4, 2048], None, 1025", {"A2": OUTSIDE}),
    ("npu_moe_init_routing", "f16[4, 8], i32[4, 2], i32[4, 2], 4", {"310P": REFUSED, "950": RUNS}),
    (*apply_rotary("f16", 128), {"910A": RUNS}),
    (*apply_rotary("bf16", 128), {"910A": REFUSED, "A2": RUNS}),
    (*apply_rotary("f16", 1026), {"950": OUTSIDE}),
    (*apply_rotary_to([2, 3, 4, 64], [1, 3, 1, 64]), {"A2": REFUSED, "950": RUNS}),
    (*apply_rotary_to([2, 3, 4, 64], [2, 1, 1, 64]), {"950": OUTSIDE}),
    (*apply_rotary_to([0, 3, 4, 64], [0, 3, 1, 64]), {"A2": REFUSED, "950": RUNS}),
    ("topk", "uint16[4], 2", {"A2": REFUSED, "950": RUNS}),
    ("_npu_moe_token_unpermute", "f16[0, 8], i32[0]", {"A2": RUNS}),
    ("_npu_moe_token_unpermute", "f16[0, 8], i32[2]", {"A2": OUTSIDE}),
    ("npu_dynamic_quant", "f16[0, 32]", {"A2": RUNS}),
    ("npu_dynamic_quant", "f16[0, 32], quant_mode='perchannel'", {"950": OUTSIDE}),
    ("npu_swiglu_quant", "f16[0, 16]", {"A2": RUNS}),
    ("npu_swiglu_quant", "f16[2, 16], smooth_scales=f32[1], offsets=f32[1]", {"A2": RUNS}),
    ("npu_swiglu_quant", "f16[2, 16], smooth_scales=f32[1], quant_mode=1", {"A2": OUTSIDE}),
    (*softmax(8192), {"950": RUNS}),
    (*softmax(8224), {"950": OUTSIDE}),
    ("npu_geglu", f"f16[{NINE_AXES}]", {"A2": OUTSIDE}),
    ("npu_dynamic_quant", f"f16[{NINE_AXES}]", {"A2": OUTSIDE}),
    ("native_layer_norm", f"f16[{NINE_AXES}], [64], None, None, 0.1", {"A2": OUTSIDE}),
    ("native_layer_norm", "f16[2, 64], [64], None, None, 0.1", {"310P": RUNS}),
    ("npu_rms_norm", f"f16[{NINE_AXES}], f16[64]", {"A2": OUTSIDE}),
    ("npu_rms_norm", "f16[2, 64], f16[64], -0.1", {"A2": OUTSIDE}),
    ("npu_rms_norm", "f16[2, 64], f16[64]", {"910A": RUNS}),
    ("npu_rms_norm", "f16[2, 64], f32[64]", {"910A": REFUSED, "A2": RUNS}),
    (*rms_norm_grad(2, 64), {"910A": RUNS}),
    (*rms_norm_grad(2, 32), {"910A": REFUSED, "A2": RUNS}),
    (*rms_norm_grad(0, 64), {"A2": REFUSED, "950": RUNS}),
    (*rms_norm_quant("2, 256", "int8"), {"310P": RUNS, "310B": RUNS}),
    (*rms_norm_quant("2, 256", "quint4x2"), {"310P": REFUSED, "310B": REFUSED, "A2": RUNS}),
    (*rms_norm_quant("1, 1, 1, 1, 1, 1, 1, 2, 256", "int8"), {"A2": OUTSIDE}),
    ("npu_deep_norm_backward", "f32[0, 8], f32[0, 8], f32[0, 8], f32[8], f32[0, 1], f32[0, 1]", {"A2": OUTSIDE}),
    (*batch_norm_grad(weight="f16"), {"950": RUNS}),
    (*batch_norm_grad(weight="bf16"), {"A2": RUNS, "950": REFUSED}),
    (*batch_norm_grad(running=("f16", "f32")), {"A2": RUNS, "950": REFUSED}),
    (*batch_norm_grad(saved=("f32", "f16")), {"A2": RUNS, "950": REFUSED}),
]


@pytest.mark.parametrize(("op", "call", "expected"), FACTS)
def test_each_soc_takes_what_its_kernel_takes(plan, op, call, expected):
    assert {soc: outcome(plan(op, call, soc)) for soc in expected} == expected


@pytest.mark.parametrize(("mode", "offsets"), [(0, (1, 8)), (1, None)])
def test_swiglu_quant_passes_no_null_that_the_kernel_reads(plan, mode, offsets):
    planned = plan("npu_swiglu_quant", f"f16[2, 16], quant_mode={mode}", "A2")
    assert outcome(planned) == RUNS
    args = planned.launches[-1].args
    assert args["smooth_scales"].shape == (1, 8)
    assert (args["offsets"] and args["offsets"].shape) == offsets


@pytest.mark.parametrize(("soc", "jit"), [("310P", False), ("A2", False), ("A2", True), ("950", False)])
def test_add_layer_norm_passes_statistics_with_the_rank_of_x(plan, soc, jit):
    x, gamma = "f32[3, 2, 16]", "f32[2, 16]"
    forward = plan("npu_add_layer_norm", f"{x}, {x}, {gamma}, {gamma}", soc, jit=jit)
    backward = plan("npu_add_layer_norm_backward", f"{x}, {x}, {x}, f32[3, 1], f32[3, 1], {gamma}, None", soc, jit=jit)
    for planned in (forward, backward):
        assert outcome(planned) == RUNS
        assert [planned.launches[-1].args[name].shape for name in ("mean", "rstd")] == [(3, 1, 1)] * 2
    assert forward.outputs[1].shape == (3, 1)


def test_rotary_gives_a_table_of_one_row_an_axis_to_follow(plan):
    planned = plan(*rotary([2, 3, 4, 64], [1, 1, 1, 64]), "A2")
    assert outcome(planned) == RUNS
    assert [planned.launches[-1].args[name].shape for name in ("cos", "sin")] == [(2, 1, 1, 64)] * 2


def test_only_the_950_launches_topk_v2(plan):
    kernels = {
        soc: plan("topk", "f16[4], 2", soc).launches[-1].kernel.name for soc in ("910A", "310P", "A2", "A3", "950")
    }
    assert kernels == dict.fromkeys(["910A", "310P", "A2", "A3"], "aclnnTopk") | {"950": "aclnnTopkV2"}


def test_the_kernels_refuse_what_the_vendors_adapters_pass(plan, load):
    def refusal(planned, **changes):
        launch = planned.launches[-1]
        return launch.kernel.refusal(load("target.env").Env(), launch.args | changes)

    quant = plan("npu_swiglu_quant", "f16[2, 16]", "A2")
    assert refusal(quant) is None
    assert "smooth_scales" in refusal(quant, smooth_scales=None)
    assert "offsets" in refusal(quant, offsets=None)
    norm = plan("npu_add_layer_norm", "f32[3, 2, 16], f32[3, 2, 16], f32[2, 16], f32[2, 16]", "A2")
    low_rank = load("runtime.contracts.tensor").Tensor((3, 1), "float32")
    assert "mean" in refusal(norm, mean=low_rank, rstd=low_rank)
