"""Marks the launches in a form's routes that no source says will run on a family of SoCs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from opspec.analysis.support import Cell, cell
from opspec.analysis.table import ATEN, CallEnd, RouteRow, Step
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Form, Op


class FormRows(NamedTuple):
    """One form's rows, with no step marked yet."""

    op: Op
    form: Form
    rows: tuple[RouteRow, ...]


def support_of(rows: Iterable[RouteRow]) -> Cell:
    """In the usual setting, so the rows for other settings do not count."""
    return cell(support for row in rows if not isinstance(row.when, str) for support in row.support)


def marked(own: FormRows, callees: Iterable[tuple[Route, FormRows]], family: str) -> tuple[RouteRow, ...]:
    """Each of the `callees` must come after those that it calls."""
    confirmed: set[tuple[str, Route]] = set()
    for route, callee in callees:
        if not any(support.is_unknown for support in support_of(_marked(callee, confirmed, family))):
            confirmed.add((f"ops.{callee.form.name}", route))
    return _marked(own, confirmed, family)


def _marked(planned: FormRows, confirmed_calls: set[tuple[str, Route]], family: str) -> tuple[RouteRow, ...]:
    op, form, rows = planned

    def is_confirmed(step: Step, target: CallEnd) -> bool:
        if step.refusal or step.name == ATEN:
            return True
        if step.name == Route.ACL_OP:
            kernels = form.backends[Route.ACL_OP].kernels.values()
            return bool(kernels) and all(kernel.is_confirmed_on(family) for kernel in kernels)
        if step.name in op.kernels:
            return op.kernels[step.name].is_confirmed_on(family)
        return (step.name, Route.OP_API if target is CallEnd.ACLNN else Route.ACL_OP) in confirmed_calls

    def marked_row(row: RouteRow) -> RouteRow:
        doubted = [step for step in row.steps or () if not is_confirmed(step, row.target)]
        if not doubted:
            return row
        steps = [replace(step, is_unconfirmed=True) if step in doubted else step for step in row.steps or ()]
        return RouteRow(row.when, row.target, tuple(steps), row.span)

    return tuple(map(marked_row, rows))
