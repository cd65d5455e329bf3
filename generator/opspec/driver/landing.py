"""`generate --into`: from a project's specs to a plan for a checkout."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from opspec.diagnostics import suggest
from opspec.driver import pipeline
from opspec.errors import UserError
from opspec.landing.plan import Plan, make_plan
from opspec.project import Project


def plan(project: Project, checkout: Path, names: Sequence[str]) -> Plan:
    """With no names, every op that can land does. An op that is named must."""
    ops = pipeline.check(project).or_raise().ops
    for name in names:
        if name not in ops:
            raise UserError(f"no spec has the op `{name}`", suggest(name, ops))
    planned = make_plan(checkout, project, ops, list(names or ops))
    if planned.refused and (names or not planned.landings):
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in planned.refused.items())
        raise UserError(f"nothing was written, because of what cannot land:{reasons}")
    return planned
