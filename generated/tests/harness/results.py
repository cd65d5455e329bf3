"""What testing one overload found. This module imports neither torch nor the ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

# Marks a block that may kill the process. A runner that then starts again raises `ChildProcessError` in its place.
Watch = Callable[[str], AbstractContextManager[object]]


class Failure(Exception):
    """One call does not do what it should."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule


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
    routes: dict[str, bool] = field(default_factory=dict)  # those whose values can be compared, and whether any were
    declared: dict[str, bool] = field(default_factory=dict)  # the spec's differences, and whether each occurred
    meta: dict[str, str] = field(default_factory=dict)  # each fault of the vendor's meta, with a call that shows it
