import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import call, close, gradients, int8
from tests.sim.models.harness import launches, randint, randn


@launches("aclnnFusedLinearOnlineMaxSum aclnnFusedCrossEntropyLossWithMaxSum aclnnFusedLinearCrossEntropyLossGrad")
@pytest.mark.parametrize("keeps_softmax", [False, True])
def test_two_halves_of_a_vocabulary_make_the_whole_loss(keeps_softmax):
    def oracle(x, weight):
        return F.cross_entropy(x.double() @ weight.double().T, target, reduction="none")

    x, weight, target, grad = int8(11, 16).half() / 8, int8(32, 16).half() / 8, randint(0, 32, 11), randn(11)
    target[0] = 16
    halves = [
        call("npu_fused_linear_online_max_sum", x, weight[first:][:16], target, first, first + 16, True)
        for first in (0, 16)
    ]
    peak = torch.maximum(halves[0][0], halves[1][0])
    total = sum(half[1] * (half[0] - peak).exp() for half in halves)
    predicted = torch.where(target < 16, *(half[2] + half[0] - peak for half in halves))
    grads = []
    for half, part in zip(halves, weight.split(16), strict=True):
        loss, softmax = call(
            "npu_fused_cross_entropy_loss_with_max_sum", peak, total, predicted, vocab_parallel_logits=half[5]
        )
        close(loss, oracle(x, weight))
        saved = {"softmax": softmax} if keeps_softmax else {"logits_max": peak, "sum_exp_logits": total}
        grads.append(
            call("npu_fused_linear_cross_entropy_loss_with_max_sum_backward", grad, x, part, *half[3:5], **saved)
        )
    close((grads[0][0] + grads[1][0], torch.cat([grads[0][1], grads[1][1]])), gradients(oracle, grad, x, weight))
