"""What testing one overload found. This module imports neither torch nor the ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

# Marks a block that may kill the process. A runner that then starts again raises `ChildProcessError` in its place.
Watch = Callable[[str], AbstractContextManager[object]]


class Failure(Exception):
    """One call does not do what it should."""

    def __init__(self, rule: str, message: str) -> None:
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


class Problem(NamedTuple):
    rule: str
    message: str
    help: str = ""
    key: str = ""  # problems of an overload with the same rule and key have one cause, and only the first is shown


@dataclass
class Result:
    op: str
    form: str
    family: str = ""
    counts: Counter[str] = field(default_factory=Counter)  # cases, by what they showed
    failures: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    skipped: str = ""  # why nothing was run
    limit: str = ""  # why values were not compared
    refusal: str = ""  # why no valid call runs in this environment
    compared: dict[str, bool] = field(default_factory=dict)  # what should have its values compared, and whether it did
    sizes: dict[str, bool] = field(default_factory=dict)  # whether one compiled graph served another value of each
    declared: dict[str, bool] = field(default_factory=dict)  # the spec's differences, and whether each occurred
    probed: set[str] = field(default_factory=set)  # aclnn kernels that the vendor's op looked for
    launched: set[str] = field(default_factory=set)  # kernels that ours launched, or the vendor's on the spec's cases
    meta: dict[str, str] = field(default_factory=dict)  # each fault of the vendor's meta, with a call that shows it

    def note_compared(self, subjects: dict[str, bool]) -> None:
        for subject, done in subjects.items():
            self.compared[subject] = self.compared.get(subject, False) or done

    @property
    def uncompared(self) -> list[str]:
        return [subject for subject, done in self.compared.items() if not done]


def no_values(form: str, subjects: list[str]) -> Problem:
    return Problem(
        "no-values",
        f"{form}: no case compared the values of {'; '.join(subjects)}",
        "in each case they were absent, NaN, infinite or within the spec's `tolerance` of zero; "
        "give the inputs `min` and `max`, or add a call with elements to `examples`",
    )
