"""The names that a rule can see."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from opspec.diagnostics import Fault, Report, Span, fault
from opspec.lang import ir, types
from opspec.lang.check import syntax
from opspec.lang.check.expressions import Typer
from opspec.lang.check.lists import Part, joined
from opspec.lang.ir import Rule
from opspec.lang.records import record
from opspec.lang.text import RuleSource, Text, TextList
from opspec.lang.types import Type

_UNPACK = "..."  # before an item of a YAML list


class Functions(Protocol):
    """The shared rule functions of a project."""

    def function(self, name: str) -> ir.Function | None: ...

    def function_names(self) -> Iterable[str]: ...


@record
class Definition:
    """A named value that has not been typed yet."""

    span: Span
    rule: Callable[[], Rule]


class Names:
    """Variables, and named values that are typed when first used, so that their order is free."""

    def __init__(self, library: Functions, report: Report) -> None:
        self.library = library
        self.function = library.function
        self.function_names = library.function_names
        self.report = report
        self.variables: dict[str, ir.Expr | None] = {}  # None: its definition is faulty
        self.enums: dict[str, Mapping[ir.Value, int | None]] = {}
        self.definitions: dict[str, Definition] = {}
        self.lets: dict[str, Rule] = {}
        self.present: frozenset[str] = frozenset()  # optionals that the op's checks require
        self.may_act = False
        self._resolving: list[str] = []  # the named values being typed, each for the one before it
        self._depths: dict[str, int] = {}  # the longest chain of named values that starts at each

    def extended(self, variables: Mapping[str, ir.Expr | None]) -> Names:
        """A scope with more variables. Every named value has been typed by now."""
        wider = Names(self.library, self.report)
        wider.variables = self.variables | dict(variables)
        wider.enums, wider.lets, wider.present = self.enums, self.lets, self.present
        return wider

    def declare(self, name: str, declared: Type, span: Span | None = None) -> None:
        self.variables[name] = ir.Var(declared, name, declared, span=span)

    def define(self, name: str, span: Span, rule: Callable[[], Rule]) -> None:
        """Adds a named value. `rule` is called when it is first used."""
        self.definitions[name] = Definition(span, rule)

    def is_unassigned(self, name: str) -> bool:
        return False

    def names(self) -> Iterable[str]:
        return [*self.variables, *self.definitions]

    def numbers(self, name: str) -> Mapping[ir.Value, int | None]:
        return self.enums.get(name, {})

    def lookup(self, name: str) -> ir.Expr | None:
        if name not in self.variables:
            if name not in self.definitions:
                return None
            self._resolve(name)
        if (value := self.variables[name]) is None:
            raise Fault
        return value

    def _resolve(self, name: str) -> None:
        definition = self.definitions[name]
        if name in self._resolving:
            cycle = " -> ".join([*self._resolving[self._resolving.index(name) :], name])
            raise fault("cycle", f"these values depend on one another: {cycle}", definition.span, "break the cycle")
        if len(self._resolving) > syntax.MAX_DEPTH:
            raise syntax.too_deep(definition.span)
        self._resolving.append(name)
        with self.report:
            rule = definition.rule()
            self._depths[name] = 1 + max((self._depths.get(read, 0) for read in ir.reads([rule.expr])), default=0)
            if self._depths[name] > syntax.MAX_DEPTH:
                raise syntax.too_deep(definition.span)
            self.lets[name] = rule
            self.declare(name, rule.expr.type, rule.span)
        self._resolving.pop()
        self.variables.setdefault(name, None)

    def rule(self, written: RuleSource, wanted: Type | None, *, guarded: bool = True) -> Rule:
        """A rule written as text, or as a YAML list of rules. `guarded` says that the op's checks have run."""
        present = self.present if guarded else frozenset()
        source = written.as_rule()
        if isinstance(source, TextList):
            return self._listed(source, wanted, present)
        snippet, tree = syntax.expression(source)
        typer = Typer(self, snippet, present)
        if wanted is not None:
            return Rule(typer.typed(tree, wanted), snippet.code, source.span)
        value = typer.infer(tree)
        if value.type == types.NONE:  # it stands for an optional tensor that another overload has as an input
            return Rule(typer.fit(value, types.TENSOR.or_none, tree), snippet.code, source.span)
        return Rule(typer.fit(value, typer.storable(value.type, tree), tree), snippet.code, source.span)

    def any_of(self, written: RuleSource, allowed: Sequence[Type]) -> Rule:
        """A rule that may have any of several types."""
        rule = self.rule(written, None)
        if rule.expr.type not in allowed:
            message = f"expected {' or '.join(map(str, allowed))}, but this is {rule.expr.type}"
            hint = "guard an optional" if rule.expr.type.optional else "give a value of one of those types"
            raise fault("type", message, rule.span, hint)
        return rule

    def _listed(self, source: TextList, wanted: Type | None, present: frozenset[str]) -> Rule:
        value: ir.Expr = ir.ListOf(types.INTS, (), span=source.span)
        if source.items:
            parts = [self._part(item, wanted, present) for item in source.items]
            value = joined(parts, source.span, "give the items one type")
        if wanted is not None and value.type != wanted:
            raise fault("type", f"expected {wanted}, but this is {value.type}", source.span, "drop the brackets")
        return Rule(value, f"[{', '.join(item.value for item in source.items)}]", source.span)

    def _part(self, item: Text, wanted: Type | None, present: frozenset[str]) -> Part:
        unpacked = item.value.startswith(_UNPACK)
        snippet, tree = syntax.expression(item, len(_UNPACK) if unpacked else 0)
        typer = Typer(self, snippet, present)
        if wanted != types.INTS:
            return Part(typer.infer(tree), unpacked)
        return Part(typer.typed(tree, types.INTS if unpacked else types.INT), unpacked)

    def optional_rule(self, node: RuleSource | None, wanted: Type, *, guarded: bool = True) -> Rule | None:
        """Reports a fault and carries on, as if the rule were not there."""
        if node is not None:
            with self.report:
                return self.rule(node, wanted, guarded=guarded)
        return None
