import numpy
import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, launches, rand, randn, table, torch_npu

X = rand(37, 101, low=1, high=2)
P = 0.25


def bits(mask):
    return torch.from_numpy(numpy.unpackbits(mask.cpu().numpy(), bitorder="little"))[: X.numel()].view(X.shape).bool()


def assert_dropped(y, kept):
    assert kept.float().mean() == pytest.approx(1 - P, abs=0.03)
    torch.testing.assert_close(y.cpu(), X * kept / (1 - P))


test_like_the_cpu = table(
    case(
        "aclnnMaskedScale",
        lambda x, mask: torch._masked_scale(x, mask, 1.5),
        randn(3, 4),
        (randn(3, 4) > 0).byte(),
        oracle=lambda x, mask: x * mask * 1.5,
    ),
)


@pytest.mark.parametrize(
    "device",
    [
        pytest.param("A2", marks=launches("aclnnDropoutGenMaskV2 aclnnDropoutDoMask")),
        pytest.param("950", marks=launches("aclnnDropoutV3 aclnnDropoutV3Grad", soc="950", cann="9.2.0")),
    ],
)
def test_backward_drops_what_forward_dropped(device):
    x = X.npu().requires_grad_()
    y, mask = torch.native_dropout(x, P, True)
    y.backward(x.detach())
    assert_dropped(y.detach(), bits(mask))
    assert_dropped(x.grad, bits(mask))


@launches("aclnnDropoutGenMask aclnnDropoutGenMaskV2")
def test_kernels_make_one_mask_from_one_seed():
    torch.manual_seed(3)
    mask = torch_npu.npu_dropout_gen_mask(X.shape, P, device="npu")
    torch.manual_seed(3)
    assert_dropped(F.dropout(X.npu(), P), bits(mask))
    assert not torch.equal(F.dropout(X.npu(), P).cpu() != 0, bits(mask))
