"""Random numbers and dropout. Each `keep` is the probability that an element stays."""

import itertools

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model, same
from opspec.sim.models.aclop.shapes import integers
from opspec.sim.models.computing import Results
from opspec.sim.models.precision import wide
from opspec.sim.models.seeded import keep_mask, packed_keep_mask, stream, unpack_mask

# For the kernels that are given no offset, and go on from where their last launch stopped.
own_offsets = itertools.count()


def _stream(seed: Tensor, counter: Tensor) -> torch.Generator:
    return stream(integers(seed)[0], integers(counter)[-1])


@model("StatelessRandomUniformV2")
def uniform(shape: Tensor, key: Tensor, counter: Tensor, algorithm: Tensor, y: Out, *, dtype: torch.dtype) -> None:
    y.uniform_(generator=_stream(key, counter))


@model("StatelessRandomNormalV2")
def normal(shape: Tensor, key: Tensor, counter: Tensor, algorithm: Tensor, y: Out, *, dtype: torch.dtype) -> None:
    y.normal_(generator=_stream(key, counter))


@model("StatelessBernoulli")
def bernoulli(
    shape: Tensor, probability: Tensor, seed: Tensor, offset: Tensor, y: Out, *, dtype: torch.dtype
) -> Tensor:
    return torch.rand(y.shape, generator=_stream(seed, offset)) < probability


@model("StatelessRandperm")
def permutation(n: Tensor, seed: Tensor, offset: Tensor, y: Out, *, layout: int, dtype: torch.dtype) -> Tensor:
    return torch.randperm(int(n), generator=_stream(seed, offset))


@model("StatelessDropOutGenMask")
def bit_mask(shape: Tensor, keep: Tensor, seed: Tensor, second_seed: Tensor, offset: Tensor, mask: Out) -> Tensor:
    return packed_keep_mask(mask.numel(), 1 - float(keep), int(seed), integers(offset)[-1])


@model("DropOutGenMaskV3")
def byte_mask(shape: Tensor, keep: Tensor, mask: Out, *, seed: int, seed2: int) -> Tensor:
    return keep_mask(mask.shape, 1 - float(keep), seed + seed2, next(own_offsets))


def dropped(x: Tensor, kept: Tensor, keep: float) -> Tensor:
    """`kept` has a byte for each element, and may be longer."""
    return torch.where(kept.flatten()[: x.numel()].view(x.shape).bool(), wide(x) / keep, 0)


same("DropOutDoMask", lambda x, mask, keep: dropped(x, unpack_mask(mask, x.shape), float(keep)))
same("DropOutDoMaskV3", lambda x, mask, keep: dropped(x, mask, float(keep)))


@model("AxpyWithSoftmaxAndDropOutDoMask")
def softmax_with_dropout(
    x1: Tensor, x2: Tensor, mask: Tensor, softmax: Out, y: Out, *, alpha: float, input_keep_prob: float, axis: list[int]
) -> Results:
    probabilities = torch.add(wide(x1), x2, alpha=alpha).softmax(axis[0])
    return probabilities, dropped(probabilities, mask, input_keep_prob)


def softmax_gradient(grad: Tensor, softmax: Tensor, axis: int = -1) -> Tensor:
    return torch._softmax_backward_data(wide(grad), wide(softmax), axis, wide(softmax).dtype)


@model("DropoutWithMulsAndSoftmaxGrad")
def softmax_with_dropout_backward(
    grad: Tensor, mask: Tensor, softmax: Tensor, y: Out, *, alpha: float, input_keep_prob: float, axes: list[int]
) -> Tensor:
    return alpha * softmax_gradient(dropped(grad, mask, input_keep_prob), softmax, axes[0])


def _sample(places: Tensor, count: int, generator: torch.Generator) -> Tensor:
    return places if len(places) <= count else places[torch.randperm(len(places), generator=generator)[:count]]


@model("RandomChoiceWithMask")
def choose_nonzero(x: Tensor, y: Out, valid: Out, *, count: int, seed: int, seed2: int) -> None:
    if count == 0:
        raise Unmodelled("a count of 0")
    chosen = _sample(x.nonzero(), count, stream(seed, seed2) if seed or seed2 else stream(0, next(own_offsets)))
    y.zero_()[: len(chosen)] = chosen
    valid.zero_()[: len(chosen)] = True


@model("SubSample")
def sample_labels(labels: Tensor, y: Out, *, batch_size_per_images: int, positive_fraction: float) -> Tensor:
    """Keeps some positive labels (1), fills the batch with negative ones (0), and marks the rest as ignored (-1)."""
    if labels.ndim != 1:
        raise ValueError(f"the labels must have one axis, but have {labels.ndim}")
    generator = stream(0, next(own_offsets))
    positives = _sample((labels == 1).nonzero(), int(batch_size_per_images * positive_fraction), generator)
    negatives = _sample((labels == 0).nonzero(), batch_size_per_images - len(positives), generator)
    result = torch.full_like(labels, -1)
    result[positives], result[negatives] = 1, 0
    return result


@model("MultinomialWithReplacement")
def multinomial(weights: Tensor, seed: Tensor, offset: Tensor, y: Out, *, numsamples: int, replacement: bool) -> Tensor:
    return wide(weights).multinomial(numsamples, replacement, generator=_stream(seed, offset))
