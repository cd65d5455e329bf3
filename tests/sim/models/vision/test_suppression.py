import pytest
import torch

from tests.sim.models.harness import launches, torch_npu

# The second overlaps the first and the third by 3/5. The third outlives the first only because the second does not.
CHAIN = torch.tensor([[0.0, 0, 4, 2], [1, 0, 5, 2], [2, 0, 6, 2], [20, 20, 22, 22], [30, 30, 31, 31]])
SCORES = torch.tensor([0.9, 0.8, 0.7, 0.95, 0.1])


@launches("NMSWithMask")
def test_a_mask_marks_the_survivors_in_their_order():
    scored = torch.cat([CHAIN, SCORES[:, None], torch.zeros(5, 3)], 1)
    boxes, indices, mask = torch_npu.npu_nms_with_mask(scored.npu(), 0.5)
    assert torch.equal(boxes.cpu(), scored[:, :5])
    assert (indices.tolist(), mask.tolist()) == ([0, 1, 2, 3, 4], [1, 0, 1, 1, 1])


@launches("NonMaxSuppressionV4")
@pytest.mark.parametrize(("limit", "expected", "count"), [(2, [3, 0], 2), (4, [3, 0, 2, 0], 3)])
def test_survivors_come_best_first(limit, expected, count):
    thresholds = torch.tensor(0.5).npu(), torch.tensor(0.2).npu()
    indices, valid = torch_npu.npu_nms_v4(CHAIN[:, [2, 1, 0, 3]].npu(), SCORES.npu(), limit, *thresholds, True)
    assert (indices.tolist(), valid.item()) == (expected, count)


@launches("RotatedNMS")
@pytest.mark.parametrize(("angle", "expected"), [(0, [3, 0, 2]), (90, [3, 0, 1, 2])])
def test_turning_a_box_lets_it_survive(angle, expected):
    angles = torch.tensor([[0], [angle], [0], [0], [0]])
    boxes = torch.cat([(CHAIN[:, :2] + CHAIN[:, 2:]) / 2, CHAIN[:, 2:] - CHAIN[:, :2], angles], 1)
    indices, count = torch_npu.npu_nms_rotated(boxes.npu(), SCORES.npu(), 0.5, 0.2)
    assert (indices.tolist(), count.item()) == (expected, len(expected))


@launches("BatchMultiClassNonMaxSuppression")
def test_each_class_is_suppressed_alone():
    scores = torch.stack([SCORES, torch.tensor([0.5, 0.85, 0.6, 0, 0])], 1)
    results = torch_npu.npu_batch_nms(CHAIN[None, :, None].npu(), scores[None].npu(), 0.2, 0.5, 2, 4)
    boxes, kept_scores, classes, count = (each.cpu()[0] for each in results)
    assert torch.equal(boxes, torch.cat([CHAIN[[3, 0, 1]], torch.zeros(1, 4)]))
    assert kept_scores.tolist() == pytest.approx([0.95, 0.9, 0.85, 0])
    assert (classes.tolist(), count) == ([0, 0, 1, 0], 3)
