"""Random choices for `Contract.draw`, remembered by name so that a call can be drawn again with a few changed."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from ...runtime.contracts.calls import LAYOUTS, Sample, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import RULE_ERRORS, ContractError
from ...runtime.contracts.signature import REQUIRED
from ...runtime.contracts.tensor import Shape
from ...target.dtypes import DTYPES, Category
from ...target.env import Env

Choices = dict[tuple[str, str], Any]  # by (what is chosen, the name of an input or a dimension)

ANY_DTYPE = ("float32", "float16", "bfloat16", "int32", "int64", "int8", "uint8", "bool")
TARGETS = ("fitting", "empty", "oversized", "strided", "input")
UNLUCKY = (ContractError, *RULE_ERRORS)
_SIZES = (3, 4, 5, 6, 8, 3, 4, 5, 6, 8, 4, 16, 2, 2, 1, 0)
_RANKS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 0)
# 0.1 and 0.3 show a double that has been through a float.
_VALUES: dict[str, tuple[Any, ...]] = {
    "int": (0, 1, 2, -1, 3, -2),
    "SymInt": (1, 2, 3, 0, -1),
    "float": (0.1, 0.3, 1.5),
    "Scalar": (2, 0.3, -3, 1, 1.5),
    "bool": (False, True),
    "str": ("",),
    "ScalarType": ANY_DTYPE[:5],
}


class Picker:
    """Repeats each of the `known` choices that still applies, and makes the others at random."""

    def __init__(self, contract: Contract, random: Random, known: Choices) -> None:
        self.choices: Choices = {}
        self.guided = False  # whether the spec states any shape or dtype
        self._contract, self._random, self._known = contract, random, known
        self._inputs = {input.name: input for input in contract.inputs}
        self._first: Sample | None = None
        self._lacks_dimension = False

    def call(self, env: Env) -> tuple[Any, ...]:
        """Every argument. An unlucky draw raises one of `UNLUCKY`."""
        args = self._contract.draw(env, self)
        placed = samples(args[:1] if self._contract.kind == "inplace" else args)
        if placed and all(sample.is_cpu_scalar for sample in placed):
            raise ValueError("a CPU scalar can only stand beside a tensor on the device")
        return self.with_targets(env, args)

    def with_targets(self, env: Env, args: Sequence[Any]) -> tuple[Any, ...]:
        names = [input.name for input in self._contract.inputs if input.target]
        if not names:
            return tuple(args)
        given = [sample.dtype for sample in samples(args)] or ["float32"]
        dtypes = [self._among("dtype", name, ("first",) * 8 + ("last", "int64", "bool", *ANY_DTYPE)) for name in names]
        blanks = [Sample((0,), {"first": given[0], "last": given[-1]}.get(dtype, dtype)) for dtype in dtypes]
        try:
            outputs = self._contract.infer(env, [*args, *blanks])
        except ContractError:
            return (*args, *blanks)
        shapes = [output.shape if output else (0,) for output in outputs[-len(names) :]]
        call = list(args)
        for name, blank, shape in zip(names, blanks, shapes, strict=True):
            call.append(self._target(name, blank, shape, call))
        return tuple(call)

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        if self._all_absent(of):
            return 0
        return int(self._choose("size", name, lambda: self._hinted(hints, lambda: self._random.choice(_SIZES))))

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape:
        if self._all_absent(of):
            return ()
        return tuple(self._choose("sizes", name, lambda: self._hinted(hints, self._shape)))

    def value(
        self, name: str, *, values: Sequence[Any] = (), samples: Sequence[Any] = (), min: Any = None, max: Any = None
    ) -> Any:
        input = self._inputs[name]
        kind, optional = input.type.base, input.type.optional
        length = (input.type.length or 0) if input.type.is_list else None
        random = self._random
        max = self._upper_bound(min, max)

        def fits(value: Any) -> bool:
            items = [item for item in (value if isinstance(value, tuple) else (value,)) if item is not None]
            return all((min is None or item >= min) and (max is None or item <= max) for item in items)

        def item() -> Any:
            ends = [float(end) if kind == "float" else end for end in (min, max) if end is not None]
            return random.choice([*filter(fits, _VALUES[kind]), *ends])

        def fresh() -> Any:
            if optional and random.random() < 0.35:
                return None
            if input.default is not REQUIRED and kind != "bool" and random.random() < 0.3:
                return input.default
            if values or samples:
                return _frozen(random.choice([*(values or samples)]))
            if kind == "str" and isinstance(input.default, str):
                return input.default
            if length is None:
                return item()
            if kind == "SymInt" and not length and self._first and random.random() < 0.3:
                return self._first.shape
            count = length if length and (length > 1 or kind == "bool") else random.choice((1, 1, 2, 2, 3, 4, 0))
            return (item(),) * count if random.random() < 0.3 else tuple(item() for _ in range(count))

        self.guided |= bool(samples)
        return self._choose("enum" if values else "value", name, fresh, fits)

    def tensor(
        self,
        name: str,
        *,
        shape: Shape | None = None,
        broadcasts_to: Shape | None = None,
        dtypes: Sequence[str] = (),
        min: Any = None,
        max: Any = None,
        cpu_scalar: bool = False,
    ) -> Any:
        input = self._inputs[name]
        optional = input.type.optional
        length = (input.type.length or 0) if input.type.is_list else None
        self.guided |= shape is not None or broadcasts_to is not None or bool(dtypes)
        if optional and self._is_absent(name):
            return None
        max = self._upper_bound(min, max)
        dtype = self._dtype(name, dtypes)
        category = DTYPES[dtype].category
        if cpu_scalar and length is None and self._among("cpu", name, (False, False, False, True)):
            value = True if category == Category.BOOL else 2 if category < Category.FLOATING else 1.5
            return Sample((), dtype, is_cpu_scalar=True, value=value)
        if shape is None:
            shape = self._free_shape(name) if broadcasts_to is None else self._broadcast(name, tuple(broadcasts_to))
        if any(size < 0 for size in shape) or (None not in (min, max) and min > max and 0 not in shape):
            raise ValueError(f"no tensor fits {name}")
        trainable = category >= Category.FLOATING and DTYPES[dtype].itemsize > 1 and not input.mutated
        sample = Sample(shape, dtype, trainable and self._among("grad", name, (False, False, True)))
        # Some of ATen's kernels write wherever an index points, and 0 is in range for any tensor that has elements.
        unstated_index = not dtypes and (min, max) == (None, None) and name in ("index", "indices")
        sample.bounds = (0, 0) if unstated_index else (min, max)
        sample.layout = fitting_layout(sample.shape, self._among("layout", name, (None,) * 5 + LAYOUTS))
        self._first = self._first or sample
        if length is None:
            return sample
        return tuple(sample.changed() for _ in range(self._among("count", name, (2, 3, 1))))

    def _is_absent(self, name: str) -> bool:
        if ("absent", name) not in self.choices:
            self._among("absent", name, (False, True))
        return bool(self.choices["absent", name])

    def _all_absent(self, names: Sequence[str]) -> bool:
        absent = bool(names) and all(self._is_absent(name) for name in names)
        self._lacks_dimension |= absent
        return absent

    def _upper_bound(self, low: Any, high: Any) -> Any:
        """A bound that reads a dimension of an absent input does not apply, and may leave no room for any value."""
        if self._lacks_dimension and high is not None and high < (0 if low is None else low):
            return None
        return high

    def _choose(self, what: str, name: str, fresh: Callable[[], Any], fits: Callable[[Any], bool] | None = None) -> Any:
        key = (what, name)
        kept = key in self._known and (fits is None or fits(self._known[key]))
        self.choices[key] = self._known[key] if kept else fresh()
        return self.choices[key]

    def _among(self, what: str, name: str, options: Sequence[Any]) -> Any:
        return self._choose(what, name, lambda: self._random.choice(options), options.__contains__)

    def _hinted(self, hints: Sequence[Any], otherwise: Callable[[], Any]) -> Any:
        return _frozen(self._random.choice(hints)) if hints and self._random.random() < 0.85 else otherwise()

    def _shape(self) -> Shape:
        rank = self._random.choice(_RANKS)
        return tuple(self._random.choice(_SIZES if rank < 3 else (2, 3, 3, 4, 4, 5, 1)) for _ in range(rank))

    def _dtype(self, name: str, dtypes: Sequence[str]) -> str:
        options = tuple(dtypes) or ANY_DTYPE
        if self._first and self._first.dtype in options and self._among("tied", name, (True, True, False)):
            return self._first.dtype
        return str(self._among("dtype", name, options))

    def _free_shape(self, name: str) -> Shape:
        if self._first is not None:
            first = self._first.shape
            related = {"same": first, "last": first[-1:], "second": first[1:2], "mirrored": first[:-2] + first[:-3:-1]}
            how = self._among("shape", name, ("same",) * 4 + (*related, "own", "own"))
            if how in related:
                return related[how]
        return self.sizes(f"{name}.shape")

    def _broadcast(self, name: str, target: Shape) -> Shape:
        dropped = self._among("dropped", name, (0, 0, 0, 0, 1, 2, 8))
        ones = self._choose("ones", name, lambda: self._random.choice((0, self._random.getrandbits(8))))
        return tuple(1 if ones >> axis & 1 else size for axis, size in enumerate(target))[dropped:]

    def _target(self, name: str, blank: Sample, shape: Shape, args: Sequence[Any]) -> Sample:
        how = self._among("target", name, TARGETS)
        if how == "input":
            for input, value in zip(self._contract.inputs, args, strict=False):
                fits = isinstance(value, Sample) and (value.shape, value.dtype) == (shape, blank.dtype)
                is_written = input.mutated or any(other.same_as == input.name for other in samples(args))
                if fits and not is_written and not value.is_cpu_scalar and not value.requires_grad:
                    return Sample.changed(value, same_as=input.name)
        if how == "strided":
            return blank.changed(shape=shape, layout=fitting_layout(shape, how))
        return blank.changed(shape={"empty": (0,), "oversized": (2, *shape)}.get(how, shape))


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def fitting_layout(shape: Shape, layout: str | None) -> str | None:
    """The layout, if it makes a tensor of this shape non-contiguous."""
    long_axes = sum(size > 1 for size in shape)
    return layout if 0 not in shape and long_axes >= (2 if layout == "transposed" else 1) else None


class _Replay:
    """Answers `Contract.draw` with a given call, trying the `script`ed option for each dimension."""

    def __init__(self, given: dict[str, Any], script: list[int]) -> None:
        self.given, self.script = given, script
        self.widths: list[int] = []
        self.choices: Choices = {}
        shapes = [sample.shape for sample in samples(list(given.values()))]
        sizes = {size // part for shape in shapes for size in shape for part in (1, 2, 4, 8)}
        self._sizes = sorted(sizes | {value for value in given.values() if type(value) is int}, reverse=True)
        runs = {shape[a:b] for shape in shapes for a in range(len(shape) + 1) for b in range(a, len(shape) + 1)}
        self._runs = sorted(runs, reverse=True)

    def _next(self, what: str, name: str, options: Sequence[Any]) -> Any:
        position = len(self.widths)
        self.widths.append(len(options))
        self.choices[what, name] = options[self.script[position] if position < len(self.script) else 0]
        return self.choices[what, name]

    def size(self, name: str, hints: Sequence[int] = (), of: Sequence[str] = ()) -> int:
        return int(self._next("size", name, self._sizes))

    def sizes(self, name: str, hints: Sequence[Shape] = (), of: Sequence[str] = ()) -> Shape:
        return tuple(self._next("sizes", name, self._runs))

    def value(self, name: str, **rules: Any) -> Any:
        self.choices["enum" if rules.get("values") else "value", name] = self.given[name]
        return self.given[name]

    def tensor(self, name: str, **rules: Any) -> Any:
        self.choices["absent", name] = self.given[name] is None
        for sample in samples([self.given[name]]):
            if rules.get("shape") is not None and tuple(rules["shape"]) != sample.shape and not sample.is_cpu_scalar:
                raise ValueError(f"{name} has another shape")
            sample.bounds = (rules.get("min"), rules.get("max"))
            self.choices |= {("dtype", name): sample.dtype, ("tied", name): False, ("shape", name): "own"}
            self.choices["sizes", f"{name}.shape"] = sample.shape
        return self.given[name]


def explain(contract: Contract, env: Env, args: Sequence[Any]) -> Choices:
    """Choices that draw a call like this one, as far as they can be found. Its tensors get their `bounds`."""
    given = {input.name: value for input, value in zip(contract.inputs, args, strict=False)}
    script: list[int] = []
    for _ in range(3000):
        replay = _Replay(given, script)
        with contextlib.suppress(*UNLUCKY):
            contract.draw(env, replay)
            break
        script = [index for index, _ in zip(itertools.chain(script, itertools.repeat(0)), replay.widths, strict=False)]
        while script and script[-1] + 1 >= replay.widths[len(script) - 1]:
            script.pop()
        if not script:
            break
        script[-1] += 1
    return replay.choices


def simpler(choices: Choices) -> Iterator[Choices]:
    """The same choices, with one of them made smaller or plainer."""
    plain = {"layout": None, "grad": False, "absent": True, "tied": True, "target": "fitting", "count": 1}
    for key, value in choices.items():
        options: list[Any] = [plain[key[0]]] if key[0] in plain else []
        if key[0] == "size":
            options = [size for size in (1, 2, value // 2) if 0 < size < value]
        elif key[0] == "sizes":
            options = [(), value[1:], (*value[:-1],)]
            for axis, old in enumerate(value):
                options += [(*value[:axis], size, *value[axis + 1 :]) for size in (1, 2) if size < old]
        yield from (choices | {key: option} for option in options if option != value)


def plumper(choices: Choices) -> Choices:
    """The same choices, with no size below 4."""
    changes: Choices = {key: max(value, 4) for key, value in choices.items() if key[0] == "size"}
    changes |= {key: tuple(max(size, 4) for size in value) for key, value in choices.items() if key[0] == "sizes"}
    return choices | changes


def without_empty_axes(choices: Choices) -> Choices:
    """The same choices, with each size of 0 made 4."""
    changes: Choices = {key: value or 4 for key, value in choices.items() if key[0] == "size"}
    changes |= {key: tuple(size or 4 for size in value) for key, value in choices.items() if key[0] == "sizes"}
    return choices | changes
