"""Runs under the simulator, as a 910B1 with CANN 8.2 and no aclnnRoll. Holds the imported samples to plain PyTorch."""

import pytest
import torch
import torch_npu  # noqa: F401

import npu_ops  # noqa: F401

ops = torch.ops.npu_ops
torch.manual_seed(0)
x, row = torch.randn(2, 3, 5), torch.randn(5)
device_x, device_row = x.npu(), row.npu()


def same(ours, expected):
    torch.testing.assert_close(ours.cpu(), expected)


for mode, expected in ((0, row + x), (1, row - x), (4, row * x)):
    same(ops.npu_blend(device_row, device_x, mode), expected)
    out = torch.empty(0).npu()
    ops.npu_blend(device_row, device_x, mode, out=out)
    same(out, expected)
target = device_x.clone()
ops.npu_blend_(target, device_row, 1)
same(target, x - row)

same(ops.npu_fold(device_x, [0, -1]), x.sum([0, -1]))
same(ops.npu_fold(device_x.half(), [1], "debt"), -x.half().float().sum(1))
least, most = ops.npu_spread(device_x, [-2])
same(least, x.amin(-2))
same(most, x.amax(-2))

same(ops.npu_affine(device_x), x + 0.1)
same(ops.npu_affine(device_x, device_row.half(), 2.0), x * row.half().float() + 2)
assert ops.npu_affine(device_x[:0]).shape == (0, 3, 5)

# C++ makes -1 of -3 / 2, and -4 of -9 / 2.
same(ops.npu_weigh([device_x, device_x[:0], device_x[:1]], -3), torch.cat([x * -1, x[:1] * -4]))
same(ops.npu_middle(device_x, 1), x[..., 1:-1].flip(-1).abs())
same(ops.npu_stamp(device_x), x * (1 + 16))
same(ops.tanh(device_x), x.tanh())

for call, words in (
    (lambda: ops.npu_blend(device_x, device_x, 2), "there is no mode 2"),
    (lambda: ops.npu_blend(device_x.int(), device_x.int()), "self must be floating"),
    (lambda: ops.npu_fold(device_x.view(1, 1, 2, 3, 5), [0]), "self has 5 axes"),
    (lambda: ops.npu_fold(device_x, [0], "mean"), "没有这种方式: mean"),
    (lambda: ops.npu_middle(device_x, 3), "the margins leave nothing"),
):
    with pytest.raises(RuntimeError, match=words):
        call()
print("all agree")
