"""What is known of the inputs' dtypes on one way through a form, and how that is narrowed and joined."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from opspec.analysis.exploration import UNKNOWN, Scope
from opspec.analysis.oracle import Oracle, Program
from opspec.lang import ir, types
from opspec.lang.builtins import Builtin
from opspec.runtime.contracts.dtype_limits import DtypeLimit
from opspec.target.dtypes import DTYPES
from opspec.target.env import Env

Dtypes = frozenset[str]
# Two members of a set that are no dtypes.
ABSENT = "absent"  # the input is None, or an empty list
UNLISTED = "unlisted"  # nothing has listed the input's dtypes, so those in the set are only not refused
EVERYDAY: Dtypes = frozenset(name for name, dtype in DTYPES.items() if dtype.acl != "undefined")

# A value's dtype is that of the input with this name, or is one of a set.
Source = str | Dtypes


class Progress(IntEnum):
    """What a call has launched so far."""

    NOTHING = 0
    CONFIRMED = 1  # only kernels that are known to run on the SoC
    UNCONFIRMED = 2


class State(NamedTuple):
    """What holds of the calls that come one way."""

    dtypes: Mapping[str, Dtypes]  # by input
    sources: Mapping[str, Source]  # by variable, for tensors and dtypes
    values: Scope
    progress: Progress = Progress.NOTHING

    def options(self, source: Source) -> Dtypes:
        return self.dtypes[source] - {ABSENT} if isinstance(source, str) else source

    def narrowed(self, source: Source, kept: Callable[[Dtypes], Dtypes]) -> State | None:
        """None if no dtype is left."""
        if not isinstance(source, str):
            return self if kept(source) else None
        left = kept(self.dtypes[source])
        return State({**self.dtypes, source: left}, self.sources, self.values, self.progress) if left else None

    def without(self, names: set[str]) -> State:
        sources = {name: source for name, source in self.sources.items() if name not in names}
        values = {name: value for name, value in self.values.items() if name not in names}
        return State(self.dtypes, sources, values, self.progress)


def either(one: State | None, other: State | None) -> State | None:
    """What holds whichever of the two ways a call came. None is a way that no call comes."""
    if one is None or other is None or one is other:
        return one or other
    return State(
        dtypes={name: dtypes | other.dtypes[name] for name, dtypes in one.dtypes.items()},
        sources={name: source for name, source in one.sources.items() if other.sources.get(name) == source},
        values={name: value for name, value in one.values.items() if other.values.get(name, UNKNOWN) == value},
        progress=one.progress,
    )


def united(states: Iterable[State]) -> list[State]:
    """A way that launches nothing stays apart, or it would bring back the dtypes that a kernel has refused."""
    merged: dict[Progress, State] = {}
    for state in states:
        merged[state.progress] = either(merged.get(state.progress), state) or state
    return list(merged.values())


def within(dtypes: Dtypes, listed: Dtypes) -> Dtypes:
    """A set that nothing has listed yet stands for the rarer dtypes too."""
    return dtypes & listed | (listed - EVERYDAY - {ABSENT}) if UNLISTED in dtypes else dtypes & listed


def after_limit(dtypes: Dtypes, limit: DtypeLimit, family: str, is_confirmed: bool) -> Dtypes:
    """As in `dtype_refusal`, a family that is not known to have the kernel is refused only what it lacks."""
    return _after_lists(dtypes, limit.lacking.get(family, ()), limit.allowed if is_confirmed else None)


@functools.cache
def _after_lists(dtypes: Dtypes, lacking: tuple[str, ...], allowed: tuple[str, ...] | None) -> Dtypes:
    left = frozenset(name for name in dtypes if name not in DTYPES or DTYPES[name].acl not in lacking)
    if allowed is None:
        return left
    return left & {ABSENT, *(name for name, dtype in DTYPES.items() if dtype.acl in allowed)}


@functools.cache
def dtypes_for_which(predicate: Builtin, outcome: bool) -> Dtypes:
    oracle = Oracle(Program(), Env(), settings_open=True)
    test = ir.Apply(types.BOOL, predicate, (ir.Var(types.DTYPE, "kind", types.DTYPE),))
    return frozenset(name for name in DTYPES if oracle.value_if_any(test, {"kind": name}) == outcome)


def unequal(state: State, first: Source, second: Source) -> State | None:
    if isinstance(first, str) and first == second:
        return None
    source, other = (first, second) if len(state.options(second)) == 1 else (second, first)
    excluded = state.options(other)
    if len(excluded) > 1 or UNLISTED in excluded:
        return state
    return state.narrowed(source, lambda dtypes: dtypes - excluded)
