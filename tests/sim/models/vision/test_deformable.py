import itertools

import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, randn, table, torch_npu


def deformable(x, weight, offsets, bias):
    return torch_npu.npu_deformable_conv2d(
        x, weight, offsets, bias, (2, 3), (1, 1, 2, 1), (1, 0, 2, 1), (1, 1, 1, 2), 1, 2
    )[0]


def by_grid_sampling(x, weight, offsets, bias):
    right, down, strength = offsets.unflatten(1, (3, 2, 2, 3)).unbind(1)
    y = bias[:, None, None]
    for group, i, j in itertools.product(range(2), range(2), range(3)):
        rows = torch.arange(3)[:, None] * 2 - 1 + i + down[:, group, i, j]
        columns = torch.arange(6) - 2 + 2 * j + right[:, group, i, j]
        channels = slice(2 * group, 2 * group + 2)
        sampled = F.grid_sample(x[:, channels], torch.stack([columns / 3 - 1, rows / 2 - 1], -1), align_corners=True)
        y = y + torch.einsum("nchw,nhw,oc->nohw", sampled, strength[:, group, i, j], weight[:, channels, i, j])
    return y


def convolved(kernels, **device):
    args = randn(2, 4, 5, 7), randn(3, 4, 2, 3), randn(2, 36, 3, 6), randn(3)
    return case(kernels, deformable, *args, oracle=by_grid_sampling, grad=True, rtol=1e-4, atol=1e-4, **device)


test_against_grid_sampling = table(
    convolved("DeformableOffsets DeformableOffsetsGrad"),
    convolved("aclnnDeformableConv2d aclnnDeformableConv2dBackward", soc="950"),
)
