"""Named definitions that are each checked once, when they are first needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from opspec.diagnostics import Fault, Finding, Report, Span, fault
from opspec.lang.check import syntax
from opspec.spec.check.usage import Usage

_Checked = TypeVar("_Checked")


class Definitions(Generic[_Checked]):
    """A project's ops, its kernels, or its functions. `noun` says which, for messages."""

    def __init__(self, noun: str, report: Report, usage: Usage) -> None:
        self.noun = noun
        self.report = report
        self._usage = usage
        self.places: dict[str, Callable[[], Span]] = {}  # worked out only for a finding
        self.own: list[str] = []  # the project's, as opposed to the standard library's
        self._checks: dict[str, Callable[[], _Checked]] = {}
        self._done: dict[str, _Checked | None] = {}  # None for a faulty one
        self._active: list[str] = []  # those being checked, each needed by the one before

    def add(self, name: str, place: Callable[[], Span], check: Callable[[], _Checked], *, standard: bool) -> None:
        """The project's definition of a name hides the standard library's."""
        if name not in self.places:
            self.places[name] = place
            self._checks[name] = check
            self._usage.define((self.noun, name))
            if not standard:
                self.own.append(name)
        elif not standard:
            self.report.append(duplicate(self.noun, name, place(), str(self.places[name]())))

    def get(self, name: str) -> _Checked | None:
        """None if there is no such name. Raises an empty `Fault` if its definition is faulty."""
        if name not in self._checks:
            return None
        self._usage.use((self.noun, name))
        if name in self._active:
            cycle = " -> ".join([*self._active[self._active.index(name) :], name])
            raise fault("cycle", f"rules cannot recurse: {cycle}", self.places[name](), "use a `for` loop")
        if name not in self._done:
            self._done[name] = None
            self._active.append(name)
            with self.report, self._usage.checking((self.noun, name)):
                self._done[name] = self._check(name)
            self._active.pop()
        found = self._done[name]
        if found is None:
            raise Fault
        return found

    def _check(self, name: str) -> _Checked:
        if len(self._active) > syntax.MAX_DEPTH:
            raise syntax.too_deep(self.places[name]())
        try:
            return self._checks[name]()
        except RecursionError:  # each definition is within the limits, but the chain of them is not
            raise syntax.too_deep(self.places[name]()) from None

    def sound(self, names: Iterable[str]) -> list[_Checked]:
        """Checks the definitions, and gives those that have no fault."""
        checked = []
        for name in names:
            with self.report:
                if (found := self.get(name)) is not None:
                    checked.append(found)
        return checked


def duplicate(noun: str, name: str, span: Span, first: str) -> Finding:
    """`first` is the place of the other definition."""
    message = f"the {noun} `{name}` is defined twice"
    return Finding(f"duplicate-{noun}", message, span, f"it is first defined at {first}")
