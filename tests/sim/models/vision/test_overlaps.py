import math

import pytest
import torch

from tests.sim.models.harness import case, launches, rand, table, torch_npu

BOXES = torch.tensor([[0.0, 0, 10, 10], [10, 10, 20, 20], [32, 32, 38, 42]])
TRUTHS = torch.tensor([[0.0, 0, 10, 20], [12, 10, 20, 20]])


def measures(box, truth):
    """GIoU, DIoU and CIoU, from rows of centres and sizes."""
    (x, y, w, h), (tx, ty, tw, th) = box, truth

    def spans(centre, size, other, other_size):
        low, high = (centre - size / 2, other - other_size / 2), (centre + size / 2, other + other_size / 2)
        return (torch.minimum(*high) - torch.maximum(*low)).relu(), torch.maximum(*high) - torch.minimum(*low)

    (shared_w, hull_w), (shared_h, hull_h) = spans(x, w, tx, tw), spans(y, h, ty, th)
    union = w * h + tw * th - shared_w * shared_h
    iou = shared_w * shared_h / union
    diou = iou - ((x - tx) ** 2 + (y - ty) ** 2) / (hull_w**2 + hull_h**2)
    v = 4 / math.pi**2 * ((tw / th).atan() - (w / h).atan()) ** 2
    return iou - 1 + union / (hull_w * hull_h), diou, diou - (v / (1 - iou + v)).detach() * v


def measured(kernels, name, oracle, **options):
    def function(box, truth):
        return getattr(torch_npu, name)(box, truth, True, False, 0)

    return case(kernels, function, rand(4, 9, low=1, high=3), rand(4, 9, low=1, high=3), oracle=oracle, **options)


def iou(kernel, mode, expected, **device):
    def function(*args):
        return torch_npu.npu_iou(*args, mode)

    return case(kernel, function, BOXES, TRUTHS, oracle=lambda *_: torch.tensor(expected), rtol=0, atol=1e-3, **device)


test_against_the_formulas = table(
    iou("Iou", 0, [[100 / 200.5, 0, 0], [0, 80 / 100.38, 0]]),
    iou("Iou", 1, [[100 / 200.3, 0, 0], [0, 80 / 80.18, 0]]),
    iou("aclnnIou", 0, [[0.5002, 0.0003, 0], [0, 0.8002, 0]], soc="950"),
    iou("aclnnIou", 1, [[0.5002, 0.0005, 0], [0, 1, 0]], soc="950"),
    measured("GIoU GIoUGrad", "npu_giou", lambda *args: measures(*args)[0][:, None], grad=True),
    measured("DIoU DIoUGrad", "npu_diou", lambda *args: measures(*args)[1][None], grad=True),
    measured("CIoU CIoUGrad", "npu_ciou", lambda *args: measures(*args)[2][None], grad=True),
    measured("aclnnCIoU", "npu_ciou", lambda *args: measures(*args)[2][None], soc="950"),
)


def covers(box, points):
    x, y, width, height, degrees = box.tolist()
    turned = (points - complex(x, y)) * complex(math.cos(math.radians(degrees)), -math.sin(math.radians(degrees)))
    return (turned.real.abs() <= width / 2) & (turned.imag.abs() <= height / 2)


@launches("RotatedOverlaps RotatedIou")
def test_rotated_boxes_share_the_area_that_a_fine_grid_counts():
    boxes = torch.cat([rand(4, 2, low=-1), rand(4, 2, low=1, high=3), rand(4, 1, low=-180, high=180)], 1)
    queries = torch.cat([boxes[:2], torch.tensor([[0, 0, 2, 1, 90.0], [9, 9, 1, 1, 0]])])
    grid = torch.arange(-4, 4, 0.02)
    points = grid[:, None] + 1j * grid
    counted = torch.tensor([[(covers(a, points) & covers(b, points)).sum() * 0.02**2 for b in queries] for a in boxes])
    shared = torch_npu.npu_rotated_overlaps(boxes[None].npu(), queries[None].npu()).cpu()[0]
    torch.testing.assert_close(shared, counted, rtol=0, atol=0.06)
    union = boxes[:, None, 2:4].prod(-1) + queries[:, 2:4].prod(-1) - shared
    ratios = torch_npu.npu_rotated_iou(boxes[None].npu(), queries[None].npu()).cpu()[0]
    torch.testing.assert_close(ratios, shared / union)
    assert ratios[0, 0] == pytest.approx(1)
