"""Calls that differ in one respect from a call that works, whether or not they are in the op's domain.

They are only planned and never run, so their tensors may have any size.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import sys
from collections.abc import Collection, Iterator
from random import Random
from types import CodeType, FunctionType
from typing import Any

from ....runtime.contracts.calls import samples
from ....target.dtypes import DTYPES
from ....target.env import Env
from ...cases.drawing import Case
from ...cases.edges import boundary_variations, broadcast_variations, flag_variations
from ...cases.picks import ANY_DTYPE, UNLUCKY, Choices, Picker
from ..common.form import FormUnderTest

RANDOM_DRAWS = 30
LONG_AXIS = 64  # no seed has a longer one
MAX_LIST_LENGTH = 64
_DTYPES = (*ANY_DTYPE, "float64", "int16")

Args = tuple[Any, ...]


def nearby_calls(form: FormUnderTest, env: Env, seeds: list[Case]) -> Iterator[Args]:
    """Their shapes still fit the spec's patterns, as a kernel's declaration seldom states those in full."""
    contract = form.contract
    constants = _constants(contract.outputs.__module__)
    limits = {constant for constant in constants if type(constant) is int and constant > 0} | {1}
    named_dtypes = sorted(constant for constant in constants if isinstance(constant, str) and constant in DTYPES)
    random = Random(f"{form.name} {env.soc}")
    # An input that lists its `values` names modes, and a step may well take every other number for one of them.
    modes = {name for what, name in seeds[0].choices if what == "enum"}
    numbers = [position for position, input in enumerate(contract.inputs) if input.name not in modes]
    variations: list[Choices] = [{}] * RANDOM_DRAWS
    for seed in seeds:
        variations += broadcast_variations(contract, seed.args, seed.choices)
        variations += flag_variations(seed.choices)
        variations += [_with_every_size(seed.choices, size) for size in (0, 1)]
        yield from _with_other_dtypes(seed.args, dict.fromkeys([*_DTYPES, *named_dtypes]))
        yield from _with_other_numbers(seed.args, numbers, limits)
        yield from _with_other_lengths(seed.args, limits)
    # These are the most numerous, and the other SoCs' searches start from other seeds.
    variations += boundary_variations(random.choice(seeds).choices, limits)
    for choices in variations:
        with contextlib.suppress(*UNLUCKY):
            args = Picker(contract, random, choices).call(env)
            yield args
            yield from _with_ints_at_a_long_axis(args, numbers)


@functools.cache
def _constants(module: str) -> frozenset[object]:
    """The literals in an op's rules, in its kernels' `requires`, and in the functions that they call."""
    shared = f"{sys.modules[module].__package__}.functions."
    found: set[object] = set()
    pending, seen = [module], {module}
    while pending:
        name = pending.pop()
        for value in vars(sys.modules[name]).values():
            home = getattr(inspect.getmodule(value), "__name__", "")
            if isinstance(value, FunctionType) and home == name:
                found.update(_literals(value.__code__))
            elif home.startswith(shared) and home not in seen:
                seen.add(home)
                pending.append(home)
    return frozenset(found)


def _literals(constant: object) -> Iterator[object]:
    if isinstance(constant, CodeType):
        yield from _literals(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _literals(item)
    elif not isinstance(constant, bool | float):  # in a set, True or 1.0 would take the place of 1
        yield constant


def _with_every_size(choices: Choices, size: int) -> Choices:
    """Sizes that a rule ties together, as in a product, cannot change one at a time."""
    single = {key: size for key in choices if key[0] == "size"}
    return choices | single | {key: (size,) * len(value) for key, value in choices.items() if key[0] == "sizes"}


def _replaced(args: Args, position: int, value: Any) -> Args:
    return (*args[:position], value, *args[position + 1 :])


def _with_other_dtypes(args: Args, others: Collection[str]) -> Iterator[Args]:
    """One argument's dtype changed, or one dtype changed wherever it stands."""
    own = [[tensor.dtype for tensor in samples([arg])][:1] for arg in args]
    alone = [[position] for position, dtype in enumerate(own) if dtype]
    together = [[other for other, dtype in enumerate(own) if dtype == own[position]] for (position,) in alone]
    for positions, dtype in itertools.product(dict.fromkeys(map(tuple, alone + together)), others):
        yield tuple(_in_dtype(arg, dtype) if position in positions else arg for position, arg in enumerate(args))


def _in_dtype(arg: Any, dtype: str) -> Any:
    return tuple(item.changed(dtype=dtype) for item in arg) if isinstance(arg, tuple) else arg.changed(dtype=dtype)


def _with_other_numbers(args: Args, positions: list[int], limits: set[int]) -> Iterator[Args]:
    """Past `min` and `max`, which a drawn call keeps to. These often depend on a rank or a size."""
    sizes = {size for first in samples(args)[:1] for size in (first.ndim, -first.ndim, *first.shape)}
    ints = sorted({size + step for size in (0, *sizes, *limits) for step in (-1, 0, 1)})
    for position in positions:
        if type(args[position]) is int:
            yield from (_replaced(args, position, number) for number in ints)
        elif type(args[position]) is float:
            yield from (_replaced(args, position, number) for number in (-1.0, 0.0, 1.0, 2.0))


def _with_ints_at_a_long_axis(args: Args, positions: list[int]) -> Iterator[Args]:
    """A count that both an axis and a constant bound can reach the constant only beside a long axis."""
    longest = max((size for tensor in samples(args) for size in tensor.shape), default=0)
    if longest > LONG_AXIS:
        yield from (_replaced(args, position, longest) for position in positions if type(args[position]) is int)


def _with_other_lengths(args: Args, limits: set[int]) -> Iterator[Args]:
    """The lists of tensors with their first item repeated, each list alone and all together."""
    lists = [position for position, arg in enumerate(args) if isinstance(arg, tuple) and samples([arg])]
    lengths = sorted({limit + step for limit in limits if limit <= MAX_LIST_LENGTH for step in (0, 1)})
    for positions, length in itertools.product([*([position] for position in lists), lists] if lists else [], lengths):
        yield tuple(arg[:1] * length if position in positions else arg for position, arg in enumerate(args))
