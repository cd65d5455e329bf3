"""Losses. A backward kernel's `grad` is that of the reduced loss."""

import math
from enum import IntEnum

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import model, same
from opspec.sim.models.computing import Results, gradients, takes_result, wide_or_none, widened
from opspec.sim.models.precision import wide

aten = torch.ops.aten


class Reduction(IntEnum):
    NONE = 0
    MEAN = 1
    SUM = 2
    BATCHMEAN = 3


def reduced(losses: Tensor, reduction: int) -> Tensor:
    if reduction == Reduction.NONE:
        return losses
    return losses.sum() / _divisor(losses, reduction)


def unreduced(grad: Tensor, slopes: Tensor, reduction: int) -> Tensor:
    """The gradient of a reduced loss whose elements have these slopes."""
    return wide(grad) * slopes / _divisor(slopes, reduction)


def _divisor(losses: Tensor, reduction: int) -> int:
    if Reduction(reduction) is Reduction.MEAN:
        return losses.numel()
    if reduction == Reduction.BATCHMEAN and losses.ndim > 0:
        return len(losses)
    return 1


def mse(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return reduced((wide(x) - wide(target)).square_(), reduction)


def _refuse_batch_mean(reduction: int) -> None:
    if reduction == Reduction.BATCHMEAN:
        raise ValueError("only the divergences have the reduction `batchmean`")


def mse_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    _refuse_batch_mean(reduction)
    return unreduced(2 * wide(grad), wide(x) - wide(target), reduction)


def l1(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return reduced((wide(x) - wide(target)).abs(), reduction)


def l1_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return unreduced(grad, (wide(x) - wide(target)).sign(), reduction)


def kl_div(x: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    return reduced(torch.kl_div(wide(x), wide(target), Reduction.NONE, log_target=log_target), reduction)


def kl_div_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    target = wide(target) + torch.zeros_like(x)  # broadcast, so that a mean counts every element
    return unreduced(grad, -target.exp() if log_target else -target, reduction)


def kl_div_target_backward(grad: Tensor, x: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    x, target = wide(x), wide(target)
    slopes = target.exp() * (target - x + 1) if log_target else target.log() - x + 1
    return unreduced(grad, slopes, reduction)


def bce_with_logits_backward(
    grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None, reduction: int
) -> Tensor:
    target = wide(target)
    positive = target if pos_weight is None else target * pos_weight
    slopes = (positive + 1 - target) * wide(x).sigmoid() - positive
    _refuse_batch_mean(reduction)
    return unreduced(grad, slopes if weight is None else slopes * weight, reduction)


same("aclnnMseLoss", mse)
same("aclnnMseLossBackward", mse_backward)
same("aclnnL1Loss", l1)
same("aclnnL1LossBackward", l1_backward)
same("aclnnKlDiv", kl_div)
same("aclnnKlDivBackward", kl_div_backward)
same("aclnnKlDivTargetBackward", kl_div_target_backward)
same("aclnnSmoothL1Loss", widened(aten.smooth_l1_loss.default))
same("aclnnSmoothL1LossBackward", widened(aten.smooth_l1_loss_backward.default))
same("aclnnSoftMarginLoss", widened(aten.soft_margin_loss.default))
same("aclnnSoftMarginLossBackward", widened(aten.soft_margin_loss_backward.default))
same("aclnnBinaryCrossEntropy", widened(aten.binary_cross_entropy.default))
same("aclnnBinaryCrossEntropyBackward", widened(aten.binary_cross_entropy_backward.default))
same("aclnnBinaryCrossEntropyWithLogits", widened(aten.binary_cross_entropy_with_logits.default))
same("aclnnBinaryCrossEntropyWithLogitsBackward", bce_with_logits_backward)


def multilabel_margin(x: Tensor, target: Tensor, reduction: int) -> Results:
    loss, is_target = aten.multilabel_margin_loss_forward.default(wide(x), target.long(), reduction)
    return loss, is_target if is_target.numel() else None


same("aclnnMultilabelMarginLoss", multilabel_margin)


def nll(x: Tensor, target: Tensor, weight: Tensor, reduction: int, ignore_index: int) -> Results:
    op = aten.nll_loss2d_forward if x.ndim == 4 else aten.nll_loss_forward
    x = wide(x)
    loss, total_weight = op.default(x, target.long(), weight.to(x.dtype), reduction, ignore_index)
    return loss, total_weight


same("aclnnNLLLoss", nll)
same("aclnnNLLLoss2d", nll)


@model("aclnnNLLLossBackward", "aclnnNLLLoss2dBackward")
def nll_backward(
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
    out: Tensor,
) -> Tensor | None:
    op = aten.nll_loss2d_backward if x.ndim == 4 else aten.nll_loss_backward
    counted = target[target != ignore_index]
    classes = x.shape[1] if x.ndim > 1 else x.numel()
    if ((counted < 0) | (counted >= classes)).any():  # ATen's kernels would write out of bounds.
        raise ValueError("a target is not one of the classes")
    x = wide(x)
    args = (grad.to(x.dtype), x, target.long(), weight.to(x.dtype), reduction, ignore_index, total_weight.to(x.dtype))
    if takes_result(out, x.dtype):
        op.grad_input(*args, grad_input=out)
        return None
    result: Tensor = op.default(*args)
    return result


def _cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: str, ignore_index: int, smoothing: float
) -> Tensor:
    return F.cross_entropy(
        x,
        target.long(),
        wide_or_none(weight),
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=smoothing,
    )


@model("aclnnCrossEntropyLoss")
def cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: str,
    ignore_index: int,
    smoothing: float,
    z_loss_scale: float,
    return_z_loss: bool,
    *outputs: Tensor,
) -> Results:
    """CANN takes the arguments of the z-loss, and neither reads nor writes them."""
    loss = _cross_entropy(wide(x), target, weight, reduction, ignore_index, smoothing)
    return loss, wide(x).log_softmax(1), None, None


@model("aclnnCrossEntropyLossGrad")
def cross_entropy_backward(
    grad: Tensor,
    log_probs: Tensor,
    target: Tensor,
    weight: Tensor | None,
    grad_z_loss: Tensor | None,
    z_loss_lse: Tensor | None,
    reduction: str,
    ignore_index: int,
    smoothing: float,
    z_loss_scale: float,
    out: Tensor,
) -> Results:
    return gradients(lambda x: _cross_entropy(x, target, weight, reduction, ignore_index, smoothing), [log_probs], grad)


def _batched(log_probs: Tensor) -> Tensor:
    return wide(log_probs if log_probs.ndim == 3 else log_probs.unsqueeze(1))


@model("aclnnCtcLoss")
def ctc(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int,
    zero_infinity: bool,
    loss_out: Tensor,
    alpha_out: Tensor,
) -> tuple[Tensor, Tensor]:
    """Before the 950, the last axis of `alpha_out` is padded to a multiple of 8."""
    loss, alpha = torch._ctc_loss(_batched(log_probs), targets.long(), input_lengths, target_lengths, blank)
    padded = alpha.new_full((*alpha.shape[:2], alpha_out.shape[-1]), -math.inf)
    for sample, (steps, labels) in enumerate(zip(input_lengths, target_lengths, strict=True)):
        padded[sample, :steps, : 2 * labels + 1] = alpha[sample, :steps, : 2 * labels + 1]
    return loss.masked_fill(loss.isinf(), 0) if zero_infinity else loss, padded


@model("aclnnCtcLossBackward")
def ctc_backward(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    loss: Tensor,
    alpha: Tensor,
    blank: int,
    zero_infinity: bool,
    out: Tensor,
) -> Tensor:
    loss = wide(loss).flatten().clone()
    alpha = wide(alpha)[..., : 2 * max(target_lengths) + 1].contiguous()
    # The forward kernel may have zeroed an infinite loss. Its alignments still show that none reaches the end.
    for sample, (steps, labels) in enumerate(zip(input_lengths, target_lengths, strict=True)):
        if alpha[sample, steps - 1, max(2 * labels - 1, 0) : 2 * labels + 1].isneginf().all():
            loss[sample] = math.inf
    lengths = (input_lengths, target_lengths)
    result: Tensor = aten._ctc_loss_backward.default(
        wide(grad).flatten(), _batched(log_probs), targets.long(), *lengths, loss, alpha, blank, zero_infinity
    )
    return result
