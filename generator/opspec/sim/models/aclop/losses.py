"""Losses."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.aclop.shapes import integers
from opspec.sim.models.computing import Results, wide_or_none
from opspec.sim.models.nn import losses
from opspec.sim.models.precision import wide

aten = torch.ops.aten


@model("SoftmaxCrossEntropyWithLogits")
def soft_cross_entropy(logits: Tensor, labels: Tensor, loss: Out, backprop: Out) -> Results:
    """As in TensorFlow, `backprop` is the gradient only where the labels of a row sum to 1."""
    log_probs = wide(logits).log_softmax(-1)
    return -(labels * log_probs).sum(-1), log_probs.exp() - labels


def _numbered(reduction: str) -> int:
    return losses.Reduction[reduction.upper()]


@model("MseLoss")
def mse(x: Tensor, target: Tensor, y: Out, *, reduction: str) -> Tensor:
    return losses.mse(x, target, _numbered(reduction))


@model("MseLossGrad")
def mse_backward(x: Tensor, target: Tensor, grad: Tensor, y: Out, *, reduction: str) -> Tensor:
    return losses.mse_backward(grad, x, target, _numbered(reduction))


@model("LpLoss")
def l1(x: Tensor, target: Tensor, y: Out, *, reduction: str, p: int) -> Tensor:
    if p != 1:
        raise Unmodelled(f"p = {p}")
    return losses.l1(x, target, _numbered(reduction))


@model("L1LossGrad")
def l1_backward(grad: Tensor, x: Tensor, target: Tensor, y: Out, *, reduction: str) -> Tensor:
    return losses.l1_backward(grad, x, target, _numbered(reduction))


@model("SmoothL1LossV2")
def smooth_l1(x: Tensor, target: Tensor, y: Out, *, reduction: str, sigma: float) -> Tensor:
    return F.smooth_l1_loss(wide(x), wide(target), reduction=reduction, beta=sigma)


@model("SmoothL1LossGradV2")
def smooth_l1_backward(x: Tensor, target: Tensor, grad: Tensor, y: Out, *, reduction: str, sigma: float) -> Results:
    return (aten.smooth_l1_loss_backward.default(wide(grad), wide(x), wide(target), _numbered(reduction), sigma),)


@model("NLLLoss")
def nll(
    x: Tensor, target: Tensor, weight: Tensor, y: Out, total_weight: Out, *, reduction: str, ignore_index: int = -100
) -> Results:
    return losses.nll(x, target.flatten(), weight, _numbered(reduction), ignore_index)


@model("NLLLossGrad")
def nll_backward(
    x: Tensor,
    grad: Tensor,
    target: Tensor,
    weight: Tensor,
    total_weight: Tensor,
    y: Out,
    *,
    reduction: str,
    ignore_index: int = -100,
) -> Tensor | None:
    return losses.nll_backward(grad, x, target.flatten(), weight, _numbered(reduction), ignore_index, total_weight, y)


@model("BinaryCrossEntropy")
def bce(x: Tensor, target: Tensor, weight: Tensor | None, y: Out, *, reduction: str) -> Tensor:
    return F.binary_cross_entropy(wide(x), wide(target), wide_or_none(weight), reduction=reduction)


@model("BinaryCrossEntropyGrad")
def bce_backward(x: Tensor, target: Tensor, grad: Tensor, weight: Tensor | None, y: Out, *, reduction: str) -> Results:
    tensors = map(wide_or_none, (grad, x, target, weight))
    return (aten.binary_cross_entropy_backward.default(*tensors, _numbered(reduction)),)


@model("SigmoidCrossEntropyWithLogitsV2")
def bce_with_logits(x: Tensor, target: Tensor, weight: Tensor, pos_weight: Tensor, y: Out, *, reduction: str) -> Tensor:
    return torch.binary_cross_entropy_with_logits(
        wide(x), wide(target), wide(weight), wide(pos_weight), _numbered(reduction)
    )


@model("SigmoidCrossEntropyWithLogitsGradV2")
def bce_with_logits_backward(
    x: Tensor, target: Tensor, grad: Tensor, weight: Tensor, pos_weight: Tensor, y: Out, *, reduction: str
) -> Tensor:
    return losses.bce_with_logits_backward(grad, x, target, weight, pos_weight, _numbered(reduction))


@model("KLDiv")
def kl_div(x: Tensor, target: Tensor, y: Out, *, reduction: str, log_target: bool) -> Tensor:
    return losses.kl_div(x, target, _numbered(reduction), log_target)


@model("KlDivLossGrad")
def kl_div_backward(grad: Tensor, x: Tensor, target: Tensor, y: Out, *, reduction: str, log_target: bool) -> Tensor:
    return losses.kl_div_backward(grad, x, target, _numbered(reduction), log_target)


@model("SoftMarginLoss")
def soft_margin(x: Tensor, target: Tensor, y: Out, *, reduction: str) -> Tensor:
    return F.soft_margin_loss(wide(x), wide(target), reduction=reduction)


@model("SoftMarginLossGrad")
def soft_margin_backward(x: Tensor, target: Tensor, grad: Tensor, y: Out, *, reduction: str) -> Tensor:
    return losses.unreduced(grad, -target * torch.sigmoid(-wide(x) * target), _numbered(reduction))


@model("MultilabelMarginLoss")
def multilabel_margin(x: Tensor, target: Tensor, y: Out, is_target: Out, *, reduction: str) -> Results:
    return losses.multilabel_margin(x, target, _numbered(reduction))


@model("CTCLossV2")
def ctc(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    loss: Out,
    alpha: Out,
    *,
    blank: int,
    zero_infinity: bool,
) -> Results:
    """`blank` also carries the longest target's length, as a multiple of the number of classes."""
    lengths = integers(input_lengths), integers(target_lengths)
    return losses.ctc(log_probs, targets, *lengths, blank % log_probs.shape[-1], zero_infinity, loss, alpha)


@model("CTCLossV2Grad")
def ctc_backward(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    loss: Tensor,
    alpha: Tensor,
    y: Out,
    *,
    blank: int,
    zero_infinity: bool,
) -> Tensor:
    lengths = integers(input_lengths), integers(target_lengths)
    return losses.ctc_backward(grad, log_probs, targets, *lengths, loss, alpha, blank, zero_infinity, y)
