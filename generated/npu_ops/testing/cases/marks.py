"""Sets of the things that calls do, as the bits of an int. A search joins and compares very many such sets."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator
from typing import TypeAlias

Bits: TypeAlias = int


class Numbering:
    """Gives each mark, which is anything hashable, a bit of its own."""

    def __init__(self) -> None:
        self._places: dict[Hashable, int] = {}
        self.bits = functools.lru_cache(maxsize=4096)(self._bits)

    def _bits(self, *marks: Hashable) -> Bits:
        bits = 0
        for mark in marks:
            bits |= 1 << self._places.setdefault(mark, len(self._places))
        return bits

    def marks(self, bits: Bits) -> frozenset[Hashable]:
        in_order = list(self._places)
        return frozenset(in_order[place] for place in _places_of(bits))


@functools.lru_cache(maxsize=4096)
def pairs_among(bits: Bits) -> Bits:
    """A bit for each pair of the set's members. Each member has a run of them, with one for every earlier place."""
    pairs = 0
    for place in _places_of(bits):
        earlier = bits & ((1 << place) - 1)
        pairs |= earlier << (place * (place - 1) // 2)
    return pairs


def _places_of(bits: Bits) -> Iterator[int]:
    while bits:
        place = bits.bit_length() - 1
        yield place
        bits ^= 1 << place
