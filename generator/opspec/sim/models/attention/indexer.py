"""The lightning indexer, a small attention that scores keys for sparse attention, and its training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype
from opspec.sim.models.attention.core import Attended, Attention, with_rope
from opspec.sim.models.attention.layouts import sequences
from opspec.sim.models.attention.masks import causal
from opspec.sim.models.attention.sparse import Lengths, grouped_statistics, listed_keys
from opspec.sim.models.quant.formats import affine, decode
from opspec.sim.models.versions import Results, versions

_LEAST_PROBABILITY = 1e-8


@dataclass(frozen=True)
class _Scorer:
    """For one sequence. It goes head by head, since all heads' scores at once can fill the memory."""

    query: Tensor  # [heads, queries, size]
    key: Tensor  # [keys, size]
    weights: Tensor  # [heads, queries, 1]
    hidden: Tensor | None

    def scores(self) -> Tensor:
        scores = torch.zeros(self.query.shape[1], len(self.key))
        for query, weights in zip(self.query, self.weights, strict=True):
            scores.addcmul_((query @ self.key.T).relu_(), weights)
        return scores if self.hidden is None else scores.masked_fill_(self.hidden, -math.inf)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dquery, dkey, dweights = (torch.zeros(each.shape) for each in (self.query, self.key, self.weights))
        grad = grad if self.hidden is None else grad.masked_fill(self.hidden, 0)
        for head, (query, weights) in enumerate(zip(self.query, self.weights, strict=True)):
            active = (query @ self.key.T).relu_()
            dweights[head] = (grad * active).sum(-1, keepdim=True)
            inner = (grad * weights).where(active > 0, 0)
            dquery[head] = inner @ self.key
            dkey += inner.T @ query
        return dquery, dkey, dweights


@dataclass(frozen=True)
class Indexer:
    query: Tensor
    key: Tensor
    weights: Tensor
    layout: str
    mode: int
    key_layout: str = ""
    query_lengths: Lengths = None
    key_lengths: Lengths = None
    table: Tensor | None = None
    query_scale: Tensor | None = None
    key_scale: Tensor | None = None
    indices: Tensor | None = None
    values: Tensor | None = None
    wants_values: bool = False
    index_peak: Tensor | None = None
    index_total: Tensor | None = None
    dy: Tensor | None = None
    dquery: Tensor | None = None
    dkey: Tensor | None = None
    dweights: Tensor | None = None
    # The main attention, whose weights the indexer learns to follow.
    main_query: Tensor | None = None
    main_key: Tensor | None = None
    query_rope: Tensor | None = None
    key_rope: Tensor | None = None
    peak: Tensor | None = None
    total: Tensor | None = None
    scale: float = 1.0

    def queries(self, tensor: Tensor | None) -> list[Tensor]:
        return [] if tensor is None else sequences(tensor, self.layout, self.query_lengths)

    def keys(self, tensor: Tensor | None) -> list[Tensor]:
        return [] if tensor is None else sequences(tensor, self.key_layout or self.layout, self.key_lengths, self.table)

    def statistics(self, tensor: Tensor | None) -> list[Tensor]:
        """Each sequence's [queries, 1] of the indexer's own."""
        return (
            []
            if tensor is None
            else [x[0].T for x in grouped_statistics(tensor[..., None], self.layout, self.query_lengths)]
        )

    def scorers(self) -> Iterator[_Scorer]:
        query = affine(decode(self.query), None if self.query_scale is None else self.query_scale[..., None])
        scales = self.keys(None if self.key_scale is None else self.key_scale[..., None])
        parts = zip(self.queries(query), self.keys(self.key), self.queries(self.weights[..., None]), strict=True)
        for index, (rows, key, weights) in enumerate(parts):
            if len(key) != 1:
                raise Unmodelled("an indexer with several heads of keys")
            values = affine(decode(key, acl_dtype(self.key)), scales[index] if scales else None)[0]
            yield _Scorer(rows, values, weights.float(), causal(rows.shape[1], len(values), self.mode))

    def write_gradients(self, grads: list[tuple[Tensor, Tensor, Tensor]]) -> None:
        if self.dquery is None or self.dkey is None or self.dweights is None:
            return
        targets = (
            self.queries(self.dquery.zero_()),
            self.keys(self.dkey.zero_()),
            self.queries(self.dweights.zero_()[..., None]),
        )
        for values, *parts in zip(grads, *targets, strict=True):
            for part, value in zip(parts, values, strict=True):
                part.copy_(value)


_OPERANDS = "query key weights"
_LENGTHS = "query_lengths key_lengths"
_MODE = "mode _before _after"
_GRADS = "dquery dkey dweights"


@versions(
    {
        "aclnnLightningIndexer": f"{_OPERANDS} {_LENGTHS} table layout key_layout _count {_MODE} wants_values indices"
        " values",
        "aclnnQuantLightningIndexer": f"{_OPERANDS} query_scale key_scale {_LENGTHS} table _query_mode _key_mode"
        f" layout key_layout _count {_MODE} indices",
    },
    record=Indexer,
)
def lightning_indexer(call: Indexer) -> None:
    """The best keys come first, and -1 fills the list."""
    lists = call.queries(None if call.indices is None else call.indices.fill_(-1))
    values = call.queries(call.values.fill_(-math.inf) if call.wants_values and call.values is not None else None)
    for index, (scorer, listed) in enumerate(zip(call.scorers(), lists, strict=True)):
        best, places = (x[:, : listed.shape[-1]] for x in scorer.scores().sort(descending=True, stable=True))
        listed[0, :, : best.shape[1]] = places.where(best != -math.inf, -1)
        if values:
            values[index][0, :, : best.shape[1]] = best


@versions(
    {
        "aclnnLightningIndexerGrad": f"query key dy indices weights {_LENGTHS} _heads layout {_MODE} _deterministic"
        f" {_GRADS}"
    },
    record=Indexer,
)
def lightning_indexer_grad(call: Indexer) -> None:
    shape = (*call.query.shape[:-2], 1, -1)
    dy, lists = (call.queries(None if x is None else x.reshape(shape)) for x in (call.dy, call.indices))
    grads = []
    for scorer, grad, listed in zip(call.scorers(), dy, lists, strict=True):
        dense = torch.zeros(grad.shape[1], len(scorer.key))
        dense.scatter_add_(1, listed[0].long().clamp(min=0), grad[0].float().where(listed[0] >= 0, 0))
        grads.append(scorer.backward(dense))
    call.write_gradients(grads)


@versions(
    {"aclnnDenseLightningIndexerSoftmaxLse": f"{_OPERANDS} {_LENGTHS} layout {_MODE} index_peak index_total"},
    record=Indexer,
)
def indexer_statistics(call: Indexer) -> None:
    outputs = call.statistics(call.index_peak), call.statistics(call.index_total)
    for scorer, peak, total in zip(call.scorers(), *outputs, strict=True):
        scores = scorer.scores()
        peak.copy_(scores.amax(-1, keepdim=True))
        total.copy_((scores - peak).exp().sum(-1, keepdim=True))


_TRAINING = f"query_rope key_rope {_LENGTHS} scale layout {_MODE}"


@versions(
    {
        "aclnnDenseLightningIndexerGradKLLoss": f"main_query main_key {_OPERANDS} peak total index_peak index_total"
        f" {_TRAINING} {_GRADS} loss",
        "aclnnSparseLightningIndexerGradKLLoss": f"main_query main_key {_OPERANDS} indices peak total {_TRAINING}"
        f" _deterministic {_GRADS} loss",
    },
    record=Indexer,
)
def indexer_loss(call: Indexer) -> Results:
    """The KL divergence of the indexer's softmax from the main attention's weights, summed over its heads."""
    if call.main_query is None or call.main_key is None or call.peak is None or call.total is None:
        raise ValueError("the main attention's operands and statistics are needed")
    queries, keys = (
        call.queries(with_rope(call.main_query, call.query_rope)),
        call.keys(with_rope(call.main_key, call.key_rope)),
    )
    peaks, totals = (grouped_statistics(x.float(), call.layout, call.query_lengths) for x in (call.peak, call.total))
    lists, index_peaks, index_totals = (
        call.queries(call.indices),
        call.statistics(call.index_peak),
        call.statistics(call.index_total),
    )
    loss, grads = torch.zeros(()), []
    for index, scorer in enumerate(call.scorers()):
        scores = scorer.scores()
        if lists:
            scores.masked_fill_(listed_keys(lists[index][0], 1, len(scorer.key)) == 0, -math.inf)
        guess = scores.softmax(-1).nan_to_num(0) if lists else (scores - index_peaks[index]).exp() / index_totals[index]
        main = Attention(queries[index], keys[index], keys[index], call.scale, scores == -math.inf)
        target = main.summed_probabilities(
            Attended(scores, peaks[index].flatten(0, 1), totals[index].flatten(0, 1))
        ).sum(0)
        target = (target / target.sum(-1, keepdim=True)).nan_to_num(0)
        loss += (target * (target.clamp(min=_LEAST_PROBABILITY) / guess.clamp(min=_LEAST_PROBABILITY)).log()).sum()
        grads.append(scorer.backward(guess - target))
    call.write_gradients(grads)
    return {"loss": loss}
