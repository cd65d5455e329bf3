"""PyTorch code that names no op of ours. Its kernels have models only because their ops were imported."""

import torch
import torch.nn.functional as F


def compute(x, w):
    padded = F.pad(x, (1, 1, 2, 0), mode="reflect")
    angles = torch.acos(padded.clamp(-0.9, 0.9)).amax(-1)
    mixed = torch.lerp(x, w, torch.tensor(0.25)).lerp_(w, x).trunc()
    mixed[0].fill_diagonal_(7)
    return angles, mixed, torch.logical_and(mixed, torch.tensor(True)), x.clamp(-1, 1).acos_()


torch.manual_seed(0)
x, w = torch.randn(2, 2, 4, 4)
torch.testing.assert_close([y.cpu() for y in compute(x.npu(), w.npu())], list(compute(x, w)))
