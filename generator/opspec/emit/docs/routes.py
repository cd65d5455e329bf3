"""A form's routes, in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from opspec.analysis.routes import Route, Routing, Step, Test, soc_names
from opspec.emit.docs.tables import Line, Mono, Row, Table, words
from opspec.lang.check.conversions import negation
from opspec.lang.unparse.expressions import conjunction_text
from opspec.spec.model.op import Overload


class Branch(NamedTuple):
    when: Line
    target: str
    details: list[Line]  # the launches, or why the call fails


class RouteMap(NamedTuple):
    """For each set of SoCs, its routes in the order that they are tried."""

    title: str
    groups: dict[str, list[Branch]]

    def table(self) -> Table:
        rows: list[Row] = []
        for socs, group in self.groups.items():
            for position, branch in enumerate(group):
                first_detail, *more = branch.details
                rows.append((words(socs if position == 0 else ""), branch.when, words(branch.target), first_detail))
                rows += [((), (), (), detail) for detail in more]
        return Table(self.title, ("SoC", "When", "Route", "Launches, or the cause"), rows)


def route_maps(overload: Overload, routings: Mapping[str, Routing]) -> list[RouteMap]:
    """Forms that follow one another and have the same routes share a map."""
    maps: list[RouteMap] = []
    for form in overload.forms:
        groups = {soc_names(socs): branches(routes) for socs, routes in routings[form.name].items()}
        if maps and maps[-1].groups == groups:
            maps[-1] = RouteMap(f"{maps[-1].title}, {form.name}", groups)
        else:
            maps.append(RouteMap(f"Routes of {form.name}", groups))
    return [RouteMap("Routes", maps[0].groups)] if len(maps) == 1 else maps


def branches(routes: tuple[Route, ...]) -> list[Branch]:
    found = []
    for route in routes:
        when = route.when or ("otherwise" if routes[1:] else "always")
        details: list[Line] = [("hand-written",)] if route.steps is None else list(map(_step, route.steps))
        if not details:
            details = [
                ("the spec refuses it" if route.span else "no kernel takes it",)
                if route.target == "error"
                else ("no launch",)
            ]
        found.append(Branch((when if isinstance(when, str) else Mono(_condition_text(when)),), route.target, details))
    return found


def _step(step: Step) -> Line:
    name: Line = (Mono(step.name),) * bool(step.name)
    when: Line = (" if ", Mono(_condition_text(*step.when))) if step.when else ()
    if not step.refusal:
        return (*name, *when)
    return (*name, " fails" if name else "error", *when, f": {step.refusal}") if name or when else (step.refusal,)


def _condition_text(*tests: Test) -> str:
    return conjunction_text([test.rule if test.outcome else negation(test.rule) for test in tests])
