import torch
import torch.nn.functional as F

from tests.sim.models import harness
from tests.sim.models.aclop.jit import case
from tests.sim.models.harness import rand, randint, randn, table, torch_npu
from tests.sim.models.nn.test_losses import ctc


def activation(kernels, function, **options):
    return case(kernels, function, 3 * randn(4, 6), grad=True, **options)


def loss(kernels, function, x, *constants, **options):
    def reducing(reduction):
        return lambda x: function(x, *[each.to(x.device) for each in constants], reduction=reduction, **options)

    return [case(kernels, reducing(reduction), x, grad=True) for reduction in ("none", "mean", "sum")]


def with_logits(x, target, weight, pos_weight, reduction):
    return F.binary_cross_entropy_with_logits(x, target, weight, pos_weight=pos_weight, reduction=reduction)


def soft_cross_entropy(x):
    return torch_npu.npu_softmax_cross_entropy_with_logits(x, LABELS.npu())


LABELS = randn(3, 4).softmax(1)

test_like_the_cpu = table(
    activation("Relu ReluGrad", F.relu),
    activation("Sigmoid SigmoidGrad", torch.sigmoid),
    activation("Tanh TanhGrad", torch.tanh),
    activation("Gelu GeluGrad", F.gelu, oracle=lambda x: F.gelu(x, approximate="tanh")),
    activation("Mish MishGrad", F.mish),
    activation("Swish SiluGrad", F.silu),
    activation("HardSigmoid HardSigmoidGrad", F.hardsigmoid),
    activation("HardSwish HardSwishGrad", F.hardswish),
    activation("LogSigmoid LogSigmoidGrad", F.logsigmoid),
    activation("LeakyRelu LeakyReluGrad", lambda x: F.leaky_relu(x, 0.3)),
    activation("Elu EluGradV2", lambda x: torch.ops.aten.elu(x, 0.5, 2, 3)),
    activation("HardtanhGrad", lambda x: F.hardtanh(x, -0.5, 2)),
    activation("SoftplusV2 SoftplusV2Grad", lambda x: F.softplus(x, 2, 3)),
    activation("ThresholdV2D ThresholdGradV2D", lambda x: F.threshold(x, 0.5, -2)),
    activation("SoftmaxV2 SoftmaxGrad", lambda x: x.softmax(0)),
    activation("LogSoftmaxV2 LogSoftmaxGrad", lambda x: x.log_softmax(0)),
    *loss("MseLoss MseLossGrad", F.mse_loss, randn(3, 4), randn(3, 4)),
    *loss("LpLoss L1LossGrad", F.l1_loss, randn(3, 4), randn(3, 4)),
    *loss("SmoothL1LossV2 SmoothL1LossGradV2", F.smooth_l1_loss, randn(3, 4), randn(3, 4), beta=0.5),
    *loss("NLLLoss NLLLossGrad", F.nll_loss, randn(9, 3), randint(0, 3, 9), rand(3), ignore_index=1),
    *loss("BinaryCrossEntropy BinaryCrossEntropyGrad", F.binary_cross_entropy, rand(3, 4), rand(3, 4), rand(3, 4)),
    *loss(
        "SigmoidCrossEntropyWithLogitsV2 SigmoidCrossEntropyWithLogitsGradV2",
        with_logits,
        randn(3, 4),
        rand(3, 4),
        rand(3, 4),
        rand(4),
    ),
    activation("CeluV2", lambda x: F.celu(x, 1.5)),
    activation("GLU GLUGrad", lambda x: F.glu(x, 0)),
    activation("HardShrink HardShrinkGrad", lambda x: F.hardshrink(x, 1)),
    activation("SoftShrink SoftShrinkGrad", lambda x: F.softshrink(x, 1)),
    case("PRelu PReluGrad", F.prelu, randn(2, 3, 4), randn(3), grad=True),
    *loss("KLDiv KlDivLossGrad", F.kl_div, randn(3, 4), rand(3, 4)),
    *loss("SoftMarginLoss SoftMarginLossGrad", F.soft_margin_loss, randn(3, 4), randn(3, 4).sign()),
    case("MultilabelMarginLoss", F.multilabel_margin_loss, randn(2, 4), torch.tensor([[3, 0, -1, 1], [2, -1, 0, 0]])),
    case("CTCLossV2 CTCLossV2Grad", ctc([9, 7, 9]), randn(9, 3, 6), randint(0, 5, 3, 4), grad=True),
    case("NLLLoss NLLLossGrad", F.nll_loss, randn(3), torch.tensor(2), grad=True),
)

test_default_routes = table(
    harness.case(
        "FastGelu FastGeluGrad",
        lambda x: torch_npu.npu_fast_gelu(x),
        randn(9),
        oracle=lambda x: x / (1 + torch.exp(-1.702 * x)),
        grad=True,
        jit=True,
    ),
    harness.case("Swish SwishGrad", lambda x: torch_npu.npu_silu(x), randn(9), oracle=F.silu, grad=True),
    harness.case(
        "SoftmaxCrossEntropyWithLogits",
        soft_cross_entropy,
        randn(3, 4),
        oracle=lambda x: F.cross_entropy(x, LABELS, reduction="none"),
        grad=True,
    ),
)
