import pytest
import torch

from tests.sim.models.fused_ops import (
    call,
    close,
    equal,
    evens_first,
    gradients,
    int8,
    paged,
    rms,
    rounds,
    turned,
    updated,
)
from tests.sim.models.harness import launches, rand, randn, to_npu

HALF = torch.float16


def halves(*shapes):
    return [randn(*shape, dtype=HALF) for shape in shapes]


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def rotation_matrix(mode):
    turn = torch.tensor([[0.0, 1], [-1, 0]])
    runs = {"half": 1, "quarter": 2, "interleave": 4}[mode]
    return torch.kron(torch.eye(runs), torch.kron(turn, torch.eye(4 // runs))).double()


def check_rotary(mode):
    def oracle(x, cos, sin):
        if mode == "interleave-half":
            return turned(evens_first(x), cos, sin)
        return x.double() * cos + x.double() @ rotation_matrix(mode) * sin

    x, grad, cos, sin = *randn(2, 2, 3, 2, 8), *randn(2, 1, 3, 1, 8)
    close(call("npu_rotary_mul", x, cos, sin, mode), oracle(x, cos, sin))
    tables = [each.npu().requires_grad_() for each in (cos, sin)]
    results = torch.ops.npu.npu_rotary_mul_backward(grad.npu(), x.npu(), *tables, mode)
    close([each.detach().cpu() for each in results], gradients(oracle, grad, x, cos, sin))


@launches("aclnnRotaryPositionEmbeddingGrad", soc="950")
@pytest.mark.parametrize("mode", ["half", "interleave", "quarter", "interleave-half"])
def test_rotary_modes(mode):
    check_rotary(mode)


@launches(
    "aclnnRotaryPositionEmbedding aclnnApplyRotaryPosEmb",
    hide="aclnnRotaryPositionEmbeddingV2 aclnnApplyRotaryPosEmbV2",
)
def test_rotary_of_version_1():
    check_rotary("interleave")
    query, key, cos, sin = randn(2, 3, 4, 128), randn(2, 3, 2, 128), *randn(2, 2, 3, 1, 128)
    close(
        updated("npu_apply_rotary_pos_emb", query, key, cos, sin)[:2], (turned(query, cos, sin), turned(key, cos, sin))
    )


@launches("aclnnRotaryPositionEmbeddingV2 aclnnInterleaveRope")
def test_a_given_matrix_and_interleaving():
    x, cos, sin, matrix = halves((2, 2, 3, 64), (2, 1, 3, 64), (2, 1, 3, 64), (64, 64))
    close(call("npu_rotary_mul", x, cos, sin, "half", matrix), x * cos.double() + x.double() @ matrix.double() * sin)
    close(call("npu_interleave_rope", x, cos, sin), turned(evens_first(x), cos, sin))


@launches("aclnnApplyRotaryPosEmbV2", soc="950")
def test_rotary_in_place():
    query, key, cos, sin = randn(2, 3, 4, 8), randn(2, 3, 2, 8), *randn(2, 2, 3, 1, 8)
    expected = [x * cos + x.double() @ rotation_matrix("quarter") * sin for x in (query, key)]
    close(updated("npu_apply_rotary_pos_emb", query, key, cos, sin, "BSND", "quarter")[:2], expected)


def check_mrope(rotary_mode, cache_mode, rows):
    query, key, angles = randn(3, 160), randn(3, 80), randn(9, 32)
    positions = torch.tensor([[1, 4, 8], [0, 2, 3], [7, 5, 6]])
    turns = torch.polar(torch.ones(3, 32), angles[positions[rows].T, torch.arange(32)])[:, None]

    def oracle(x):
        heads = x.view(3, -1, 80).clone()
        pair = (slice(0, 32), slice(32, 64)) if rotary_mode == "half" else (slice(0, 64, 2), slice(1, 64, 2))
        result = torch.complex(heads[..., pair[0]], heads[..., pair[1]]) * turns
        heads[..., pair[0]], heads[..., pair[1]] = result.real, result.imag
        return heads.flatten(1)

    options = {"mrope_section": [8, 12, 12], "rotary_mode": rotary_mode, "cache_mode": cache_mode}
    close(
        call("npu_mrope", positions, query, key, torch.cat([angles.cos(), angles.sin()], 1), 80, **options),
        (oracle(query), oracle(key)),
    )


@launches("aclnnRopeWithSinCosCacheV2")
def test_interleaved_sections():
    check_mrope("half", "interleave", torch.arange(32) % 3)


@launches("aclnnRopeWithSinCosCache", hide="aclnnRopeWithSinCosCacheV2")
def test_sections():
    check_mrope("interleave", "default", torch.tensor([0] * 8 + [1] * 12 + [2] * 12))


def from_tiles(cache):
    """The slots of [pages, tiles, tokens, tile]."""
    return cache.transpose(1, 2).flatten(2).flatten(0, 1)


def in_slots(count, slots, rows):
    return torch.zeros(count, rows[0].numel(), dtype=rows.dtype).index_put(
        (torch.as_tensor(slots).long(),), rows.flatten(1)
    )


@launches("aclnnScatterPaKvCache")
def test_scattering_to_pages():
    (key, value), slots = halves((3, 2, 32), (3, 2, 16)), ints(9, 2, -1)
    expected = [in_slots(12, slots[:2], rows[:2]) for rows in (key, value)]
    caches = [torch.zeros(3, tiles, 4, 16, dtype=HALF) for tiles in (4, 2)]
    close(
        [from_tiles(cache) for cache in updated("npu_scatter_pa_kv_cache", key, value, *caches, slots)[2:4]], expected
    )
    caches = [torch.zeros(3, 4, 2, size, dtype=HALF) for size in (32, 16)]
    results = updated("npu_scatter_pa_kv_cache", key, value, *caches, slots, cache_mode="Norm")
    close([cache.view(12, -1) for cache in results[2:4]], expected)


@launches("aclnnScatterPaCache", soc="950")
def test_scattering_compressed_heads():
    key, cache = randn(1, 5, 2, 8), torch.zeros(3, 4, 1, 8)
    options = {
        "compress_lens": ints([3, 0]),
        "compress_seq_offsets": ints(1, 0),
        "seq_lens": ints(5),
        "key_cache": cache,
    }
    rows = torch.cat([key[0, :1, 0], key[0, 1:4, 0].mean(0, keepdim=True), key[0, 4:, 0], key[0, :, 1]])
    close(
        call("npu_scatter_pa_cache", key, ints([0, 6]), **options).view(12, 8),
        in_slots(12, [0, 1, 2, 6, 7, 8, 9, 10], rows),
    )


@launches("aclnnGatherPaKvCache")
def test_gathering_from_pages():
    key, value = halves((2, 8, 2, 16), (2, 8, 2, 32))
    (keys, table), (values, _) = paged(key, 4), paged(value, 4)
    outs = torch.zeros(9, 2, 16, dtype=HALF), torch.zeros(9, 2, 32, dtype=HALF)
    results = updated(
        "npu_gather_pa_kv_cache",
        keys,
        values,
        table,
        ints(0, 6, 9),
        *outs,
        seq_offset=ints(0, 4),
        is_seq_lens_cumsum=True,
    )
    close(results[4:], [torch.cat([x[0, :6], x[1, 4:7]]) for x in (key, value)])


def with_runs(data, updates, starts):
    data = data.clone()
    for batch, start in enumerate(starts):
        data[batch, :, start : start + updates.shape[2]] = updates[batch]
    return data


@launches("aclnnInplaceScatterUpdate aclnnScatterList")
def test_scattering_runs():
    data, updates = randn(2, 3, 6, 8), randn(2, 3, 2, 8)
    expected = with_runs(data, updates, [4, 1])
    equal(call("scatter_update", data, ints(4, 1), updates, -2), expected)
    results = call("npu_scatter_list", list(data), ints(4, 1), updates, torch.tensor([0, 1], dtype=torch.uint8))
    close(results, (data[0], expected[1]))


def check_quant_scatter():
    data, updates, scales, zeros = int8(2, 3, 6, 32), randn(2, 3, 1, 32, dtype=HALF), rand(32, low=0.02), int8(32).int()
    out = call("npu_quant_scatter", data, ints(4, 1), updates, scales, zeros, -2, -1)
    rounds(out, with_runs(data.double(), updates / scales + zeros, [4, 1]))


@launches("aclnnInplaceQuantScatter")
def test_quantising_and_scattering():
    check_quant_scatter()


@launches("aclnnInplaceQuantScatterV2", soc="950")
def test_quantising_and_scattering_on_the_950():
    check_quant_scatter()


@launches("aclnnKvRmsNormRopeCache", hide="aclnnKvRmsNormRopeCacheV2")
@pytest.mark.parametrize("mode", ["Norm", "PA", "PA_NZ", "PA_BLK_BNSD"])
def test_latent_cache(mode):
    kv, gamma, cos, sin = halves((2, 1, 2, 96), (64,), (2, 1, 2, 32), (2, 1, 2, 32))
    expected = turned(evens_first(kv[..., 64:]), cos, sin), rms(kv[..., :64], gamma, 1e-5)
    slots = [0, 1, 4, 5] if mode == "PA_BLK_BNSD" else [3, 1, 4, 6]
    index = torch.tensor({"Norm": [[3, 1], [0, 2]], "PA_BLK_BNSD": [0, 4]}.get(mode, slots))
    caches = [torch.zeros(2, *((1, 4) if mode == "Norm" else (4, 1)), size, dtype=HALF) for size in (32, 64)]
    results = call("npu_kv_rmsnorm_rope_cache", kv, gamma, cos, sin, index, *caches, cache_mode=mode, is_output_kv=True)
    flat = [from_tiles(cache.view(2, -1, 4, 16)) if mode == "PA_NZ" else cache.view(8, -1) for cache in results[:2]]
    close(flat, [in_slots(8, slots, rows.flatten(0, 2)) for rows in expected])
    if mode != "Norm":
        close(results[2:], expected)


@launches("aclnnKvRmsNormRopeCacheV2")
def test_a_quantised_cache_with_values_apart():
    key, value, gamma, cos, sin = halves((1, 2, 3, 192), (1, 2, 3, 128), (192,), (1, 1, 3, 64), (1, 1, 3, 64))
    scales, slots = (rand(2, 192, high=20), rand(2, 128, high=20)), torch.tensor([5, 0, 2])
    normed = rms(key, gamma, 1e-5)
    expected = torch.cat([turned(evens_first(normed[..., :64]), cos, sin), normed[..., 64:]], -1), value
    caches = [torch.zeros(2, 4, 2, size, dtype=torch.int8) for size in (192, 128)]
    options = {"v": value, "k_rope_scale": scales[0], "c_kv_scale": scales[1], "cache_mode": "PA"}
    results = call("npu_kv_rmsnorm_rope_cache", key, gamma, cos, sin, slots, *caches, **options)
    for cache, rows, scale in zip(results[:2], expected, scales, strict=True):
        rounds(cache.view(8, -1), in_slots(8, slots, rows[0].transpose(0, 1) * scale))


@launches("aclnnQkvRmsNormRopeCache")
def test_qkv_cache():
    qkv, query_gamma, key_gamma, cos, sin = halves((3, 4, 32), (32,), (32,), (3, 32), (3, 32))
    slots, scale = torch.tensor([5, 0, 2]), rand(1, 32, low=0.02, high=0.1)
    outs = (
        torch.zeros(3, 64, dtype=HALF),
        torch.zeros(2, 2, 4, 16, dtype=HALF),
        torch.zeros(2, 1, 4, 32, dtype=torch.int8),
    )
    inputs = qkv.flatten(1), query_gamma, key_gamma, cos, sin, slots
    query, keys, values = updated(
        "npu_qkv_rms_norm_rope_cache", *inputs, *outs, [1, 3, 4, 32], [2, 1, 1], v_scale=scale
    )[6:9]
    close(query, turned(rms(qkv[:, :2], query_gamma), cos[:, None], sin[:, None]).flatten(1))
    close(from_tiles(keys), in_slots(8, slots, turned(rms(qkv[:, 2], key_gamma), cos, sin)))
    rounds(from_tiles(values), in_slots(8, slots, qkv[:, 3] / scale))


@launches("aclnnDequantRopeQuantKvcache")
def test_dequantising_into_a_cache():
    x, weight, (cos, sin) = int8(2, 1, 256).int(), rand(256), halves((2, 1, 1, 64), (2, 1, 1, 64))
    scales, offset = rand(2, 64, low=0.2), randn(64)
    caches = to_npu([torch.zeros(2, 4, 1, 64, dtype=torch.int8) for _ in range(2)])
    options = {"weight_scale": weight, "offset_k": offset, "kv_output": True}
    results = call(
        "npu_dequant_rope_quant_kvcache", x, cos, sin, *caches, ints(3, 1), *scales, [128, 64, 64], **options
    )
    query, key, value = (x * weight).view(2, 1, 4, 64).split([2, 1, 1], 2)
    close(results[:3], (turned(query, cos, sin), turned(key, cos, sin), value))
    rounds(caches[0].cpu().view(8, 64), in_slots(8, [3, 5], results[1] / scales[0] + offset))
    rounds(caches[1].cpu().view(8, 64), in_slots(8, [3, 5], results[2] / scales[1]))
