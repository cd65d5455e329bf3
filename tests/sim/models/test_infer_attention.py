import pytest
import torch

from tests.sim.models.fused_ops import attention, band, call, close, int8, pack_int4, paged, rounds, scores_of, triangle
from tests.sim.models.harness import launches, rand, randn

V3, V4 = "aclnnFusedInferAttentionScoreV3", "aclnnFusedInferAttentionScoreV4"
SCALE = 0.2
HEADS = {"num_heads": 4, "num_key_value_heads": 2}
HALF = torch.float16


def operands(queries, keys=32):
    return randn(2, 4, queries, 32, dtype=HALF), randn(2, 2, keys, 32, dtype=HALF), randn(2, 2, keys, 32, dtype=HALF)


def fused(*inputs, layout="BNSD", **options):
    return call("npu_fused_infer_attention_score", *inputs, scale=SCALE, input_layout=layout, **HEADS, **options)


def bsh(x):
    return x.transpose(1, 2).flatten(2)


def first(lengths, keys=32):
    return torch.arange(keys) < torch.tensor(lengths).view(-1, 1, 1, 1)


def check_prefill():
    query, key, value = operands(6)
    pse, lengths = randn(1, 4, 6, 32, dtype=HALF), {"actual_seq_lengths": [6, 4], "actual_seq_lengths_kv": [20, 9]}
    seen = torch.zeros(2, 1, 6, 32, dtype=torch.bool)
    seen[0, 0, :, :20], seen[1, 0, :4, :9] = band(6, 20), band(4, 9)
    options = {"pse_shift": pse, "atten_mask": triangle(), "sparse_mode": 3, "softmax_lse_flag": True}
    out, lse = fused(query, key, value, layout="BNSD_BSND", **options, **lengths)
    close(out.transpose(1, 2), attention(query, key, value, SCALE, seen, pse))
    close(lse[..., 0], scores_of(query, key, SCALE, seen, pse).logsumexp(-1).nan_to_num(neginf=torch.inf))


@launches(V3)
def test_prefill():
    check_prefill()


@launches("aclnnFusedInferAttentionScoreV2", cann="8.0.0")
def test_prefill_of_version_2():
    check_prefill()


@launches("aclnnFusedInferAttentionScoreV5", soc="950")
def test_prefill_on_the_950():
    check_prefill()


@launches(V3)
@pytest.mark.parametrize("layout", ["BnBsH", "BnNBsD", "NZ"])
def test_pages(layout):
    query, key, value = operands(1)
    (keys, table), (values, _) = (paged(x.transpose(1, 2), 16) for x in (key, value))
    arrange = {
        "BnBsH": lambda x: x.flatten(2),
        "BnNBsD": lambda x: x.transpose(1, 2).contiguous(),
        "NZ": lambda x: x.view(4, 16, 2, 2, 16).permute(0, 2, 3, 1, 4).contiguous(),
    }[layout]
    out, _ = fused(
        query, arrange(keys), arrange(values), block_table=table, block_size=16, actual_seq_lengths_kv=[20, 7]
    )
    close(out, attention(query, key, value, SCALE, first([20, 7])))


@launches(V4)
@pytest.mark.parametrize("is_paged", [False, True])
def test_packed_sequences_with_rotary_parts_and_sinks(is_paged):
    query, key, value = operands(3, 16)
    query_rope, key_rope, sink = randn(2, 4, 3, 16, dtype=HALF), randn(2, 2, 16, 16, dtype=HALF), randn(4, dtype=HALF)

    def tnd(x):
        return x.transpose(1, 2).flatten(0, 1)

    keys, values, ropes = (x.flip(0) if is_paged else tnd(x) for x in (key, value, key_rope))
    pages = {"block_table": torch.tensor([[1], [0]], dtype=torch.int32), "block_size": 16} if is_paged else {}
    out, _ = call(
        "npu_fused_infer_attention_score_v2",
        tnd(query),
        keys,
        values,
        query_rope=tnd(query_rope),
        key_rope=ropes,
        learnable_sink=sink,
        atten_mask=triangle(),
        sparse_mode=4,
        pre_tokens=5,
        next_tokens=1,
        actual_seq_qlen=[3, 6],
        actual_seq_kvlen=[16, 16 if is_paged else 32],
        num_query_heads=4,
        num_key_value_heads=2,
        softmax_scale=SCALE,
        input_layout="TND",
        **pages,
    )
    whole = torch.cat([query, query_rope], -1), torch.cat([key, key_rope], -1)
    close(out, tnd(attention(*whole, value, SCALE, band(3, 16, 5, 1), sink=sink)))


@launches(V3)
@pytest.mark.parametrize("mode", range(6))
def test_quantised_caches(mode):
    query, caches = operands(1)[0], int8(2, 2, 2, 32, 32)
    shape = [(1, 2, 1, 32), (2, 1, 32, 1), (1, 2, 1, 1), (2, 2, 32, 1), (2, 1, 32, 1), (2, 2, 32, 1)][mode]
    scales, offsets = (rand(2, *shape, high=high, dtype=HALF if mode in (0, 2) else torch.float32) for high in (0.3, 2))
    options = {"key_antiquant_mode": mode, "value_antiquant_mode": mode, "actual_seq_lengths_kv": [32, 20]}

    def arrange(x):
        return x if mode < 4 else paged(x.transpose(1, 2), 16)[0].transpose(1, 2).contiguous()

    for index, name in enumerate(("key", "value")):
        options[f"{name}_antiquant_scale"] = arrange(scales[index]).squeeze()
        options[f"{name}_antiquant_offset"] = arrange(offsets[index]).squeeze()
    if mode >= 4:
        options |= {"block_table": paged(torch.zeros(2, 32), 16)[1], "block_size": 16}
    out, _ = fused(query, *map(arrange, caches), **options)
    close(out, attention(query, *((caches + offsets.double()) * scales), SCALE, first([32, 20])))


@launches(V3)
def test_an_int4_cache_and_a_quantised_result():
    query, caches, scales = operands(1)[0], int8(2, 2, 2, 32, 32), rand(2, 2, 1, 32, high=0.3, dtype=HALF)
    out_scale, out_offset = rand(4, 1, 32, high=90), randn(4, 1, 32)
    out, _ = fused(query, *pack_int4(caches), antiquant_scale=scales, quant_scale2=out_scale, quant_offset2=out_offset)
    rounds(out, attention(query, *(caches * scales[:, None].double()), SCALE) * out_scale + out_offset)


@launches(V3)
def test_a_shared_prefix():
    (query, key, value), prefixes = operands(3), randn(2, 1, 2, 8, 32, dtype=HALF)
    out, _ = fused(
        query, key, value, key_shared_prefix=prefixes[0], value_shared_prefix=prefixes[1], actual_shared_prefix_len=[5]
    )
    whole = torch.cat([prefixes[..., :5, :].expand(-1, 2, -1, -1, -1), torch.stack([key, value])], 3)
    close(out, attention(query, *whole, SCALE))


def check_decoding():
    (query, key, value), hidden = operands(1), rand(2, 32) > 0.7
    options = {"atten_mask": hidden, "actual_seq_lengths": [20, 9], "kv_padding_size": torch.tensor([3])}
    out = call("npu_incre_flash_attention", bsh(query), bsh(key), bsh(value), scale_value=SCALE, **HEADS, **options)
    close(out, bsh(attention(query, key, value, SCALE, first([29]) & ~first([9, 20]) & ~hidden[:, None, None])))


@launches("aclnnIncreFlashAttentionV4")
def test_decoding_with_left_padding():
    check_decoding()


@launches("aclnnIncreFlashAttentionV4", soc="310P")
def test_decoding_on_the_310p():
    check_decoding()


@launches("aclnnPromptFlashAttentionV3")
def test_a_prompt_with_a_mask_and_a_band():
    (query, key, value), hidden = operands(32), rand(32, 32) > 0.8
    options = {"atten_mask": hidden, "pre_tokens": 9, "next_tokens": 2, "scale_value": SCALE}
    out = call("npu_prompt_flash_attention", bsh(query), bsh(key), bsh(value), **HEADS, **options)
    close(out, bsh(attention(query, key, value, SCALE, ~hidden & band(32, 32, 9, 2))))


@launches("aclnnPromptFlashAttentionV3")
def test_a_prompt_in_int8():
    query, key, value = int8(2, 4, 5, 32), int8(2, 2, 9, 32), int8(2, 2, 9, 32)
    scales = {
        "deq_scale1": torch.tensor([0.05]),
        "quant_scale1": torch.tensor([127.0]),
        "deq_scale2": torch.tensor([0.002]),
    }
    out = call(
        "npu_prompt_flash_attention", query, key, value, input_layout="BNSD", scale_value=SCALE, **HEADS, **scales
    )
    close(out, attention(query, key, value, SCALE * 0.05) * 127 * 0.002, 0.02)
