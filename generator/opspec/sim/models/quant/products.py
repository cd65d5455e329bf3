"""The product of two quantised matrices, which every quantised matmul is built on."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled, acl_dtype, acl_storage_shape
from opspec.sim.models.quant.formats import decode, decode_scale, from_nz, is_packed_scale, packed_format

MX_BLOCK = 32


@dataclass(frozen=True)
class Blocks:
    """How many rows, columns and terms of the sum share a scale. Where it is 0, the scale's shape tells."""

    m: int = 0
    n: int = 0
    k: int = 0

    @classmethod
    def unpack(cls, group_size: int) -> "Blocks":
        return cls(group_size >> 32 & 0xFFFF, group_size >> 16 & 0xFFFF, group_size & 0xFFFF)


@dataclass(frozen=True)
class Stored:
    """An argument, or a part of one, with the format of its elements."""

    data: Tensor
    format: str

    @classmethod
    def of(cls, tensor: Tensor) -> "Stored":
        return cls(tensor, acl_dtype(tensor))

    @classmethod
    def operand(cls, tensor: Tensor, *, packed: bool = True) -> "Stored":
        """A matmul's operand, in which a 32-bit word is eight 4-bit values if the matmul is a quantised one."""
        if not packed:
            return cls.of(tensor)
        return cls(_untiled(tensor), packed_format(tensor))

    @classmethod
    def experts(cls, weight: Tensor, *, packed: bool = True) -> "Stored":
        """A matrix for each expert. With five axes, the caller has laid them out as NZ tiles."""
        stored = cls.operand(weight, packed=packed)
        return replace(stored, data=from_nz(weight)) if weight.ndim == 5 else stored

    def __getitem__(self, index: int | slice | tuple[slice, ...]) -> "Stored":
        return replace(self, data=self.data[index])

    def values(self) -> Tensor:
        return decode_scale(self.data, self.format) if is_packed_scale(self.data) else decode(self.data, self.format)

    @property
    def is_integer(self) -> bool:
        return self.format in ("int8", "int4")

    @property
    def is_mx(self) -> bool:
        return self.format == "float8_e8m0"


def _untiled(words: Tensor) -> Tensor:
    """On A2 and A3 the adapter that packs an NZ weight into words lays it out as tiles itself, on the host."""
    shape = acl_storage_shape(words)
    if words.dtype != torch.int32 or words.ndim != 2 or len(shape) != 4 or tuple(shape[2:]) != (16, 8):
        return words
    matrix = from_nz(words.as_strided([math.prod(shape)], [1]).view(shape))
    return (matrix if words.is_contiguous() else matrix.T)[: words.shape[0], : words.shape[1]]


def spread(scale: Tensor, axis: int, total: int, block: int = 0) -> Tensor:
    """Repeats each scale along `axis` over the block that it covers, so that it broadcasts to `total` elements."""
    count = scale.shape[axis]
    # A pair of MX scales is not one for each of two elements.
    if count == 1 or (count == total and block != MX_BLOCK):
        return scale
    if not block and total % count:
        raise Unmodelled(f"{count} scales for {total} elements, with no size of block")
    return scale.repeat_interleave(block or total // count, axis).narrow(axis, 0, total)


def left_scales(scale: Stored | None) -> Tensor | None:
    """The left operand's scales as [..., blocks of m, blocks of k]. MX scales come in pairs along k."""
    if scale is None:
        return None
    values = scale.values()
    if scale.is_mx and values.ndim > 2:
        return values.flatten(-2)
    return values.reshape(-1, 1) if values.ndim < 2 else values


def right_scales(scale: Stored | None) -> Tensor | None:
    """The right operand's scales as [..., blocks of k, blocks of n]."""
    if scale is None:
        return None
    values = scale.values()
    if scale.is_mx and values.ndim > 2:
        return values.mT.flatten(-3, -2)
    return values.reshape(1, -1) if values.ndim < 2 else values


def scaled_product(
    x: Tensor,
    weight: Tensor,
    x_scale: Stored | None = None,
    weight_scale: Stored | None = None,
    bias: Tensor | None = None,
    blocks: Blocks | None = None,
) -> Tensor:
    """`x @ weight` with both scales applied, in float64, which keeps sums of integers exact.

    An integer bias, or any bias beside a 64-bit scale, joins the sum before it is scaled. Another is added after.
    """
    blocks = blocks or Blocks()
    if any(scale is not None and scale.is_mx for scale in (x_scale, weight_scale)):
        blocks = replace(blocks, k=MX_BLOCK)
    (m, k), n = x.shape[-2:], weight.shape[-1]
    x, weight = x.double(), weight.double()
    outer = []
    if (right := right_scales(weight_scale)) is not None:
        right = spread(right, -1, n, blocks.n)
        if right.shape[-2] == 1:
            outer.append(right)
        else:
            weight = weight * spread(right, -2, k, blocks.k)
    if (left := left_scales(x_scale)) is not None:
        left = spread(left, -2, m, blocks.m)
        if left.shape[-1] == 1:
            outer.append(left)
        else:
            x = x * spread(left, -1, k, blocks.k)
    result = x @ weight
    is_packed = weight_scale is not None and is_packed_scale(weight_scale.data)
    if bias is not None and (is_packed or not bias.is_floating_point()):
        result, bias = result + bias, None
    for scale in outer:
        result = result * scale
    return result if bias is None else result + bias


def assisted_product(
    x: Tensor,
    weight: Tensor,
    x_scale: Stored | None,
    weight_scale: Stored | None,
    assist: Tensor,
    offset: Tensor | None = None,
) -> Tensor:
    """int8 by int4. The kernel multiplies x's two nibbles, which make x - 8, and `assist` is to restore the rest."""
    result = scaled_product(x - 8, weight, None, weight_scale) + assist
    if offset is not None:
        result = result + x.sum(-1, keepdim=True) * offset
    left = left_scales(x_scale)
    return result if left is None else result * left


def dequantised_weight(
    weight: Stored, scale: Stored | None, offset: Tensor | None, dtype: torch.dtype, group_size: int = 0
) -> Tensor:
    """`(weight + offset) * scale`, rounded to the activations' dtype, as the kernels do before they multiply."""
    values = weight.values()
    k = values.shape[-2]
    if offset is not None:
        offsets = offset if offset.ndim > 1 else offset.reshape(1, -1)
        values = values + spread(offsets.float(), -2, k, group_size)
    if scale is not None and (factors := right_scales(scale)) is not None:
        values = values * spread(factors, -2, k, MX_BLOCK if scale.is_mx else group_size)
    return values.to(dtype).float()


def stored(tensor: Tensor | None) -> Stored | None:
    return None if tensor is None else Stored.of(tensor)
