"""Steps of attention that are kernels of their own: masked softmaxes, and merging partial results."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model
from opspec.sim.models.attention.flash import statistics_of
from opspec.sim.models.attention.layouts import heads_first, spans
from opspec.sim.models.quant.formats import affine
from opspec.sim.models.versions import Results, versions

_MASKED_SCORE = -10000


@model("aclnnScaledMaskedSoftmax")
def scaled_masked_softmax(x: Tensor, mask: Tensor, scale: float, fixed_triangle: bool, y: Tensor) -> Tensor:
    if fixed_triangle:
        raise Unmodelled("fixed_triu_mask")
    return (x.float() * scale).masked_fill(mask, _MASKED_SCORE).softmax(-1)


@model("aclnnScaledMaskedSoftmaxBackward")
def scaled_masked_softmax_grad(
    grad: Tensor, y: Tensor, mask: Tensor, scale: float, fixed_triangle: bool, out: Tensor
) -> Tensor:
    if fixed_triangle:
        raise Unmodelled("fixed_triu_mask")
    weighted = grad.float() * y
    return ((weighted - y * weighted.sum(-1, keepdim=True)) * scale).masked_fill(mask, 0)


@model("aclnnMaskedSoftmaxWithRelPosBias")
def window_softmax(x: Tensor, mask: Tensor | None, bias: Tensor, scale: float, precision: int, out: Tensor) -> Tensor:
    """The mask is added. It has a matrix for each window, and the bias one for each head."""
    masks = None if mask is None else mask.reshape(-1, 1, *x.shape[-2:])
    scores = x.float().reshape(-1, 1 if masks is None else len(masks), *x.shape[-3:]) * scale
    return (affine(scores, None, masks) + bias.reshape(x.shape[-3:])).softmax(-1).view(x.shape)


@model("aclnnAttentionUpdate")
def attention_update(
    lse: list[Tensor], parts: list[Tensor], wants_lse: int, out: Tensor, out_lse: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    logs = torch.stack(lse)
    logs = logs.masked_fill(logs == math.inf, -math.inf)  # as the attention kernels mark a query that saw no key
    merged = (logs.softmax(0)[..., None] * torch.stack(parts)).sum(0)
    return merged, logs.logsumexp(0) if wants_lse else None


@versions(
    {"aclnnRingAttentionUpdateV2": "out1 peak1 total1 out2 peak2 total2 ends layout softmax_layout out peak total"}
)
def ring_attention_update(
    out1: Tensor,
    peak1: Tensor,
    total1: Tensor,
    out2: Tensor,
    peak2: Tensor,
    total2: Tensor,
    layout: str,
    out: Tensor,
    ends: Tensor | None = None,
    softmax_layout: str = "",
) -> Results:
    peak = torch.maximum(peak1, peak2)
    shares = [(total * (own - peak).exp()).contiguous() for own, total in ((peak1, total1), (peak2, total2))]
    total = shares[0] + shares[1]
    merged, *parts = (heads_first(each, layout, peak.shape[1]) for each in (out, out1, out2))
    for span in spans(merged, layout, ends if layout == "TND" else None):
        first, second = (statistics_of(share / total, span, token_major=softmax_layout == "TND") for share in shares)
        span.of(merged).copy_(span.of(parts[0]) * first[..., :1] + span.of(parts[1]) * second[..., :1])
    return {"peak": peak, "total": total}


_FLOYD = "query key value pivot_key pivot_value"


@versions(
    {
        "aclnnFusedFloydAttention": f"{_FLOYD} mask scale peak total out",
        "aclnnFusedFloydAttentionGrad": f"{_FLOYD} grad mask peak total out scale dquery dkey dvalue dpivot_key"
        " dpivot_value",
    }
)
def floyd_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    pivot_key: Tensor,
    pivot_value: Tensor,
    scale: float,
    peak: Tensor,
    total: Tensor,
    out: Tensor,
    mask: Tensor | None = None,
    grad: Tensor | None = None,
) -> Results:
    """The pair (i, k) attends over j, to the pairs (i, j) and (j, k)."""

    def over_pivots(pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        return pairs @ near.float().mT + torch.einsum("bhikd,bhjkd->bhikj", pairs, far.float())

    def weighted(weights: Tensor, near: Tensor, far: Tensor) -> Tensor:
        return weights @ near.float() + torch.einsum("bhikj,bhjkd->bhikd", weights, far.float())

    def to_operands(weights: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        return weights.mT @ pairs, torch.einsum("bhikj,bhikd->bhjkd", weights, pairs)

    scores = over_pivots(query.float(), key, pivot_key).mul_(scale)
    if mask is not None:
        scores.masked_fill_(mask.bool(), torch.finfo(torch.float32).min)
    if grad is None:
        largest = scores.amax(-1, keepdim=True)
        sums = scores.sub_(largest).exp_().sum(-1, keepdim=True)
        result = weighted(scores.div_(sums), value, pivot_value)
        return {"peak": largest.expand(peak.shape), "total": sums.expand(total.shape), "out": result}
    grad = grad.float()
    weights = scores.sub_(peak[..., :1]).exp_().div_(total[..., :1])
    dscores = over_pivots(grad, value, pivot_value).sub_((grad * out).sum(-1, keepdim=True)).mul_(weights).mul_(scale)
    results = {"dquery": weighted(dscores, key, pivot_key)}
    results["dkey"], results["dpivot_key"] = to_operands(dscores, query.float())
    results["dvalue"], results["dpivot_value"] = to_operands(weights, grad)
    return results


@model("aclnnTransformBiasRescaleQkv")
def split_qkv(qkv: Tensor, bias: Tensor, heads: int, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    query, key, value = torch.unflatten(qkv.float() + bias, -1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    return query * query.shape[-1] ** -0.5, key, value
