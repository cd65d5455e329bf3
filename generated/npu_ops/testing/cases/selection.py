"""Of the calls that a search has found, selects a few that between them do all that the many did."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from ...runtime.contracts.calls import format_call
from ...runtime.contracts.contract import Contract
from .case import EMPTY, Case

MAX_PAIR_CASES = 12  # kept only for a new pair of traits
MAX_EMPTY_PAIR_CASES = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Find:
    case: Case
    features: set[Hashable]  # each of these is kept in some case
    pairs: set[Hashable] = field(default_factory=set)  # these are kept as far as a few more cases allow
    required: bool


def select(contract: Contract, finds: Sequence[Find]) -> list[Case]:
    chosen = [find for find in finds if find.required]
    covered: set[Hashable] = set()
    for find in chosen:
        if find.case.degeneracy == 0:
            covered |= find.features | find.pairs

    by_size = sorted(finds, key=lambda find: find.case.size)
    by_degeneracy = [[find for find in by_size if find.case.degeneracy == level] for level in range(EMPTY + 1)]
    for level in by_degeneracy:
        chosen += _cover({find: find.features for find in level}, covered, math.inf)
    chosen += _cover({find: find.pairs for find in by_degeneracy[0] + by_degeneracy[1]}, covered, MAX_PAIR_CASES)
    chosen += _cover({find: find.pairs for find in by_degeneracy[EMPTY]}, covered, MAX_EMPTY_PAIR_CASES)
    unique = {(find.case.env, format_call(contract, find.case.args)): find.case for find in chosen}
    return list(unique.values())


def _cover(offers: dict[Find, set[Hashable]], covered: set[Hashable], limit: float) -> list[Find]:
    """Repeatedly takes the find whose offer adds most to `covered`, and adds all that it does there."""
    chosen: list[Find] = []
    gains = {find: offer - covered for find, offer in offers.items()}
    while any(gains.values()) and len(chosen) < limit:
        best = max(gains, key=lambda find: len(gains[find]))
        chosen.append(best)
        covered |= best.features | best.pairs
        taken = gains[best]
        gains = {find: gain - taken for find, gain in gains.items() if gain}
    return chosen
