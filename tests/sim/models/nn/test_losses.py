import pytest
import torch
import torch.nn.functional as F

from opspec.sim.models.nn.losses import Reduction, nll_backward
from tests.sim.models.harness import case, rand, randint, randn, table, torch_npu

REDUCTIONS = ("none", "mean", "sum")


def for_each_reduction(kernels, loss, *args, constants=(), **options):
    """`constants` are the loss's later arguments, which get no gradient."""

    def reducing(reduction):
        return lambda *xs: loss(*xs, *[each.to(xs[0].device) for each in constants], reduction=reduction, **options)

    return [case(kernels, reducing(reduction), *args, grad=True) for reduction in REDUCTIONS]


def with_logits(x, target, weight, pos_weight, reduction):
    return F.binary_cross_entropy_with_logits(x, target, weight, pos_weight=pos_weight, reduction=reduction)


def ctc(input_lengths, **options):
    def loss(x, targets):
        return F.ctc_loss(x.log_softmax(-1), targets, input_lengths, [3, 2, 4], blank=5, reduction="none", **options)

    return loss


def fused_cross_entropy(reduction):
    weight = rand(5)

    def device(x, target):
        options = {"reduction": reduction, "ignore_index": 2, "label_smoothing": 0.2}
        loss, log_probs, *_ = torch_npu.npu_cross_entropy_loss(x, target, weight.npu(), **options)
        return loss, log_probs.detach()

    def oracle(x, target):
        log_probs = x - x.logsumexp(1, keepdim=True)
        kept = target != 2
        losses = -(0.8 * (log_probs * weight)[range(6), target] + 0.2 * (log_probs * weight).mean(1)) * kept
        totals = {"none": losses, "sum": losses.sum(), "mean": losses.sum() / weight[target][kept].sum()}
        return totals[reduction].reshape(-1), log_probs.detach()

    kernels = "aclnnCrossEntropyLoss aclnnCrossEntropyLossGrad"
    return case(kernels, device, randn(6, 5), torch.tensor([0, 2, 4, 1, 1, 3]), oracle=oracle, grad=True)


test_like_the_cpu = table(
    *for_each_reduction("aclnnMseLoss aclnnMseLossBackward", F.mse_loss, randn(3, 4), randn(3, 4)),
    *for_each_reduction("aclnnL1Loss aclnnL1LossBackward", F.l1_loss, randn(3, 4), randn(3, 4)),
    *for_each_reduction("aclnnSmoothL1Loss aclnnSmoothL1LossBackward", F.smooth_l1_loss, randn(9), randn(9), beta=0.5),
    *for_each_reduction(
        "aclnnSoftMarginLoss aclnnSoftMarginLossBackward", F.soft_margin_loss, randn(9), constants=[randn(9).sign()]
    ),
    *for_each_reduction("aclnnKlDiv aclnnKlDivBackward aclnnKlDivTargetBackward", F.kl_div, randn(3, 4), rand(3, 4)),
    *for_each_reduction("aclnnKlDiv aclnnKlDivTargetBackward", F.kl_div, randn(3, 4), randn(3, 4), log_target=True),
    case("aclnnKlDiv", lambda x, y: F.kl_div(x, y, reduction="batchmean"), randn(2, 3), torch.eye(2, 3)),
    *for_each_reduction(
        "aclnnBinaryCrossEntropy aclnnBinaryCrossEntropyBackward",
        F.binary_cross_entropy,
        rand(3, 4),
        constants=[rand(3, 4), rand(4)],
    ),
    *for_each_reduction(
        "aclnnBinaryCrossEntropyWithLogits aclnnBinaryCrossEntropyWithLogitsBackward",
        with_logits,
        randn(3, 4),
        constants=[rand(3, 4), rand(3, 1), rand(4)],
    ),
    *for_each_reduction(
        "aclnnNLLLoss aclnnNLLLossBackward",
        F.nll_loss,
        randn(4, 3),
        constants=[torch.tensor([0, 1, 2, 0]), rand(3)],
        ignore_index=1,
    ),
    *for_each_reduction(
        "aclnnNLLLoss2d aclnnNLLLoss2dBackward",
        F.nll_loss,
        randn(2, 3, 4, 5),
        constants=[randint(0, 3, 2, 4, 5), rand(3)],
        ignore_index=1,
    ),
    case("aclnnNLLLoss", F.cross_entropy, randn(9, 7, dtype=torch.bfloat16), randint(0, 7, 9), rtol=0.02, atol=0.02),
    case(
        "aclnnMultilabelMarginLoss", F.multilabel_margin_loss, randn(2, 4), torch.tensor([[3, 0, -1, 1], [2, -1, 0, 0]])
    ),
    case("aclnnCtcLoss aclnnCtcLossBackward", ctc([9, 7, 9]), randn(9, 3, 6), randint(0, 5, 3, 4), grad=True),
    case("aclnnCtcLossBackward", ctc([9, 7, 2], zero_infinity=True), randn(9, 3, 6), randint(0, 5, 9), grad=True),
    *map(fused_cross_entropy, REDUCTIONS),
)


@pytest.mark.parametrize("rest", [(), (1, 1)])
@pytest.mark.parametrize("wrong", [-1, 4])
def test_a_target_that_is_no_class_is_refused(rest, wrong):
    x, target = torch.ones(3, 4, *rest), torch.tensor([0, wrong, 0]).view(3, *rest)
    with pytest.raises(ValueError, match="not one of the classes"):
        nll_backward(target.float(), x, target, torch.ones(4), Reduction.NONE, -100, torch.zeros(()), x.clone())
