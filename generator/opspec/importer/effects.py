"""What translated expressions do besides giving a value: they name values, and check their arguments."""

import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from opspec.importer.simplify import simplified
from opspec.importer.templates import rule, substitute
from opspec.importer.vocabulary import Meaning
from opspec.lang import ir
from opspec.lang.check.conversions import present_when
from opspec.lang.unparse.expressions import rule_text
from opspec.spec.unparse.drafts import CheckDraft


class Effects:
    def __init__(self, inputs: Iterable[str]) -> None:
        self.inputs = frozenset(inputs)
        self.lets: dict[str, ir.Expr] = {}
        self.checks: list[CheckDraft] = []
        self.values: dict[str, Sequence[str]] = {}  # those that an input may have
        self.notes: list[str] = []
        self._guards: list[ir.Expr] = []  # what holds wherever the current expression is evaluated

    @contextmanager
    def assuming(self, condition: ir.Expr, holds: bool) -> Iterator[None]:
        """For translating what is evaluated only when the condition has this outcome."""
        self._guards.append(condition if holds else rule("not x", x=condition))
        yield
        self._guards.pop()

    def narrowed(self, expr: ir.Expr) -> ir.Expr:
        """An optional that a guard shows to be there, as the value that it holds."""
        if isinstance(expr, ir.Var) and any(expr.name in present_when(guard, True) for guard in self._guards):
            return replace(expr, type=expr.type.required)
        return expr

    def define(self, name: str, value: ir.Expr) -> ir.Expr:
        """Gives the value a name, if that is free and the value can be computed from the inputs on any call."""
        known = self.inputs | self.lets.keys()
        if self._guards or name in known or not known.issuperset(ir.reads([value])):
            return value
        self.lets[name] = simplified(value)
        return ir.Var(value.type, name, value.type)

    def inlined(self, expr: ir.Expr) -> ir.Expr:
        """The rule with no named value in it."""
        for name, value in reversed(self.lets.items()):
            expr = substitute(expr, {name: value})
        return expr

    def record(self, meaning: Meaning, parts: Mapping[str, ir.Expr]) -> None:
        """Notes what a call of the C++ function checks."""
        for condition, message in meaning.checks.items():
            self._require(rule(condition, **parts), _message(message, parts))
        for name, ranks in meaning.ranks.items():
            allowed = " or ".join(str(rank) for rank in ranks)
            self._require_where_given(parts[name], f"x.ndim in {list(ranks)}", f"{allowed}-D")
        for name, values in meaning.values.items():
            subject = parts[name]
            if isinstance(subject, ir.Var) and subject.name in self.inputs and not self._guards:
                self.values[subject.name] = values
            else:
                self._require_where_given(subject, f"x in {list(values)}", " or ".join(values))
        if meaning.note:
            self.notes.append(meaning.note)

    def _require_where_given(self, subject: ir.Expr, test: str, wanted: str) -> None:
        template = f"x is None or {test}" if subject.type.optional else test
        self._require(rule(template, x=subject), (f"{rule_text(subject)} must be {wanted}",))

    def _require(self, test: ir.Expr, message: ir.Message) -> None:
        test = simplified(test)
        if any(check.test == test for check in self.checks):
            return
        for guard in reversed(self._guards):
            test = rule("not guard or test", guard=guard, test=test)
        self.checks.append(CheckDraft(simplified(test), message))


def _message(template: str, parts: Mapping[str, ir.Expr]) -> ir.Message:
    message: list[ir.MessagePart] = []
    for words, shown, _, _ in string.Formatter().parse(template):
        message.append(words)
        if shown:
            message.append(rule(shown, **parts))
    return tuple(message)
