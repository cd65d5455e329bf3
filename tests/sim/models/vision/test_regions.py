import math

import torch
import torch.nn.functional as F

from tests.sim.models.harness import case, randn, table, torch_npu

ROIS = torch.tensor([[1, 1.0, 2, 11, 9], [0, 3, 1.5, 4, 10]])
WHOLE = torch.tensor([[[0.0], [2], [0], [9], [7]], [[1], [0], [4], [11], [11]]])


def aligned(kernels, samples, mode, **device):
    def function(x, grad):
        y = torch_npu.npu_roi_align(x, ROIS.npu(), 0.5, 2, 3, samples, mode)
        return y, torch_npu.npu_roi_alignbk(grad, ROIS.npu(), x.shape, 3, 2, 0.5, samples, mode)

    def region(x, image, *corners):
        left, top, right, bottom = (corner / 2 - 0.5 * (mode == 2) for corner in corners)
        extents = [end + 0.5 * (mode == 1) - start for start, end in ((top, bottom), (left, right))]
        extents = extents if mode == 2 else [max(extent, 1) for extent in extents]
        counts = [samples or math.ceil(extent / bins) for extent, bins in zip(extents, (2, 3), strict=True)]
        rows = top + (torch.arange(2 * counts[0]) + 0.5) * extents[0] / (2 * counts[0])
        columns = left + (torch.arange(3 * counts[1]) + 0.5) * extents[1] / (3 * counts[1])
        grid = torch.stack(torch.meshgrid(columns / 3 - 1, rows / 2.5 - 1, indexing="xy"), -1)
        return F.avg_pool2d(F.grid_sample(x[int(image), None], grid[None], "bilinear", "border", True), counts)

    def oracle(x, grad):
        y, pullback = torch.func.vjp(lambda x: torch.cat([region(x, *roi) for roi in ROIS.tolist()]), x)
        return y, *pullback(grad)

    return case(kernels, function, randn(2, 2, 6, 7), randn(2, 2, 2, 3), oracle=oracle, **device)


def by_position(x):
    """Both regions cover whole pixels, so each bin is one of an adaptive pool's."""
    pooled = torch.stack([F.adaptive_avg_pool2d(crop, 2) for crop in (x[0, :, :4, 1:5], x[1, :, 2:6, :6])])
    return pooled.view(2, 3, 4, 4).diagonal(dim1=2, dim2=3).unflatten(2, (2, 2))


test_against_interpolation = table(
    aligned("aclnnROIAlign aclnnROIAlignBackward", 2, 0),
    aligned("aclnnROIAlign aclnnROIAlignBackward", 0, 1),
    aligned("ROIAlign ROIAlignGrad", 3, 2, jit=True),
    case(
        "PSROIPoolingV2 PSROIPoolingGradV2D",
        lambda x: torch_npu.npu_ps_roi_pooling(x, WHOLE.npu(), 0.5, 2, 3),
        randn(2, 12, 6, 7),
        oracle=by_position,
        grad=True,
    ),
)
