"""Draws one call, by answering the questions of `Contract.draw` at random."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple, TypeVar, assert_never, cast

from ...runtime.contracts.calls import LAYOUTS, Sample, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import RULE_ERRORS, ContractError
from ...runtime.contracts.kinds import FormKind
from ...runtime.contracts.schema_types import ArgumentType, BaseType
from ...runtime.contracts.signature import REQUIRED, Argument, Input, Value, items_of
from ...runtime.contracts.tensor import Shape
from ...target.dtypes import DTYPES, Category
from ...target.env import Env
from .case import Case, degeneracy_of
from .changes import Args, cpu_scalar_of, fitting_layout
from .choices import Choice, ChoiceKind, Choices, ShapeSource, Target, own_shape

T = TypeVar("T", bound=Argument)

DRAW_ERRORS = (ContractError, *RULE_ERRORS)  # raised where the choices do not fit one another
COMMON_DTYPES = ("float32", "float16", "bfloat16", "int32", "int64", "int8", "uint8", "bool")

# An option that stands twice in one of these is chosen twice as often.
_SIZES = (3, 4, 5, 6, 8, 3, 4, 5, 6, 8, 4, 16, 2, 2, 1, 0)
_SIZES_OF_MANY_AXES = (2, 3, 3, 4, 4, 5, 1)
_RANKS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 0)
_LIST_LENGTHS = (1, 1, 2, 2, 3, 4, 0)
_LAYOUTS = (None,) * 5 + LAYOUTS
_SHAPE_SOURCES = (ShapeSource.SAME,) * 4 + (*ShapeSource, ShapeSource.OWN)
_LIKE_FIRST, _LIKE_LAST = "first", "last"  # stand for the dtypes of those inputs
_TARGET_DTYPES = (_LIKE_FIRST,) * 8 + (_LIKE_LAST, "int64", "bool", *COMMON_DTYPES)
_VALUES: dict[BaseType, tuple[Value, ...]] = {
    BaseType.INT: (0, 1, 2, -1, 3, -2),
    BaseType.SYM_INT: (1, 2, 3, 0, -1),
    BaseType.FLOAT: (0.1, 0.3, 1.5),  # 0.1 and 0.3 show a double that has been through a float.
    BaseType.SCALAR: (2, 0.3, -3, 1, 1.5),
    BaseType.BOOL: (False, True),
    BaseType.STR: ("",),
    BaseType.SCALAR_TYPE: COMMON_DTYPES[:5],
}


def redraw(contract: Contract, env: Env, choices: Choices) -> Case | None:
    """The call that these choices make, if it is valid."""
    picker = Picker(contract, Random(0), choices)
    try:
        args = picker.call(env)
        outputs = contract.infer(env, args)
    except DRAW_ERRORS:
        return None
    return Case(env, args, valid=True, choices=picker.choices, degeneracy=degeneracy_of(args, outputs, picker.choices))


def states_domain(contract: Contract) -> bool:
    """Whether the spec says anything about the shapes, dtypes or values to test with."""
    picker = Picker(contract, Random(0), {})
    try:
        contract.draw(Env(), picker)
    except DRAW_ERRORS:
        return True
    return picker.guided or bool(contract.examples)


class _Bounds(NamedTuple):
    low: float | None
    high: float | None

    def allow(self, value: Argument) -> bool:
        numbers = [item for item in items_of(value) if isinstance(item, int | float)]
        return all((self.low is None or n >= self.low) and (self.high is None or n <= self.high) for n in numbers)

    @property
    def leave_no_value(self) -> bool:
        return self.low is not None and self.high is not None and self.low > self.high


class Picker:
    """A `Pick` that repeats each of the `known` choices that still applies, and makes the others at random."""

    def __init__(self, contract: Contract, random: Random, known: Choices) -> None:
        self.choices: Choices = {}
        self.guided = False  # whether the spec states any shape or dtype
        self._contract = contract
        self._random = random
        self._known = known
        self._inputs = {declared.name: declared for declared in contract.inputs}
        self._first: Sample | None = None  # the first tensor drawn, which later ones often resemble
        self._lacks_dimension = False

    def call(self, env: Env) -> Args:
        """Every argument, or one of `DRAW_ERRORS`."""
        args = self._contract.draw(env, self)
        placed = samples(args[:1] if self._contract.kind is FormKind.INPLACE else args)
        if placed and all(sample.is_cpu_scalar for sample in placed):
            raise ValueError("a CPU scalar can only stand beside a tensor on the device")
        return self.with_targets(env, args)

    def with_targets(self, env: Env, args: Sequence[Argument]) -> Args:
        """The arguments, followed by the out= targets."""
        names = [declared.name for declared in self._contract.inputs if declared.target]
        if not names:
            return tuple(args)
        given = [sample.dtype for sample in samples(args)] or ["float32"]
        like = {_LIKE_FIRST: given[0], _LIKE_LAST: given[-1]}
        dtypes = [self._among(ChoiceKind.DTYPE, name, _TARGET_DTYPES) for name in names]
        blanks = [Sample((0,), like.get(dtype, dtype)) for dtype in dtypes]
        try:
            outputs = self._contract.infer(env, [*args, *blanks])
        except ContractError:
            return (*args, *blanks)
        call = list(args)
        for name, blank, output in zip(names, blanks, outputs[-len(names) :], strict=True):
            fitting = blank if output is None else blank.changed(shape=output.shape)
            call.append(self._target(name, fitting, call))
        return tuple(call)

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        if self._all_absent(of):
            return 0
        return self._choose(
            ChoiceKind.SIZE, name, lambda: self._random.choice(hints if self._follows(hints) else _SIZES)
        )

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape:
        if self._all_absent(of):
            return ()
        return self._choose(ChoiceKind.SIZES, name, lambda: self._new_shape(hints))

    def value(
        self,
        name: str,
        *,
        values: Sequence[Argument] = (),
        samples: Sequence[Argument] = (),
        min: float | None = None,
        max: float | None = None,
    ) -> Argument:
        self.guided |= bool(samples)
        bounds = self._bounds(min, max)
        kind = ChoiceKind.MODE if values else ChoiceKind.VALUE
        return self._choose(kind, name, lambda: self._new_value(name, values or samples, bounds), bounds.allow)

    def tensor(
        self,
        name: str,
        *,
        shape: Shape | None = None,
        broadcasts_to: Shape | None = None,
        dtypes: Sequence[str] = (),
        min: float | None = None,
        max: float | None = None,
        cpu_scalar: bool = False,
    ) -> Sample | tuple[Sample, ...] | None:
        declared = self._inputs[name]
        self.guided |= shape is not None or broadcasts_to is not None or bool(dtypes)
        if declared.type.optional and self._is_absent(name):
            return None
        bounds = self._bounds(min, max)
        dtype = self._dtype(name, dtypes)
        may_be_scalar = cpu_scalar and not declared.type.is_list
        if may_be_scalar and self._among(ChoiceKind.CPU_SCALAR, name, (False, False, False, True)):
            return cpu_scalar_of(dtype)
        if shape is None:
            shape = self._free_shape(name) if broadcasts_to is None else self._broadcast(name, broadcasts_to)
        if any(size < 0 for size in shape) or (bounds.leave_no_value and 0 not in shape):
            raise ValueError(f"no tensor fits {name}")

        sample = Sample(shape, dtype, requires_grad=self._requires_grad(declared, dtype))
        # Some of ATen's kernels write wherever an index points, and 0 is in range for any tensor that has elements.
        is_unstated_index = not dtypes and bounds == _Bounds(None, None) and name in ("index", "indices")
        sample.bounds = (0, 0) if is_unstated_index else (bounds.low, bounds.high)
        sample.layout = fitting_layout(sample.shape, self._among(ChoiceKind.LAYOUT, name, _LAYOUTS))
        if self._first is None:
            self._first = sample
        if not declared.type.is_list:
            return sample
        return tuple(sample.changed() for _ in range(self._among(ChoiceKind.LIST_LENGTH, name, (2, 3, 1))))

    def _choose(self, kind: ChoiceKind, name: str, new: Callable[[], T], fits: Callable[[T], bool] | None = None) -> T:
        choice = Choice(kind, name)
        value = cast("T", self._known.get(choice))  # A choice's kind and name settle its type.
        if choice not in self._known or (fits is not None and not fits(value)):
            value = new()
        self.choices[choice] = value
        return value

    def _among(self, kind: ChoiceKind, name: str, options: Sequence[T]) -> T:
        return self._choose(kind, name, lambda: self._random.choice(options), lambda known: known in options)

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _follows(self, hints: Sequence[Argument]) -> bool:
        return bool(hints) and self._chance(0.85)

    def _is_absent(self, name: str) -> bool:
        choice = Choice(ChoiceKind.ABSENT, name)
        if choice in self.choices:
            return bool(self.choices[choice])
        return self._among(ChoiceKind.ABSENT, name, (False, True))

    def _all_absent(self, names: Sequence[str]) -> bool:
        absent = bool(names) and all(self._is_absent(name) for name in names)
        self._lacks_dimension |= absent
        return absent

    def _bounds(self, low: float | None, high: float | None) -> _Bounds:
        """A bound that reads a dimension of an absent input does not apply, and may leave no room for any value."""
        if self._lacks_dimension and high is not None and high < (low or 0):
            return _Bounds(low, None)
        return _Bounds(low, high)

    def _new_value(self, name: str, listed: Sequence[Argument], bounds: _Bounds) -> Argument:
        declared = self._inputs[name]
        base = declared.type.base
        if declared.type.optional and self._chance(0.35):
            return None
        if declared.default is not REQUIRED and base is not BaseType.BOOL and self._chance(0.3):
            return declared.default
        if listed:
            value = self._random.choice(listed)
            return tuple(value) if isinstance(value, list) else value
        if base is BaseType.STR and isinstance(declared.default, str):
            return declared.default
        options = [value for value in _VALUES[base] if bounds.allow(value)]
        options += [float(end) if base is BaseType.FLOAT else end for end in bounds if end is not None]
        return self._new_list(declared.type, options) if declared.type.is_list else self._random.choice(options)

    def _new_list(self, list_type: ArgumentType, options: Sequence[Value]) -> tuple[Value, ...]:
        length = list_type.length
        if list_type.base is BaseType.SYM_INT and length is None and self._first is not None and self._chance(0.3):
            return self._first.shape
        # ATen writes `int[1]` for a list of any length that may also be given as one number.
        if length is None or (length == 1 and list_type.base is not BaseType.BOOL):
            length = self._random.choice(_LIST_LENGTHS)
        if self._chance(0.3):
            return (self._random.choice(options),) * length
        return tuple(self._random.choice(options) for _ in range(length))

    def _new_shape(self, hints: Sequence[Shape]) -> Shape:
        if self._follows(hints):
            return tuple(self._random.choice(hints))
        rank = self._random.choice(_RANKS)
        return tuple(self._random.choice(_SIZES if rank < 3 else _SIZES_OF_MANY_AXES) for _ in range(rank))

    def _dtype(self, name: str, dtypes: Sequence[str]) -> str:
        options, first = dtypes or COMMON_DTYPES, self._first
        if first and first.dtype in options and self._among(ChoiceKind.FIRST_DTYPE, name, (True, True, False)):
            return first.dtype
        return self._among(ChoiceKind.DTYPE, name, options)

    def _requires_grad(self, declared: Input, dtype: str) -> bool:
        if declared.mutated or DTYPES[dtype].category < Category.FLOATING or DTYPES[dtype].itemsize == 1:
            return False
        return self._among(ChoiceKind.REQUIRES_GRAD, declared.name, (False, False, True))

    def _free_shape(self, name: str) -> Shape:
        if self._first is None:
            return self.sizes(own_shape(name).name)
        first = self._first.shape
        match source := self._among(ChoiceKind.SHAPE_SOURCE, name, _SHAPE_SOURCES):
            case ShapeSource.SAME:
                return first
            case ShapeSource.LAST_AXIS:
                return first[-1:]
            case ShapeSource.SECOND_AXIS:
                return first[1:2]
            case ShapeSource.TRANSPOSED:
                return (*first[:-2], *reversed(first[-2:]))
            case ShapeSource.OWN:
                return self.sizes(own_shape(name).name)
            case _:
                assert_never(source)

    def _broadcast(self, name: str, target: Shape) -> Shape:
        dropped = self._among(ChoiceKind.DROPPED_AXES, name, (0, 0, 0, 0, 1, 2, 8))
        units = self._choose(ChoiceKind.UNIT_AXES, name, lambda: self._random.choice((0, self._random.getrandbits(8))))
        shape = tuple(1 if units & (1 << axis) else size for axis, size in enumerate(target))
        return shape[dropped:]

    def _target(self, name: str, fitting: Sample, args: Sequence[Argument]) -> Sample:
        match target := self._among(ChoiceKind.TARGET, name, tuple(Target)):
            case Target.FITTING:
                return fitting
            case Target.EMPTY:
                return fitting.changed(shape=(0,))
            case Target.OVERSIZED:
                return fitting.changed(shape=(2, *fitting.shape))
            case Target.STRIDED:
                return fitting.changed(layout=fitting_layout(fitting.shape, "strided"))
            case Target.INPUT:
                return self._input_like(fitting, args) or fitting
            case _:
                assert_never(target)

    def _input_like(self, fitting: Sample, args: Sequence[Argument]) -> Sample | None:
        """An input that can serve as the target, and that nothing else writes to."""
        taken = {sample.same_as for sample in samples(args)}
        for declared, value in zip(self._contract.inputs, args, strict=False):
            if not isinstance(value, Sample) or declared.mutated or declared.name in taken:
                continue
            fits = value.shape == fitting.shape and value.dtype == fitting.dtype
            if fits and not value.is_cpu_scalar and not value.requires_grad:
                return value.changed(same_as=declared.name)
        return None
