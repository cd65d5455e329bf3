"""Holds the differences that were found to those that the spec declares, and reports the rest."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from ....runtime.contracts.calls import samples
from ....runtime.contracts.contract import Difference
from ....runtime.contracts.errors import DomainError
from ....runtime.contracts.kinds import ANY_DIFFERENCE, OURS_RAISES_WITH, Route
from ...cases.case import Case
from ...cases.picks import DRAW_ERRORS
from ..common.form import FormUnderTest
from ..results import Problem, ProblemKind, Result
from .differences import ONLY_OURS_RAISES, FoundDifference


class Declarations:
    def __init__(
        self,
        form: FormUnderTest,
        result: Result,
        *,
        routes: set[Route | None],
        hidden: frozenset[str],
        of_library: bool,
    ) -> None:
        """`routes` are those of this environment's valid calls. `hidden` are kernels that only the vendor looks for.

        `of_library` says that the other op is a team's own, and so is not called the vendor's.
        """
        self._of_library = of_library
        self._form = form
        self._result = result
        self._routes = routes
        self._hidden = hidden
        self._entries = form.contract.differences
        result.declared = {_label(entry, name): False for entry in self._entries for name in entry.what}

    def judge_schema(self, found: Iterable[FoundDifference]) -> None:
        for difference in found:
            entries = [entry for entry in self._entries if difference.name in entry.what]
            self._note_occurrence(entries, difference)
            if not entries:
                self._report(difference, route="", call="")

    def judge(self, case: Case, found: list[FoundDifference]) -> bool:
        """Whether the spec declares every one of the differences."""
        self.note(case, found)
        undeclared = self.undeclared(case, found)
        for difference in undeclared:
            route = " or ".join(sorted(filter(None, self._possible_routes(case))))
            self._report(difference, route, self._show(case))
        return not undeclared

    def note(self, case: Case, found: Iterable[FoundDifference]) -> None:
        """Notes which of the spec's entries the call has shown."""
        for difference in found:
            self._note_occurrence(self.covering(case, difference), difference)

    def leaves_out(self, case: Case, error: str) -> bool:
        """Whether the spec declares that the other op is not to be compared where ours raises this error."""
        names = [name for entry in self._entries for name in entry.what if name.startswith(OURS_RAISES_WITH)]
        found = [FoundDifference(name, error, "") for name in names if name.removeprefix(OURS_RAISES_WITH) in error]
        found = [difference for difference in found if self.covering(case, difference)]
        self.note(case, found)
        return bool(found)

    def covering(self, case: Case, difference: FoundDifference) -> list[Difference]:
        """The spec's entries that declare the difference for this call."""
        entries = [entry for entry in self._entries if _name_in(entry, difference) and _applies(entry, case)]
        return [entry for entry in entries if entry.route is None or entry.route in self._possible_routes(case)]

    def undeclared(self, case: Case, found: list[FoundDifference]) -> list[FoundDifference]:
        supports = self._form.contract.supports
        if supports is not None and _holds(lambda *args: not supports(*args), case):
            found = [difference for difference in found if difference.name != ONLY_OURS_RAISES]
        return [difference for difference in found if not self.covering(case, difference)]

    def _possible_routes(self, case: Case) -> set[Route | None]:
        """A call that the contract refuses has no route, so it may take any that a valid one takes here."""
        if case.valid:
            return {self._form.plan(case).route}
        return self._routes or set(Route)

    def _note_occurrence(self, entries: list[Difference], difference: FoundDifference) -> None:
        for entry in entries:
            self._result.declared[_label(entry, _name_in(entry, difference))] = True

    def _report(self, difference: FoundDifference, route: str, call: str) -> None:
        name = _of_theirs(difference.name) if self._of_library else difference.name
        key = f"{name} on {route}"
        if any(problem.key == key for problem in self._result.failures):
            return
        message = f"{self._form.name}: `{name}`"
        if route:
            message += f" on the {route} route"
        message += f"\n  ours: {difference.ours}"
        if difference.vendor:
            message += f"\n  {'theirs' if self._of_library else 'vendor'}: {difference.vendor}"
        remedy = f"fix the spec, or list `{name}` under `differences` with the reason"
        self._result.failures.append(
            Problem(ProblemKind.DIFFERENCE, message + call, help=remedy, key=key, difference=name)
        )

    def _show(self, case: Case) -> str:
        whose = "their" if self._of_library else "the vendor's"
        notes = [f"without {kernel}, which {whose} op looks for" for kernel in sorted(self._hidden)]
        for declared, arg in zip(self._form.contract.inputs, case.args, strict=True):
            unwritable = {tensor.format for tensor in samples([arg])} - {"ND", "NZ"}  # A call's text shows these two.
            notes += [f"{declared.name} has the format {name}" for name in unwritable]
            if any(tensor.is_number for tensor in samples([arg])):
                notes.append(f"{declared.name} is a Python number")
        if isinstance(self._form.plan(case).error, DomainError):
            notes.append("the call is outside the spec's domain")
        return self._form.show(case) + "".join(f"\n  note: {note}" for note in notes)


def _of_theirs(name: str) -> str:
    """The name that a difference from a team's library is printed under. A spec may declare it by either."""
    return re.sub(r"\bvendor (raises|crashes)$", r"theirs \1", name)


def _label(entry: Difference, name: str) -> str:
    where = f" on {entry.route}" if entry.route else ""
    return f"`{name}`{where} ({' '.join(entry.reason.split())})"


def _name_in(entry: Difference, difference: FoundDifference) -> str:
    """The name by which the entry lists the difference, or nothing."""
    names = [difference.name, _of_theirs(difference.name), ANY_DIFFERENCE, difference.cause]
    if difference.name.startswith("backward "):
        names.append(f"backward {ANY_DIFFERENCE}")
    return next((name for name in names if name in entry.what), "")


def _applies(entry: Difference, case: Case) -> bool:
    """Where `when` itself has no value, as for shapes that do not broadcast, ours raises for the same cause."""
    try:
        return entry.when is None or entry.when(case.env, *case.args)
    except DRAW_ERRORS:
        return not case.valid and (ONLY_OURS_RAISES in entry.what or ANY_DIFFERENCE in entry.what)


def _holds(rule: Callable[..., bool] | None, case: Case) -> bool:
    try:
        return rule is None or rule(case.env, *case.args)
    except DRAW_ERRORS:
        return False
