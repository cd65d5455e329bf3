"""Attention over one sequence, forward and backward, in float32. Tensors are [heads, tokens, size]."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

_SCORES_AT_ONCE = 1 << 22
_LOWEST = torch.finfo(torch.float32).min


@dataclass(frozen=True)
class Attended:
    """The result, with the softmax's statistics for each head and query. A query that sees no key gives zeros."""

    out: Tensor
    peak: Tensor
    total: Tensor  # of exp(score - peak)

    @property
    def log_sum_exp(self) -> Tensor:
        """CANN marks a query that sees no key with +inf."""
        return (self.peak + self.total.log()).where(self.total != 0, math.inf)


@dataclass(frozen=True)
class Gradients:
    query: Tensor
    key: Tensor
    value: Tensor
    sink: Tensor | None


@dataclass(frozen=True)
class Attention:
    """`bias`, `hidden` and `kept` broadcast to [heads, queries, keys]. Several heads may share a head of the keys."""

    query: Tensor
    key: Tensor
    value: Tensor
    scale: float
    hidden: Tensor | None = None
    bias: Tensor | None = None  # added to the scaled scores
    sink: Tensor | None = None  # for each head, a score that takes part in the softmax and has no value
    kept: Tensor | None = None  # by dropout
    keep_prob: float = 1.0
    weight_scale: float | None = None  # rounds exp(score - peak), times this, to int8

    def forward(self) -> Attended:
        heads, count, _ = self.query.shape
        out = torch.zeros(heads, count, self.value.shape[-1])
        peak, total = torch.full((heads, count), _LOWEST), torch.zeros(heads, count)
        for rows in self._row_blocks():
            scores = self.scores(rows)
            peak[:, rows] = scores.amax(-1).clamp_(min=_LOWEST)
            if self.sink is not None:
                peak[:, rows].clamp_(min=self.sink[:, None])
                total[:, rows] = (self.sink[:, None] - peak[:, rows]).exp()
            weights = scores.sub_(peak[:, rows, None]).exp_()
            total[:, rows] += weights.sum(-1)
            if self.weight_scale is not None:
                weights = weights.mul_(self.weight_scale).round_().clamp_(max=127)
            out[:, rows] = _by_group(self._dropped(weights, rows), self.value) / _nonzero(total[:, rows, None])
        return Attended(out, peak, total)

    def backward(self, grad: Tensor, attended: Attended) -> Gradients:
        """The statistics are taken as given, since ring attention passes those of a longer sequence."""
        query, key, value = (torch.zeros(each.shape) for each in (self.query, self.key, self.value))
        along = (grad * attended.out).sum(-1)
        for rows in self._row_blocks():
            weights = self.probabilities(attended, rows)
            value += self._to_keys(self._dropped(weights, rows), grad[:, rows])
            scores = self._dropped(_by_group(grad[:, rows], self.value.mT), rows)
            scores = scores.sub_(along[:, rows, None]).mul_(weights).mul_(self.scale)
            query[:, rows] = _by_group(scores, self.key)
            key += self._to_keys(scores, self.query[:, rows])
        if self.sink is None:
            return Gradients(query, key, value, None)
        sunk = (self.sink[:, None] - attended.peak).exp() / _nonzero(attended.total)
        return Gradients(query, key, value, -(sunk * along).sum(-1))

    def scores(self, rows: slice = slice(None)) -> Tensor:
        scores = _by_group(self.query[:, rows], self.key.mT).mul_(self.scale)
        if self.bias is not None:
            scores += _of_rows(self.bias, rows)
        if self.hidden is not None:
            scores.masked_fill_(_of_rows(self.hidden, rows), -math.inf)
        return scores

    def probabilities(self, attended: Attended, rows: slice = slice(None)) -> Tensor:
        return self.scores(rows).sub_(attended.peak[:, rows, None]).exp_().div_(_nonzero(attended.total[:, rows, None]))

    def summed_probabilities(self, attended: Attended) -> Tensor:
        """Over the heads that share each head of the keys."""
        summed = torch.zeros(len(self.key), self.query.shape[1], self.key.shape[1])
        for rows in self._row_blocks():
            summed[:, rows] = torch.unflatten(self.probabilities(attended, rows), 0, (len(self.key), -1)).sum(1)
        return summed

    def _row_blocks(self) -> Iterator[slice]:
        heads, count, _ = self.query.shape
        if per_row := heads * self.key.shape[1]:
            step = max(_SCORES_AT_ONCE // per_row, 1)
            yield from (slice(start, start + step) for start in range(0, count, step))

    def _dropped(self, weights: Tensor, rows: slice) -> Tensor:
        return weights if self.kept is None else (weights / self.keep_prob).where(self.kept[:, rows], 0)

    def _to_keys(self, weights: Tensor, rows: Tensor) -> Tensor:
        """`weights.mT @ rows`, summed over the heads that share each head of the keys."""
        return _grouped(weights, len(self.key)).mT @ _grouped(rows, len(self.key))


def _grouped(rows: Tensor, groups: int) -> Tensor:
    return torch.unflatten(rows, 0, (groups, -1)).flatten(1, 2)


def _by_group(rows: Tensor, shared: Tensor) -> Tensor:
    """`rows @ shared`, where consecutive heads of `rows` share a head of `shared`."""
    return (_grouped(rows, len(shared)) @ shared).view(*rows.shape[:2], shared.shape[-1])


def _of_rows(tensor: Tensor, rows: slice) -> Tensor:
    return tensor if tensor.shape[-2] == 1 else tensor[..., rows, :]


def _nonzero(total: Tensor) -> Tensor:
    return total.where(total != 0, 1)


def with_rope(main: Tensor, rope: Tensor | None) -> Tensor:
    """Latent attention keeps the part of each head that has a position apart. The scores take both parts."""
    return main.float() if rope is None else torch.cat([main.float(), rope.float()], -1)
