import struct

import numpy
import pytest
import torch
import torch.nn.functional as F

from tests.sim.models.harness import launches, rand, torch_npu

X = rand(37, 101, low=1, high=2)
P = 0.25


def bits(mask):
    return torch.from_numpy(numpy.unpackbits(mask.cpu().numpy(), bitorder="little"))[: X.numel()].view(X.shape).bool()


def assert_dropped(y, kept):
    assert kept.float().mean() == pytest.approx(1 - P, abs=0.03)
    torch.testing.assert_close(y.cpu(), X * kept / (1 - P))


@launches("aclnnMaskedScale", soc="950")
def test_masked_scale():
    # The adapter passes a double where the kernel takes a float, so the kernel reads the double's lower half.
    (scale,) = struct.unpack("<d", struct.pack("<ff", 1.5, 1.9375))
    mask = (X > 1.5).byte()
    torch.testing.assert_close(torch._masked_scale(X.npu(), mask.npu(), scale).cpu(), X * mask * 1.5)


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
