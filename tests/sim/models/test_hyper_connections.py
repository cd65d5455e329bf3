import torch
import torch.nn.functional as F

from tests.sim.models.fused_ops import call, close, gradients, rms
from tests.sim.models.harness import launches, rand, randn

HALF = torch.float16


def pre(x, phi, alpha, bias, gamma):
    mixes = F.linear(rms(x, gamma).flatten(1), phi.double())
    h_pre = (alpha[0] * mixes[:, :4] + bias[:4]).sigmoid() + 0.01
    h_post = 2 * (alpha[1] * mixes[:, 4:8] + bias[4:8]).sigmoid()
    return torch.einsum("tn,tnd->td", h_pre, x.double()), h_post, (alpha[2] * mixes[:, 8:] + bias[8:]).view(-1, 4, 4)


def check_pre(**options):
    inputs = randn(3, 4, 16, dtype=HALF), randn(24, 64) / 8, randn(3), randn(24), randn(4, 16)
    results = call("npu_mhc_pre", *inputs[:4], gamma=inputs[4], hc_eps=0.01, out_flag=1, **options)
    close(results[:3], pre(*inputs))
    grads = randn(3, 16, dtype=HALF), randn(3, 4), randn(3, 4, 4)
    actual = call("npu_mhc_pre_backward", *inputs[:3], *grads, *results[3:], results[1], inputs[4], 0.01, **options)
    flat = torch.cat([each.flatten(1) for each in grads], 1)
    close(actual, gradients(lambda *x: torch.cat([each.flatten(1) for each in pre(*x)], 1), flat, *inputs))


@launches("aclnnMhcPreV2 aclnnMhcPreBackwardV2", soc="950")
def test_pre():
    check_pre(inner_precise=1)


@launches("aclnnMhcPre aclnnMhcPreBackward", soc="950", hide="aclnnMhcPreV2 aclnnMhcPreBackwardV2")
def test_pre_of_version_1():
    check_pre()


@launches("aclnnMhcPost aclnnMhcPostBackward", soc="950")
def test_post():
    def oracle(x, h_res, h_out, h_post):
        return torch.einsum("tij,tid->tjd", h_res.double(), x.double()) + torch.einsum(
            "tn,td->tnd", h_post.double(), h_out.double()
        )

    inputs, grad = (
        (randn(3, 4, 16, dtype=HALF), rand(3, 4, 4), randn(3, 16, dtype=HALF), rand(3, 4)),
        randn(3, 4, 16, dtype=HALF),
    )
    close(call("npu_mhc_post", *inputs), oracle(*inputs))
    close(call("npu_mhc_post_backward", grad, *inputs), gradients(oracle, grad, *inputs))


@launches("aclnnMhcSinkhorn aclnnMhcSinkhornBackward", soc="950")
def test_sinkhorn():
    def oracle(x):
        x = x.softmax(-1) + 0.01
        for axis in (-2, -1, -2, -1, -2):
            x = x / (x.sum(axis, keepdim=True) + 0.01)
        return x

    x, grad = randn(2, 3, 4, 4), randn(2, 3, 4, 4)
    out, *saved = call("npu_mhc_sinkhorn", x, eps=0.01, num_iters=3, out_flag=1)
    close((out, call("npu_mhc_sinkhorn_backward", grad, *saved)), (oracle(x), *gradients(oracle, grad, x)))
