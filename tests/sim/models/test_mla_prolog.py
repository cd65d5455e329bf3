import torch

from tests.sim.models.fused_ops import call, close, evens_first, int8, nz, rms, rounds, turned
from tests.sim.models.harness import launches, rand, randn, to_cpu, to_npu

BF16 = torch.bfloat16
SLOTS = torch.tensor([17, 2, 5])
SHAPES = ((3, 64), (64, 32), (32, 2 * 192), (64, 576))


def operands():
    """key_up, the two gammas, sin and cos."""
    return [randn(*shape, dtype=BF16) for shape in ((2, 128, 512), (32,), (512,), (3, 64), (3, 64))]


def oracle(x, query_down, query_up, key_down, key_up, query_gamma, key_gamma, sin, cos, factors=(1, 1)):
    heads = (factors[0] * rms(x.double() @ query_down.double(), query_gamma, 1e-5) @ query_up.double()).view(3, 2, 192)
    latent, rope = (x.double() @ key_down.double()).split([512, 64], 1)
    return (
        (heads[..., None, :128] @ key_up.double())[:, :, 0],
        turned(evens_first(heads[..., 128:]), cos[:, None], sin[:, None]),
        factors[1] * rms(latent, key_gamma, 1e-5),
        turned(evens_first(rope), cos, sin),
    )


def arguments(matrices, rest):
    x, query_down, query_up, key_down = matrices[0], *map(nz, matrices[1:])
    return x, query_down, query_up, rest[0], key_down, *rest[1:]


def caches(size=512, dtype=BF16):
    return to_npu([torch.zeros(2, 16, 1, size, dtype=dtype), torch.zeros(2, 16, 1, 64, dtype=BF16)])


def rows(cache):
    return cache.cpu().view(32, -1)[SLOTS]


def floats():
    return [randn(*shape, dtype=BF16) for shape in SHAPES], operands()


def check_first_versions(op):
    matrices, rest = floats()
    results = call(op, *arguments(matrices, rest), SLOTS, *caches())
    close((*results[:2], *map(rows, results[2:4])), oracle(*matrices, *rest))


@launches("MlaProlog")
def test_version_1():
    check_first_versions("npu_mla_prolog")


@launches("aclnnMlaPrologV2WeightNz")
def test_version_2():
    check_first_versions("npu_mla_prolog_v2")


@launches("aclnnMlaPrologV3WeightNz")
def test_factors_and_nz_pages():
    (matrices, rest), stores = floats(), caches()
    options = {"cache_index": SLOTS, "cache_mode": "PA_NZ", "qc_qr_scale": 0.5, "kc_scale": 3.0}
    results = call("npu_mla_prolog_v3", *arguments(matrices, rest), *stores, **options)
    plain = [cache.view(2, -1, 16, 16).transpose(1, 2).contiguous() for cache in to_cpu(stores)]
    close((*results[:2], *map(rows, plain)), oracle(*matrices, *rest, (0.5, 3)))


def quantised():
    matrices, rest = [int8(*shape) for shape in SHAPES], operands()
    scales = [rand(3, 1, low=0.5), *(rand(1, shape[1], low=0.5) for shape in SHAPES[1:])]
    names = ("dequant_scale_x", "dequant_scale_w_dq", "dequant_scale_w_uq_qr", "dequant_scale_w_dkv_kr")
    options = dict(zip(names, scales, strict=True)) | {"cache_index": SLOTS, "weight_quant_mode": 2}
    return arguments(matrices, rest), options, oracle(*map(torch.mul, matrices, scales), *rest)


@launches("aclnnMlaPrologV3WeightNz")
def test_everything_in_int8():
    (inputs, options, expected), stores = quantised(), caches(dtype=torch.int8)
    options |= {"kv_cache_quant_mode": 1, "query_quant_mode": 1, "quant_scale_ckv": torch.tensor([20.0])}
    query, rope, scale, *_ = call("npu_mla_prolog_v3", *inputs, *stores, **options)
    close((query * scale, rope * scale / 20), expected[:2], 0.03)
    rounds(rows(stores[0]), expected[2] * 20)
    close(rows(stores[1]), expected[3])


@launches("aclnnMlaPrologV3WeightNz")
def test_one_cache_with_a_scale_for_each_tile():
    (inputs, options, expected), stores = quantised(), caches(656, torch.int8)
    options |= {"kv_cache_quant_mode": 3, "ckvkr_repo_mode": 1, "quant_scale_repo_mode": 1}
    call("npu_mla_prolog_v3", *inputs, *stores, k_nope_clip_alpha=torch.tensor([0.9]), **options)
    latent, rope, scales = (part.contiguous() for part in rows(stores[0]).split([512, 128, 16], 1))
    scales = scales.view(torch.float32)
    close((rope.view(BF16), scales), (expected[3], expected[2].view(3, 4, 128).abs().amax(-1) * 0.9 / 127))
    rounds(latent, (expected[2] / scales.repeat_interleave(128, 1)).clamp(min=-127))
