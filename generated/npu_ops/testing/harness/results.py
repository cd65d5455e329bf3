"""The tiers, and what testing one form found. This module imports neither torch nor the ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto

from ...runtime.backports import StrEnum
from .vendor_bugs import VendorBug

# Marks a block that may kill the process. A runner that then starts again raises `ChildProcessError` in its place.
Watch = Callable[[str], AbstractContextManager[object]]


# Why values were not compared.
NO_REFERENCE = "no reference"
NO_ORACLE = "no oracle"
NO_MODEL = "a kernel has no model"

# What could not be judged of some cases.
RANDOM_VALUES = "random values checked against their seed only"
PLAN_STOPS = "some launches are not predicted, as steps branch on computed values"
WAITS = "it waits for the device, so no graph can hold it"
HAND_WRITTEN = "its code is hand-written"
LEFT_OUT = "the spec leaves some values out of the comparison"


class Tier(StrEnum):
    CPU = "cpu"
    DEVICE = "device"
    COMPILE = "compile"
    VERIFY = "verify"


class Outcome(Enum):
    """What one case showed."""

    FAILED = auto()
    NOT_JUDGED = auto()  # the harness could not do its own part
    NOT_RUN = auto()  # the call can show nothing in this environment
    PLANNED = auto()  # the contract alone was checked
    RAISED = auto()  # as the contract predicts
    SHAPES_ONLY = auto()
    MATCHED_ORACLE = auto()
    MATCHED_VALUES = auto()  # the device's, against the reference's
    MATCHED_MODELS = auto()  # the device's, against those of the steps on the kernels' models
    MATCHED_GRADIENTS = auto()
    NO_BACKWARD = auto()  # there was no gradient to compare
    BACKWARD_REFUSED = auto()
    PASSED_OPCHECK = auto()
    REPEATED = auto()  # it draws random numbers, and only how they follow the seed was checked
    AUTOCAST = auto()  # it was cast as the policy says
    COMPILED = auto()
    RESIZED = auto()  # one compiled graph also served another size
    REPLAYED = auto()  # a captured graph gave the right values
    VENDOR_CODE = auto()  # the route is hand-written

    # These are of `verify` alone.
    DIFFERS = auto()  # in a way that the spec does not declare
    DECLARED = auto()  # differs as the spec declares, and is no valid call with launches on both sides
    BOTH_RAISE = auto()
    OUTSIDE = auto()  # the spec promises nothing about the call
    NO_LAUNCH = auto()
    LAUNCHED = auto()  # both sides made the same launches
    LAUNCHED_DECLARED = auto()  # both sides made launches, which differ as the spec declares
    SAME_BACKWARD = auto()


class ProblemKind(StrEnum):
    """The name under which a problem is reported."""

    AUTOCAST = "autocast"
    CAPTURE = "capture"
    COMPILE = "compile"
    CRASH = "crash"
    DEFAULT = "default"
    DIFFERENCE = "difference"
    DROPPED_GRADIENT = "dropped-gradient"
    ERROR = "error"
    FAKE = "fake"
    GRADIENT = "gradient"
    LAUNCH = "launch"
    MEMORY = "memory"
    NEVER_RUNS = "never-runs"
    NO_CASE = "no-case"
    NO_GRADIENTS = "no-gradients"
    NO_INPUT_GRADIENT = "no-input-gradient"
    NO_VALUES = "no-values"
    NOT_CAPTURABLE = "not-capturable"
    NOT_COMPILED = "not-compiled"
    NOT_JUDGED = "not-judged"
    OPCHECK = "opcheck"
    ORACLE = "oracle"
    OUTPUT = "output"
    OUTPUT_DTYPE = "output-dtype"
    RAISES = "raises"
    RANDOM = "random"
    RECOMPILE = "recompile"
    REFERENCE = "reference"
    REFUSED = "refused"
    ROUTE = "route"
    SECOND_DERIVATIVE = "second-derivative"
    SPEC = "spec"
    STEP = "step"
    TOO_STRICT = "too-strict"
    UNLIKE_ATEN = "unlike-aten"
    UNREACHED = "unreached"
    VALUES = "values"


class Failure(Exception):
    """One call does not do what it should."""

    def __init__(self, rule: ProblemKind, message: str) -> None:
        super().__init__(message)
        self.rule = rule


class SetUpError(BaseException):
    """The harness could not do its own part of a case, which says nothing about the op.

    It is no `Exception`, so that code which judges what an op raises cannot mistake it for that.
    """


@contextmanager
def setting_up(what: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise SetUpError(f"the harness could not {what}: {cause}") from None


@dataclass(frozen=True)
class Problem:
    rule: ProblemKind
    message: str
    help: str = ""
    key: str = ""  # problems of a form with the same rule and key have one cause, and only the first is shown
    difference: str = ""  # the name of the difference from the vendor's op, if it is one


@dataclass
class Result:
    """What one tier found for one form, in one environment or in all."""

    op: str
    form: str
    family: str = ""
    counts: Counter[Outcome] = field(default_factory=Counter)
    failures: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    skipped: str = ""  # why nothing was run
    lacks_vendor_op: bool = False  # whether it was skipped because `verify` has nothing to compare it with
    limit: str = ""  # why values were not compared
    unmodelled: set[str] = field(default_factory=set)  # the kernels that a limit of `NO_MODEL` speaks of
    obstacles: Counter[str] = field(default_factory=Counter)  # why cases have no values on the kernels' models
    has_crashed: bool = False  # in an open domain, one of ATen's CPU kernels has killed the process
    is_open: bool = False  # the spec leaves its domain to its kernels
    refusal: str = ""  # why no valid call runs in this environment
    compared: dict[str, bool] = field(default_factory=dict)  # what should have its values compared, and whether it did
    caveats: set[str] = field(default_factory=set)  # what could not be judged of some cases
    varied: dict[str, bool] = field(default_factory=dict)  # whether each of these ever changed a random result
    sizes: dict[str, bool] = field(default_factory=dict)  # whether one compiled graph served another value of each
    declared: dict[str, bool] = field(default_factory=dict)  # the spec's differences, and whether each occurred
    branches: dict[str, bool] = field(default_factory=dict)  # those of the steps, and whether a compared call took each
    probed: set[str] = field(default_factory=set)  # aclnn kernels that the vendor's op looked for
    launched: set[str] = field(default_factory=set)  # kernels that ours launched, or the vendor's on the spec's cases
    lacking: set[str] = field(default_factory=set)  # functions that a team's op called, and its library does not have
    bugs: list[VendorBug] = field(default_factory=list)
    used_kernels: set[str] = field(default_factory=set)  # those whose declarations or models the simulator consulted
    is_remembered: bool = False  # It is from an earlier run.

    def has_any(self, *outcomes: Outcome) -> bool:
        return any(self.counts[outcome] for outcome in outcomes)

    def add_gap(self, problem: Problem) -> None:
        """Something is untested for want of a valid call. In an open domain, the spec has promised none."""
        (self.warnings if self.is_open else self.failures).append(problem)

    def note_compared(self, subjects: dict[str, bool]) -> None:
        for subject, done in subjects.items():
            self.compared[subject] = self.compared.get(subject, False) or done

    def note_varied(self, change: str, has_varied: bool) -> None:
        self.varied[change] = self.varied.get(change, False) or has_varied

    @property
    def uncompared(self) -> list[str]:
        return [subject for subject, done in self.compared.items() if not done]


def no_values(form: str, subjects: list[str], obstacles: Counter[str] | None = None) -> Problem:
    if obstacles:
        ((commonest, _),) = obstacles.most_common(1)
        message = f"{form}: no case compared the values of {'; '.join(subjects)}. Most often, {commonest}"
        return Problem(ProblemKind.NO_VALUES, message, "add a call that the kernels take to `examples`")
    return Problem(
        ProblemKind.NO_VALUES,
        f"{form}: no case compared the values of {'; '.join(subjects)}",
        "in each case they were absent, NaN, infinite or within the spec's `tolerance` of zero; "
        "give the inputs `min` and `max`, or add a call with elements to `examples`",
    )


def unvaried(results: Sequence[Result]) -> list[Problem]:
    """What changed no random result in any of one form's cases."""
    changes = dict.fromkeys(change for result in results for change in result.varied)
    return [
        Problem(
            ProblemKind.RANDOM,
            f"{results[0].form}: it draws random numbers, but in every case {change} gives the same result",
            "pass on both the seed and the offset, and draw only where the result depends on it",
            change,
        )
        for change in changes
        if not any(result.varied.get(change) for result in results)
    ]
