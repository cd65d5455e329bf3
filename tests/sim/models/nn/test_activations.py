import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, launches, randn, table, torch_npu
from tests.sim.models.test_unnamed_kernels import caller, handle

aten = torch.ops.aten
HALF = {"rtol": 4e-3, "atol": 4e-3}


def spread(dtype=torch.float32):
    """Values on every piece of each activation, and on the points where pieces meet."""
    return torch.cat([3 * randn(29), torch.tensor([-3, -1, -0.5, 0, 0.5, 1, 3])]).view(3, 4, 3).to(dtype)


def in_place(function, *args, **options):
    return lambda x: function(x.clone().transpose(0, 2), *args, inplace=True, **options)


def tanh_gelu(x):
    return F.gelu(x, approximate="tanh")


def prelu(x, weight):
    return F.prelu(x, weight)


test_like_the_cpu = table(
    case("aclnnRelu aclnnThresholdBackward", F.relu, spread(), grad=True),
    case("aclnnRelu", F.relu, spread(torch.int32)),
    case("aclnnInplaceRelu", in_place(F.relu), spread(torch.bfloat16)),
    case("aclnnThreshold aclnnThresholdBackward", lambda x: F.threshold(x, 0.5, -2), spread(), grad=True),
    case("aclnnInplaceThreshold", in_place(F.threshold, 0.5, -2), spread()),
    case("aclnnAddRelu", lambda x, y: torch._add_relu(x, y, alpha=2), spread(), spread()),
    case("aclnnInplaceAddRelu", lambda x, y: torch._add_relu_(x, y, alpha=2), spread(), spread()),
    case("aclnnCelu aclnnEluBackward", lambda x: F.celu(x, 1.5), spread(), grad=True),
    case("aclnnInplaceCelu aclnnEluBackward", in_place(F.celu, 1.5), spread(), grad=True),
    case("aclnnElu aclnnEluBackward", lambda x: aten.elu(x, 0.5, 2, 3), spread(), grad=True),
    case("aclnnInplaceElu", in_place(F.elu, 0.5), spread(), grad=True),
    case("aclnnGlu aclnnGluBackward", lambda x: F.glu(x, 1), spread(), grad=True),
    case("aclnnHardshrink aclnnHardshrinkBackward", lambda x: F.hardshrink(x, 1), spread(), grad=True),
    case("aclnnHardsigmoid aclnnHardsigmoidBackward", F.hardsigmoid, spread(), grad=True),
    case("aclnnInplaceHardsigmoid", in_place(F.hardsigmoid), spread()),
    case("aclnnHardswish aclnnHardswishBackwardV2", F.hardswish, spread(), grad=True),
    case("aclnnHardswishBackward", F.hardswish, 3 * randn(40), grad=True, hide="aclnnHardswishBackwardV2"),
    case("aclnnInplaceHardswish", in_place(F.hardswish), spread()),
    case("aclnnHardtanh aclnnHardtanhBackward", lambda x: F.hardtanh(x, -0.5, 3), spread(), grad=True),
    case("aclnnInplaceHardtanh", in_place(F.hardtanh, -0.5, 3), spread()),
    case("aclnnLeakyRelu aclnnLeakyReluBackward", lambda x: F.leaky_relu(x, 0.3), spread(), grad=True),
    case("aclnnInplaceLeakyRelu", in_place(F.leaky_relu, 0.3), spread(), grad=True),
    case("aclnnLogSigmoidForward aclnnLogSigmoidBackward", F.logsigmoid, spread(), grad=True),
    case("aclnnMish aclnnMishBackward", F.mish, spread(), grad=True),
    case("aclnnInplaceMish", in_place(F.mish), spread()),
    case("aclnnSigmoid aclnnSigmoidBackward", torch.sigmoid, spread(), grad=True),
    case("aclnnSigmoid", torch.sigmoid, spread(torch.int64)),
    case("aclnnInplaceSigmoid", torch.sigmoid_, spread()),
    case("aclnnSilu aclnnSiluBackward", F.silu, spread(torch.float16), grad=True, **HALF),
    case("aclnnSoftplus aclnnSoftplusBackward", lambda x: F.softplus(x, 2, 3), spread(), grad=True),
    case("aclnnSoftshrink aclnnSoftshrinkBackward", lambda x: F.softshrink(x, 1), spread(), grad=True),
    case("aclnnTanhBackward", aten.tanh_backward, spread(), spread()),
    case("aclnnPrelu aclnnPreluBackward", prelu, spread(), randn(4), grad=True),
    case("aclnnPrelu aclnnPreluBackward", prelu, randn(5), randn(1), grad=True),
    case("aclnnRReluWithNoise", lambda x: F.rrelu(x, 0.1, 0.5), spread(), grad=True),
    case("aclnnInplaceRReluWithNoise", in_place(F.rrelu, 0.1, 0.5), spread()),
    case("aclnnSoftmax aclnnSoftmaxBackward", lambda x: x.transpose(0, 2).softmax(1), spread(), grad=True),
    case("aclnnSoftmax aclnnSoftmaxBackward", lambda x: x.softmax(-1), spread(torch.float16), grad=True, **HALF),
    case("aclnnLogSoftmax aclnnLogSoftmaxBackward", lambda x: x.log_softmax(1), spread(), grad=True),
    case(
        "aclnnSoftmax",
        lambda x, out: torch._softmax(x, 1, False, out=out.mT),
        spread(),
        randn(3, 3, 4),
        oracle=lambda x, out: x.softmax(1),
    ),
    case("aclnnGelu aclnnGeluBackward", F.gelu, spread(), oracle=tanh_gelu, grad=True),
    case("aclnnGeluV2 aclnnGeluBackwardV2", F.gelu, spread(), grad=True, soc="950"),
    case(
        "aclnnGeluV2 aclnnGeluBackwardV2",
        lambda x: torch_npu.npu_gelu(x, approximate="tanh"),
        spread(),
        oracle=tanh_gelu,
        grad=True,
    ),
    case(
        "aclnnFastGelu aclnnFastGeluBackward",
        lambda x: torch_npu.npu_fast_gelu(x),
        spread(),
        oracle=lambda x: x / (1 + torch.exp(-1.702 * x)),
        grad=True,
        soc="950",
    ),
)


@launches("aclnnRReluWithNoise")
def test_rrelu_draws_a_slope_for_each_element_and_its_gradient_uses_it():
    x = torch.cat([-torch.ones(2000), torch.ones(5)]).npu().requires_grad_()
    y = F.rrelu(x, 0.1, 0.5, training=True)
    y.sum().backward()
    slopes = (y / x).detach().cpu()
    assert slopes[:2000].min() >= 0.1 and slopes[:2000].max() <= 0.5
    assert slopes[:2000].mean() == pytest.approx(0.3, abs=0.02)
    assert slopes[:2000].std() == pytest.approx(0.4 / 12**0.5, abs=0.02)
    assert slopes[2000:].eq(1).all()
    torch.testing.assert_close(x.grad.cpu(), slopes)


@launches("aclnnLogSigmoid")
def test_log_sigmoid_which_the_adapter_only_looks_for():
    x, out = randn(9).npu(), torch.empty(9, device="npu")
    caller().call("aclnnLogSigmoid", handle(x), handle(out))
    torch.testing.assert_close(out.cpu(), x.cpu().sigmoid().log())


@launches("aclnnRReluWithNoise")
def test_rrelu_takes_noise_with_room_to_spare():
    noise = torch.zeros(8).npu()
    y = torch.ops.aten.rrelu_with_noise(-torch.ones(2, 3).npu(), noise, 0.1, 0.5, True)
    assert y.max() <= -0.1
    assert noise.tolist() == [*(-y).flatten().tolist(), 0, 0]
