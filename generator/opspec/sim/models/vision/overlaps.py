"""How much boxes overlap."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, model
from opspec.sim.models.computing import Results, gradients
from opspec.sim.models.precision import wide

_TINY = 1e-9  # keeps the ratios of empty boxes finite


def area(boxes: Tensor, margin: float = 0.0) -> Tensor:
    """The last axis has two opposite corners. `margin` lengthens each side."""
    return (boxes[..., 2:] - boxes[..., :2] + margin).prod(-1)


def intersection(first: Tensor, second: Tensor, margin: float = 0.0) -> Tensor:
    sides = first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])
    return (sides + margin).clamp(min=0).prod(-1)


def _ratio(shared: Tensor, boxes: Tensor, truths: Tensor, mode: str, margin: float) -> Tensor:
    if mode == "iof":
        return shared / area(truths, margin)
    return shared / (area(boxes, margin) + area(truths, margin) - shared)


@model("aclnnIou")
def iou(boxes: Tensor, truths: Tensor, mode: str, eps: float, aligned: bool, out: Tensor) -> Tensor:
    boxes, truths = wide(boxes if aligned else boxes[:, None]), wide(truths)
    return _ratio(intersection(boxes, truths, eps), boxes, truths, mode, eps)


@model("Iou")
def iou_by_truth(boxes: Tensor, truths: Tensor, y: Out, *, mode: str, eps: float) -> Tensor:
    """It has a row for each true box, and adds `eps` to the boxes' sides but not to their intersection's."""
    boxes, truths = wide(boxes), wide(truths[:, None])
    return _ratio(intersection(boxes, truths), boxes, truths, mode, eps)


def _pairs(boxes: Tensor, truths: Tensor, centred: bool, crossed: bool, mode: str) -> list[Tensor]:
    """Corners on the last axis, from [4, boxes]. `centred` boxes are a centre and a size."""
    if mode != "iou":
        raise Unmodelled(f"mode {mode}")
    if len(boxes) != 4 or len(truths) != 4:
        raise ValueError(f"boxes must have the shape [4, count], but have {list(boxes.shape)}")
    pairs = [wide(boxes).T, wide(truths).T[:, None] if crossed else wide(truths).T]
    if not centred:
        return pairs
    return [torch.cat([box[..., :2] - box[..., 2:] / 2, box[..., :2] + box[..., 2:] / 2], -1) for box in pairs]


def _iou_and_union(boxes: Tensor, truths: Tensor) -> tuple[Tensor, Tensor]:
    shared = intersection(boxes, truths)
    union = area(boxes) + area(truths) - shared + _TINY
    return shared / union, union


def _hull_sides(boxes: Tensor, truths: Tensor) -> Tensor:
    return boxes[..., 2:].maximum(truths[..., 2:]) - boxes[..., :2].minimum(truths[..., :2])


def _generalized(boxes: Tensor, truths: Tensor) -> Tensor:
    ratio, union = _iou_and_union(boxes, truths)
    hull = _hull_sides(boxes, truths).prod(-1) + _TINY
    return ratio - (hull - union) / hull


def _distance(boxes: Tensor, truths: Tensor) -> Tensor:
    between_centres = (boxes[..., :2] + boxes[..., 2:] - truths[..., :2] - truths[..., 2:]) / 2
    penalty = between_centres.square().sum(-1) / (_hull_sides(boxes, truths).square().sum(-1) + _TINY)
    return _iou_and_union(boxes, truths)[0] - penalty


def _aspect_gap(boxes: Tensor, truths: Tensor) -> Tensor:
    true, found = (((box[..., 2] - box[..., 0]) / (box[..., 3] - box[..., 1])).atan() for box in (truths, boxes))
    return true - found


def _complete(boxes: Tensor, truths: Tensor) -> Tensor:
    """As in the measure's own definition, the weight of the aspect ratios' term has no gradient."""
    mismatch = (2 / math.pi * _aspect_gap(boxes, truths)).square()
    weight = mismatch / (1 - _iou_and_union(boxes, truths)[0] + mismatch + _TINY)
    return _distance(boxes, truths) - weight.detach() * mismatch


def _measure(kernel: str, measure: Callable[[Tensor, Tensor], Tensor]) -> None:
    @model(kernel)
    def forward(boxes: Tensor, truths: Tensor, y: Out, *, trans: bool, is_cross: bool, mode: str) -> Tensor:
        return measure(*_pairs(boxes, truths, trans, is_cross, mode))


def _gradient_of(kernel: str, measure: Callable[[Tensor, Tensor], Tensor]) -> None:
    @model(kernel)
    def backward(
        grad: Tensor,
        boxes: Tensor,
        truths: Tensor,
        aspect_gap: Tensor | None,
        grad_boxes: Out,
        grad_truths: Out,
        *,
        trans: bool,
        is_cross: bool,
        mode: str,
    ) -> Results:
        return gradients(
            lambda both, other: measure(*_pairs(both, other, trans, is_cross, mode)), [boxes, truths], grad
        )


_measure("GIoU", _generalized)
_measure("DIoU", _distance)
_gradient_of("GIoUGrad", _generalized)
_gradient_of("DIoUGrad", _distance)
_gradient_of("CIoUGrad", _complete)


@model("aclnnCIoU")
def complete_iou(boxes: Tensor, truths: Tensor, centred: bool, crossed: bool, mode: str, *outputs: Tensor) -> Results:
    pairs = _pairs(boxes, truths, centred, crossed, mode)
    return _complete(*pairs), _aspect_gap(*pairs)


@model("CIoU")
def complete_iou_with_attributes(
    boxes: Tensor,
    truths: Tensor,
    y: Out,
    aspect_gap: Out,
    *,
    trans: bool,
    is_cross: bool,
    mode: str,
    atan_sub_flag: bool,
) -> Results:
    return complete_iou(boxes, truths, trans, is_cross, mode)


def centre_and_size(rotated: Tensor) -> Tensor:
    """A rotated box that is given as two corners and an angle."""
    first, second = rotated[..., :2], rotated[..., 2:4]
    return torch.cat([(first + second) / 2, second - first, rotated[..., 4:]], -1)


def rotated_intersection(first: Tensor, second: Tensor) -> Tensor:
    """The last axis has a centre, a size and an angle in degrees.

    In the second box's own frame, the first's outline is cut wherever it crosses the line of a side, and then clamped
    into the second. What it encloses after that is the intersection.
    """
    first, second = first.double().unsqueeze(-2), second.double().unsqueeze(-2)

    def turn(box: Tensor) -> Tensor:
        return torch.exp(1j * box[..., 4].deg2rad())

    signs = torch.tensor([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    corners = torch.view_as_complex((first[..., 2:4] * signs / 2).contiguous()) * turn(first)
    offset = torch.view_as_complex((first[..., :2] - second[..., :2]).contiguous())
    start = torch.view_as_real((corners + offset) / turn(second))
    edge = start.roll(-1, -2) - start
    half = second[..., 2:4].abs() / 2
    crossings = torch.cat([torch.zeros_like(edge[..., :1]), (half - start) / edge, (-half - start) / edge], -1)
    shares = crossings.nan_to_num().clamp(0, 1).sort().values
    x, y = (
        (start.unsqueeze(-2) + shares.unsqueeze(-1) * edge.unsqueeze(-2)).flatten(-3, -2).clamp(-half, half).unbind(-1)
    )
    return (x * y.roll(-1, -1) - y * x.roll(-1, -1)).sum(-1).abs() / 2


def rotated_iou(first: Tensor, second: Tensor) -> Tensor:
    shared = rotated_intersection(first, second)
    return shared / (first[..., 2:4].prod(-1) + second[..., 2:4].prod(-1) - shared + _TINY)


def _rotated_pairs(boxes: Tensor, queries: Tensor, by_corners: bool) -> list[Tensor]:
    """Each with each, from [batch, 5, boxes]."""
    pairs = [boxes.mT.unsqueeze(2), queries.mT.unsqueeze(1)]
    return [centre_and_size(each) for each in pairs] if by_corners else pairs


@model("RotatedOverlaps")
def rotated_overlaps(boxes: Tensor, queries: Tensor, y: Out, *, trans: bool) -> Tensor:
    return rotated_intersection(*_rotated_pairs(boxes, queries, trans))


@model("RotatedIou")
def rotated_ious(
    boxes: Tensor, queries: Tensor, y: Out, *, trans: bool, mode: str, is_cross: bool, value: float = 0.0
) -> Tensor:
    """torch_npu gives its two tolerances the name `value`, which CANN does not know."""
    if mode != "iou" or not is_cross:
        raise Unmodelled(f"mode {mode}" if is_cross else "boxes in pairs")
    return rotated_iou(*_rotated_pairs(boxes, queries, trans))
