import numpy as np
import pytest
import torch

from tests.sim.models.harness import launches, randn, torch_npu

COUNT = 32768


@launches("aclnnHansEncode aclnnHansDecode")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_round_trip_through_both_buffers(dtype):
    x = randn(COUNT // 64, 64, dtype=dtype)
    counts = torch.zeros(256, dtype=torch.int32, device="npu")
    sizes = (COUNT - COUNT // x.itemsize, 512, 16 * COUNT)
    stored = [torch.empty(size, dtype=dtype, device="npu") for size in sizes]
    torch_npu.npu_hans_encode(x.npu(), True, False, out=(counts, *stored))
    assert counts.tolist() == np.bincount(x.float().numpy().view(np.uint32).ravel() >> 24, minlength=256).tolist()
    restored = torch_npu.npu_hans_decode(*stored, counts, False, out=torch.empty_like(x, device="npu"))
    assert torch.equal(restored.cpu(), x)
