"""Runs a skeleton as often as it takes to give each open question both answers.

That is far fewer runs than there are paths, and it misses no statement: where paths meet, a variable that they
disagree on becomes unknown, so what follows does not depend on the way there.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple, TypeVar

from opspec.analysis.skeleton import SkeletonPrinter, bound_names
from opspec.lang import ir
from opspec.lang.records import record
from opspec.runtime.contracts.errors import CheckError


@record
class Unknown:
    """A value that depends on the call."""

    rest: ir.Expr | None = None  # what is left of a condition, if a part of it is known


UNKNOWN = Unknown()
Value = bool | int | float | complex | str | tuple["Value", ...] | Unknown | None
Scope = Mapping[str, Value]  # a variable that is not there is unknown
Evaluate = Callable[[ir.Expr, Scope], Value]
Ending = TypeVar("Ending")
Node = TypeVar("Node")

START = -1


class SiteExit(NamedTuple):
    """A way to leave a site."""

    site: int
    answer: bool | None = None  # where the site asked an open question


class Exploration(Generic[Ending]):
    """All that the runs of one skeleton have reached."""

    def __init__(self, printer: SkeletonPrinter, evaluate: Evaluate, *, falls_back: bool = False) -> None:
        self.sites = printer.sites
        self.merged = printer.merged
        self.evaluate = evaluate
        self.falls_back = falls_back  # the answer to `also_when`, if that is open
        self.fallback_rule: ir.Expr | None = None  # what is left of `also_when`, if it is open
        self.ways_in: dict[int, set[SiteExit]] = {}
        self.open: dict[int, Unknown] = {}  # the tests of `if` and `require` that can go either way
        self.endings: dict[int, Ending] = {}  # by the last site of a run
        self.taken: set[SiteExit] = set()
        self.pending: dict[SiteExit, list[bool]] = {}  # the answers that lead to an edge not yet taken
        self.joined: dict[int, dict[str, Value]] = {}  # the variables' values where paths meet
        self.has_widened = True

    def run(self, once: Callable[[Walk], Ending], scope: Scope) -> None:
        # What was reached while a variable still passed for known is reached again without it.
        while self.has_widened:
            self.has_widened = False
            for reached in (self.ways_in, self.open, self.endings, self.taken):
                reached.clear()
            self.pending[SiteExit(START)] = []
            while self.pending:
                # The earliest question first, so that one run can give the later ones their other answers too.
                script = self.pending.pop(next(iter(self.pending)))
                walk = Walk(self, script, scope)
                ending = once(walk)
                self.endings[walk.last.site] = ending


class Walk:
    """One run of a skeleton. It gives the scripted answers, and after them those that no run has given yet."""

    def __init__(self, exploration: Exploration[Ending], script: list[bool], scope: Scope) -> None:
        self._exploration = exploration
        self._script = script
        self._answers: list[bool] = []
        self._scope = dict(scope)
        self.last = SiteExit(START)
        self.result: Value = None

    def reach(self, site: int) -> ir.Statement:
        self._exploration.ways_in.setdefault(site, set()).add(self.last)
        self.last = SiteExit(site)
        return self._exploration.sites[site]

    def _reach(self, site: int, kind: type[Node]) -> Node:
        node = self.reach(site)
        assert isinstance(node, kind)
        return node

    def _value(self, rule: ir.Expr) -> Value:
        return self._exploration.evaluate(rule, self._scope)

    def _ask(self, site: int) -> bool:
        taken, pending = self._exploration.taken, self._exploration.pending
        if len(self._answers) < len(self._script):
            answer = self._script[len(self._answers)]
        else:
            answer = SiteExit(site, True) not in taken
            other = SiteExit(site, not answer)
            if other not in taken:
                pending.setdefault(other, [*self._answers, not answer])
        self._answers.append(answer)
        self.last = SiteExit(site, answer)
        taken.add(self.last)
        pending.pop(self.last, None)
        return answer

    def assign(self, site: int) -> None:
        node = self._reach(site, ir.Assign)
        value = self._value(node.value)
        self._scope[node.name] = UNKNOWN if isinstance(value, Unknown) else value

    def forget(self, site: int) -> None:
        for name in bound_names([self._exploration.sites[site]]):
            self._scope.pop(name, None)

    def require(self, site: int) -> None:
        """Goes on if the test can hold. A call that fails it ends here, so that answer needs no run."""
        holds = self._value(self._reach(site, ir.Require).test)
        if isinstance(holds, Unknown):
            self._exploration.open[site] = holds
        elif not holds:
            raise CheckError("the test cannot hold")

    def branch(self, site: int) -> bool:
        holds = self._value(self._reach(site, ir.If).test)
        if isinstance(holds, Unknown):
            self._exploration.open[site] = holds
            return self._ask(site)
        return bool(holds)

    def falls_back(self, site: int) -> bool:
        test = self._reach(site, ir.If).test
        holds = self._value(test)
        if isinstance(holds, Unknown):
            self._exploration.fallback_rule = holds.rest or test
            return self._exploration.falls_back
        return bool(holds)

    def turns(self, site: int) -> range:
        """One turn stands for any number, since the variables are merged before the loop as they are after it."""
        node = self._reach(site, ir.For)
        items = self._value(node.source)
        self.merge(site)
        self._scope.pop(node.name, None)
        has_items = self._ask(site) if isinstance(items, Unknown) else bool(items)
        return range(1 if has_items else 0)

    def merge(self, site: int) -> None:
        joined = self._exploration.joined.setdefault(site, {})
        for name in self._exploration.merged[site]:
            value = self._scope.get(name, UNKNOWN)
            before = joined.setdefault(name, value)
            if before is not UNKNOWN and before != value:
                joined[name] = UNKNOWN
                self._exploration.has_widened = True
            self._scope[name] = joined[name]

    def give(self, site: int) -> None:
        value = self._reach(site, ir.Return).value
        self.result = None if value is None else self._value(value)

    def finish(self, site: int) -> None:
        self.reach(site)
