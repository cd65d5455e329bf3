"""What the tiers of one `opspec test` have found."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from opspec.errors import Unavailable
from opspec.testing.harness.results import Result, Tier
from opspec.testing.runner.job import Place

_PLACE_NAMES = {Place.CPU: "the CPU", Place.SIM: "the simulator", Place.NPU: "the NPU"}


@dataclass(frozen=True)
class TierRun:
    tier: Tier
    place: Place
    results: list[Result]
    is_sanitized: bool = False

    @property
    def where(self) -> str:
        name = place_name(self.place)
        return f"{name} under AddressSanitizer" if self.is_sanitized else name


@dataclass
class Runs:
    tiers: list[TierRun] = field(default_factory=list)
    verdicts: list[Result] = field(default_factory=list)  # what only several results together show
    unavailable: Unavailable | None = None  # why nothing ran on the device

    def results(self, tiers: Collection[Tier] = tuple(Tier)) -> list[Result]:
        return [result for run in self.tiers if run.tier in tiers for result in run.results]


def place_name(place: Place) -> str:
    return _PLACE_NAMES[place]
