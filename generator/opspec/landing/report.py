"""A plan in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from opspec.diagnostics import counted
from opspec.landing.plan import Plan
from opspec.landing.selection import Landing


def details(plan: Plan) -> Iterator[str]:
    """What happens to each op, and then to each file."""
    for landing in plan.landings:
        yield landing.op.name
        yield from (f"  {note}" for note in dict.fromkeys(landing.notes))
    for path in plan.edits:
        yield f"{_verb(plan, path):<7}{path}"
        if functions := plan.removal.functions.get(path):
            yield f"         replaces {', '.join(dict.fromkeys(functions))}"
        if helpers := plan.removal.helpers.get(path):
            yield f"         removes {', '.join(helpers)}"


def _verb(plan: Plan, path: str) -> str:
    if plan.edits[path] is None:
        return "delete"
    return "change" if path in plan.tree.files else "add"


def remarks(plan: Plan) -> Iterator[str]:
    for name, reason in plan.refused.items():
        yield f"not landed: {name}: {reason}"
    narrowed = [landing.op.name for landing in plan.landings if _leaves_modes_out(landing)]
    if narrowed and plan.edits:
        yield f"note: these will refuse the modes that their specs list as `unsupported`: {', '.join(narrowed)}"
    yield from (f"note: {note}" for note in plan.notes)


def _leaves_modes_out(landing: Landing) -> bool:
    return any(each.function and each.routes and each.overload.unsupported for each in landing.placements)


def summary(plan: Plan, *, is_done: bool) -> str:
    ops = counted(len(plan.landings), "op")
    if plan.refused:
        ops = f"{len(plan.landings)} of {counted(len(plan.landings) + len(plan.refused), 'op')}"
    if not plan.edits:
        return f"the checkout is up to date with {ops}"
    verbs = Counter(_verb(plan, path) for path in plan.edits)
    files = f"{counted(verbs['change'], 'file')} changed, {verbs['add']} added and {verbs['delete']} deleted"
    return f"{'landed' if is_done else 'would land'} {ops}: {files}"
