"""Of the calls that a search has found, selects a few that between them do all that the many did."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from ...runtime.contracts.calls import format_call
from ...runtime.contracts.contract import Contract
from .case import EMPTY, Case
from .marks import Bits

MAX_PAIR_CASES = 12  # kept only for a new pair of traits
MAX_EMPTY_PAIR_CASES = 4

Marks = Mapping[Hashable, Bits]  # by the scope in which they count, such as one route


@dataclass(frozen=True, eq=False, kw_only=True)
class Find:
    case: Case
    traits: Bits  # those of the case, should it be selected
    features: Marks  # each of these is kept in some case
    pairs: Marks = field(default_factory=dict)  # these are kept as far as a few more cases allow
    required: bool


class _Covered:
    """All that the selected finds do."""

    def __init__(self) -> None:
        self._marks: defaultdict[Hashable, Bits] = defaultdict(int)

    def add(self, find: Find) -> None:
        for scope, bits in (*find.features.items(), *find.pairs.items()):
            self._marks[scope] |= bits

    def gain(self, offer: Marks) -> int:
        count = 0
        for scope, bits in offer.items():
            count += (bits & ~self._marks[scope]).bit_count()
        return count


def select(contract: Contract, finds: Sequence[Find]) -> list[Find]:
    chosen = [find for find in finds if find.required]
    covered = _Covered()
    for find in chosen:
        if find.case.degeneracy == 0:
            covered.add(find)

    by_size = sorted(finds, key=lambda find: find.case.size)
    by_degeneracy = [[find for find in by_size if find.case.degeneracy == level] for level in range(EMPTY + 1)]
    for level in by_degeneracy:
        chosen += _cover({find: find.features for find in level}, covered, math.inf)
    chosen += _cover({find: find.pairs for find in by_degeneracy[0] + by_degeneracy[1]}, covered, MAX_PAIR_CASES)
    chosen += _cover({find: find.pairs for find in by_degeneracy[EMPTY]}, covered, MAX_EMPTY_PAIR_CASES)
    unique = {(find.case.env, format_call(contract, find.case.args)): find for find in chosen}
    return list(unique.values())


def _cover(offers: dict[Find, Marks], covered: _Covered, limit: float) -> list[Find]:
    """Repeatedly takes the find whose offer adds most to `covered`, and adds all that it does there."""
    chosen: list[Find] = []
    useful = list(offers)
    while len(chosen) < limit:
        gains = {find: gain for find in useful if (gain := covered.gain(offers[find]))}
        if not gains:
            break
        chosen.append(max(gains, key=gains.__getitem__))
        covered.add(chosen[-1])
        useful = list(gains)
    return chosen
