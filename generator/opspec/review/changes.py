"""A change to a contract, and the two versions of a form between which it lies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from opspec.analysis.routes import Routing
from opspec.diagnostics import Span
from opspec.lang import ir
from opspec.review.meaning import Scope
from opspec.spec.model.op import Form, Op, Overload
from opspec.target.socs import Soc

BREAKING, BEHAVIOURAL, COMPATIBLE = CLASSES = ("breaking", "behavioural", "compatible")

# What a call can show. An output's effect is a word and its name: "shape y", or "more y" if it is now written.
REFUSED, ACCEPTED, LAUNCHES, WORDS = "refused", "accepted", "launches", "words"
EFFECTS = {ACCEPTED: COMPATIBLE, LAUNCHES: BEHAVIOURAL, WORDS: COMPATIBLE, "more": COMPATIBLE}  # others break


class Example(NamedTuple):
    call: str
    on: str
    before: str
    after: str


class Change(NamedTuple):
    kind: str  # one of CLASSES
    subject: str  # "input", "check", "route" and so on
    message: str  # code stands between backticks
    span: Span | None = None
    was: str = ""
    now: str = ""
    effects: tuple[str, ...] = ()  # what an example should show, the gravest first
    marks: tuple[str, ...] = ()  # an error that holds one of these is this change's doing
    is_settled: bool = True  # otherwise an example decides the class, and `kind` holds if there is none
    socs: tuple[Soc, ...] = ()  # where an example must run, if not anywhere
    route: str = ""  # the backend that it must reach
    example: Example | None = None


class Side(NamedTuple):
    op: Op
    overload: Overload
    form: Form
    routing: Routing
    scope: Scope
    worded: Scope  # in which messages count


class Pair(NamedTuple):
    old: Side
    new: Side
    inputs: Mapping[str, str]  # by its old name, the new name of each input or out= target that remains
    outputs: Mapping[str, str]

    def through(self, old: Iterable[ir.Node], new: Iterable[ir.Node]) -> str:
        """Names the values, functions and ops that these rules use and that mean something else now."""
        before, after = _used(self.old, old), _used(self.new, new)
        changed = [f"`{name}`" for name, key in after.items() if before.get(name, key) != key]
        return f", through {', '.join(changed)}" if changed else ""


def _used(side: Side, roots: Iterable[ir.Node]) -> dict[str, int]:
    roots = list(roots)
    values = list(side.overload.values().needed_by(*roots))
    meanings = side.scope.meanings
    used = {value.name: side.scope.value(value.name) for value in values}
    used |= {f"{name}()": meanings.function(each) for name, each in ir.functions([*roots, *values]).items()}
    calls = (node for node in ir.walk(roots) if isinstance(node, ir.OpCall))
    return used | {f"ops.{call.form}": meanings.callee(call.op, call.form) for call in calls}


def rewritten(
    pair: Pair, subject: str, what: str, old: ir.Rule, new: ir.Rule, effects: tuple[str, ...], *marks: str
) -> Change:
    """A rule that means something else, for an example to judge."""
    message = f"{what} changed{pair.through([old.expr], [new.expr])}"
    return Change(BEHAVIOURAL, subject, message, new.span, old.text, new.text, effects, marks, is_settled=False)
