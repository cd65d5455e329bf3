"""Draws one call, by answering the questions of `Contract.draw` at random."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from ...runtime.backports import assert_never
from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import RULE_ERRORS, ContractError
from ...runtime.contracts.kinds import FormKind
from ...runtime.contracts.placement import Arrangement
from ...runtime.contracts.sample import number_sample
from ...runtime.contracts.schema_types import BaseType
from ...runtime.contracts.signature import Argument, Input
from ...runtime.contracts.tensor import Shape, Tensor, has_negative_size
from ...target.dtypes import DTYPES, Category
from ...target.env import Env
from .case import Case, degeneracy_of
from .changes import Args, cpu_scalar_of, fitting_layout, reaches_device, replaced
from .choices import Choice, Choices, ItemShapes, ShapeSource, choices_of, item_name, own_shape
from .chooser import Chooser
from .constants import words_of
from .targets import with_targets
from .values import COMMON_DTYPES, NO_BOUNDS, Bounds, ValueSource, with_elements, with_sampled_elements

DRAW_ERRORS = (ContractError, *RULE_ERRORS)  # raised where the choices do not fit one another
MAX_LIST_LENGTH = 256

# An option that stands twice in one of these is chosen twice as often.
_SIZES = (3, 4, 5, 6, 8, 3, 4, 5, 6, 8, 4, 16, 2, 2, 1, 0)
_SIZES_OF_MANY_AXES = (2, 3, 3, 4, 4, 5, 1)
_RANKS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 0)
_LAYOUTS = (None,) * 5 + (Arrangement.STRIDED, Arrangement.TRANSPOSED)
_LAYOUTS_FOR_STRIDE_RULES = (None,) * 4 + (*Arrangement, Arrangement.TRANSPOSED)
_SHAPE_SOURCES = (ShapeSource.SAME,) * 4 + (*ShapeSource, ShapeSource.OWN)
_ITEM_SHAPES = (ItemShapes.SAME, ItemShapes.OWN, *ItemShapes)
_NUMBERS = (None, None, 2, 1.5, 0.3, True)
_DIFFERENTIABLE = frozenset(
    name
    for name, dtype in DTYPES.items()
    if dtype.category in (Category.FLOATING, Category.COMPLEX) and dtype.itemsize > 1
)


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


class Picker:
    """A `Pick` that repeats each of the `known` choices that still applies, and makes the others at random."""

    def __init__(self, contract: Contract, random: Random, known: Choices) -> None:
        self._chooser = Chooser(random, known)
        self.choices: Choices = self._chooser.choices
        self.guided = False  # whether the spec states any shape or dtype
        self._contract = contract
        self._random = random
        self._known = known
        self._inputs = contract.inputs_by_name
        self._first: Sample | None = None  # the first tensor drawn, which later ones often resemble
        self._first_length: int | None = None  # that of the first list of tensors, likewise
        self._lacks_dimension = False

    def call(self, env: Env) -> Args:
        """Every argument, or one of `DRAW_ERRORS`."""
        args = self._contract.draw(env, self)
        placed = args[:1] if self._contract.kind is FormKind.INPLACE else args
        if not reaches_device(self._contract, placed) and not self._needs_no_device(args, placed):
            raise ValueError("a tensor on the host can only stand beside one on the device")
        return with_targets(self._contract, env, args, self._chooser)

    def _needs_no_device(self, args: Args, placed: Args) -> bool:
        pairs = zip(self._contract.inputs, placed, strict=False)
        lists = [arg for declared, arg in pairs if declared.type.base is BaseType.TENSOR]
        has_only_empty_lists = () in lists and not samples(placed)
        is_placed_by_targets = self._contract.kind is FormKind.OUT and not samples(args)
        return has_only_empty_lists or is_placed_by_targets

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        if of and self._all_absent(of):
            return 0
        return self._chooser.choose(
            choices_of(name).size, lambda: self._random.choice(hints if self._follows(hints) else _SIZES)
        )

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape:
        if of and self._all_absent(of):
            return ()
        return self._chooser.choose(choices_of(name).sizes, lambda: self._new_shape(hints))

    def value(
        self,
        name: str,
        *,
        values: Sequence[Argument] = (),
        samples: Sequence[Argument] = (),
        min: float | None = None,
        max: float | None = None,
        length: int | None = None,
    ) -> Argument:
        self.guided |= bool(samples)
        choice = choices_of(name).mode if values else choices_of(name).value
        if min is None and max is None and length is None and choice in self._known:
            return self._chooser.repeat(choice)  # Nothing can rule it out.
        return self._value(choice, values or samples or self._words(name), self._bounds(min, max), length)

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
        length: int | None = None,
        each_like: Sequence[Tensor] | None = None,
        on_host: bool = False,
        takes_number: bool = False,
    ) -> Sample | tuple[Sample | None, ...] | None:
        declared = self._inputs[name]
        self.guided |= shape is not None or broadcasts_to is not None or bool(dtypes) or each_like is not None
        if declared.type.optional and self._is_absent(name):
            return None
        bounds = self._bounds(min, max)
        # Some of ATen's kernels write wherever an index points, and 0 is in range for any tensor that has elements.
        if not dtypes and bounds == NO_BOUNDS and name in ("index", "indices"):
            bounds = Bounds(0, 0)
        if each_like is not None:
            return self._list(declared, [(model.shape, model.dtype) for model in each_like], bounds)
        dtype = self._dtype(name, dtypes)
        may_be_scalar = cpu_scalar and not declared.type.is_list
        if may_be_scalar and self._chooser.among(choices_of(name).cpu_scalar, (False, False, takes_number, True)):
            number = self._chooser.among(choices_of(name).number, _NUMBERS) if takes_number else None
            return cpu_scalar_of(dtype) if number is None else number_sample(number)
        is_free = shape is None and broadcasts_to is None
        if shape is None:
            shape = self._free_shape(name) if broadcasts_to is None else self._broadcast(name, broadcasts_to)
        if not declared.type.is_list:
            return self._sample(declared, name, shape, dtype, bounds)
        count = self._length(name) if length is None else _possible_length(length)
        shapes = self._item_shapes(name, shape, count) if is_free else [shape] * count
        return self._list(declared, [(each, dtype) for each in shapes], bounds)

    def _value(self, choice: Choice, listed: Sequence[Argument], bounds: Bounds, length: int | None) -> Argument:
        count = None if length is None else _possible_length(length)

        def fits(value: Argument) -> bool:
            has_other_length = count is not None and isinstance(value, tuple) and len(value) != count
            return bounds.allow(value) and not has_other_length

        def new() -> Argument:
            first_shape = self._first.shape if self._first else None
            source = ValueSource(self._inputs[choice.name], listed, bounds, count, first_shape, self._first_length)
            return source.draw(self._random)

        return self._chooser.choose(choice, new, fits)

    def _words(self, name: str) -> Sequence[str]:
        """In an open domain, a string may be any of those that the rules compare with."""
        is_open_string = self._contract.open_domain and self._inputs[name].type.base is BaseType.STR
        return words_of(self._contract) if is_open_string else ()

    def _sample(self, declared: Input, name: str, shape: Shape, dtype: str, bounds: Bounds) -> Sample:
        """`name` is that of the input, or of its item."""
        if has_negative_size(shape) or (bounds is not NO_BOUNDS and bounds.leave_no_value and 0 not in shape):
            raise ValueError(f"no tensor fits {name}")
        of_input = choices_of(declared.name)
        may_require_grad = dtype in _DIFFERENTIABLE and not declared.mutated and not declared.on_host
        requires_grad = may_require_grad and self._chooser.among(of_input.requires_grad, (False, False, True))
        sample = Sample(shape, dtype, requires_grad)
        if bounds is not NO_BOUNDS:
            sample.bounds = (bounds.low, bounds.high)
        layouts = _LAYOUTS_FOR_STRIDE_RULES if self._contract.reads_strides else _LAYOUTS
        layout = self._chooser.among(choices_of(name).layout, layouts)
        if layout and fitting_layout(sample.shape, layout):
            sample.arrange(layout)
        if self._contract.open_domain:
            sample = self._like_the_sample_launch(name, sample)
        if declared.on_host:
            sample = sample.changed(on_host=True, is_cpu_scalar=not shape)
        elif self._first is None:
            self._first = sample
        is_read = declared.on_host or of_input.elements in self._known
        if is_read and sample.value is None:
            seed = self._chooser.choose(of_input.elements, lambda: self._random.getrandbits(16))
            sample = with_elements(sample, seed, bounds)
        return sample

    def _like_the_sample_launch(self, name: str, sample: Sample) -> Sample:
        """With the format and the elements that the known choices give. In another shape, it keeps to their range."""
        if not sample.layout and sample.ndim > 1 and (in_format := self._chooser.repeat(choices_of(name).format)):
            sample = sample.changed(format=in_format)
        elements = self._chooser.repeat(choices_of(name).sampled)
        if not isinstance(elements, tuple) or sample.bounds != (None, None):
            return sample
        return with_sampled_elements(sample, [each for each in elements if isinstance(each, int | float)])

    def _list(self, declared: Input, items: list[tuple[Shape, str]], bounds: Bounds) -> tuple[Sample | None, ...]:
        """`items` has the shape and the dtype of each."""
        if self._first_length is None:
            self._first_length = len(items)
        tensors: list[Sample | None] = []
        for index, (shape, dtype) in enumerate(items):
            name = item_name(declared.name, index)
            is_absent = declared.type.optional_items and self._chooser.among(
                choices_of(name).absent, (False, False, True)
            )
            tensors.append(None if is_absent else self._sample(declared, name, shape, dtype, bounds))
        return tuple(tensors)

    def _length(self, name: str) -> int:
        usual = () if self._first_length is None else (self._first_length,) * 9
        return self._chooser.choose(choices_of(name).list_length, lambda: self._random.choice((2, 3, 1, *usual)))

    def _item_shapes(self, name: str, first: Shape, count: int) -> list[Shape]:
        how = self._chooser.among(choices_of(name).item_shapes, _ITEM_SHAPES) if count > 1 else ItemShapes.SAME

        def shape_of(item: str) -> Shape:
            if item == name or how is ItemShapes.SAME:
                return first
            if how is ItemShapes.OWN or not first:
                return self.sizes(own_shape(item).name)
            axis = 0 if how is ItemShapes.FIRST_AXIS else len(first) - 1
            return replaced(first, axis, self.size(f"{item}.shape[{axis}]"))

        return [shape_of(item_name(name, index)) for index in range(count)]

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _follows(self, hints: Sequence[Argument]) -> bool:
        return bool(hints) and self._chance(0.85)

    def _is_absent(self, name: str) -> bool:
        return self._chooser.among(choices_of(name).absent, (False, True))

    def _all_absent(self, names: Sequence[str]) -> bool:
        absent = all(self._is_absent(name) for name in names)
        self._lacks_dimension |= absent
        return absent

    def _bounds(self, low: float | None, high: float | None) -> Bounds:
        """A bound that reads a dimension of an absent input does not apply, and may leave no room for any value."""
        if low is None and high is None:
            return NO_BOUNDS
        if self._lacks_dimension and high is not None and high < (low or 0):
            return Bounds(low, None)
        return Bounds(low, high)

    def _new_shape(self, hints: Sequence[Shape]) -> Shape:
        if self._follows(hints):
            return tuple(self._random.choice(hints))
        rank = self._random.choice(_RANKS)
        return tuple(self._random.choice(_SIZES if rank < 3 else _SIZES_OF_MANY_AXES) for _ in range(rank))

    def _dtype(self, name: str, dtypes: Sequence[str]) -> str:
        domain = None if dtypes else self._contract.open_domain
        options = domain.dtypes.get(name, COMMON_DTYPES) if domain else dtypes or COMMON_DTYPES
        first = self._first
        if first and first.dtype in options and self._chooser.among(choices_of(name).first_dtype, (True, True, False)):
            return first.dtype
        choose = self._chooser.known_or_among if domain else self._chooser.among
        return choose(choices_of(name).dtype, options)

    def _free_shape(self, name: str) -> Shape:
        if self._first is None:
            return self.sizes(own_shape(name).name)
        first = self._first.shape
        match source := self._chooser.among(choices_of(name).shape_source, _SHAPE_SOURCES):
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
        dropped = self._chooser.among(choices_of(name).dropped_axes, (0, 0, 0, 0, 1, 2, 8))
        units = self._chooser.choose(
            choices_of(name).unit_axes, lambda: self._random.choice((0, self._random.getrandbits(8)))
        )
        shape = tuple(1 if units & (1 << axis) else size for axis, size in enumerate(target))
        return shape[dropped:]


def _possible_length(length: int) -> int:
    if not 0 <= length <= MAX_LIST_LENGTH:
        raise ValueError(f"a test makes no list of {length} items")
    return length
