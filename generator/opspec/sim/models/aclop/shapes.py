"""Copies, views, fills and padding. Sizes and axes arrive as tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Out, Unmodelled, acl_format, model, same
from opspec.sim.models.computing import Results, gradients
from opspec.sim.models.shapes import strided_slice

_BLOCK = 16  # the channels in a block of NC1HWC0


def integers(tensor: Tensor) -> list[int]:
    return tensor.flatten().tolist()


same("OnesLike", lambda x: torch.ones_like(x))
same("Fill", lambda dims, value: value.reshape(()).expand(integers(dims)))
same("Transpose", lambda x, perm: x.permute(integers(perm)))
same("BroadcastTo", lambda x, shape: x.expand(integers(shape)))
same("Tile", lambda x, multiples: x.repeat(integers(multiples)))
same("ReverseV2", lambda x, axes: x.flip(integers(axes)))
same("LinSpace", lambda start, stop, count: torch.linspace(float(start), float(stop), int(count)))


@model("Identity")
def identity(x: Tensor, y: Out) -> Tensor | None:
    """It changes formats, all of which the simulator keeps in the plain layout."""
    if y.numel() != x.numel() and acl_format(y) != acl_format(x):
        # To write to a view, torch_npu converts its whole storage, which it describes by the view's shape.
        y.as_strided([x.numel()], [1]).copy_(x.flatten())
        return None
    return x.reshape(y.shape)


def _strided(storage: Tensor, size: Tensor, stride: Tensor, offset: Tensor) -> Tensor:
    return storage.as_strided(integers(size), integers(stride), storage.storage_offset() + int(offset))


same("AsStrided", _strided)


@model("ViewCopy")
def view_copy(
    dst: Tensor,
    dst_size: Tensor,
    dst_stride: Tensor,
    dst_offset: Tensor,
    src: Tensor,
    src_size: Tensor,
    src_stride: Tensor,
    src_offset: Tensor,
    y: Out,
) -> None:
    """`y` has the memory of `dst`."""
    _strided(dst, dst_size, dst_stride, dst_offset).copy_(_strided(src, src_size, src_stride, src_offset).clone())


@model("Slice")
def slice_(x: Tensor, offsets: Tensor, size: Tensor, y: Out) -> Tensor:
    for axis, (start, length) in enumerate(zip(integers(offsets), integers(size), strict=True)):
        x = x.narrow(axis, start, x.shape[axis] - start if length == -1 else length)
    return x


@model("StridedSlice")
def slice_with_masks(
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    y: Out,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return strided_slice(x, integers(begin), integers(end), integers(strides), *masks)


@model("ConcatD")
def concatenate(x: list[Tensor], y: Out, *, concat_dim: int, N: int) -> Tensor | None:
    return torch.cat(x, concat_dim) if x else None


@model("Pack")
def stack(x: list[Tensor], y: Out, *, axis: int, N: int) -> Tensor:
    return torch.stack(x, axis)


@model("ConfusionTransposeD")
def transpose_and_reshape(x: Tensor, y: Out, *, perm: list[int], shape: list[int], transpose_first: bool) -> Tensor:
    return x.permute(perm).reshape(shape) if transpose_first else x.reshape(shape).permute(perm)


@model("Roll")
def roll(x: Tensor, y: Out, *, shifts: list[int], dims: list[int]) -> Tensor:
    return x.roll(shifts, dims)


@model("Tril")
def lower_triangle(x: Tensor, y: Out, *, diagonal: int) -> Tensor:
    return x.tril(diagonal)


@model("Triu")
def upper_triangle(x: Tensor, y: Out, *, diagonal: int) -> Tensor:
    return x.triu(diagonal)


@model("Eye")
def eye(y: Out, *, num_rows: int, num_columns: int, dtype: torch.dtype) -> Tensor:
    return torch.eye(num_rows, num_columns)


@model("Range")
def arange(start: Tensor, limit: Tensor, delta: Tensor, y: Out) -> Tensor:
    steps = torch.arange(y.numel(), dtype=torch.float64 if y.is_floating_point() else torch.int64)
    return start.item() + delta.item() * steps


@model("RangeD")
def scaled_range(steps: Tensor, y: Out, *, start: float, limit: float, delta: float) -> Tensor:
    return start + delta * steps


@model("LogSpaceD")
def logspace(numbers: Tensor, y: Out, *, start: float, end: float, steps: int, base: float, dtype: int) -> Tensor:
    return torch.logspace(start, end, steps, base)


@model("ShuffleChannel")
def shuffle_channels(x: Tensor, y: Out, *, group: int) -> Tensor:
    return torch.channel_shuffle(x, group)


@model("OneHotD")
def one_hot_of_depth(x: Tensor, on_value: Tensor, off_value: Tensor, y: Out, *, axis: int, depth: int) -> Tensor:
    return torch.where(x.unsqueeze(-1) == torch.arange(depth), on_value, off_value).movedim(-1, axis)


@model("OneHot")
def one_hot(x: Tensor, depth: Tensor, on_value: Tensor, off_value: Tensor, y: Out, *, axis: int) -> Tensor:
    return one_hot_of_depth(x, on_value, off_value, y, axis=axis, depth=int(depth))


def _pad(x: Tensor, paddings: Tensor, mode: str, value: float = 0) -> Tensor:
    """`paddings` has the amounts before and after each axis, from the first."""
    pairs = paddings.reshape(-1, 2)
    if mode == "constant":
        return F.pad(x, integers(pairs.flip(0)), value=value)
    for axis, (before, after) in enumerate(pairs.tolist()):
        last = x.shape[axis] - 1
        places = torch.arange(-before, last + 1 + after)
        if mode == "reflect":
            x = x.index_select(axis, last - (last - places.abs()).abs())
        elif mode == "edge":
            x = x.index_select(axis, places.clamp(0, last))
        else:
            raise Unmodelled(f"mode {mode}")
    return x


same("Pad", lambda x, paddings: _pad(x, paddings, "constant"))


@model("MirrorPad")
def mirror_pad(x: Tensor, paddings: Tensor, y: Out, *, mode: str) -> Tensor:
    return _pad(x, paddings, mode.lower())


@model("PadV3")
def pad(x: Tensor, paddings: Tensor, value: Tensor | None, y: Out, *, mode: str, paddings_contiguous: bool) -> Tensor:
    pairs = paddings if paddings_contiguous else paddings.reshape(2, -1).T
    return _pad(x, pairs, mode, 0 if value is None else value.item())


@model("PadV3Grad")
def pad_backward(grad: Tensor, paddings: Tensor, y: Out, *, mode: str, paddings_contiguous: bool) -> Results:
    return gradients(
        lambda x: pad(x, paddings, None, y, mode=mode, paddings_contiguous=paddings_contiguous),
        [torch.zeros_like(y)],
        grad,
    )


@model("StrideAdd")
def add_channel_blocks(x1: Tensor, x2: Tensor, y: Out, *, x1_c1_offset: int, x2_c1_offset: int, c1_len: int) -> Tensor:
    def blocks(x: Tensor, first: int) -> Tensor:
        channels = x.movedim(1, -1)[..., first * _BLOCK : (first + c1_len) * _BLOCK]
        return F.pad(channels, (0, c1_len * _BLOCK - channels.shape[-1])).movedim(-1, 1)

    return blocks(x1, x1_c1_offset) + blocks(x2, x2_c1_offset)


@model("FillDiagonal")
def fill_diagonal(x: Tensor, y: Out, *, fill_value: float, wrap: bool) -> Tensor:
    return x.clone().fill_diagonal_(fill_value, wrap)


@model("RepeatInterleave")
def repeat_each(x: Tensor, repeats: Tensor, y: Out, *, axis: int) -> Tensor:
    return x.repeat_interleave(repeats.flatten(), axis)
