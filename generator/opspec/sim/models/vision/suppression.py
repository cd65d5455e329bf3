"""Non-maximum suppression."""

from collections.abc import Callable

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Shrunk, Unmodelled, model
from opspec.sim.models.computing import Results
from opspec.sim.models.precision import wide
from opspec.sim.models.vision.overlaps import area, centre_and_size, intersection, rotated_iou


def _iou(first: Tensor, second: Tensor) -> Tensor:
    shared = intersection(first, second)
    return shared / (area(first) + area(second) - shared)


def _survivors(
    boxes: Tensor, order: Tensor, threshold: float, limit: int, overlap: Callable[[Tensor, Tensor], Tensor] = _iou
) -> Tensor:
    """Up to `limit` of `order`, less each whose box overlaps an earlier survivor's by more than `threshold`."""
    boxes = wide(boxes)
    kept: list[int] = []
    while len(order) > 0 and len(kept) < limit:
        kept.append(int(order[0]))
        order = order[1:][~(overlap(boxes[order[:1]], boxes[order[1:]]) > threshold)]
    return torch.tensor(kept, dtype=torch.int64)


def _best_first(scores: Tensor, threshold: float) -> Tensor:
    order = scores.argsort(stable=True, descending=True)
    return order[wide(scores)[order] > threshold]


@model("NMSWithMask")
def with_mask(scored_boxes: Tensor, boxes: Out, indices: Out, mask: Out, *, iou_threshold: float) -> Results:
    """The boxes are taken to be sorted already."""
    order = torch.arange(len(scored_boxes))
    kept = _survivors(scored_boxes[:, :4], order, iou_threshold, len(order))
    return scored_boxes[:, :5], order, torch.isin(order, kept)


@model("NonMaxSuppressionV4")
def select(
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    indices: Out,
    count: Out,
    *,
    pad_to_max_output_size: bool,
) -> None:
    """A box may be given by either pair of opposite corners."""
    corners = torch.cat([boxes[:, :2].minimum(boxes[:, 2:]), boxes[:, :2].maximum(boxes[:, 2:])], 1)
    kept = _survivors(corners, _best_first(scores, float(score_threshold)), float(iou_threshold), int(limit))
    if pad_to_max_output_size:
        indices.zero_()
    indices[: len(kept)] = kept
    count.fill_(len(kept))


@model("RotatedNMS")
def select_rotated(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor,
    selected: Out,
    indices: Out,
    *,
    iou_threshold: float,
    score_threshold: float,
    max_output_size: int,
    mode: int,
) -> tuple[Shrunk, Shrunk]:
    if labels.ndim > 0:
        raise Unmodelled("labels")
    limit = len(boxes) if max_output_size < 0 else max_output_size
    centred = centre_and_size(boxes) if mode == 1 else boxes
    kept = _survivors(centred, _best_first(scores, score_threshold), iou_threshold, limit, rotated_iou)
    return Shrunk(boxes[kept]), Shrunk(kept)


@model("BatchMultiClassNonMaxSuppression")
def select_by_class(
    boxes: Tensor,
    scores: Tensor,
    best_boxes: Out,
    best_scores: Out,
    best_classes: Out,
    counts: Out,
    *,
    score_threshold: float,
    iou_threshold: float,
    max_size_per_class: int,
    max_total_size: int,
    change_coordinate_frame: bool,
    transpose_box: bool,
) -> None:
    """`boxes` is [batch, boxes, classes or 1, 4]. A sample's results are sorted by score and padded with zeros."""
    if change_coordinate_frame:
        raise Unmodelled("`change_coordinate_frame`, which needs a window")
    boxes = boxes.permute(0, 3, 1, 2) if transpose_box else boxes
    if boxes.shape[:2] != scores.shape[:2]:
        raise ValueError(f"boxes of shape {list(boxes.shape)} do not go with scores of shape {list(scores.shape)}")
    for sample, (own_boxes, own_scores) in enumerate(zip(boxes.expand(*scores.shape, 4), scores, strict=True)):
        kept = torch.zeros(own_scores.shape, dtype=torch.bool)
        for label, column in enumerate(own_scores.T):
            order = _best_first(column, score_threshold)
            kept[_survivors(own_boxes[:, label], order, iou_threshold, max_size_per_class), label] = True
        rows, labels = kept.nonzero()[_best_first(own_scores[kept], score_threshold)[:max_total_size]].T
        found = (own_boxes[rows, labels], own_scores[rows, labels], labels)
        for output, values in zip((best_boxes, best_scores, best_classes), found, strict=True):
            output[sample].zero_()[: len(rows)] = values
        counts[sample] = len(rows)
