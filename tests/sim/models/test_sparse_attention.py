import pytest
import torch

from tests.sim.models.fused_ops import attention, band, call, close, equal, gradients, int8, paged, scores_of, triangle
from tests.sim.models.harness import launches, rand, randn

HALF, BF16 = torch.float16, torch.bfloat16
SCALE = 0.1


def halves(*shapes, dtype=HALF):
    return [randn(*shape, dtype=dtype) for shape in shapes]


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def heads_first(*tensors):
    return [x.transpose(-2, -3) for x in tensors]


def choose(*shape, among):
    """Lists that start with block 0 and end with -1, and which blocks they have."""
    *rows, count = shape
    lists = torch.cat(
        [torch.zeros(*rows, 1), 1 + rand(*rows, among - 1).argsort()[..., : count - 2], -torch.ones(*rows, 1)], -1
    )
    return lists.int(), (lists[..., None] == torch.arange(among)).any(-2)


def latent_operands():
    return halves((2, 3, 4, 512), (2, 16, 1, 512), (2, 16, 1, 512), (2, 3, 4, 64), (2, 16, 1, 64))


def latent_attention(seen, sink=None):
    def oracle(query, key, value, query_rope, key_rope):
        operands = heads_first(torch.cat([query, query_rope], -1), torch.cat([key, key_rope], -1), value)
        return attention(*operands, SCALE, seen, sink=sink).transpose(1, 2)

    return oracle


@launches("aclnnSparseFlashAttention aclnnSparseFlashAttentionV2 aclnnSparseFlashAttentionGrad")
def test_listed_keys():
    inputs, (lists, listed), sink = latent_operands(), choose(2, 3, 1, 5, among=8), randn(4) + 3
    seen = listed.transpose(1, 2).repeat_interleave(2, -1) & band(3, 16)
    options = {"query_rope": inputs[3], "key_rope": inputs[4], "sparse_block_size": 2, "attention_mode": 2}
    out, *statistics = call("npu_sparse_flash_attention", *inputs[:3], lists, SCALE, return_softmax_lse=True, **options)
    close(out, latent_attention(seen)(*inputs))
    close(
        call("npu_sparse_flash_attention", *inputs[:3], lists, SCALE, sinks=sink, **options)[0],
        latent_attention(seen, sink)(*inputs),
    )
    grad = randn(*out.shape, dtype=HALF)
    results = call("npu_sparse_flash_attention_grad", *inputs[:3], lists, grad, out, *statistics, SCALE, 2, *inputs[3:])
    close(results, gradients(latent_attention(seen), grad, *inputs))


@launches("aclnnKvQuantSparseFlashAttention")
def test_listed_keys_in_quantised_pages():
    (query, rope), latent, scales = (
        halves((2, 1, 4, 576), (2, 32, 1, 64), dtype=BF16),
        int8(2, 32, 1, 512),
        rand(2, 32, 1, 4, high=0.2),
    )
    cache, table = paged(torch.cat([latent, rope.view(torch.int8), scales.view(torch.int8)], -1), 16)
    lists, listed = choose(2, 1, 1, 20, among=32)
    options = {"block_table": table, "actual_seq_lengths_kv": ints(32, 20), "layout_kv": "PA_BSND", "attention_mode": 2}
    out = call("npu_kv_quant_sparse_flash_attention", query, cache, cache, lists, SCALE, 2, 2, **options)
    value, seen = (
        latent * scales.repeat_interleave(128, -1),
        listed & (torch.arange(32) < ints(32, 20).view(2, 1, 1, 1)),
    )
    close(out, latent_attention(seen)(query[..., :512], value, value, query[..., 512:], rope))


@launches("aclnnBlockSparseAttention aclnnBlockSparseAttentionGrad")
def test_a_mask_of_blocks():
    inputs, grad = halves((2, 2, 8, 128), (2, 1, 256, 128), (2, 1, 256, 128)), randn(2, 2, 8, 128, dtype=HALF)
    blocks = torch.tensor([[[1, 0], [1, 1]], [[0, 1], [1, 0]]], dtype=torch.int8)
    blocks = torch.stack([blocks, blocks.flip(0)])
    seen = blocks.bool().repeat_interleave(4, 2).repeat_interleave(128, 3)
    options = {"scale_value": SCALE, "softmax_lse_flag": 1}
    out, lse = call(
        "npu_block_sparse_attention",
        *inputs,
        blocks,
        [4, 128],
        q_input_layout="BNSD",
        kv_input_layout="BNSD",
        **options,
    )
    close((out, lse[..., 0]), (attention(*inputs, SCALE, seen), scores_of(*inputs[:2], SCALE, seen).logsumexp(-1)))
    packed = [x.transpose(1, 2).flatten(0, 1) for x in (*inputs, out, lse, grad)]
    lengths = {"actual_seq_lengths": [8, 8], "actual_seq_lengths_kv": [256, 256]}
    close(call("npu_block_sparse_attention", *packed[:3], blocks, [4, 128], **lengths, **options), packed[3:5])
    results = call(
        "npu_block_sparse_attention_backward",
        grad,
        *inputs,
        out,
        lse,
        blocks,
        [4, 128],
        None,
        None,
        "BNSD",
        "BNSD",
        1,
        SCALE,
    )
    close(results, gradients(lambda *x: attention(*x, SCALE, seen), grad, *inputs))


def index_operands():
    query, key, weights = halves((2, 3, 8, 128), (2, 16, 1, 128), (2, 3, 8))
    return query / 4, key / 4, weights


def index_scores(query, key, weights):
    dots = torch.einsum("bsnd,btd->bsnt", query.double(), key[:, :, 0].double())
    return (dots.relu() * weights[..., None]).sum(2)


@launches("aclnnLightningIndexer aclnnLightningIndexerGrad")
def test_the_indexer():
    inputs = index_operands()
    best, places = index_scores(*inputs).masked_fill(~band(3, 16), -torch.inf).topk(15)
    lists, values = call("npu_lightning_indexer", *inputs, sparse_count=15, return_value=True)
    close((lists[:, :, 0], values[:, :, 0]), (places.where(best.isfinite(), -1), best))
    grad = randn(2, 3, 15, dtype=HALF)
    results = call("npu_lightning_indexer_grad", *inputs[:2], grad, lists[:, :, 0], inputs[2])
    close(results, gradients(lambda *x: index_scores(*x).gather(2, places) * best.isfinite(), grad, *inputs))


@launches("aclnnQuantLightningIndexer")
def test_the_indexer_on_quantised_pages():
    query, key, weights = int8(2, 3, 8, 128), int8(2, 32, 1, 128), randn(2, 3, 8, dtype=HALF)
    scales = rand(2, 3, 8, dtype=HALF), rand(2, 32, 1, dtype=HALF)
    (cache, table), (cache_scale, _) = paged(key, 16), paged(scales[1], 16)
    options = {"block_table": table, "actual_seq_lengths_key": ints(32, 32), "layout_key": "PA_BSND", "sparse_mode": 0}
    lists = call(
        "npu_quant_lightning_indexer", query, cache, weights, scales[0], cache_scale, 0, 0, sparse_count=4, **options
    )
    equal(
        lists[:, :, 0],
        index_scores(query * scales[0][..., None].double(), key * scales[1][..., None].double(), weights)
        .topk(4)
        .indices,
    )


@launches(
    "aclnnDenseLightningIndexerSoftmaxLse aclnnDenseLightningIndexerGradKLLoss aclnnSparseLightningIndexerGradKLLoss"
)
def test_training_the_indexer():
    inputs, (query, key, _, query_rope, key_rope) = index_operands(), latent_operands()
    ropes = {"query_rope": query_rope, "key_rope": key_rope}
    main = heads_first(torch.cat([query, query_rope], -1), torch.cat([key, key_rope], -1))

    def check(op, seen, *more, before=()):
        scores = scores_of(*main, SCALE, seen[:, None])
        peak, target = scores.amax(-1), scores.softmax(-1).mean(1)
        statistics = [x.mT[:, None].float().contiguous() for x in (peak, (scores - peak[..., None]).exp().sum(-1))]

        def loss(*x):
            logs = index_scores(*x).masked_fill(~seen, -1e9).log_softmax(-1)
            return torch.nn.functional.kl_div(logs, target, reduction="sum").reshape(1)

        results = call(op, query, key, *inputs, *before, *statistics, *more, SCALE, **ropes)
        close(results, (*gradients(loss, torch.ones(1), *inputs), loss(*inputs)), 2e-3)

    peak, total = call("npu_dense_lightning_indexer_softmax_lse", *inputs)
    close((peak + total.log())[:, 0], index_scores(*inputs).masked_fill(~band(3, 16), -torch.inf).logsumexp(-1))
    check("npu_dense_lightning_indexer_grad_kl_loss", band(3, 16).expand(2, -1, -1), peak, total)
    lists, listed = choose(2, 3, 1, 8, among=16)
    check("npu_sparse_lightning_indexer_grad_kl_loss", listed[:, :, 0] & band(3, 16), before=[lists])


def compressed(x, weight):
    return torch.einsum("wndl,ln->wnd", x.double().unfold(0, 32, 16), weight.double())


@launches("aclnnNsaCompress aclnnNsaCompressGrad aclnnNsaCompressWithCache")
def test_compressing():
    def oracle(x, weight):
        return torch.cat([compressed(x[:50], weight), compressed(x[50:], weight)])

    x, weight, grad = halves((128, 2, 16), (32, 2), (5, 2, 16))
    close(call("npu_nsa_compress", x, weight, 32, 16, actual_seq_len=[50, 128]), oracle(x, weight))
    close(
        call("npu_nsa_compress_grad", grad, x, weight, 32, 16, actual_seq_len=[50, 128]),
        gradients(oracle, grad, x, weight),
    )
    pages, table = paged(x.view(2, 64, 2, 16), 64)
    cache = call(
        "npu_nsa_compress_infer",
        pages,
        weight,
        ints(2, 0),
        32,
        16,
        64,
        block_table=table,
        actual_seq_len=[48, 50],
        cache=grad,
    )
    close(cache, grad.double().index_copy(0, torch.tensor([2]), compressed(x[16:48], weight)))


@launches("aclnnNsaCompressAttention aclnnNsaCompressAttentionInfer")
def test_choosing_blocks():
    query, key, value = halves((3, 4, 32), (16, 2, 32), (16, 2, 16))
    weights = scores_of(*heads_first(query, key), 0.5).softmax(-1).view(2, 2, 3, 16).sum(1)
    # A block of 64 tokens overlaps five windows of 32 that are 16 apart, and the two at its ends by half.
    shares = torch.tensor([[{0: 1, 1: 2, 2: 2, 3: 2, 4: 1}.get(4 * j - i, 0) for j in range(5)] for i in range(16)])
    expected = heads_first(attention(*heads_first(query, key, value), 0.5), (weights @ shares.double()).topk(3).indices)
    lengths = {"actual_seq_qlen": [3], "actual_cmp_seq_kvlen": [16], "actual_sel_seq_kvlen": [5]}
    close(call("npu_nsa_compress_attention", query, key, value, 0.5, 4, 32, 16, 64, 3, **lengths)[:2], expected)
    options = {"block_table": ints([0], [0], [0]), "actual_cmp_seq_kvlen": [16] * 3}
    caches = key.view(1, 16, -1), value.view(1, 16, -1)
    close(call("npu_nsa_compress_attention_infer", query, *caches, 0.5, 4, 2, 64, 3, 16, 32, 16, **options), expected)


@launches("aclnnNsaSelectedAttention aclnnNsaSelectedAttentionGrad aclnnNsaSelectedAttentionInfer")
@pytest.mark.parametrize("is_causal", [False, True])
def test_attending_to_chosen_blocks(is_causal):
    inputs, (lists, listed), grad = (
        halves((20, 4, 32), (64, 2, 32), (64, 2, 16)),
        choose(20, 2, 3, among=4),
        randn(20, 4, 16, dtype=HALF),
    )
    chosen = listed.transpose(0, 1).repeat_interleave(2, 0).repeat_interleave(16, -1)

    trained = chosen & band(20, 64, from_end=False) if is_causal else chosen

    def oracle(*x, seen=trained):
        return attention(*heads_first(*x), SCALE, seen).transpose(0, 1)

    options = {"actual_seq_qlen": [20], "actual_seq_kvlen": [64], "atten_mask": triangle() if is_causal else None}
    results = call("npu_nsa_select_attention", *inputs, lists, SCALE, 4, 16, 3, **options)
    close(results[0], oracle(*inputs))
    close(
        call("npu_nsa_select_attention_grad", grad, *inputs, *results, lists, SCALE, 4, 16, 3, **options),
        gradients(oracle, grad, *inputs),
    )
    (keys, table), (values, _) = (paged(x[None], 32) for x in inputs[1:])
    options = {"block_table": table.repeat(20, 1), "actual_seq_kvlen": [64] * 20}
    out = call(
        "npu_nsa_select_attention_infer", inputs[0][:, None], keys, values, lists, SCALE, 4, 2, 16, 3, 32, **options
    )
    close(out[:, 0], oracle(*inputs, seen=chosen))
