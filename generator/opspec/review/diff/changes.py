"""A change to a contract, and what a call that shows it must look like."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from enum import Enum, auto

from opspec.diagnostics import Span
from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.errors import ContractError, DomainError, InputAspect
from opspec.runtime.contracts.kinds import Route
from opspec.target.socs import Soc

_MAX_LINES = 12  # of code, on each side of a change


class Impact(StrEnum):
    """What a change means for callers, the gravest first."""

    BREAKING = "breaking"
    BEHAVIOURAL = "behavioural"
    COMPATIBLE = "compatible"

    @property
    def rank(self) -> int:
        return list(Impact).index(self)


def breaking_if(condition: bool) -> Impact:
    return Impact.BREAKING if condition else Impact.COMPATIBLE


def now_or_no_longer(holds_now: bool) -> str:
    return "now" if holds_now else "no longer"


class Subject(StrEnum):
    """The part of the contract that changed."""

    OP = "op"
    INPUT = "input"
    ORDER = "order"
    DEFAULT = "default"
    DTYPE = "dtype"
    SHAPE = "shape"
    OUTPUT = "output"
    CHECK = "check"
    SOC = "soc"
    ROUTE = "route"
    STEPS = "steps"
    EXTERNAL = "external"
    KERNEL = "kernel"
    REFERENCE = "reference"
    GRADIENT = "gradient"
    TESTS = "tests"


class EffectKind(Enum):
    """A way in which the two contracts answer one call differently."""

    REFUSED = auto()  # it worked, and now raises
    ACCEPTED = auto()  # it raised, and now works
    LAUNCHES = auto()
    WORDS = auto()  # of an error or a warning
    SHAPE = auto()  # this one and the rest are of one output
    DTYPE = auto()
    STRIDES = auto()
    BOUND = auto()  # of a size that depends on values
    NUMBER = auto()
    PRESENCE = auto()
    NO_LONGER_WRITTEN = auto()
    NOW_WRITTEN = auto()


@dataclass(frozen=True)
class CallEffect:
    kind: EffectKind
    output: str | None = None  # by its new name

    @property
    def impact(self) -> Impact:
        if self.kind in (EffectKind.ACCEPTED, EffectKind.WORDS, EffectKind.NOW_WRITTEN):
            return Impact.COMPATIBLE
        if self.kind in (EffectKind.LAUNCHES, EffectKind.BOUND, EffectKind.NUMBER):
            return Impact.BEHAVIOURAL
        return Impact.BREAKING


REFUSED = CallEffect(EffectKind.REFUSED)
ACCEPTED = CallEffect(EffectKind.ACCEPTED)
LAUNCHES = CallEffect(EffectKind.LAUNCHES)
WORDS = CallEffect(EffectKind.WORDS)


@dataclass(frozen=True)
class RuleErrors:
    """The errors that one rule raises. Rules of a kind are told apart by the spec's own text, which errors quote."""

    kind: type[ContractError]
    quoted: str = ""

    def include(self, error: ContractError) -> bool:
        return isinstance(error, self.kind) and self.quoted in str(error)


@dataclass(frozen=True)
class InputErrors:
    """The errors that hold one input to its domain."""

    name: str
    aspect: InputAspect

    def include(self, error: ContractError) -> bool:
        return isinstance(error, DomainError) and error.subject == (self.name, self.aspect)


Errors = RuleErrors | InputErrors


@dataclass(frozen=True)
class Evidence:
    """What a call must do to be an example of a change."""

    effects: tuple[CallEffect, ...]  # any of these, the gravest first
    errors: tuple[Errors, ...] = ()  # those that are this change's doing
    decides: bool = False  # the example settles the impact; the change's own holds only if there is none
    socs: tuple[Soc, ...] = ()  # where it must run, if not anywhere
    route: Route | None = None  # the backend that it must reach


@dataclass(frozen=True)
class Example:
    call: str
    on: str
    before: str
    after: str


@dataclass(frozen=True)
class Change:
    impact: Impact
    subject: Subject
    message: str  # code stands between backticks
    span: Span | None = None
    was: str = ""
    now: str = ""
    evidence: Evidence | None = None  # None if no call can show it
    example: Example | None = None


def differing_lines(old: str, new: str) -> tuple[str, str]:
    """The lines that each text has and the other lacks."""
    old_lines = [line.strip() for line in old.splitlines()]
    new_lines = [line.strip() for line in new.splitlines()]
    removed: list[str] = []
    added: list[str] = []
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        None, old_lines, new_lines
    ).get_opcodes():
        if tag != "equal":
            removed += old_lines[old_start:old_end]
            added += new_lines[new_start:new_end]
    return _abridged(removed), _abridged(added)


def _abridged(lines: list[str]) -> str:
    return "\n".join([*lines[:_MAX_LINES], "..."] if len(lines) > _MAX_LINES else lines)
