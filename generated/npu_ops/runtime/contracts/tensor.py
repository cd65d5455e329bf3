"""A tensor without its values, and the views and arithmetic that steps apply to one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...target.dtypes import DTYPES, Category, complex_of, promote
from .budget import SHORT, each, reserve
from .numbers import ceil_div, minimum, prod

Shape = tuple[int, ...]
Number = bool | int | float | complex

MAX_LABEL = 1000  # characters. Each `x = x + x` doubles a label.


class Tensor:
    """A descriptor. Sizes may be symbolic.

    `label` says how the tensor came about. `origin` names the argument or output whose memory it certainly shares.
    `value` is the content of a CPU scalar or a host list, and `wrapped` the dtype that a kernel is told it has.
    """

    __slots__ = ("dtype", "format", "is_cpu_scalar", "label", "origin", "requires_grad", "shape", "value", "wrapped")

    def __init__(
        self,
        shape: Sequence[int],
        dtype: str,
        requires_grad: bool = False,
        format: str = "ND",
        is_cpu_scalar: bool = False,
        value: Any = None,
        label: str = "",
        origin: str | None = None,
        wrapped: str | None = None,
    ) -> None:
        self.shape: Shape = tuple(shape)
        if len(self.shape) > SHORT:
            reserve(len(self.shape))
        self.dtype = dtype
        self.requires_grad = requires_grad
        self.format = format
        self.is_cpu_scalar = is_cpu_scalar
        self.value = value
        self.label = label if len(label) <= MAX_LABEL else f"{label[: MAX_LABEL - 3]}..."
        self.origin = origin
        self.wrapped = wrapped

    def __repr__(self) -> str:
        """As a call is written for `opspec show --call`."""
        text = f"{self.dtype}{list(self.shape)}"
        for word, applies in (("nz", self.format == "NZ"), ("cpu", self.is_cpu_scalar), ("grad", self.requires_grad)):
            text = f"{word}({text})" if applies else text
        return text

    def replace(self, **changes: Any) -> Tensor:
        return Tensor(**{name: getattr(self, name) for name in self.__slots__} | changes)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def numel(self) -> int:
        return math.prod(self.shape) if len(self.shape) <= SHORT else prod(self.shape)

    def item(self) -> Any:
        if not self.is_cpu_scalar:
            raise ValueError(f"a rule reads the value of {self.label}, which is not a CPU scalar")
        if self.value is not None:
            return self.value
        return (False, 0, 0.0, 0j, 0)[DTYPES[self.dtype].category]

    def _view(self, how: str, shape: Sequence[int]) -> Tensor:
        return self.replace(shape=shape, label=f"{self.label}.{how}")

    def _new(self, label: str, shape: Sequence[int], dtype: str) -> Tensor:
        return Tensor(shape, dtype, label=label)

    def view(self, shape: Shape) -> Tensor:
        known, numel = prod([size for size in shape if size != -1]), self.numel()
        sizes = tuple(numel // known if size == -1 and known else size for size in shape)
        if prod(sizes) != numel or min(sizes, default=0) < 0 or shape.count(-1) > 1:
            raise ValueError(f"shape {list(shape)} is invalid for {self.label}, which has {self.numel()} elements")
        return self._view(f"view({list(sizes)})", sizes)

    def reshape(self, shape: Shape) -> Tensor:
        viewed = self.view(shape)
        return self._view(f"reshape({list(viewed.shape)})", viewed.shape)

    def expand(self, shape: Shape) -> Tensor:
        own = (1,) * (len(shape) - self.ndim) + self.shape
        sizes = tuple(old if new == -1 else new for old, new in zip(own, shape, strict=True))
        if not broadcasts_to(own, sizes):
            raise ValueError(f"{self.label} of shape {list(self.shape)} cannot expand to {list(shape)}")
        return self._view(f"expand({list(sizes)})", sizes)

    def permute(self, dims: Shape) -> Tensor:
        if sorted(wrap_dim(dim, self.ndim) for dim in dims) != list(range(self.ndim)):
            raise ValueError(f"{list(dims)} is no permutation of the axes of {self.label}")
        return self._view(f"permute({list(dims)})", [self.shape[dim] for dim in dims])

    def transpose(self, a: int, b: int) -> Tensor:
        swap = {wrap_dim(a, self.ndim): b, wrap_dim(b, self.ndim): a}
        return self._view(f"transpose({a}, {b})", [self.shape[swap.get(axis, axis)] for axis in range(self.ndim)])

    def unsqueeze(self, dim: int) -> Tensor:
        axis = wrap_dim(dim, self.ndim + 1)
        return self._view(f"unsqueeze({dim})", (*self.shape[:axis], 1, *self.shape[axis:]))

    def squeeze(self, dim: int) -> Tensor:
        gone = wrap_dim(dim, self.ndim)
        return self._view(f"squeeze({dim})", [n for axis, n in enumerate(self.shape) if axis != gone or n != 1])

    def narrow(self, dim: int, start: int, length: int) -> Tensor:
        size = self.shape[dim]
        if not -size <= start <= size or length < 0 or start + (size if start < 0 else 0) + length > size:
            raise ValueError(f"{length} items from {start} do not fit in axis {dim} of {self.label}")
        return self._view(f"narrow({dim}, {start}, {length})", replace(self.shape, dim, length))

    def chunk(self, chunks: int, dim: int) -> tuple[Tensor, ...]:
        if chunks <= 0:
            raise ValueError(f"a tensor cannot be cut into {chunks} chunks")
        size = self.shape[dim]
        if size == 0:
            reserve(chunks)
            return (self,) * chunks
        step = ceil_div(size, chunks)
        count = ceil_div(size, step)
        reserve(count)
        starts = [index * step for index in range(count)]
        return tuple(self.narrow(dim, start, minimum(step, size - start)) for start in each(starts))

    def to(self, dtype: str) -> Tensor:
        return self if dtype == self.dtype else self._new(f"{self.label}.to({dtype})", self.shape, dtype)

    def contiguous(self) -> Tensor:
        return self.replace(label=f"{self.label}.contiguous()", origin=None)

    def clone(self) -> Tensor:
        return self._new(f"{self.label}.clone()", self.shape, self.dtype)

    def sum(self, dims: Shape, keepdim: bool) -> Tensor:
        if not dims:
            return self
        axes = {wrap_dim(dim, self.ndim) for dim in dims}
        shape = [1 if axis in axes else n for axis, n in enumerate(self.shape) if keepdim or axis not in axes]
        dtype = self.dtype if DTYPES[self.dtype].category >= Category.FLOATING else "int64"
        return self._new(f"{self.label}.sum({list(dims)})", shape, dtype)

    def sum_to_size(self, shape: Shape) -> Tensor:
        if not broadcasts_to(shape, self.shape):
            raise ValueError(f"{self.label} of shape {list(self.shape)} cannot be summed to {list(shape)}")
        return self if shape == self.shape else self._new(f"{self.label}.sum_to_size({list(shape)})", shape, self.dtype)

    def new_empty(self, shape: Shape, dtype: str) -> Tensor:
        return self._new("empty", shape, dtype)

    def new_zeros(self, shape: Shape, dtype: str) -> Tensor:
        return self._new("zeros", shape, dtype)

    def new_ones(self, shape: Shape, dtype: str) -> Tensor:
        return self._new("ones", shape, dtype)

    def new_scalar(self, value: Number, dtype: str) -> Tensor:
        return self._new(f"scalar({value})", (), dtype)

    def _combine(self, sign: str, other: Tensor | Number) -> Tensor:
        label, shape = (other.label, other.shape) if isinstance(other, Tensor) else (other, ())
        rank = max(self.ndim, len(shape))
        pairs = zip((1,) * (rank - self.ndim) + self.shape, (1,) * (rank - len(shape)) + shape, strict=True)
        result = tuple(b if a == 1 else a for a, b in pairs)
        if not broadcasts_to(shape, result):
            raise ValueError(f"the shapes {list(self.shape)} and {list(shape)} do not broadcast")
        return self._new(f"({self.label} {sign} {label})", result, result_type(self, other))

    def __add__(self, other: Tensor | Number) -> Tensor:
        return self._combine("+", other)

    def __sub__(self, other: Tensor | Number) -> Tensor:
        return self._combine("-", other)

    def __mul__(self, other: Tensor | Number) -> Tensor:
        return self._combine("*", other)

    def __truediv__(self, other: Tensor | Number) -> Tensor:
        result = self._combine("/", other)
        return result if DTYPES[result.dtype].category >= Category.FLOATING else result.replace(dtype="float32")

    def __rsub__(self, other: Number) -> Tensor:
        return self._new(f"({other} - {self.label})", self.shape, result_type(self, other))

    def __rtruediv__(self, other: Number) -> Tensor:
        return self._new(f"({other} / {self.label})", self.shape, (self / other).dtype)

    def __neg__(self) -> Tensor:
        return self._new(f"-{self.label}", self.shape, self.dtype)

    __radd__ = __add__
    __rmul__ = __mul__


def wrap_dim(dim: int, ndim: int) -> int:
    rank = max(ndim, 1)
    if ndim < 0 or not -rank <= dim < rank:
        raise IndexError(f"dimension {dim} is out of range for {ndim} dimensions")
    return dim + rank if dim < 0 else dim


def replace(items: Shape, index: int, value: int) -> Shape:
    reserve(len(items))
    changed = list(items)
    changed[index] = value
    return tuple(changed)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    return len(shape) <= len(target) and all(a == 1 or a == b for a, b in zip(shape[::-1], target[::-1], strict=False))


def scalar_dtype(value: Number) -> str:
    """The dtype that a Python number has in promotion."""
    kind = type(value).__name__.removeprefix("Sym").removeprefix("Traced").lower()
    return {"bool": "bool", "int": "int64", "complex": "complex64"}.get(kind, "float32")


def result_type(*operands: Tensor | Number) -> str:
    """`torch.result_type`: numbers yield to 0-dim tensors, and those to other tensors, within a category."""
    tiers: dict[int, str] = {}
    for operand in operands:
        tier, dtype = (2, scalar_dtype(operand)) if not isinstance(operand, Tensor) else (0, operand.dtype)
        tier += isinstance(operand, Tensor) and not operand.shape
        tiers[tier] = promote(tiers.get(tier, dtype), dtype)
    lower, *rest = (tiers[tier] for tier in sorted(tiers, reverse=True))
    for higher in rest:
        high, low = DTYPES[higher].category, DTYPES[lower].category
        if high == Category.FLOATING and low == Category.COMPLEX:
            lower = complex_of(higher)
        elif high >= low:
            lower = higher
    return lower
