import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import call, close, equal, gradients, updated
from tests.sim.models.harness import launches, rand, randn, to_npu

HALF, BF16 = torch.float16, torch.bfloat16
PROBABILITIES = torch.tensor([[0.05, 0.4, 0.1, 0.3, 0.15]]).repeat(3, 1)
LOGITS = PROBABILITIES.log() + 2
K, P = torch.tensor([2, 5, 3], dtype=torch.int32), torch.tensor([1.0, 0.75, 0.8])
KEPT = torch.tensor([[0, 1, 0, 1, 0], [0, 1, 0, 1, 1], [0, 1, 0, 1, 0]]).bool()


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


@launches("aclnnApplyTopKTopP")
def test_filtering():
    equal(call("npu_top_k_top_p", LOGITS, P, K), LOGITS.where(KEPT, -torch.inf))


def check_sampling():
    noise = torch.tensor([[1, 0.5, 0.01, 0.01, 0.01]]).repeat(3, 1)
    chosen, kept = call("npu_top_k_top_p_sample", LOGITS.half(), K, P.half(), noise, is_need_logits=True)
    equal(chosen, [3, 4, 3])
    equal(kept, LOGITS.half().where(KEPT, -torch.inf))


@launches("aclnnTopKTopPSampleV2")
def test_sampling():
    check_sampling()
    options = {"min_ps": torch.tensor([0.8, 0.5, 0.8]), "input_is_logits": False, "post_sample": "multiNomial"}
    chosen, kept = call("npu_top_k_top_p_sample", PROBABILITIES, K, P, is_need_logits=True, **options)
    equal(kept, PROBABILITIES * (torch.tensor([[0.32], [0.2], [0.32]]) < PROBABILITIES))
    assert chosen.tolist() in ([1, 1, 1], [1, 3, 1])


@launches("aclnnTopKTopPSample", hide="aclnnTopKTopPSampleV2")
def test_sampling_of_version_1():
    check_sampling()


@launches("aclnnAdvanceStep aclnnAdvanceStepV2")
def test_advancing():
    tensor, table = torch.tensor, torch.tensor([[7, 2], [5, 9], [1, 1]])
    tokens, positions, slots = torch.ones(3, 3, dtype=torch.int64)
    results = updated(
        "npu_advance_step_flashattn", tokens, tensor([[11], [12]]), positions, tensor([3, 6, 2]), slots, table, 3, 2, 4
    )
    equal(torch.stack([results[0], *results[2:5]]), [[11, 12, 0], [3, 6, 0], [4, 7, 2], [31, 38, -1]])
    tokens, lengths, slots = torch.ones(3, 4, dtype=torch.int64)
    inputs = tokens, tensor([[11, -1], [12, 13]]), tensor([2, 3, 0, 1]), lengths, slots, table[:2], 2, 2, 4
    results = updated(
        "npu_advance_step_flashattn", *inputs, spec_token=tensor([[21], [22]]), accepted_num=tensor([0, 1])
    )
    equal(torch.stack([results[0], *results[2:5]]), [[11, 21, 13, 22], [3, 4, 2, 3], [4, 5, 3, 4], [31, 8, 22, 23]])


def delta_rule(state, query, key, value, beta, decay):
    """The outputs and the states, by the closed form of each step."""
    outs, states = [], []
    for q, k, v, b, a in zip(*(x.double() for x in (query, key, value, beta, decay.exp())), strict=True):
        q, k, b = q.repeat_interleave(2, 0)[..., None], k.repeat_interleave(2, 0)[..., None], b.view(-1, 1, 1)
        state = (state.double() * a[:, None]) @ (torch.eye(8) - b * k @ k.mT) + b * v[..., None] @ k.mT
        outs.append(0.5 * (state @ q)[..., 0])
        states.append(state)
    return torch.stack(outs), torch.stack(states)


@launches("aclnnRecurrentGatedDeltaRule aclnnChunkGatedDeltaRule")
def test_gated_delta_rule():
    query, key, value, states = (
        randn(*shape, dtype=BF16) / 2 for shape in ((5, 2, 8), (5, 2, 8), (5, 4, 16), (6, 4, 16, 8))
    )
    beta, decay, key_decay, slots = rand(5, 4, dtype=BF16), -rand(5, 4), -rand(5, 4, 8), ints(4, 0, 5, 2, 1)

    def both(firsts, decays):
        runs = zip(firsts, (slice(2), slice(2, 5)), strict=True)
        parts = [delta_rule(first, *(x[run] for x in (query, key, value, beta, decays))) for first, run in runs]
        return [torch.cat(each) for each in zip(*parts, strict=True)]

    options, stored = {"beta": beta, "scale": 0.5, "actual_seq_lengths": ints(2, 3), "g": decay}, states.npu()
    more = {"ssm_state_indices": slots, "num_accepted_tokens": ints(1, 2), "gk": key_decay}
    out = call("npu_recurrent_gated_delta_rule", query, key, value, stored, **more, **options)
    close((out, stored.cpu()[slots]), both(states[[4, 2]], decay[..., None] + key_decay))
    outs, after = both(states[:2], decay[..., None])
    close(
        call("npu_chunk_gated_delta_rule", query, key, value, initial_state=states[:2], **options),
        (outs, after[[1, 4]]),
    )


def depthwise(x, weight):
    """Of [..., tokens, channels]."""
    return F.conv1d(x.double().mT, weight.double().T[:, None], groups=x.shape[-1]).mT


@launches("aclnnMaskedCausalConv1d aclnnMaskedCausalConv1dBackward")
def test_masked_convolution():
    x, weight, grad, mask = (
        randn(5, 2, 64, dtype=HALF),
        randn(3, 64, dtype=HALF),
        randn(5, 2, 64, dtype=HALF),
        rand(2, 5) > 0.3,
    )

    def oracle(x, weight):
        return (depthwise(F.pad(x.transpose(0, 1), (0, 0, 2, 0)), weight) * mask[..., None]).transpose(0, 1)

    close(call("npu_masked_causal_conv1d", x, weight, mask=mask), oracle(x, weight))
    close(call("npu_masked_causal_conv1d_backward", grad, x, weight, mask=mask), gradients(oracle, grad, x, weight))


@launches("aclnnFusedCausalConv1d aclnnInplaceFusedCausalConv1d")
def test_resuming_a_convolution():
    x, weight, states = randn(2, 2, 16, dtype=HALF), randn(3, 16, dtype=HALF), randn(3, 3, 16, dtype=HALF)
    options = {"cache_indices": ints(2, 0), "num_accepted_tokens": ints(1, 2), "residual_connection": 1}
    known = torch.stack([torch.cat([states[2, :2], x[0]]), torch.cat([states[0, 1:], x[1]])])
    close(call("npu_fused_causal_conv1d", x, weight, states, **options), depthwise(known, weight) + x)
    y, _, after = updated("npu_fused_causal_conv1d_v2", x, weight, states, **options)
    close((y, after[[2, 0]]), (depthwise(known, weight) + x, known[:, 1:]))


@launches("aclnnFusedCausalConv1d")
@pytest.mark.parametrize("mode", ["default", "pangu"])
def test_a_prompt_leaves_a_state_for_each_block(mode):
    x, weight, states = randn(10, 16, dtype=HALF), randn(3, 16, dtype=HALF), to_npu(randn(4, 2, 16, dtype=HALF))
    options = {"query_start_loc": ints(0, 10), "cache_indices": ints([3, 0, 2]), "num_computed_tokens": ints(0)}
    options |= {
        "block_idx_first_scheduled_token": ints(0),
        "block_idx_last_scheduled_token": ints(2),
        "initial_state_idx": ints(0),
    }
    y = call("npu_fused_causal_conv1d", x, weight, states, block_size=4, conv_mode=mode, **options)
    close(
        y, F.pad(depthwise(x, weight), (0, 0, 2, 0)) if mode == "pangu" else depthwise(F.pad(x, (0, 0, 2, 0)), weight)
    )
    equal(states.cpu()[[3, 0, 2]], torch.stack([x[2:4], x[6:8], x[8:]]))
