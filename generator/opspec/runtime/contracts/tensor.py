"""A tensor without its values, and the views and arithmetic that steps apply to one."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ...target.dtypes import DTYPES, Category, complex_of, promote
from . import strides as layout
from .budget import SHORT, Item, each, reserve
from .numbers import ceil_div, minimum, prod
from .unpredicted import UNPREDICTED, PlanEnds, is_predicted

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


# ATen wraps a Python number in the widest dtype of its kind, and promotes it as the default one.
_NUMBER_DTYPES = {"float64": "float32", "complex128": "complex64"}

# A descriptor's attributes, in the order in which its constructor takes them.
fields_of = operator.attrgetter(
    "shape",
    "dtype",
    "requires_grad",
    "format",
    "is_cpu_scalar",
    "value",
    "label",
    "origin",
    "wrapped",
    "given_strides",
    "storage_offset",
    "on_host",
    "is_number",
)


class Tensor:
    """A descriptor. Sizes may be symbolic.

    `label` says how the tensor came about. `origin` names the argument or output whose memory it certainly shares.
    `value` is the content of a CPU scalar or a host list, and `wrapped` the dtype that a kernel is told it has.
    `given_strides` is None for those of a new tensor. `is_number` marks a CPU scalar that stands for a Python number.
    """

    __slots__ = (
        "dtype",
        "format",
        "given_strides",
        "is_cpu_scalar",
        "is_number",
        "label",
        "on_host",
        "origin",
        "requires_grad",
        "shape",
        "storage_offset",
        "value",
        "wrapped",
    )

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
        given_strides: Shape | None = None,
        storage_offset: int = 0,
        on_host: bool = False,
        is_number: bool = False,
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
        self.given_strides = given_strides
        self.storage_offset = storage_offset
        self.on_host = on_host
        self.is_number = is_number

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
        other = Tensor(*fields_of(self))
        if "shape" in changes:
            other.given_strides = None
        for name, value in changes.items():
            setattr(other, name, value)
        if "shape" in changes or len(other.label) > MAX_LABEL:
            return other.replace()  # The constructor holds these two to their limits.
        return other

    def named(self, name: str) -> Tensor:
        """A plain descriptor like this one, as the argument of this name."""
        other = Tensor(*fields_of(self))
        other.label = other.origin = name
        return other

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def numel(self) -> int:
        return math.prod(self.shape) if len(self.shape) <= SHORT else prod(self.shape)

    @property
    def is_cpu(self) -> bool:
        return self.on_host or self.is_cpu_scalar

    @property
    def device(self) -> str:
        return "cpu" if self.is_cpu else "npu"

    @property
    def strides(self) -> Shape:
        return layout.contiguous_strides(self.shape) if self.given_strides is None else self.given_strides

    def stride(self, dim: int) -> int:
        return self.strides[dim]

    @property
    def npu_format(self) -> str:
        """`format`, but for a plain tensor of 4 or 5 axes, which torch_npu gives a format of its own."""
        return {4: "NCHW", 5: "NCDHW"}.get(len(self.shape), "ND") if self.format == "ND" else self.format

    def is_contiguous(self, memory_format: str = "contiguous_format") -> bool:
        if self.given_strides is None and memory_format == "contiguous_format":
            return True
        return layout.is_contiguous(self.shape, self.strides, memory_format)

    def is_dense(self) -> bool:
        return self.given_strides is None or layout.is_dense(self.shape, self.given_strides)

    @property
    def memory_format(self) -> str:
        return layout.suggested_format(self.shape, self.strides)

    def dense_strides(self) -> Shape:
        return self.strides if self.given_strides is None else layout.dense_strides(self.shape, self.given_strides)

    def item(self) -> Content:
        """A CPU scalar's value. One that was described without a value is taken to be zero."""
        if not self.is_cpu_scalar:
            raise ValueError(f"a rule reads the value of {self.label}, which is not a CPU scalar")
        if self.value is not None:
            return self.value
        return _ZEROS.get(DTYPES[self.dtype].category, 0)

    def _view(self, how: str, shape: Sequence[int], strides: Sequence[int] | None) -> Tensor:
        given = None if strides is None else tuple(strides)
        return self.replace(shape=shape, given_strides=given, label=f"{self.label}.{how}", value=self._scalar_value)

    @property
    def _scalar_value(self) -> Content:
        """A view may have the elements in another order."""
        return None if isinstance(self.value, tuple) else self.value

    def _new(self, label: str, shape: Sequence[int], dtype: str) -> Tensor:
        return Tensor(shape, dtype, label=label)

    def _computed(self, label: str, shape: Sequence[int], dtype: str, other: object = None) -> Tensor:
        """Whether a result keeps the layout of strided operands is up to torch_npu's op."""
        operands = [self, other] if isinstance(other, Tensor) else [self]
        is_plain = all(operand.given_strides is None for operand in operands)
        strides = None if is_plain else (UNPREDICTED,) * len(shape)
        return Tensor(shape, dtype, label=label, given_strides=strides, on_host=self.on_host)

    def _resolved(self, shape: Shape) -> Shape:
        """The shape of a view, with its -1 worked out."""
        if not is_predicted(*shape, *self.shape):
            return tuple(UNPREDICTED if size is UNPREDICTED or size == -1 else size for size in shape)
        known = prod([size for size in shape if size != -1])
        numel = self.numel()
        sizes = tuple(numel // known if size == -1 and known else size for size in shape)
        if prod(sizes) != numel or min(sizes, default=0) < 0 or shape.count(-1) > 1:
            raise ValueError(f"shape {list(shape)} is invalid for {self.label}, which has {numel} elements")
        return sizes

    def _viewed(self, how: str, sizes: Shape) -> Tensor | None:
        """None if the strides do not allow such a view."""
        if self.given_strides is None:
            return self._view(f"{how}({list(sizes)})", sizes, None)
        if not is_predicted(*self.given_strides, *self.shape, *sizes):
            return self._view(f"{how}({list(sizes)})", sizes, (UNPREDICTED,) * len(sizes))
        strides = layout.view_strides(self.shape, self.given_strides, sizes)
        return None if strides is None else self._view(f"{how}({list(sizes)})", sizes, strides)

    def view(self, shape: Shape) -> Tensor:
        viewed = self._viewed("view", self._resolved(shape))
        if viewed is None:
            raise ValueError(f"the strides of {self.label} do not allow a view of shape {list(shape)}; use reshape")
        return viewed

    def reshape(self, shape: Shape) -> Tensor:
        sizes = self._resolved(shape)
        # A write to the copy reaches the original, so it keeps its origin.
        copy = self.replace(shape=sizes, storage_offset=0, label=f"{self.label}.reshape({list(sizes)})")
        return self._viewed("reshape", sizes) or copy

    def expand(self, shape: Shape) -> Tensor:
        own = _padded(self.shape, len(shape))
        sizes = tuple(old if new == -1 else new for old, new in zip(own, shape, strict=True))
        if not broadcasts_to(own, sizes):
            raise ValueError(f"{self.label} of shape {list(self.shape)} cannot expand to {list(shape)}")
        added = len(sizes) - self.ndim
        strides = [*(0,) * added, *self.strides]
        for axis in reversed(range(len(sizes))):
            if own[axis] != sizes[axis] or not self.shape:
                strides[axis] = 0
            elif axis < added:
                strides[axis] = sizes[axis + 1] * strides[axis + 1]
        return self._view(f"expand({list(sizes)})", sizes, strides)

    def _permuted(self, how: str, axes: Sequence[int]) -> Tensor:
        strides = self.strides
        return self._view(how, [self.shape[axis] for axis in axes], [strides[axis] for axis in axes])

    def permute(self, dims: Shape) -> Tensor:
        if sorted(wrap_dim(dim, self.ndim) for dim in dims) != list(range(self.ndim)):
            raise ValueError(f"{list(dims)} is no permutation of the axes of {self.label}")
        return self._permuted(f"permute({list(dims)})", dims)

    def transpose(self, a: int, b: int) -> Tensor:
        swap = {wrap_dim(a, self.ndim): b, wrap_dim(b, self.ndim): a}
        return self._permuted(f"transpose({a}, {b})", [swap.get(axis, axis) for axis in range(self.ndim)])

    def unsqueeze(self, dim: int) -> Tensor:
        axis = wrap_dim(dim, self.ndim + 1)
        strides = self.given_strides
        if strides is not None:
            step = self.shape[axis] * strides[axis] if axis < self.ndim else 1
            strides = (*strides[:axis], step, *strides[axis:])
        return self._view(f"unsqueeze({dim})", (*self.shape[:axis], 1, *self.shape[axis:]), strides)

    def squeeze(self, dim: int) -> Tensor:
        squeezed = wrap_dim(dim, self.ndim)
        kept = [axis for axis, size in enumerate(self.shape) if axis != squeezed or size != 1]
        if self.given_strides is None:
            return self._view(f"squeeze({dim})", [self.shape[axis] for axis in kept], None)
        return self._permuted(f"squeeze({dim})", kept)

    def narrow(self, dim: int, start: int, length: int) -> Tensor:
        size = self.shape[dim]
        first = start + size if is_predicted(start) and start < 0 else start
        if is_predicted(size, start, length) and (not 0 <= first <= size or length < 0 or first + length > size):
            raise ValueError(f"{length} items from {start} do not fit in axis {dim} of {self.label}")
        narrowed = self._view(f"narrow({dim}, {start}, {length})", replace(self.shape, dim, length), self.strides)
        narrowed.storage_offset = self.storage_offset + first * self.strides[dim]
        return narrowed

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
        return self if dtype == self.dtype else self._computed(f"{self.label}.to({dtype})", self.shape, dtype)

    def contiguous(self) -> Tensor:
        same = self.replace(label=f"{self.label}.contiguous()", origin=None)
        if not is_predicted(*self.shape, *(self.given_strides or ())):
            return same.replace(given_strides=None, storage_offset=UNPREDICTED)
        return same if self.is_contiguous() else same.replace(given_strides=None, storage_offset=0)

    def upload(self) -> Tensor:
        return self._new(f"{self.label}.upload()", self.shape, self.dtype)

    def clone(self) -> Tensor:
        return self._computed(f"{self.label}.clone()", self.shape, self.dtype)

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
        return self._computed(f"({self.label} {sign} {label})", result, result_type(self, other), other)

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
        return self._computed(f"({other} - {self.label})", self.shape, result_type(self, other))

    def __rtruediv__(self, other: Number) -> Tensor:
        return self._computed(f"({other} / {self.label})", self.shape, (self / other).dtype)

    def __neg__(self) -> Tensor:
        return self._computed(f"-{self.label}", self.shape, self.dtype)

    __radd__ = __add__
    __rmul__ = __mul__


def _padded(shape: Shape, rank: int) -> Shape:
    """The shape with leading axes of size 1, up to this rank."""
    return (1,) * (rank - len(shape)) + shape


def has_negative_size(shape: Sequence[int]) -> bool:
    for size in shape:
        if not isinstance(size, int):
            continue  # Comparing a symbolic size would add a guard.
        if size < 0:
            return True
    return False


def wrap_dim(dim: int, ndim: int) -> int:
    """The axis that a possibly negative `dim` means. As in ATen, a tensor with no axes takes 0 and -1."""
    rank = max(ndim, 1)
    if ndim < 0 or not -rank <= dim < rank:
        raise IndexError(f"dimension {dim} is out of range for {ndim} dimensions")
    return dim + rank if dim < 0 else dim


def replace(items: tuple[Item, ...], index: int, value: Item) -> tuple[Item, ...]:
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
    if value is UNPREDICTED:
        raise PlanEnds("a dtype depends on a number that only the device has")
    return _SCALAR_DTYPES.get(type(value).__name__, "float32")


def result_type(*operands: Tensor | Number) -> str:
    """`torch.result_type`: numbers yield to 0-dim tensors, and those to other tensors, within a category."""
    with_axes = without_axes = numbers = None
    for operand in operands:
        if not isinstance(operand, Tensor):
            numbers = _promoted(numbers, scalar_dtype(operand))
        elif operand.is_number:
            numbers = _promoted(numbers, _NUMBER_DTYPES.get(operand.dtype, operand.dtype))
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
