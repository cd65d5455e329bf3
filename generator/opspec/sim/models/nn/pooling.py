"""Pooling and unpooling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import launch_env, model, same
from opspec.sim.models.computing import widened
from opspec.sim.models.precision import wide

aten = torch.ops.aten

same("aclnnAdaptiveAvgPool2d", widened(aten.adaptive_avg_pool2d.default))
same("aclnnAdaptiveAvgPool2dBackward", widened(aten._adaptive_avg_pool2d_backward.default))
same("aclnnAdaptiveAvgPool3d", widened(aten.adaptive_avg_pool3d.default))
# ATen's kernel writes out of bounds where the input is empty.
same(
    "aclnnAdaptiveAvgPool3dBackward",
    widened(lambda grad, x: aten._adaptive_avg_pool3d_backward.default(grad, x) if x.numel() else x),
)
same("aclnnAdaptiveMaxPool2d", aten.adaptive_max_pool2d.default)
same("aclnnAdaptiveMaxPool3d", aten.adaptive_max_pool3d.default)
same("aclnnMaxPool2dWithIndices", aten.max_pool2d_with_indices.default)
same("aclnnMaxPool3dWithArgmax", aten.max_pool3d_with_indices.default)

# A divisor of 0 stands for none.
same("aclnnAvgPool2d", widened(lambda *args: aten.avg_pool2d.default(*args[:-1], args[-1] or None)))
same("aclnnAvgPool3d", widened(lambda *args: aten.avg_pool3d.default(*args[:-1], args[-1] or None)))
same("aclnnAvgPool2dBackward", widened(lambda *args: aten.avg_pool2d_backward.default(*args[:-1], args[-1] or None)))
same("aclnnAvgPool3dBackward", widened(lambda *args: aten.avg_pool3d_backward.default(*args[:-1], args[-1] or None)))


def to_maxima(grad: Tensor, x: Tensor, indices: Tensor, rank: int) -> Tensor:
    """Max pooling's gradient. Each index counts over the last `rank` axes of `x`."""
    grad = wide(grad).flatten(-rank)
    planes = grad.new_zeros(*x.shape[:-rank], math.prod(x.shape[-rank:]))
    return planes.scatter_add_(-1, indices.flatten(-rank).long(), grad).view(x.shape)


same("aclnnAdaptiveMaxPool2dBackward", lambda grad, x, indices: to_maxima(grad, x, indices, 2))
same("aclnnAdaptiveMaxPool3dBackward", lambda grad, x, indices: to_maxima(grad, x, indices, 3))
same("aclnnMaxPool2dWithIndicesBackward", lambda grad, x, indices, *window: to_maxima(grad, x, indices, 2))
same("aclnnMaxPool3dWithArgmaxBackward", lambda grad, x, indices, *window: to_maxima(grad, x, indices, 3))


def _unpool(x: Tensor, indices: Tensor, size: list[int]) -> Tensor:
    rank = len(size)
    planes = x.new_zeros(*x.shape[:-rank], math.prod(size))
    return torch.unflatten(planes.scatter_(-1, indices.flatten(-rank).long(), x.flatten(-rank)), -1, size)


same("aclnnMaxUnpool2d", _unpool)
same("aclnnMaxUnpool3d", lambda x, indices, size, *unused: _unpool(x, indices, size))


@dataclass(frozen=True)
class Window:
    """The window of a 2-D pool. A list has an entry for each axis, or one for both; no stride means the size."""

    size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]

    @property
    def area(self) -> int:
        return self.size[0] * self.size[-1]

    def covered(self, x: Tensor, pooled: Tensor) -> Tensor:
        """[place in the window, place in the output]: the index into a plane of `x`, or -1 in the padding."""
        rows, columns = (self._along(axis, x.shape[axis - 2], pooled.shape[axis - 2]) for axis in (0, 1))
        rows, columns = rows[:, None, :, None], columns[None, :, None, :]
        indices = torch.where((rows < 0) | (columns < 0), -1, rows * x.shape[-1] + columns)
        return indices.view(self.area, -1)

    def _along(self, axis: int, length: int, outputs: int) -> Tensor:
        size, stride, padding, dilation = (
            each[-axis] for each in (self.size, self.stride or self.size, self.padding, self.dilation)
        )
        places = torch.arange(size)[:, None] * dilation + torch.arange(outputs) * stride - padding
        return places.masked_fill(places >= length, -1)


def write_bit_mask(mask: Tensor, window: Window, x: Tensor, indices: Tensor) -> None:
    """For each plane and each place in the window, a bit for each output says whether its maximum lies there."""
    bits = window.covered(x, indices) == indices.flatten(-2).unsqueeze(-2)
    bits = torch.unflatten(F.pad(bits, (0, -bits.shape[-1] % 8)), -1, (-1, 8))
    _write_bytes(mask, (bits << torch.arange(8)).sum(-1).to(torch.uint8))


def read_bit_mask(mask: Tensor, window: Window, x: Tensor, pooled: Tensor) -> Tensor:
    covered = window.covered(x, pooled)
    outputs = covered.shape[1]
    shape = (*pooled.shape[:-2], window.area, math.ceil(outputs / 8), 1)
    bits = (_bytes(mask)[: math.prod(shape)].view(shape) >> torch.arange(8)) & 1
    return (bits.flatten(-2)[..., :outputs] * covered).sum(-2).view(pooled.shape)


def _bytes(tensor: Tensor) -> Tensor:
    return tensor.view(-1).view(torch.uint8)


def _write_bytes(mask: Tensor, content: Tensor) -> None:
    room, used = _bytes(mask), _bytes(content.contiguous())
    room[: len(used)] = used
    room[len(used) :] = 0


def _mask_holds_indices(window: Window) -> bool:
    """These SoCs put int32 indices at the start of the mask, which has room unless the window is one element."""
    return launch_env().family in ("A2", "A3") and window.area > 1


@model("aclnnMaxPool2dWithMask", differs="Its `indices` are an int8 mask that only the backward kernel can read.")
def max_pool_with_mask(
    x: Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    out: Tensor,
    mask: Tensor,
) -> tuple[Tensor, None]:
    pooled, indices = aten.max_pool2d_with_indices.default(x, size, stride, padding, dilation, ceil_mode)
    window = Window(size, stride, padding, dilation)
    if _mask_holds_indices(window):
        _write_bytes(mask, indices.int())
    else:
        write_bit_mask(mask, window, x, indices)
    return pooled, None


@model("aclnnMaxPool2dWithMaskBackward")
def max_pool_with_mask_backward(
    grad: Tensor,
    x: Tensor,
    mask: Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    out: Tensor,
) -> Tensor:
    window = Window(size, stride, padding, dilation)
    if _mask_holds_indices(window):
        indices = _bytes(mask).view(torch.int32)[: grad.numel()].view(grad.shape)
    else:
        indices = read_bit_mask(mask, window, x, grad)
    return to_maxima(grad, x, indices, 2)
