"""A form's routes, in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from opspec.analysis.soc_groups import soc_names
from opspec.analysis.table import CallEnd, Condition, RouteRow, Routing, Step
from opspec.emit.docs.tables import Line, Mono, Row, TextTable, words
from opspec.lang.check.conversions import negation
from opspec.lang.unparse.expressions import conjunction_text
from opspec.spec.model.op import Overload


class RouteBranch(NamedTuple):
    when: Line
    target: str
    details: list[Line]  # the launches, or why the call fails
    is_unknown: bool  # no source says that its kernels run on these SoCs


class RouteMap(NamedTuple):
    """For each set of SoCs, its routes in the order that they are tried."""

    title: str
    groups: dict[str, list[RouteBranch]]

    def table(self) -> TextTable:
        rows: list[Row] = []
        for socs, group in self.groups.items():
            for position, branch in enumerate(group):
                first_detail, *more = branch.details
                rows.append((words(socs if position == 0 else ""), branch.when, words(branch.target), first_detail))
                rows += [((), (), (), detail) for detail in more]
        return TextTable(self.title, ("SoC", "When", "Route", "Launches, or the cause"), rows)


def route_maps(overload: Overload, routings: Mapping[str, Routing]) -> list[RouteMap]:
    """Forms that follow one another and have the same routes share a map."""
    maps: list[RouteMap] = []
    for form in overload.forms:
        groups = _groups(routings[form.name])
        if maps and maps[-1].groups == groups:
            maps[-1] = RouteMap(f"{maps[-1].title}, {form.name}", groups)
        else:
            maps.append(RouteMap(f"Routes of {form.name}", groups))
    return [RouteMap("Routes", maps[0].groups)] if len(maps) == 1 else maps


def _groups(routing: Routing) -> dict[str, list[RouteBranch]]:
    """The releases of torch that lack the op come first, and once, as they are the same on every SoC."""
    groups = {}
    for socs, table in routing.items():
        if table.other_versions:
            groups["Every SoC"] = branches((table.other_versions,))
        groups[soc_names(socs)] = branches(table.rows)
    return groups


def branches(rows: tuple[RouteRow, ...]) -> list[RouteBranch]:
    found = []
    for row in rows:
        if isinstance(row.when, Condition):
            when: str = Mono(_condition_text(row.when))
        else:
            when = row.when or ("otherwise" if len(rows) > 1 else "always")
        is_unknown = bool(row.support) and all(support.is_unknown for support in row.support)
        found.append(RouteBranch((when,), row.target, _details(row), is_unknown))
    return found


def _details(row: RouteRow) -> list[Line]:
    if row.steps is None:
        return [words("hand-written, so its kernels are not known")]
    details = [_step(step) for step in row.steps]
    if row.target is CallEnd.ERROR:
        return details or [words("the spec refuses it" if row.span else "no kernel takes it")]
    if all(step.refusal for step in row.steps):
        details.append(words("no launch"))
    return details


def _step(step: Step) -> Line:
    when: Line = (" if ", Mono(_condition_text(*step.when))) if step.when else ()
    if step.is_unconfirmed:
        when += (" (not known to run here)",)
    if step.refusal is None:
        return (Mono(step.name), *when)
    if step.name:
        return (Mono(step.name), " fails", *when, f": {step.refusal.words}")
    return ("error", *when, f": {step.refusal.words}") if when else words(step.refusal.words)


def _condition_text(*conditions: Condition) -> str:
    return conjunction_text([each.rule if each.outcome else negation(each.rule) for each in conditions])
