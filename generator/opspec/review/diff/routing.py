"""Changes to where a form's calls go on each SoC."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

from opspec.analysis.soc_groups import common_groups, soc_names
from opspec.analysis.table import CallEnd, Condition, table_on, targets_text, working_targets
from opspec.emit.docs.routes import branches
from opspec.review.diff.changes import ACCEPTED, LAUNCHES, REFUSED, Change, Evidence, Impact, RuleErrors, Subject
from opspec.review.diff.pairs import Pair, Side
from opspec.runtime.contracts.errors import KernelError, RouteError
from opspec.target.socs import Soc


def compare_routing(pair: Pair) -> Iterator[Change]:
    """One change for all the SoCs on which the same thing happened."""
    socs_by_change: dict[Change, list[Soc]] = {}
    for group in common_groups(pair.old.routing, pair.new.routing):
        if change := _change_on(pair, group[0]):
            socs_by_change.setdefault(change, []).extend(group)
    for change, where in socs_by_change.items():
        assert change.evidence is not None
        socs = tuple(sorted(where))
        message = f"{change.message} on {soc_names(socs)}"
        yield replace(change, message=message, evidence=replace(change.evidence, socs=socs))


def _change_on(pair: Pair, soc: Soc) -> Change | None:
    # A change of versions is compared by itself, so these are the routes on a torch that has the op.
    was = targets_text(working_targets(table_on(pair.old.routing, soc).usual))
    now = targets_text(working_targets(table_on(pair.new.routing, soc).usual))
    if was != now and now == CallEnd.ERROR:
        return Change(
            Impact.BREAKING, Subject.SOC, "it no longer runs", was=was, now=now, evidence=Evidence((REFUSED,))
        )
    if was != now and was == CallEnd.ERROR:
        return Change(Impact.COMPATIBLE, Subject.SOC, "it now runs", was=was, now=now, evidence=Evidence((ACCEPTED,)))
    old, new = _decisions(pair.old, soc), _decisions(pair.new, soc)
    if old.keys() == new.keys():
        return None
    errors = RuleErrors(RouteError), RuleErrors(KernelError)
    return Change(
        Impact.BEHAVIOURAL,
        Subject.ROUTE,
        "the routes changed",
        was="\n".join(text for key, text in old.items() if key not in new),
        now="\n".join(text for key, text in new.items() if key not in old),
        evidence=Evidence((REFUSED, LAUNCHES, ACCEPTED), errors, decides=True),
    )


def _decisions(side: Side, soc: Soc) -> dict[Hashable, str]:
    """The SoC's routes without their launches and its checks, which are compared by themselves."""
    found: dict[Hashable, str] = {}
    taken = tuple(
        route
        for route in table_on(side.routing, soc).rows
        if not (isinstance(route.when, Condition) and route.target is CallEnd.ERROR and not route.steps)
    )
    for route, branch in zip(taken, branches(taken), strict=True):
        when = route.when
        key = (side.scope.expr(when.rule), when.outcome) if isinstance(when, Condition) else when
        found[key, route.target] = f"{''.join(branch.when)}: {route.target}"
    return found
