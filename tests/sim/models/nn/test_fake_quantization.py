"""Only older releases of torch_npu launch these kernels, so they are called through their C API."""

from ctypes import c_float, c_int64

import pytest
import torch

from tests.sim.models.harness import launches, randn
from tests.sim.models.test_unnamed_kernels import caller, handle


def launched(kernel, x, scale, zero_point, option):
    """The zero point goes as a float, which is the one dtype that `handle` gives."""
    tensors = [each.float().npu() for each in (x, scale, zero_point, torch.empty_like(x), torch.empty_like(x))]
    handles = list(map(handle, tensors))
    caller().call(kernel, *handles[:3], option, c_int64(-4), c_int64(3), *handles[3:])
    return tensors[3].cpu(), tensors[4].cpu().bool()


@launches("aclnnFakeQuantPerTensorAffineCachemask")
@pytest.mark.parametrize("enabled", [0, 1])
def test_one_scale(enabled):
    x, scale, zero_point = randn(20), torch.tensor([0.25]), torch.tensor([-2], dtype=torch.int32)
    op = torch.ops.aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams
    expected = op(x, scale, zero_point, torch.tensor([enabled]), -4, 3)
    actual = launched("aclnnFakeQuantPerTensorAffineCachemask", x, scale, zero_point, c_float(enabled))
    torch.testing.assert_close(actual, expected)


@launches("aclnnFakeQuantPerChannelAffineCachemask")
def test_a_scale_for_each_channel():
    x, scale, zero_point = (
        torch.tensor([0.93, -0.4, 1.2]),
        torch.tensor([0.1, 0.25, 0.5]),
        torch.tensor([1, -2, 0]).int(),
    )
    expected = torch.ops.aten.fake_quantize_per_channel_affine_cachemask(x, scale, zero_point, 0, -4, 3)
    actual = launched("aclnnFakeQuantPerChannelAffineCachemask", x, scale, zero_point, c_int64(0))
    torch.testing.assert_close(actual, expected)
