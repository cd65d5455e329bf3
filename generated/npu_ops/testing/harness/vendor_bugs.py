"""What `verify` finds wrong with the vendor's own op. Like `results`, this imports neither torch nor the ops."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..cases.case import Case


class BugKind(IntEnum):
    """The most serious first."""

    CRASH = auto()
    MISFIT = auto()  # of a launch, to CANN's prototype
    REFUSED = auto()  # by a kernel that takes our launch for the same call
    META_DIFFERS = auto()
    META_RAISES = auto()
    META_MISSING = auto()
    NULL = auto()

    @property
    def is_of_meta(self) -> bool:
        return self in (BugKind.META_DIFFERS, BugKind.META_RAISES, BugKind.META_MISSING)


class Validity(IntEnum):
    """Whether the op is meant to take a call."""

    VALID = auto()
    UNKNOWN = auto()
    INVALID = auto()


@dataclass(frozen=True)
class Symptom:
    kind: BugKind
    summary: str  # A form's symptoms with one summary are taken for one bug.
    facts: tuple[tuple[str, str], ...] = ()  # each is our own words, and then a text to show as it is
    output: str = ""  # the one that is wrong


@dataclass(frozen=True, kw_only=True)
class VendorBug:
    """A symptom, and a call that shows it."""

    symptom: Symptom
    validity: Validity
    call: str  # as `examples` takes it
    where: str  # the SoC, and what is unusual about the environment
    script: str  # the call, in Python
    cost: tuple[int, ...]  # lower for a call that is easier to repeat and to read
    recurs: bool | None = None  # whether it shows again in a call on its own; None until that is tried
    case: Case | None = None  # only in the worker that found it

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower for a better example of the bug."""
        return self.recurs is False, self.validity, *self.cost


def best_of_each(bugs: Iterable[VendorBug]) -> list[VendorBug]:
    """The best example of each of one form's bugs."""
    best: dict[str, VendorBug] = {}
    for bug in sorted(bugs, key=lambda bug: bug.rank):
        best.setdefault(bug.symptom.summary, bug)
    return list(best.values())
