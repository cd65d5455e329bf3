import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import attention, band, call, close, equal, gradients, scores_of, triangle
from tests.sim.models.harness import case, launches, rand, randn, table, to_cpu, to_npu, torch_npu

PLAIN = "aclnnFlashAttentionScore aclnnFlashAttentionScoreGrad"
V4 = "aclnnFlashAttentionScoreV4 aclnnFlashAttentionScoreGradV4"
SCALE = 0.4


def operands(queries=5, keys=7):
    return randn(2, 4, queries, 8), randn(2, 2, keys, 8), randn(2, 2, keys, 4)


def agrees(op, oracle, inputs, **options):
    """The result and the gradients of `op(*inputs)`, whose other results are returned."""
    on_device = [each.requires_grad_() for each in to_npu(inputs)]
    results = op(*on_device, **to_npu(options))
    grad = randn(*results[0].shape, dtype=results[0].dtype)
    close(results[0].detach().cpu(), oracle(*inputs))
    close(to_cpu(torch.autograd.grad(results[0], on_device, grad.npu())), gradients(oracle, grad, *inputs))
    return to_cpu(results)


def bnsd(query, key, value, **options):
    return torch_npu.npu_fusion_attention(query, key, value, 4, "BNSD", scale=SCALE, **options)


def sdpa(**options):
    return lambda q, k, v, mask=None: F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True, **options)


test_sdpa = table(
    *(
        row
        for soc, kernels in (("A2", PLAIN), ("950", V4))
        for row in (
            case(kernels, sdpa(is_causal=True), *operands(), grad=True, soc=soc),
            case(kernels, sdpa(scale=0.3), *operands(), band(5, 7, after=-3), grad=True, soc=soc),
        )
    )
)


@launches(PLAIN)
@pytest.mark.parametrize("layout", ["BSH", "SBH", "BSND"])
def test_layouts_with_a_mask_and_a_bias(layout):
    def arrange(x):
        x = x.permute(2, 0, 1, 3) if layout == "SBH" else x.transpose(1, 2)
        return x if layout == "BSND" else x.flatten(2)

    def op(*inputs, **options):
        return torch_npu.npu_fusion_attention(*map(arrange, inputs), 4, layout, scale=SCALE, **options)

    inputs, hidden, pse = operands(), rand(2, 1, 5, 7) > 0.8, randn(1, 4, 5, 7)
    results = agrees(
        op, lambda *x: arrange(attention(*x, SCALE, ~hidden, pse * SCALE)), inputs, pse=pse, atten_mask=hidden
    )
    scores = scores_of(*inputs[:2], SCALE, ~hidden, pse * SCALE)[..., None].expand(-1, -1, -1, -1, 8)
    close(results[1], scores.amax(3))
    close(results[1] + results[2].log(), scores.logsumexp(3))


@launches(PLAIN)
@pytest.mark.parametrize("mode", [2, 3, 4, 6])
def test_sparse_modes(mode):
    prefix = torch.arange(7) < torch.tensor([4, 6]).view(2, 1, 1, 1)
    seen = {2: band(5, 7, from_end=False), 3: band(5, 7), 4: band(5, 7, 2, 1), 6: band(5, 7) | prefix}[mode]
    options = {"sparse_mode": mode, "pre_tockens": 2, "next_tockens": 1, "prefix": [4, 6] if mode == 6 else None}
    agrees(bnsd, lambda *x: attention(*x, SCALE, seen), operands(), atten_mask=triangle(), **options)


@launches("aclnnFlashAttentionScore")
def test_a_causal_mode_with_another_mask_is_not_guessed_at():
    with pytest.raises(RuntimeError, match="not the upper triangle"):
        call("npu_fusion_attention", *operands(), 4, "BNSD", atten_mask=~triangle(), sparse_mode=2)


@launches("aclnnFlashAttentionScoreV3 aclnnFlashAttentionScoreGradV3")
def test_sinks():
    agrees(
        lambda q, k, v, sink: bnsd(q, k, v, sink=sink),
        lambda q, k, v, sink: attention(q, k, v, SCALE, sink=sink),
        (*operands(), randn(4) + 1),
    )


def check_dropout():
    """With the identity for values, the result shows which weights were kept."""
    query, key, value = randn(2, 4, 5, 8), randn(2, 4, 8, 8), torch.eye(8).repeat(2, 4, 1, 1)
    torch.manual_seed(3)
    kept = bnsd(*to_npu((query, key, value)), keep_prob=0.75)[0].cpu() != 0
    assert 0.6 < kept.float().mean() < 0.9
    torch.manual_seed(3)
    agrees(bnsd, lambda *x: attention(*x, SCALE, dropout=kept / 0.75), (query, key, value), keep_prob=0.75)


@launches(PLAIN)
def test_dropout_from_a_mask():
    check_dropout()


@launches(V4, soc="950")
def test_dropout_from_a_seed():
    check_dropout()


@launches("aclnnFlashAttentionScoreV2 aclnnFlashAttentionScoreGradV2")
@pytest.mark.parametrize("kind", [0, 2, 3])
def test_kinds_of_bias(kind):
    pse = randn(2, 4, 1, 6) if kind == 0 else rand(4)
    distance = (torch.arange(6)[:, None] + 3 - torch.arange(6) - 1).abs() ** (0.5 if kind == 3 else 1)
    bias = pse if kind == 0 else -pse.view(4, 1, 1) * distance
    agrees(
        lambda *x, **options: torch_npu.npu_fusion_attention_v2(*x, 4, "BNSD", scale=SCALE, **options),
        lambda *x: attention(*x, SCALE, bias=bias),
        operands(6, 6),
        pse=pse,
        pse_type=kind,
        q_start_idx=[3],
        kv_start_idx=[1],
    )


QUERIES, KEYS = [3, 4], [5, 6]
ENDS = {"actual_seq_qlen": [3, 7], "actual_seq_kvlen": [5, 11]}


def packed_operands():
    return randn(7, 4, 8), randn(11, 2, 8), randn(11, 2, 4)


def by_sequence(function, query, *keys):
    parts = zip(query.split(QUERIES), *(each.split(KEYS) for each in keys), strict=True)
    return [function(index, *(x.transpose(0, 1) for x in part)) for index, part in enumerate(parts)]


def packed(query, key, value, seen=(None, None), sink=None):
    return torch.cat(
        by_sequence(lambda i, *x: attention(*x, SCALE, seen[i], sink=sink), query, key, value), 1
    ).transpose(0, 1)


def tnd(*inputs, op="npu_fusion_attention", **options):
    return getattr(torch_npu, op)(*inputs, 4, "TND", scale=SCALE, **ENDS, **options)


@launches("aclnnFlashAttentionVarLenScore aclnnFlashAttentionUnpaddingScoreGrad")
@pytest.mark.parametrize("mode", [3, 7, 8])
def test_packed_sequences_have_statistics_head_by_head(mode):
    seen = {
        3: (band(3, 5), band(4, 6)),
        7: (band(3, 5), band(4, 6, 9, -1)),
        8: (band(3, 5, 9, -1), band(4, 6, from_end=False)),
    }[mode]
    inputs, options = packed_operands(), {"sparse_mode": mode, "pre_tockens": 9, "next_tockens": -1}
    results = agrees(tnd, lambda *x: packed(*x, seen), inputs, atten_mask=triangle(), **options)
    peaks = by_sequence(lambda i, q, k: scores_of(q, k, SCALE, seen[i]).amax(-1).flatten(), *inputs[:2])
    close(results[1][..., 0].flatten(), torch.cat(peaks))


@launches("aclnnFlashAttentionVarLenScoreV4 aclnnFlashAttentionUnpaddingScoreGradV4")
def test_packed_statistics_token_by_token():
    inputs = packed_operands()
    results = agrees(tnd, packed, inputs, softmax_layout="TND")
    close(results[1][..., 0], torch.cat(by_sequence(lambda i, q, k: scores_of(q, k, SCALE).amax(-1).T, *inputs[:2])))


@launches("aclnnFlashAttentionVarLenScoreV2 aclnnFlashAttentionUnpaddingScoreGradV2")
def test_packed_sequences_of_version_2():
    agrees(lambda *x: tnd(*x, op="npu_fusion_attention_v2"), packed, packed_operands())


@launches("aclnnFlashAttentionVarLenScoreV5 aclnnFlashAttentionUnpaddingScoreGradV5")
def test_packed_sequences_with_sinks():
    agrees(
        lambda q, k, v, sink: tnd(q, k, v, sink=sink),
        lambda q, k, v, sink: packed(q, k, v, sink=sink),
        (*packed_operands(), randn(4)),
    )


def check_rope():
    agrees(
        lambda q, k, v, qr, kr: tnd(q, k, v, op="npu_fusion_attention_v2", query_rope=qr, key_rope=kr),
        lambda q, k, v, qr, kr: packed(torch.cat([q, qr], -1), torch.cat([k, kr], -1), v),
        [x.bfloat16() for x in (*packed_operands(), randn(7, 4, 4), randn(11, 2, 4))],
    )


@launches("aclnnFlashAttentionVarLenScoreV3 aclnnFlashAttentionUnpaddingScoreGradV3")
def test_rotary_parts():
    check_rope()


@launches(V4, soc="950")
def test_rotary_parts_on_the_950():
    check_rope()


@launches("aclnnRingAttentionUpdateV2")
def test_merging_two_halves_of_the_keys_gives_the_whole():
    query, key, value = randn(5, 2, 32), randn(8, 2, 32), randn(8, 2, 32)
    whole, first, second = (
        call("npu_fusion_attention", query, key[part], value[part], 4, "SBH")[:3]
        for part in (slice(8), slice(3), slice(3, 8))
    )
    close(call("npu_ring_attention_update", *first, *second), whole)


@launches("aclnnAttentionUpdate")
def test_attention_update():
    scores, value = randn(6, 10), randn(10, 8)
    parts = list(zip(scores.split(5, 1), value.split(5), strict=True))
    results = call("npu_attention_update", [s.logsumexp(1) for s, _ in parts], [s.softmax(1) @ v for s, v in parts], 1)
    close(results, (scores.softmax(1) @ value, scores.logsumexp(1)))


@launches("aclnnScaledMaskedSoftmax aclnnScaledMaskedSoftmaxBackward", soc="950")
def test_scaled_masked_softmax():
    hidden = rand(2, 1, 32, 32) > 0.7
    agrees(
        lambda x, mask: [torch_npu.npu_scaled_masked_softmax(x, mask, 0.5)],
        lambda x: (x * 0.5).masked_fill(hidden, -torch.inf).softmax(-1),
        (randn(2, 2, 32, 32),),
        mask=hidden,
    )


@launches("aclnnMaskedSoftmaxWithRelPosBias")
def test_window_softmax():
    x, mask, bias = randn(6, 2, 4, 5), randn(3, 4, 5), randn(1, 2, 4, 5)
    expected = (x * 0.5 + mask.repeat(2, 1, 1)[:, None] + bias).softmax(-1)
    close(call("npu_masked_softmax_with_rel_pos_bias", x, mask, bias, 0.5), expected)


@launches("aclnnTransformBiasRescaleQkv")
def test_splitting_qkv():
    qkv, bias = randn(2, 3, 24), randn(24)
    query, key, value = (part.view(2, 3, 2, 4).transpose(1, 2) for part in (qkv + bias).chunk(3, -1))
    close(to_cpu(torch._transform_bias_rescale_qkv(qkv.npu(), bias.npu(), 2)), (query / 2, key, value))


@launches("aclnnFusedFloydAttention aclnnFusedFloydAttentionGrad")
def test_floyd_attention():
    inputs = [randn(1, 2, *sizes, 8) for sizes in ((3, 4), (3, 5), (3, 5), (5, 4), (5, 4))]
    hidden, grad = torch.arange(15).view(1, 1, 3, 1, 5) % 4 == 0, randn(1, 2, 3, 4, 8)

    def oracle(query, key, value, pivot_key, pivot_value):
        keys, values = (
            a[:, :, :, None] + b.transpose(2, 3)[:, :, None] for a, b in ((key, pivot_key), (value, pivot_value))
        )
        weights = ((query[..., None, :] * keys).sum(-1) * SCALE).masked_fill(hidden, -torch.inf).softmax(-1)
        return (weights[..., None] * values).sum(-2)

    options = {"atten_mask": hidden, "scale_value": SCALE}
    peak, total, out = call("npu_fused_floyd_attention", *inputs, **options)
    close(out, oracle(*inputs))
    equal(peak[..., 0], peak[..., 7])
    close(
        call("npu_fused_floyd_attention_backward", grad, *inputs, out, peak, total, **options),
        gradients(oracle, grad, *inputs),
    )
