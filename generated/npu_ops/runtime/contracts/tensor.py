"""A tensor without its values, and the views and arithmetic that steps apply to one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ...target.dtypes import DTYPES, Category, complex_of, promote
from .budget import SHORT, each, reserve
from .numbers import ceil_div, minimum, prod

Shape = tuple[int, ...]
Number = bool | int | float | complex

# A CPU scalar's number, a host list's numbers, or a function that gives a real tensor's least and greatest element.
Content: TypeAlias = Number | tuple[Number, ...] | Callable[[], tuple[Number, Number]] | None

MAX_LABEL = 1000  # characters. Each `x = x + x` doubles a label.

_ZEROS: dict[Category, Number] = {Category.BOOL: False, Category.FLOATING: 0.0, Category.COMPLEX: 0j}
# By the name of the number's class, since torch's symbolic classes cannot be imported here.
_SCALAR_DTYPES = {
    "bool": "bool",
    "SymBool": "bool",
    "int": "int64",
    "SymInt": "int64",
    "TracedInt": "int64",
    "complex": "complex64",
}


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
        value: Content = None,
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
        if self.format == "NZ":
            text = f"nz({text})"
        if self.is_cpu_scalar:
            text = f"cpu({text})"
        if self.requires_grad:
            text = f"grad({text})"
        return text

    def replace(self, **changes: Any) -> Tensor:
        """A plain descriptor like this one. The changes are arguments of the constructor."""
        fields = {name: getattr(self, name) for name in Tensor.__slots__}
        return Tensor(**(fields | changes))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def numel(self) -> int:
        return math.prod(self.shape) if len(self.shape) <= SHORT else prod(self.shape)

    def item(self) -> Content:
        """A CPU scalar's value. One that was described without a value is taken to be zero."""
        if not self.is_cpu_scalar:
            raise ValueError(f"a rule reads the value of {self.label}, which is not a CPU scalar")
        if self.value is not None:
            return self.value
        return _ZEROS.get(DTYPES[self.dtype].category, 0)

    def _view(self, how: str, shape: Sequence[int]) -> Tensor:
        return self.replace(shape=shape, label=f"{self.label}.{how}")

    def _new(self, label: str, shape: Sequence[int], dtype: str) -> Tensor:
        return Tensor(shape, dtype, label=label)

    def view(self, shape: Shape) -> Tensor:
        known = prod([size for size in shape if size != -1])
        numel = self.numel()
        sizes = tuple(numel // known if size == -1 and known else size for size in shape)
        if prod(sizes) != numel or min(sizes, default=0) < 0 or shape.count(-1) > 1:
            raise ValueError(f"shape {list(shape)} is invalid for {self.label}, which has {numel} elements")
        return self._view(f"view({list(sizes)})", sizes)

    def reshape(self, shape: Shape) -> Tensor:
        viewed = self.view(shape)
        return self._view(f"reshape({list(viewed.shape)})", viewed.shape)

    def expand(self, shape: Shape) -> Tensor:
        own = _padded(self.shape, len(shape))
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
        squeezed = wrap_dim(dim, self.ndim)
        shape = [size for axis, size in enumerate(self.shape) if axis != squeezed or size != 1]
        return self._view(f"squeeze({dim})", shape)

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
        if keepdim:
            shape = [1 if axis in axes else size for axis, size in enumerate(self.shape)]
        else:
            shape = [size for axis, size in enumerate(self.shape) if axis not in axes]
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
        """The result of an elementwise operator, with broadcasting and promotion."""
        label = other.label if isinstance(other, Tensor) else other
        shape = other.shape if isinstance(other, Tensor) else ()
        rank = max(self.ndim, len(shape))
        pairs = zip(_padded(self.shape, rank), _padded(shape, rank), strict=True)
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


def _padded(shape: Shape, rank: int) -> Shape:
    """The shape with leading axes of size 1, up to this rank."""
    return (1,) * (rank - len(shape)) + shape


def wrap_dim(dim: int, ndim: int) -> int:
    """The axis that a possibly negative `dim` means. As in ATen, a tensor with no axes takes 0 and -1."""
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
    if len(shape) > len(target):
        return False
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return all(size == 1 or size == wanted for size, wanted in pairs)


def scalar_dtype(value: Number) -> str:
    """The dtype that a Python number has in promotion."""
    return _SCALAR_DTYPES.get(type(value).__name__, "float32")


def result_type(*operands: Tensor | Number) -> str:
    """`torch.result_type`: numbers yield to 0-dim tensors, and those to other tensors, within a category."""
    with_axes = without_axes = numbers = None
    for operand in operands:
        if not isinstance(operand, Tensor):
            numbers = _promoted(numbers, scalar_dtype(operand))
        elif operand.shape:
            with_axes = _promoted(with_axes, operand.dtype)
        else:
            without_axes = _promoted(without_axes, operand.dtype)
    result = _prevailing(with_axes, _prevailing(without_axes, numbers))
    if result is None:
        raise ValueError("result_type needs an operand")
    return result


def _promoted(so_far: str | None, dtype: str) -> str:
    return dtype if so_far is None else promote(so_far, dtype)


def _prevailing(strong: str | None, weak: str | None) -> str | None:
    """The dtype of the operands that take priority, unless the others are of a higher category."""
    if strong is None or weak is None:
        return strong or weak
    strong_category, weak_category = DTYPES[strong].category, DTYPES[weak].category
    if strong_category >= weak_category:
        return strong
    if strong_category == Category.FLOATING and weak_category == Category.COMPLEX:
        return complex_of(strong)
    return weak
