"""The old and the new version of one form, side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from opspec.analysis.table import Routing
from opspec.lang import ir
from opspec.review.diff.changes import CallEffect, Change, Errors, Evidence, Impact, Subject
from opspec.review.diff.meaning import Key, MeaningScope
from opspec.review.diff.revisions import FileReader
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Form, Op, Overload


@dataclass(frozen=True)
class Side:
    op: Op
    overload: Overload
    form: Form
    routing: Routing
    scope: MeaningScope
    worded: MeaningScope  # in which the words of messages count too
    read_file: FileReader

    def steps(self, route: Route, *, worded: bool) -> Key | None:
        scope = self.worded if worded else self.scope
        return scope.steps(self.op, self.overload, self.form, route)

    def meanings_used_by(self, roots: Iterable[ir.Node]) -> dict[str, Key]:
        """Of the named values, constants, functions and ops that these rules use."""
        roots = list(roots)
        values = list(self.overload.values().needed_by(*roots))
        meanings = self.scope.meanings
        used = {value.name: self.scope.value(value.name) for value in values}
        for name, function in ir.functions([*roots, *values]).items():
            used[f"{name}()"] = meanings.function(function)
        for node in ir.walk_through_calls([*roots, *values]):
            if isinstance(node, ir.Const) and node.name:
                used[node.name] = self.scope.expr(node)
            elif isinstance(node, ir.OpCall):
                used[f"ops.{node.form}"] = meanings.callee(node.op, node.form)
        return used


@dataclass(frozen=True)
class Pair:
    old: Side
    new: Side
    inputs: Mapping[str, str]  # by its old name, the new name of each input or out= target that remains
    outputs: Mapping[str, str]

    def through(self, old: Iterable[ir.Node], new: Iterable[ir.Node]) -> str:
        """Words that name the values, functions and ops which these rules use, and which mean something else now."""
        before, after = self.old.meanings_used_by(old), self.new.meanings_used_by(new)
        changed = [f"`{name}`" for name, key in after.items() if before.get(name, key) != key]
        return f", through {', '.join(changed)}" if changed else ""

    def rewritten(
        self,
        subject: Subject,
        what: str,
        old: ir.Rule,
        new: ir.Rule,
        effects: tuple[CallEffect, ...],
        errors: tuple[Errors, ...] = (),
    ) -> Change:
        """A rule that means something else, for an example to judge."""
        message = f"{what} changed{self.through([old.expr], [new.expr])}"
        evidence = Evidence(effects, errors, decides=True)
        return Change(Impact.BEHAVIOURAL, subject, message, new.span, was=old.text, now=new.text, evidence=evidence)
