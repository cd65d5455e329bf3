"""Choosing the next token, and advancing a decoder's bookkeeping to it."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import model
from opspec.sim.models.versions import Results, versions


@model("aclnnApplyTopKTopP")
def top_k_top_p(logits: Tensor, p: Tensor | None, k: Tensor | None, out: Tensor) -> Tensor:
    values, order = logits.float().sort(stable=True)
    if k is not None:
        least = values.gather(1, (values.shape[1] - k.long()[:, None]).clamp(0, values.shape[1] - 1))
        values = values.masked_fill(values < least, -math.inf)
    if p is not None:
        dropped = values.softmax(-1).cumsum(-1) <= 1 - p.float()[:, None]
        dropped[:, -1] = False
        values = values.masked_fill(dropped, -math.inf)
    return values.scatter(1, order, values)


@versions(
    {
        "aclnnTopKTopPSample": "logits k p noise epsilon wants_logits _guess chosen kept_logits",
        "aclnnTopKTopPSampleV2": "logits k p noise min_p epsilon wants_logits _guess largest_k are_logits wants_sorted"
        " chosen kept_logits order probabilities",
    }
)
def top_k_top_p_sample(
    logits: Tensor,
    k: Tensor,
    p: Tensor,
    epsilon: float,
    wants_logits: bool,
    noise: Tensor | None = None,
    min_p: Tensor | None = None,
    largest_k: int = 1024,
    are_logits: bool = True,
    wants_sorted: bool = False,
) -> Results:
    """A k, p or min_p out of its range turns that filter off for the row, but the best token always stays."""
    values, order = logits.float().sort(descending=True, stable=True)
    rank, absent = torch.arange(logits.shape[1]), -math.inf if are_logits else 0.0
    k, p = k[:, None], p.float()[:, None]
    uses_k = (k >= 1) & (k <= min(logits.shape[1], largest_k, 1024))
    kept = ~uses_k | (rank < k)
    probabilities = values.where(kept, absent).softmax(-1) if are_logits else values.where(kept, absent)
    kept &= (p >= 1) | (probabilities.cumsum(-1) - probabilities <= p)
    is_sorted = uses_k | (p < 1)
    if min_p is not None:
        least = min_p.float()[:, None]
        kept &= (probabilities >= probabilities[:, :1] * least) & (least < 1)
        is_sorted |= least > 0
    kept[:, 0] = True
    probabilities = probabilities.where(kept, 0)
    results = {"kept_logits": values.scatter(1, order, values.where(kept, absent)) if wants_logits else None}
    if wants_sorted:
        return results | {"order": order, "probabilities": probabilities}
    if noise is not None:
        # The noise goes with a token's rank, unless no filter has sorted the row.
        probabilities = probabilities / (noise.where(is_sorted, noise.gather(1, order)).abs() + epsilon)
    return results | {"chosen": order.gather(1, probabilities.argmax(1, keepdim=True))}


def _slots(table: Tensor, positions: Tensor, page_size: int) -> Tensor:
    """For [sequences, tokens] of positions."""
    return table.gather(1, positions // page_size) * page_size + positions % page_size


@model("aclnnAdvanceStep")
def advance_step(
    tokens: Tensor,
    sampled: Tensor,
    positions: Tensor,
    lengths: Tensor,
    slots: Tensor,
    table: Tensor,
    sequences: int,
    queries: int,
    page_size: int,
) -> None:
    """The sequences after the first `queries` are padding."""
    live, padding = slice(queries), slice(queries, sequences)
    tokens, positions, lengths, slots = (x.view(-1) for x in (tokens, positions, lengths, slots))
    tokens[live], positions[live] = sampled.flatten()[live], lengths[live]
    slots[live] = _slots(table.reshape(len(table), -1)[live], positions[live, None], page_size)[:, 0]
    lengths[live] += 1
    tokens[padding], positions[padding], slots[padding] = 0, 0, -1


@model("aclnnAdvanceStepV2")
def advance_speculative_step(
    tokens: Tensor,
    sampled: Tensor,
    positions: Tensor,
    lengths: Tensor,
    slots: Tensor,
    table: Tensor,
    drafts: Tensor,
    accepted: Tensor,
    sequences: int,
    queries: int,
    page_size: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A sequence's sampled tokens end at the first -1."""
    last = sampled.gather(1, ((sampled >= 0).cumprod(1).sum(1, keepdim=True) - 1).clamp(min=0))
    moved = positions.view(sequences, -1) + 1 + accepted[:, None]
    return (
        torch.cat([last, drafts], 1).flatten(),
        moved.flatten(),
        moved.flatten() + 1,
        _slots(table, moved, page_size).flatten(),
    )
