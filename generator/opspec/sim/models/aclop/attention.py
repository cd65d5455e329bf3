"""The fused attention kernels that came before flash attention. Rows of tokens are [batch * sequence, heads * size]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Outs, Unmodelled, model
from opspec.sim.models.aclop.random import dropped, own_offsets, softmax_gradient
from opspec.sim.models.computing import Results
from opspec.sim.models.precision import wide
from opspec.sim.models.seeded import packed_keep_mask, unpack_mask


def _to_heads(rows: Tensor, like: Tensor) -> Tensor:
    """As [batch, heads, sequence, size], the shape of `like`."""
    return rows.reshape(like.transpose(1, 2).shape).transpose(1, 2)


def _to_rows(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(2).flatten(0, 1)


def _refuse_transposes(*flags: bool) -> None:
    if any(flags):
        raise Unmodelled("transposed operands")


def _attention_gradients(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, softmax: Tensor, kept: Tensor | None, keep: float
) -> list[Tensor]:
    """As rows, the gradients of the three operands of softmax(query @ key^T) @ value."""
    grad, weights = wide(grad), wide(softmax)
    grad_weights = grad @ wide(value).mT
    if kept is not None:
        weights, grad_weights = dropped(weights, kept, keep), dropped(grad_weights, kept, keep)
    grad_scores = softmax_gradient(grad_weights, softmax)
    return [_to_rows(each) for each in (grad_scores @ wide(key), grad_scores.mT @ wide(query), weights.mT @ grad)]


@model("AttentionScore")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    scale: Tensor,
    kept: Tensor,
    y: Out,
    softmax: Out,
    *,
    keep_prob: float,
    query_transpose: bool,
    key_transpose: bool,
    bmm_score_transpose_a: bool,
    bmm_score_transpose_b: bool,
) -> Results:
    _refuse_transposes(query_transpose, key_transpose, bmm_score_transpose_a, bmm_score_transpose_b)
    weights = (wide(query) @ wide(key).mT).mul_(float(scale)).add_(mask).softmax(-1)
    return _to_rows(dropped(weights, kept, keep_prob) @ wide(value)), weights


@model("AttentionScoreGrad")
def attention_backward(
    softmax: Tensor,
    grad: Tensor,
    value: Tensor,
    key: Tensor,
    query: Tensor,
    scale: Tensor,
    kept: Tensor,
    grad_value: Out,
    grad_query: Out,
    grad_key: Out,
    *,
    keep_prob: float,
    query_transpose: bool,
    key_transpose: bool,
    value_transpose: bool,
    dx_transpose: bool,
) -> Results:
    _refuse_transposes(query_transpose, key_transpose, value_transpose, dx_transpose)
    of_query, of_key, of_value = _attention_gradients(grad, query, key, value, softmax, kept, keep_prob)
    return of_value, of_query * float(scale), of_key * float(scale)


@model("AttentionLnQKV")
def normalize_and_project(
    x: Tensor,
    query_weight: Tensor,
    key_weight: Tensor,
    value_weight: Tensor,
    gamma: Tensor,
    beta: Tensor,
    biases: list[Tensor],
    norm: Out,
    query: Out,
    key: Out,
    value: Out,
    mean: Out,
    variance: Out,
    *,
    epsilon: float,
) -> Results:
    x = wide(x)
    rows = F.layer_norm(x, gamma.shape, wide(gamma), wide(beta), epsilon)
    weights = (query_weight, key_weight, value_weight)
    heads = [_to_heads(rows @ wide(weight) + bias, query) for weight, bias in zip(weights, biases, strict=True)]
    return rows, *heads, x.mean(-1), x.var(-1, correction=0)


@model("AttentionQKVGradX")
def projections_backward(
    grad_norm: Tensor, grads: list[Tensor], weights: list[Tensor], y: Out, *, trans_a: bool, trans_b: bool
) -> Tensor:
    _refuse_transposes(trans_a, not trans_b)
    return sum((wide(grad) @ wide(weight).T for grad, weight in zip(grads, weights, strict=True)), wide(grad_norm))


@model("AttentionQKVGradW")
def projection_weights_backward(
    x: Tensor, grads: list[Tensor], of_weights: Outs, of_biases: Outs, *, trans_a: bool, trans_b: bool
) -> tuple[list[Tensor], list[Tensor]]:
    _refuse_transposes(not trans_a, trans_b)
    return [wide(x).T @ wide(grad) for grad in grads], [wide(grad).sum(0) for grad in grads]


@model("MultiHeadAttention")
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_weight: Tensor,
    key_weight: Tensor,
    value_weight: Tensor,
    mask: Tensor,
    out_weight: Tensor,
    query_bias: Tensor,
    key_bias: Tensor,
    value_bias: Tensor,
    out_bias: Tensor,
    kept_bits: Tensor | None,
    y: Out,
    used_bits: Out,
    query_heads: Out,
    key_heads: Out,
    value_heads: Out,
    softmax: Out,
    weights: Out,
    context: Out,
    *,
    attn_head_num: int,
    attn_dim_per_head: int,
    src_len: int,
    tgt_len: int,
    keep_prob: float,
    softmax_use_float: bool,
) -> Results:
    """The query's heads are saved with the scale in them."""
    q = _to_heads(F.linear(wide(query), wide(query_weight), wide(query_bias)), query_heads) / attn_dim_per_head**0.5
    k = _to_heads(F.linear(wide(key), wide(key_weight), wide(key_bias)), key_heads)
    v = _to_heads(F.linear(wide(value), wide(value_weight), wide(value_bias)), value_heads)
    mask = mask.view(softmax.shape) if mask.numel() == softmax.numel() else mask
    probabilities = kept = (q @ k.mT + mask).softmax(-1)
    bits = None
    if keep_prob < 1:
        if kept_bits is None:
            kept_bits = packed_keep_mask(used_bits.numel(), 1 - keep_prob, 0, next(own_offsets))
        bits = kept_bits.view(torch.uint8).flatten()[: used_bits.numel()]
        kept = dropped(probabilities, unpack_mask(bits, probabilities.shape), keep_prob)
    rows = _to_rows(kept @ v)
    return F.linear(rows, wide(out_weight), wide(out_bias)), bits, q, k, v, probabilities, kept, rows


@model("MultiHeadAttentionGrad")
def multi_head_attention_backward(
    inputs: list[Tensor],
    outputs: Outs,
    *,
    attn_head_num: int,
    attn_dim_per_head: int,
    src_len: int,
    tgt_len: int,
    keep_prob: float,
    softmax_use_float: bool,
    bias_grad_mask: list[bool],
) -> list[Tensor]:
    """The gradients of the four weights, of the query, the key and the value, and of the four biases."""
    rows, weights = [wide(each) for each in inputs[:3]], [wide(each) for each in inputs[3:7]]
    q, k, v, softmax, _, context, grad, *bits = inputs[7:]
    kept = unpack_mask(bits[0], softmax.shape) if bits else None
    grad_context = _to_heads(wide(grad) @ weights[3], q)
    of_q, of_k, of_v = _attention_gradients(grad_context, q, k, v, softmax, kept, keep_prob)
    projected = [of_q / attn_dim_per_head**0.5, of_k, of_v, wide(grad)]
    return [
        *(each.T @ x for each, x in zip(projected, [*rows, wide(context)], strict=True)),
        *(each @ weight for each, weight in zip(projected[:3], weights[:3], strict=True)),
        *(each.sum(0) for each in projected),
    ]
