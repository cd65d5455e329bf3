"""Choosing each token's experts."""

import math
from enum import IntEnum

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model
from opspec.sim.models.quant.formats import affine
from opspec.sim.models.versions import Results, versions


class Norm(IntEnum):
    SOFTMAX = 0
    SIGMOID = 1


def top_indices(scores: Tensor, k: int) -> Tensor:
    """Of equal scores, the first wins."""
    return scores.argsort(dim=-1, descending=True, stable=True)[..., :k]


@versions(
    {
        "aclnnMoeGatingTopKSoftmax": "x finished k y experts rows",
        "aclnnMoeGatingTopKSoftmaxV2": "x finished k softmax_last wants_softmax y experts softmax",
    }
)
def top_k_softmax(
    x: Tensor, k: int, finished: Tensor | None = None, softmax_last: int = 0, wants_softmax: bool = False
) -> Results:
    scores = x.float() if softmax_last else x.float().softmax(-1)
    experts = top_indices(scores, k)
    y = scores.gather(-1, experts)
    return {
        "y": y.softmax(-1) if softmax_last else y,
        "experts": experts if finished is None else experts.masked_fill(finished[..., None], x.shape[-1]),
        "rows": torch.arange(y.numel()).view(k, *x.shape[:-1]).movedim(0, -1),
        "softmax": scores if wants_softmax and not softmax_last else None,
    }


_GATING = "k kept_groups groups by_top_two renorm norm wants_scores factor epsilon y experts scores"


@versions({"aclnnMoeGatingTopK": f"x bias {_GATING}", "aclnnMoeGatingTopKV2": f"x bias token_ids table {_GATING}"})
def grouped_top_k(
    x: Tensor,
    k: int,
    kept_groups: int,
    groups: int,
    by_top_two: int,
    renorm: int,
    norm: int,
    wants_scores: bool,
    factor: float,
    epsilon: float,
    bias: Tensor | None = None,
    token_ids: Tensor | None = None,
    table: Tensor | None = None,
) -> Results:
    """The bias steers the choice, and is not in the weights."""
    if norm not in list(Norm):
        raise Unmodelled(f"norm_type {norm}")
    scores = x.float().sigmoid() if norm == Norm.SIGMOID else x.float().softmax(-1)
    if token_ids is not None and table is not None:
        experts = table[token_ids].long()
    else:
        ranked = torch.unflatten(affine(scores, None, bias), -1, (groups, -1))
        merit = ranked.topk(2).values.sum(-1) if by_top_two else ranked.amax(-1)
        dropped = torch.ones_like(merit, dtype=torch.bool).scatter(-1, top_indices(merit, kept_groups), False)
        experts = top_indices(ranked.masked_fill(dropped[..., None], -math.inf).flatten(-2), k)
    y = scores.gather(-1, experts)
    if norm == Norm.SIGMOID or renorm:
        y = y / (y.sum(-1, keepdim=True) + epsilon)
    return {"y": y * factor, "experts": experts, "scores": scores if wants_scores else None}


@model("aclnnMoeGatingTopKBackward")
def grouped_top_k_grad(
    scores: Tensor, grad: Tensor, experts: Tensor, renorm: int, norm: int, factor: float, epsilon: float, out: Tensor
) -> Tensor:
    if norm != Norm.SIGMOID:
        raise Unmodelled(f"norm_type {norm}")
    chosen = scores.gather(-1, experts.long())
    total = chosen.sum(-1, keepdim=True) + epsilon
    chosen_grad = factor * (grad - (grad * chosen).sum(-1, keepdim=True) / total) / total
    return torch.zeros_like(scores).scatter_add(-1, experts.long(), chosen_grad) * scores * (1 - scores)


@model("aclnnMoeUpdateExpert")
def balance_experts(
    experts: Tensor,
    table: Tensor,
    weights: Tensor | None,
    thresholds: Tensor | None,
    active: Tensor | None,
    rank: int,
    world_size: int,
    by_token: int,
    balanced: Tensor,
    kept: Tensor,
) -> tuple[Tensor, Tensor | None]:
    """An expert's row of the table has the count of its replicas, and then their numbers."""
    replicas = table[experts.long(), 0].long()
    replica = torch.arange(len(experts))[:, None] % replicas if by_token else rank // -(-world_size // replicas)
    chosen = table[experts.long(), 1 + replica.where(replicas > 1, 0)]
    if weights is None or thresholds is None:
        return chosen, None
    strong = weights >= weights.float().sum(-1, keepdim=True) * thresholds
    return chosen, strong if active is None else strong & active[:, None]
