import math

import pytest
import torch

from tests.sim.models.harness import launches, torch_npu


def npu(*rows, dtype=torch.float32):
    return torch.tensor(rows, dtype=dtype).npu()


def flat(tensor):
    return tensor.flatten().tolist()


@launches("BoundingBoxEncode BoundingBoxDecode")
def test_offsets_decode_to_the_box_that_they_encode():
    anchor, scaling = npu([1, 2, 4, 3]), (0.1, 0.2, 0.3, 0.4, 0.5, 0.25, 2, 4)
    offsets = torch_npu.npu_bounding_box_encode(anchor, npu([3, 1, 10, 8]), *scaling)
    assert flat(offsets) == pytest.approx([0.9 / 0.5, 0.8 / 0.25, (math.log(2) - 0.3) / 2, (math.log(4) - 0.4) / 4])
    assert flat(torch_npu.npu_bounding_box_decode(anchor, offsets, *scaling, (20, 20), 0.01)) == pytest.approx(
        [3, 1, 10, 8], abs=1e-5
    )
    # The growth is held to 2, and the far corner to the image.
    assert flat(torch_npu.npu_bounding_box_decode(anchor, offsets, *scaling, (6, 9), 0.5)) == pytest.approx(
        [3, 3, 8, 5], abs=1e-5
    )


@launches("RotatedBoxEncode RotatedBoxDecode")
def test_rotated_offsets_decode_to_the_box_that_they_encode():
    anchor, truth = npu([0, 0, 4, 2, -45]).view(1, 5, 1), npu([2, 1, 10, 9, 60]).view(1, 5, 1)
    weight = npu(1, 2, 3, 4, 5)
    offsets = torch_npu.npu_rotated_box_encode(anchor, truth, weight)
    assert flat(offsets) == pytest.approx([1, 2 * 2, 3 * math.log(2), 4 * math.log(4), 5 * (3**0.5 + 1)])
    assert flat(torch_npu.npu_rotated_box_decode(anchor, offsets, weight)) == pytest.approx(flat(truth), abs=1e-4)


@launches("YoloBoxesEncode")
def test_yolo_gives_a_place_in_the_cell():
    encoded = torch_npu.npu_yolo_boxes_encode(npu([0, 0, 4, 2]), npu([-1, 5, 7, 13]), npu(4, dtype=torch.int32))
    assert flat(encoded) == pytest.approx([0.75, 1, math.log(2), math.log(4)], abs=1e-5)


@launches("AnchorResponseFlags")
def test_the_cell_of_a_centre_is_responsible():
    flags = torch_npu.npu_anchor_response_flags(npu([8, 0, 10, 2], [0, 50, 2, 60]), [2, 3], [4, 4], 2)
    assert flags.view(2, 3, 2).tolist() == [[[0, 0], [0, 0], [1, 1]], [[1, 1], [0, 0], [0, 0]]]


@launches("GridAssignPositive")
@pytest.mark.parametrize(("assign_all", "expected"), [(True, [1, 2, 2, -1, -1]), (False, [1, 2, -1, -1, -1])])
def test_anchors_are_assigned_if_they_fit_or_are_the_best(assign_all, expected):
    overlaps = npu([0.6, 0.1, 0, 0.9, 0.2], [0, 0.3, 0.3, 0, 0.1])
    (by_anchor, truths), (by_truth, anchors) = overlaps.max(0), overlaps.max(1)
    tensors = (
        npu(*[-1] * 5),
        overlaps,
        npu(1, 1, 1, 0, 1, dtype=torch.uint8),
        by_anchor,
        truths.int(),
        by_truth,
        anchors.int(),
    )
    assert torch_npu.npu_grid_assign_positive(*tensors, 2, 0.5, 0.2, assign_all).tolist() == expected
