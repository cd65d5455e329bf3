"""What `opspec test` cannot judge of the catalogue's attention ops. It runs on the simulator."""

import sys

import pytest
import torch
import torch_npu

import npu_ops  # noqa: F401  (registers the ops)

OURS = torch.ops.npu_ops


def operands(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).npu().requires_grad_() for shape in shapes]


def trained(ops, *, mask=None, **options):
    """The result, the numbers and the gradients of one step with dropout."""
    query, key, value = operands((2, 3, 16), (2, 5, 8), (2, 5, 8))
    torch.npu.manual_seed(7)
    out, _, _, _, *numbers = ops.npu_fusion_attention(
        query, key, value, 2, "BSH", keep_prob=0.7, dropout_mask=mask, **options
    )
    grads = torch.autograd.grad(out, [query, key, value], torch.ones_like(out))
    return [x.detach().cpu() for x in (out, *grads)], numbers


@pytest.mark.parametrize("options", [{}, {"sync": True}, {"gen_mask_parallel": False}])
def test_a_seed_drops_the_same_scores_as_in_torch_npu(options):
    ours, theirs = trained(OURS, **options), trained(torch_npu, **options)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    all_kept, _ = trained(OURS, mask=torch.full((16,), 255, dtype=torch.uint8).npu())
    assert not torch.allclose(ours[0][0], all_kept[0])


def test_the_backward_drops_what_the_forward_dropped():
    """With the identity for its values, the result is the matrix of weights, whose columns add up to dv."""
    query, key = operands((1, 6, 8), (1, 8, 8))
    value = torch.eye(8)[None].npu().requires_grad_()
    weights, *_ = OURS.npu_fusion_attention(query, key, value, 1, "BSH", keep_prob=0.5)
    (dv,) = torch.autograd.grad(weights, value, torch.ones_like(weights))
    weights = weights.detach().cpu()
    assert 0 < weights.count_nonzero() < weights.numel()
    torch.testing.assert_close(dv.cpu()[..., 0], weights.sum(1))


def test_flops_are_counted_as_in_torch_npu():
    def counted(ops):
        query, key, value = operands((2, 2, 3, 8), (2, 2, 5, 8), (2, 2, 5, 8))
        counter = torch_npu.utils.FlopsCounter()
        counter.start()
        out, *_ = ops.npu_fusion_attention(query, key, value, 2, "BNSD")
        counter.pause()
        torch.autograd.grad(out, query, torch.ones_like(out))
        flops = counter.get_flops()
        counter.resume()
        counter.stop()
        return flops

    assert counted(OURS) == counted(torch_npu) == [960, 2880]


@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_the_gradients_of_parts_of_the_keys_add_up(device):
    shapes = (1, 3, 8), (1, 6, 8), (1, 6, 8), (1, 3, 8)
    query, key, value, dy = (x.detach().to(device) for x in operands(*shapes))
    out, highest, total, *_ = OURS.npu_fusion_attention(query, key, value, 2, "BSH")

    def dq(keys):
        saved = {"softmax_max": highest, "softmax_sum": total, "attention_in": out}
        return OURS.npu_fusion_attention_grad(query, key[:, keys], value[:, keys], dy, 2, "BSH", **saved)[0].cpu()

    torch.testing.assert_close(dq(slice(0, 2)) + dq(slice(2, 6)), dq(slice(0, 6)))


@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_the_last_rows_of_a_long_alibi_bias_stand_for_all_of_it(device):
    query, key, value = (x.detach().to(device) for x in operands(*[(1, 1030, 8)] * 3))
    positions = torch.arange(1030)
    bias = (positions - positions[:, None]).abs()[None, None] / -8
    causal = {"atten_mask": torch.ones(1030, 1030).bool().triu(1).to(device), "next_tockens": 0}
    whole, compressed = (
        OURS.npu_fusion_attention(query, key, value, 1, "BSH", pse=pse.to(device), **causal)[0].cpu()
        for pse in (bias, bias[:, :, -1024:])
    )
    torch.testing.assert_close(compressed, whole)


def test_the_out_form_takes_any_tensor_for_a_result_that_is_not_asked_for():
    query, key, value = (x.detach().half() for x in operands((2, 1, 32), (2, 5, 32), (2, 5, 32)))
    out, unused, workspace = torch.empty_like(query), query.new_empty(1), query.new_empty(4096)
    OURS.npu_fused_infer_attention_score.out(
        query, key, value, num_heads=2, workspace=workspace, attention_out=out, softmax_lse=unused
    )
    expected, _ = torch_npu.npu_fused_infer_attention_score(query, key, value, num_heads=2)
    assert torch.equal(out.cpu(), expected.cpu())
    assert unused.shape == (1,)


if __name__ == "__main__":
    sys.exit(
        pytest.main([__file__, "-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider", "--noconftest"])
    )
