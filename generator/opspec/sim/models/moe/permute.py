"""Permuting tokens into the order of their experts and back, with gradients, as training does."""

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled
from opspec.sim.models.moe.routing import rows_at
from opspec.sim.models.versions import Results, versions


def _refuse_padding(padded: bool) -> None:
    if padded:
        raise Unmodelled("padded_mode, which CANN does not support either")


def _summed_by_token(rows: Tensor, tokens: Tensor, count: int) -> Tensor:
    return torch.zeros(count, rows.shape[1]).index_add_(0, tokens.long(), rows.float())


@versions({"aclnnMoeTokenPermute": "tokens experts _count padded permuted row_index"})
def permute(tokens: Tensor, experts: Tensor, padded: bool, permuted: Tensor) -> Results:
    _refuse_padding(padded)
    order = experts.flatten().argsort(stable=True)
    k = experts.shape[1] if experts.ndim == 2 else 1
    return {"permuted": tokens.index_select(0, order[: len(permuted)] // k), "row_index": order.argsort()}


@versions({"aclnnMoeTokenPermuteGrad": "grad row_index k padded out"})
def permute_grad(grad: Tensor, row_index: Tensor, k: int, padded: bool) -> Results:
    _refuse_padding(padded)
    return {"out": rows_at(grad, row_index.reshape(-1, k)).sum(1)}


@versions({"aclnnMoeTokenUnpermute": "permuted row_index weights padded _shape out"})
def unpermute(permuted: Tensor, row_index: Tensor, padded: bool, weights: Tensor | None = None) -> Results:
    _refuse_padding(padded)
    if weights is None:
        return {"out": rows_at(permuted, row_index)}
    return {"out": (rows_at(permuted, row_index.reshape(weights.shape)) * weights[..., None]).sum(1)}


@versions({"aclnnMoeTokenUnpermuteGrad": "permuted grad row_index weights padded _shape permuted_grad weights_grad"})
def unpermute_grad(
    permuted: Tensor,
    grad: Tensor,
    row_index: Tensor,
    padded: bool,
    permuted_grad: Tensor,
    weights: Tensor | None = None,
) -> Results:
    _refuse_padding(padded)
    rows = grad if weights is None else (grad.float()[:, None] * weights[..., None]).flatten(0, 1)
    served = (row_index >= 0) & (row_index < len(permuted_grad))
    results = {"permuted_grad": _summed_by_token(rows[served], row_index[served], len(permuted_grad))}
    if weights is not None:
        results["weights_grad"] = (rows_at(permuted, row_index.reshape(weights.shape)) * grad[:, None]).sum(-1)
    return results


def _choices(routing_map: Tensor | None, row_tokens: Tensor, experts: int, padded: bool) -> tuple[Tensor, Tensor]:
    """The token and the expert of each permuted row. With padding, every expert has the same number of rows."""
    if padded:
        return row_tokens.long(), torch.arange(experts).repeat_interleave(len(row_tokens) // experts)
    if routing_map is None:
        raise ValueError("weights need a routing map, unless the experts are padded")
    row_experts, tokens = routing_map.T.nonzero().T
    return tokens, row_experts


@versions({"aclnnMoeTokenPermuteWithRoutingMap": "tokens routing_map weights _count padded permuted row_weights index"})
def permute_by_map(
    tokens: Tensor, routing_map: Tensor, padded: bool, index: Tensor, weights: Tensor | None = None
) -> Results:
    """With padding the index gives each row's token. Without, it gives each token's rows."""
    experts = routing_map.shape[1]
    chosen_first = routing_map.T.to(torch.int8).argsort(dim=1, descending=True, stable=True)
    row_tokens, row_experts = _choices(routing_map, chosen_first[:, : len(index) // experts].flatten(), experts, padded)
    return {
        "permuted": tokens.index_select(0, row_tokens),
        "row_weights": None if weights is None else weights[row_tokens, row_experts],
        "index": row_tokens if padded else row_tokens.argsort(stable=True),
    }


@versions(
    {
        "aclnnMoeTokenPermuteWithRoutingMapGrad": "grad row_weights_grad index routing_map experts tokens padded"
        " tokens_grad weights_grad"
    }
)
def permute_by_map_grad(
    grad: Tensor,
    index: Tensor,
    experts: int,
    tokens: int,
    padded: bool,
    row_weights_grad: Tensor | None = None,
    routing_map: Tensor | None = None,
) -> Results:
    summed = _summed_by_token(grad, index, tokens) if padded else rows_at(grad, index.reshape(tokens, -1)).sum(1)
    if row_weights_grad is None:
        return {"tokens_grad": summed}
    places = _choices(routing_map, index, experts, padded)
    return {
        "tokens_grad": summed,
        "weights_grad": torch.zeros(tokens, experts).index_put(places, row_weights_grad.float()),
    }


@versions(
    {
        "aclnnMoeTokenUnpermuteWithRoutingMap": "permuted index routing_map weights padded _shape out rows tokens"
        " row_weights"
    }
)
def unpermute_by_map(
    permuted: Tensor,
    index: Tensor,
    padded: bool,
    out: Tensor,
    routing_map: Tensor | None = None,
    weights: Tensor | None = None,
) -> Results:
    """`rows` and `tokens` pair each permuted row with its token, in the tokens' order, for the gradient."""
    if padded:
        tokens, rows = index.sort(stable=True)
    else:
        tokens, rows = torch.arange(len(out)).repeat_interleave(len(index) // len(out)), index
    results = {"rows": rows, "tokens": tokens}
    if weights is not None:
        results["row_weights"] = weights[_choices(routing_map, index, weights.shape[1], padded)]
        permuted = permuted.float() * results["row_weights"][:, None]
    return results | {"out": _summed_by_token(rows_at(permuted, rows), tokens, len(out))}


@versions(
    {
        "aclnnMoeTokenUnpermuteWithRoutingMapGrad": "grad rows tokens routing_map permuted weights padded _shape"
        " permuted_grad weights_grad"
    }
)
def unpermute_by_map_grad(
    grad: Tensor,
    rows: Tensor,
    tokens: Tensor,
    padded: bool,
    routing_map: Tensor | None = None,
    permuted: Tensor | None = None,
    weights: Tensor | None = None,
) -> Results:
    if not padded:  # Autograd then passes the rows twice.
        tokens = torch.arange(len(grad)).repeat_interleave(len(rows) // len(grad))
    row_tokens = torch.zeros_like(tokens).index_put((rows.long(),), tokens)
    row_grads = grad[row_tokens.long()].float()
    if weights is None or permuted is None:
        return {"permuted_grad": row_grads}
    places = _choices(routing_map, row_tokens, weights.shape[1], padded)
    return {
        "permuted_grad": row_grads * weights[places][:, None],
        "weights_grad": torch.zeros(weights.shape).index_put(places, (row_grads * permuted).sum(-1)),
    }
