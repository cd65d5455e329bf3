import pytest
import torch

from tests.sim.models.fused_ops import call, close, equal, gradients, mx_quantises, quantises, rounds
from tests.sim.models.harness import launches, rand, randn, to_cpu, to_npu, torch_npu

HALF = torch.float16


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


# Four tokens choose two of four experts each. Sorted by expert, the choices are in the order ORDER.
EXPERTS = ints([2, 0], [0, 3], [2, 3], [0, 2])
ORDER = torch.tensor([1, 2, 6, 0, 4, 7, 3, 5])
ROW_OF = torch.tensor([3, 0, 1, 6, 4, 7, 2, 5])
MAP = torch.zeros(4, 4, dtype=torch.bool).scatter(1, EXPERTS.long(), True)


@launches("aclnnMoeGatingTopKSoftmax aclnnMoeGatingTopKSoftmaxV2")
def test_top_k_softmax():
    x, finished = randn(3, 8), torch.tensor([False, True, False])
    values, experts = x.softmax(-1).topk(2)
    close(
        call("npu_moe_gating_top_k_softmax", x, finished, 2),
        (values, experts.index_fill(0, torch.tensor(1), 8), torch.arange(6).view(2, 3).T),
    )
    close(call("npu_moe_gating_top_k_softmax_v2", x, k=2, output_softmax=True), (values, experts, x.softmax(-1)))
    close(
        call("npu_moe_gating_top_k_softmax_v2", x, k=2, renorm=1)[:2], (values / values.sum(1, keepdim=True), experts)
    )


def sigmoid_weights(x, experts):
    chosen = x.sigmoid().gather(1, experts.long())
    return 2.5 * chosen / chosen.sum(1, keepdim=True)


@launches("aclnnMoeGatingTopK aclnnMoeGatingTopKBackward", hide="aclnnMoeGatingTopKV2")
@pytest.mark.parametrize("by_top_two", [0, 1])
def test_grouped_top_k(by_top_two):
    x, bias, grad, options = randn(6, 16), rand(16), randn(6, 3), {"norm_type": 1, "routed_scaling_factor": 2.5}
    expected = []
    for row in (x.sigmoid() + bias).tolist():
        groups = sorted(range(4), key=lambda group: sum(sorted(row[4 * group :][:4])[3 - by_top_two :]))[2:]
        expected.append(sorted((e for e in range(16) if e // 4 in groups), key=row.__getitem__, reverse=True)[:3])
    groups = {"k_group": 2, "group_count": 4, "group_select_mode": by_top_two}
    y, experts, scores = call("npu_moe_gating_top_k", x, 3, bias=bias, out_flag=True, **groups, **options)
    equal(experts, expected)
    close((y, scores), (sigmoid_weights(x, experts), x.sigmoid()))
    close(
        [call("npu_moe_gating_top_k_backward", scores, grad, experts, **options)],
        gradients(lambda x: sigmoid_weights(x, experts), grad, x),
    )


@launches("aclnnMoeGatingTopKV2", soc="950")
def test_experts_from_a_table():
    x, ids = randn(3, 4), ints(3, 0, 1)
    y, experts, _ = call(
        "npu_moe_gating_top_k", x, 2, input_ids=ids, tid2eid=EXPERTS, norm_type=1, routed_scaling_factor=2.5
    )
    close((y, experts), (sigmoid_weights(x, EXPERTS[ids]), EXPERTS[ids]))


@launches("aclnnMoeUpdateExpert", soc="A3")
def test_replicas():
    table, experts = ints([1, 5, 0], [2, 6, 7]), ints([0, 1], [1, 0])
    options = {"expert_scales": torch.tensor([[0.9, 0.1], [0.6, 0.4]]), "pruning_threshold": torch.tensor([0.5, 0.2])}
    close(
        call("npu_moe_update_expert", experts, table, balance_mode=1, **options),
        (ints([5, 6], [7, 5]), ints([1, 0], [1, 1])),
    )
    equal(call("npu_moe_update_expert", experts, table, local_rank_id=5, world_size=8)[0], [[5, 7], [7, 5]])


def route(x, **options):
    options = {"active_expert_range": [0, 4], "expert_tokens_num_type": 1} | options
    return call("npu_moe_init_routing_v2", x, EXPERTS, expert_num=4, expert_tokens_num_flag=True, **options)


@launches("aclnnMoeInitRoutingV3")
def test_routing():
    x, scale = randn(4, 8), rand(4)
    close(route(x, scale=scale), (x[ORDER // 2], ROW_OF, ints(3, 0, 3, 2), scale[ORDER // 2]))
    close(
        route(x, row_idx_type=1, active_num=5, expert_tokens_num_type=0)[:3],
        (x[ORDER[:5] // 2], ORDER, ints(3, 3, 6, 8)),
    )
    expanded, rows, pairs, _ = route(x, active_expert_range=[1, 3], expert_tokens_num_type=2)
    close((expanded[:3], rows, pairs[:2]), (x[[0, 2, 3]], ints(0, -1, -1, -1, 1, -1, -1, 2), ints([2, 3], [0, 0])))
    assert expanded[3:].isnan().all()
    expanded, rows, _, _ = route(x, drop_pad_mode=1, expert_capacity=2)
    close((expanded, rows), (torch.stack([x[:2], 0 * x[:2], x[[0, 2]], x[1:3]]), ints(4, 0, 1, 6, 5, 7, -1, -1)))


@launches("aclnnMoeInitRoutingV3 aclnnMoeInitRoutingQuantV2")
def test_quantised_routing():
    x, smooth = randn(4, 8), rand(4, 8)
    expected = x[ORDER // 2] * smooth[EXPERTS.flatten()[ORDER]]
    quantises(route(x, scale=smooth, quant_mode=1)[::3], expected)
    rounds(
        route(x, scale=torch.tensor([20.0]), offset=torch.tensor([3.0]), quant_mode=0)[0],
        x[ORDER // 2] * 20 + 3,
        slack=0.1,
    )
    results = call(
        "npu_moe_init_routing_quant", x, EXPERTS, scale=smooth, active_num=8, expert_num=4, expert_tokens_num_mode=2
    )
    quantises(results[::4], expected)
    close(results[1:3], (ROW_OF, ints(3, 0, 3, 2)))


@launches("aclnnMoeInitRoutingV3", soc="950")
def test_mx_routing():
    x = randn(4, 64, dtype=HALF)
    expanded, _, _, scale = route(x, quant_mode=3)
    mx_quantises((expanded, scale.view(8, 1, 2)), x[ORDER // 2])


@launches("aclnnMoeInitRoutingV2", soc="310P")
def test_routing_on_the_310p():
    x = randn(4, 16, dtype=HALF)
    close(route(x, active_num=8)[:3], (x[ORDER // 2], ROW_OF, ints(3, 3, 6, 8)))


@launches("aclnnMoeInitRouting aclnnMoeComputeExpertTokens aclnnMoeReRouting")
def test_first_version_and_re_routing():
    x = randn(4, 8)
    results = call("npu_moe_init_routing", x, torch.arange(8, dtype=torch.int32).view(2, 4).T.contiguous(), EXPERTS, 4)
    close(results, (x[ORDER // 2], ROW_OF.view(4, 2).T.flatten(), EXPERTS.flatten()[ORDER]))
    equal(call("npu_moe_compute_expert_tokens", results[2], 4), [3, 3, 6, 8])
    tokens, scales, order = randn(7, 8, dtype=HALF), rand(7), ints(0, 3, 4, 5, 1, 2, 6)
    close(
        call("npu_moe_re_routing", tokens, ints([1, 2], [3, 1]), per_token_scales=scales),
        (tokens[order], scales[order], order, ints(4, 3)),
    )


def check_finalizing(mode):
    rows, skip1, skip2, bias, weights = randn(8, 8), *randn(3, 4, 8), rand(4, 2)
    index = ROW_OF.view(4, 2).int()
    expected = skip1 + skip2 + sum(weights[:, k, None] * (rows[index[:, k]] + bias[EXPERTS[:, k]]) for k in range(2))
    index = (index if mode == 2 else index.T).flatten()
    close(call("npu_moe_finalize_routing", rows, skip1, skip2, bias, weights, index, EXPERTS, mode), expected)


@launches("aclnnMoeFinalizeRoutingV4")
def test_finalizing():
    check_finalizing(0)
    rows = randn(2, 2, 8)
    out = call("npu_moe_finalize_routing", rows, None, None, None, torch.ones(2, 2), ints(3, -1, 0, 1), None, 3)
    close(out, torch.stack([rows[1, 1], rows[0].sum(0)]))


@launches("aclnnMoeFinalizeRoutingV2", hide="aclnnMoeFinalizeRoutingV4")
def test_finalizing_of_version_2():
    check_finalizing(2)


@launches("aclnnMoeFinalizeRouting", hide="aclnnMoeFinalizeRoutingV2 aclnnMoeFinalizeRoutingV4")
def test_finalizing_of_version_1():
    check_finalizing(0)


def check_round_trip(op, oracle, weights):
    """Permutes, lets each row's expert scale it, and restores."""
    x, gains, grad = randn(4, 8), rand(8, 1), randn(4, 8)
    inputs = [each.requires_grad_() for each in to_npu((x, weights))]
    out = op(*inputs, gains.npu())
    close(to_cpu(out), oracle(x, weights, gains))
    close(
        to_cpu(torch.autograd.grad(out, inputs, grad.npu())), gradients(lambda *a: oracle(*a, gains), grad, x, weights)
    )


@launches("aclnnMoeTokenPermute aclnnMoeTokenPermuteGrad aclnnMoeTokenUnpermute aclnnMoeTokenUnpermuteGrad")
@pytest.mark.parametrize("kept", [8, 6])
def test_permuting(kept):
    def op(x, weights, gains):
        permuted, index = torch_npu.npu_moe_token_permute(x, EXPERTS.npu(), kept)
        return torch_npu.npu_moe_token_unpermute(permuted * gains[:kept], index, weights)

    def oracle(x, weights, gains):
        return x * (weights * (gains[ROW_OF, 0] * (kept > ROW_OF)).view(4, 2)).sum(1, keepdim=True)

    check_round_trip(op, oracle, rand(4, 2))


@launches(
    "aclnnMoeTokenPermuteWithRoutingMap aclnnMoeTokenPermuteWithRoutingMapGrad"
    " aclnnMoeTokenUnpermuteWithRoutingMap aclnnMoeTokenUnpermuteWithRoutingMapGrad"
)
@pytest.mark.parametrize("padded", [False, True])
def test_permuting_by_a_map(padded):
    tokens = torch.tensor([0, 1, 0, 1, 0, 2, 1, 2]) if padded else ORDER // 2
    experts = torch.arange(8) // 2 if padded else EXPERTS.flatten()[ORDER]

    def op(x, weights, gains):
        options = {"probs": weights, "drop_and_pad": padded}
        permuted, row_weights, index = torch_npu.npu_moe_token_permute_with_routing_map(
            x, MAP.npu(), num_out_tokens=8, **options
        )
        rows = permuted * gains * row_weights[:, None]
        return torch_npu.npu_moe_token_unpermute_with_routing_map(rows, index, [4, 8], routing_map=MAP.npu(), **options)

    def oracle(x, weights, gains):
        return x * torch.zeros(4, 1, dtype=x.dtype).index_add(0, tokens, gains * weights[tokens, experts, None] ** 2)

    check_round_trip(op, oracle, rand(4, 4))
