import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, launches, randn, table, torch_npu

CLOSE = {"rtol": 1e-3, "atol": 1e-3}
MASK = randn(2, 3, 5, 5)
HEADS, WIDTH = 16, 256
HEAD_MASK = randn(1, HEADS, 16, 16)


def to_heads(rows, heads, length):
    return rows.unflatten(0, (-1, length)).unflatten(2, (heads, -1)).transpose(1, 2)


def to_rows(heads):
    return heads.transpose(1, 2).flatten(2).flatten(0, 1)


def fused_score(*operands):
    return torch_npu.npu_fused_attention_score(*operands, MASK.npu(), 0.25, 1.0)


def score(*operands):
    return to_rows(F.scaled_dot_product_attention(*operands, MASK, scale=0.25))


def fused_projections(x, weights, biases, gamma, beta):
    return list(torch_npu.npu_fused_attention_layernorm_qkv_fwd(x, *weights, gamma, beta, *biases, 5, 3, 0.1))


def projections(x, weights, biases, gamma, beta):
    norm = F.layer_norm(x, (6,), gamma, beta, 0.1)
    heads = [to_heads(norm @ weight + bias, 3, 5) for weight, bias in zip(weights, biases, strict=True)]
    return [norm, *heads, x.mean(1), x.var(1, correction=0)]


def fused_projection_gradients(grads, weights, x, grad_x):
    return list(torch_npu.npu_fused_attention_qkv_grad(*grads, *weights, x, grad_x))


def projection_gradients(grads, weights, x, grad_x):
    leaves = [each.requires_grad_() for each in (x, *weights, *[torch.zeros(6) for _ in weights])]
    results = [x @ weight + bias for weight, bias in zip(weights, leaves[4:], strict=True)]
    return list(torch.autograd.grad([x * 1, *results], leaves, [grad_x, *grads]))


def fused_multi_head(inputs, weights, biases):
    tensors = (*inputs, *weights[:3], HEAD_MASK.npu(), weights[3], *biases, None)
    return torch_npu.npu_multi_head_attention(*tensors, HEADS, 16, 16, 16, 0.0, True)[0]


def multi_head(inputs, weights, biases):
    heads = [to_heads(F.linear(*each), HEADS, 16) for each in zip(inputs, weights, biases, strict=False)]
    return F.linear(to_rows(F.scaled_dot_product_attention(*heads, HEAD_MASK)), weights[3], biases[3])


def several(count, *shape, scale=1):
    return [randn(*shape) * scale for _ in range(count)]


test_against_torch = table(
    case("AttentionScore AttentionScoreGrad", fused_score, *several(3, 2, 3, 5, 4), oracle=score, grad=True, **CLOSE),
    case(
        "AttentionLnQKV",
        fused_projections,
        randn(10, 6),
        several(3, 6, 6),
        several(3, 6),
        randn(6),
        randn(6),
        oracle=projections,
        **CLOSE,
    ),
    case(
        "AttentionQKVGradX AttentionQKVGradW",
        fused_projection_gradients,
        several(3, 10, 6),
        several(3, 6, 6),
        *several(2, 10, 6),
        oracle=projection_gradients,
        **CLOSE,
    ),
    case(
        "MultiHeadAttention MultiHeadAttentionGrad",
        fused_multi_head,
        several(3, 16, WIDTH),
        several(4, WIDTH, WIDTH, scale=0.06),
        several(4, WIDTH),
        oracle=multi_head,
        grad=True,
        **CLOSE,
    ),
)


@launches("MultiHeadAttention")
def test_multi_head_attention_draws_a_dropout_mask_and_returns_it():
    inputs, weights, biases = several(3, 16, WIDTH), several(4, WIDTH, WIDTH, scale=0.06), several(4, WIDTH)
    tensors = [each.npu() for each in (*inputs, *weights[:3], HEAD_MASK.view(-1, 64), weights[3], *biases)]
    results = torch_npu.npu_multi_head_attention(*tensors, None, HEADS, 16, 16, 16, 0.25, True)
    _, bits, _, _, _, softmax, dropped, _ = (each.cpu() for each in results)
    kept = (bits[:, None] >> torch.arange(8) & 1).view(softmax.shape)
    assert 0.72 < kept.float().mean() < 0.78
    torch.testing.assert_close(dropped, softmax * kept / 0.75)
