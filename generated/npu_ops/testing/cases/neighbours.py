"""Calls that differ in one respect from a call that works, whether or not they are in the op's domain.

They are only planned and never run, so their tensors may have any size.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Iterator
from functools import partial
from random import Random

from ...runtime.contracts.calls import Sample, samples
from ...runtime.contracts.contract import Contract
from ...target.dtypes import DTYPES
from ...target.env import Env
from .case import Case
from .changes import Args, at_and_beside, index_limits, replaced, tensor_lists, with_each, with_tensors_changed
from .choices import ChoiceKind, Choices, is_wide, map_sizes
from .constants import constants_of_module, numbers_of
from .edges import LONG_AXIS, MAX_CHUNK, boundary_variations, broadcast_variations, flag_variations
from .picks import DRAW_ERRORS, Picker
from .values import COMMON_DTYPES

RANDOM_DRAWS = 30
_MAX_BOUNDARY_CALLS = 300  # of an op with many inputs
_DTYPES = (*COMMON_DTYPES, "float64", "int16")


def nearby_calls(contract: Contract, env: Env, seeds: list[Case]) -> Iterator[Args]:
    """Their shapes still fit the spec's patterns, as a kernel's declaration seldom states those in full."""
    constants = constants_of_module(contract.outputs.__module__)
    limits = {*numbers_of(contract), 1}
    named_dtypes = sorted(dtype for dtype in DTYPES if dtype in constants)
    random = Random(f"{contract.name} {env.soc}")
    # An input that lists its `values` names modes, and a step may well take every other number for one of them.
    modes = {choice.name for choice in seeds[0].choices if choice.kind is ChoiceKind.MODE}
    numbers = [position for position, declared in enumerate(contract.inputs) if declared.name not in modes]
    variations: list[Choices] = [{} for _ in range(RANDOM_DRAWS)]
    for seed in seeds:
        variations += broadcast_variations(contract, seed)
        variations += flag_variations(seed.choices)
        # Sizes that a rule ties together, as in a product, cannot change one at a time.
        variations += [map_sizes(seed.choices, lambda _: 0), map_sizes(seed.choices, lambda _: 1)]
        yield from _with_other_dtypes(seed.args, dict.fromkeys([*_DTYPES, *named_dtypes]))
        yield from _with_other_numbers(seed.args, numbers, limits)
        yield from _with_other_lengths(seed.args, limits)
    # These are the most numerous, and the other SoCs' searches start from other seeds.
    chosen = random.choice(seeds).choices
    boundaries = list(boundary_variations(chosen, limits))
    if is_wide(chosen) and len(boundaries) > _MAX_BOUNDARY_CALLS:
        boundaries = random.sample(boundaries, _MAX_BOUNDARY_CALLS)
    variations += boundaries
    for choices in variations:
        with contextlib.suppress(*DRAW_ERRORS):
            args = Picker(contract, random, choices).call(env)
            yield args
            yield from _with_ints_at_a_long_axis(args, numbers)


def _with_other_dtypes(args: Args, others: Collection[str]) -> Iterator[Args]:
    """One argument's dtype changed, or one dtype changed wherever it stands."""
    sharing: dict[str, list[int]] = {}
    alone = []
    for position, arg in enumerate(args):
        if tensors := samples([arg]):
            alone.append([position])
            sharing.setdefault(tensors[0].dtype, []).append(position)
    together = [positions for positions in sharing.values() if len(positions) > 1]
    for positions, dtype in itertools.product(alone + together, others):
        retyped = partial(Sample.changed, dtype=dtype)
        yield tuple(with_tensors_changed(arg, retyped) if index in positions else arg for index, arg in enumerate(args))


def _with_other_numbers(args: Args, positions: list[int], limits: set[int]) -> Iterator[Args]:
    """Past `min` and `max`, which a drawn call keeps to. These often depend on a rank or a size."""
    tensors = samples(args)
    from_shape = index_limits(tensors[0]) if tensors else []
    ints = sorted(set(at_and_beside([0, *from_shape, *limits])))
    for position in positions:
        if type(args[position]) is int:
            yield from with_each(args, position, ints)
        elif type(args[position]) is float:
            yield from with_each(args, position, (-1.0, 0.0, 1.0, 2.0))


def _with_ints_at_a_long_axis(args: Args, positions: list[int]) -> Iterator[Args]:
    """A count that both an axis and a constant bound can reach the constant only beside a long axis."""
    longest = max((size for tensor in samples(args) for size in tensor.shape), default=0)
    if longest > LONG_AXIS:
        yield from (replaced(args, position, longest) for position in positions if type(args[position]) is int)


def _with_other_lengths(args: Args, limits: set[int]) -> Iterator[Args]:
    """The lists of tensors with their first item repeated, each list alone and all together."""
    lists = tensor_lists(args)
    if not lists:
        return
    lengths = sorted({limit + step for limit in limits if limit <= MAX_CHUNK for step in (0, 1)})
    groups = [[position] for position in lists] + [list(lists)]
    for positions, length in itertools.product(groups, lengths):
        yield tuple(lists[index][:1] * length if index in positions else arg for index, arg in enumerate(args))
