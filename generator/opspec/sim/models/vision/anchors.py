"""Boxes as offsets from anchors, and matching anchors to true boxes. A box is two opposite corners."""

import math

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.precision import wide

_YOLO_MARGIN = 1e-6


def _centres(boxes: Tensor) -> Tensor:
    return (wide(boxes[:, :2]) + boxes[:, 2:4]) / 2


def _sizes(boxes: Tensor) -> Tensor:
    return wide(boxes[:, 2:4]) - boxes[:, :2]


def _offsets(anchors: Tensor, truths: Tensor, margin: float) -> Tensor:
    sizes = _sizes(anchors) + margin
    return torch.cat([(_centres(truths) - _centres(anchors)) / sizes, ((_sizes(truths) + margin) / sizes).log()], 1)


def _moved(anchors: Tensor, shifts: Tensor, growths: Tensor, margin: float) -> Tensor:
    sizes = _sizes(anchors) + margin
    centres, halves = _centres(anchors) + sizes * shifts, (sizes * growths.exp() - margin) / 2
    return torch.cat([centres - halves, centres + halves], 1)


@model("BoundingBoxEncode")
def encode(anchors: Tensor, truths: Tensor, y: Out, *, means: list[float], stds: list[float]) -> Tensor:
    """Both corners lie inside a box, which makes it one pixel longer."""
    return (_offsets(anchors, truths, 1) - torch.tensor(means)) / torch.tensor(stds)


@model("BoundingBoxDecode")
def decode(
    anchors: Tensor,
    offsets: Tensor,
    y: Out,
    *,
    means: list[float],
    stds: list[float],
    max_shape: list[int],
    wh_ratio_clip: float,
) -> Tensor:
    offsets = offsets * torch.tensor(stds) + torch.tensor(means)
    limit = abs(math.log(wh_ratio_clip))
    height, width = max_shape
    boxes = _moved(anchors, offsets[:, :2], offsets[:, 2:].clamp(-limit, limit), 1)
    return boxes.clamp(min=0).minimum(torch.tensor([width, height, width, height]) - 1)


def _slopes(rotated: Tensor) -> Tensor:
    """Of boxes of the shape [batch, 5, boxes], whose fifth row is an angle in degrees."""
    if (_sizes(rotated) < 1).any():
        raise Unmodelled("a box with a side below 1")
    return wide(rotated[:, 4:]).deg2rad().tan()


@model("RotatedBoxEncode")
def encode_rotated(anchors: Tensor, truths: Tensor, y: Out, *, weight: list[float]) -> Tensor:
    offsets = torch.cat([_offsets(anchors, truths, 0), _slopes(truths) - _slopes(anchors)], 1)
    return offsets * torch.tensor(weight)[:, None]


@model("RotatedBoxDecode")
def decode_rotated(anchors: Tensor, offsets: Tensor, y: Out, *, weight: list[float]) -> Tensor:
    offsets = offsets / torch.tensor(weight)[:, None]
    angles = (_slopes(anchors) + offsets[:, 4:]).atan().rad2deg()
    return torch.cat([_moved(anchors, offsets[:, :2], offsets[:, 2:4], 0), angles], 1)


@model("YoloBoxesEncode")
def encode_yolo(anchors: Tensor, truths: Tensor, strides: Tensor, y: Out, *, performance_mode: str) -> Tensor:
    in_cell = (_centres(truths) - _centres(anchors)) / strides[:, None] + 0.5
    growths = (_sizes(truths) / _sizes(anchors)).clamp(min=_YOLO_MARGIN).log()
    return torch.cat([in_cell.clamp(_YOLO_MARGIN, 1 - _YOLO_MARGIN), growths], 1)


@model("AnchorResponseFlags")
def responsible_anchors(
    truths: Tensor, y: Out, *, featmap_size: list[int], strides: list[int], num_base_anchors: int
) -> None:
    """Marks the anchors of each cell in which a true box has its centre."""
    height, width = featmap_size
    columns, rows = (_centres(truths) / torch.tensor(strides)).floor().long().T
    y.zero_().view(height, width, num_base_anchors)[rows.clamp(0, height - 1), columns.clamp(0, width - 1)] = 1


@model("GridAssignPositive")
def assign_positives(
    assigned: Tensor,
    overlaps: Tensor,
    responsible: Tensor,
    best_overlap: Tensor,
    best_truth: Tensor,
    best_overlap_of_truth: Tensor,
    best_anchor: Tensor,
    count: Tensor,
    y: Out,
    *,
    pos_iou_thr: float,
    min_pos_iou: float,
    gt_max_assign_all: bool,
) -> Tensor:
    """A responsible anchor gets the true box that it fits well, or for which it is the best. These count from 1."""
    responsible = responsible.bool()
    result = torch.where(responsible & (best_overlap > pos_iou_thr), best_truth + 1, assigned)
    for truth, best in enumerate(best_overlap_of_truth[: int(count)]):
        chosen = overlaps[truth] == best if gt_max_assign_all else torch.arange(len(result)) == best_anchor[truth]
        result[chosen & responsible & (best > min_pos_iou)] = truth + 1
    return result
