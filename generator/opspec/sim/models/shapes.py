"""Kernels that rearrange elements: joining, splitting, repeating, slicing and padding."""

from collections.abc import Sequence
from types import EllipsisType

import torch
from torch import Tensor

from opspec.sim.modelling import model, same
from opspec.sim.models.precision import wide

aten = torch.ops.aten

same("aclnnCat", aten.cat.default)
same("aclnnStack", aten.stack.default)
same("aclnnChunkCat", aten._chunk_cat.default)
same("aclnnSplitWithSize", lambda self, sizes, dim: list(self.split_with_sizes(sizes, dim)))

same("aclnnFlip", aten.flip.default)
same("aclnnRoll", lambda self, shifts, dims: self.roll(shifts, dims or []))
same("aclnnTril", aten.tril.default, inplace="aclnnInplaceTril")
same("aclnnTriu", aten.triu.default, inplace="aclnnInplaceTriu")
same("aclnnConstantPadNd", aten.constant_pad_nd.default)
same("aclnnUnfoldGrad", lambda grad, *window: aten.unfold_backward(wide(grad), *window))

same("aclnnRepeat", aten.repeat.default)
same("aclnnRepeatInterleave", lambda self, repeats, size: self.repeat_interleave(repeats))
same("aclnnRepeatInterleaveInt", lambda self, repeats, size: self.repeat_interleave(repeats))
same("aclnnRepeatInterleaveWithDim", lambda self, repeats, dim, size: self.repeat_interleave(repeats, dim))
same("aclnnRepeatInterleaveIntWithDim", lambda self, repeats, dim, size: self.repeat_interleave(repeats, dim))
same("aclnnRepeatInterleaveTensor", lambda repeats, size: torch.repeat_interleave(repeats))


@model("aclnnRepeatInterleaveGrad")
def repeat_interleave_grad(grad: Tensor, repeats: Tensor, axis: int, out: Tensor) -> Tensor:
    shape = list(grad.shape)
    shape[axis] = shape[axis] // int(repeats) if repeats.numel() == 1 else repeats.numel()
    origins = torch.arange(shape[axis]).repeat_interleave(repeats)
    grad = wide(grad)
    return grad.new_zeros(shape).index_add_(axis, origins, grad).reshape(out.shape)


@model("aclnnConfusionTranspose")
def confusion_transpose(x: Tensor, perm: list[int], shape: list[int], transpose_first: bool, out: Tensor) -> Tensor:
    return x.permute(perm).reshape(shape) if transpose_first else x.reshape(shape).permute(perm)


def strided_slice(
    x: Tensor,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int],
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Tensor:
    """NumPy's basic indexing. Bit i of each mask says what kind of subscript the i-th is."""
    subscripts: list[slice | int | EllipsisType | None] = []
    for position, (first, last, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << position
        if ellipsis_mask & bit:
            subscripts.append(...)
        elif new_axis_mask & bit:
            subscripts.append(None)
        elif shrink_axis_mask & bit:
            subscripts.append(first)
        else:
            subscripts.append(slice(None if begin_mask & bit else first, None if end_mask & bit else last, step))

    # torch has no negative steps, so the subscripts are applied one by one.
    axis = 0
    for position, subscript in enumerate(subscripts):
        if subscript is None:
            x = x.unsqueeze(axis)
            axis += 1
        elif isinstance(subscript, int):
            x = x.select(axis, subscript)
        elif isinstance(subscript, slice):
            x = x.index_select(axis, torch.tensor(range(x.shape[axis])[subscript], dtype=torch.int64))
            axis += 1
        else:
            axis = x.ndim - sum(later is not None for later in subscripts[position + 1 :])
    return x


same("aclnnStridedSlice", strided_slice)
