"""The statements that a function has been translated to so far, and what its variables hold at this point.

Each assignment gets a name of its own, so that a name always means one value and later passes can move or drop it.
There are two exceptions. A name that joins two branches is assigned at the end of each, and `joins` has its meaning. A
name that a loop carries from turn to turn is assigned again and again, and is `changing` until that loop ends.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from opspec.diagnostics import Span
from opspec.importer.cpp.conversions import without_given
from opspec.importer.cpp.values import NO_RESULT, Aggregate, Cursor, Options, Struct, Term, Value
from opspec.importer.failure import Untranslatable
from opspec.importer.passes.body import Body, is_pure
from opspec.importer.simplify import negated
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.types import Type

MAX_STATEMENTS = 20_000


@dataclass
class Path:
    """One way through the function."""

    block: list[ir.Statement] = field(default_factory=list)
    cells: dict[int, Value] = field(default_factory=dict)  # what each variable holds
    facts: dict[ir.Expr, bool] = field(default_factory=dict)
    conditions: tuple[ir.Expr, ...] = ()  # of the branches that lead here
    ended: bool = False
    value: Value = NO_RESULT  # of the expression that it evaluates

    def fork(self) -> Path:
        return Path([], dict(self.cells), dict(self.facts), self.conditions)


class Flow:
    def __init__(self) -> None:
        self.path = Path()
        self.body = Body()
        self.changing: set[str] = set()
        self.span: Span | None = None  # of the C++ statement that is being translated
        self.emitted: list[ir.Statement] = []  # on every way, and in the tries that were dropped

    # Statements and names

    def emit(self, statement: ir.Statement) -> None:
        if len(self.emitted) > MAX_STATEMENTS:
            raise Untranslatable("the function is too long once its helpers are put in")
        if not self.path.ended:
            self.path.block.append(replace(statement, span=self.span))
            self.emitted.append(statement)

    def end(self, statement: ir.Statement) -> None:
        """Emits a statement that execution does not get past."""
        self.emit(statement)
        self.path.ended = True

    def require(self, test: ir.Expr, message: ir.Message, code: ir.ErrorCode = ir.ErrorCode.PARAM) -> None:
        holds = self.known(test)
        if holds is False:
            self.end(ir.Require(ir.FALSE, message, code=code))
        elif holds is None:
            self.emit(ir.Require(test, message, code=code))
            self.assume(test, True)

    def named(self, expr: ir.Expr, hint: str = "") -> ir.Expr:
        """A name for the value, unless it needs none or can have none."""
        if isinstance(expr, ir.Var) and expr.name not in self.changing:
            self.body.suggest(expr.name, hint)
            return expr
        if not is_storable(expr.type) or (_is_trivial(expr) and self.is_steady(expr)):
            return expr
        variable = self.body.fresh(expr.type, hint)
        self.emit(ir.Assign(variable.name, expr.type, expr))
        self.body.values[variable.name] = expr
        if not self.is_steady(expr):
            self.body.pinned.add(variable.name)
        return variable

    def once(self, expr: ir.Expr) -> ir.Expr:
        """The value, evaluated here and now if that does something on the device."""
        return expr if is_pure(expr) else self.named(expr)

    def held(self, value: Value, hint: str) -> Value:
        """The value as a variable holds it."""
        match value:
            case Term():
                return replace(value, expr=self.named(value.expr, hint))
            case Aggregate():
                return replace(value, items=tuple(self.held(item, "") for item in value.items))
            case Struct():
                return replace(value, fields={name: self.held(item, "") for name, item in value.fields.items()})
            case Options() if value.dtype is not None:
                return replace(value, dtype=self.named(value.dtype))
            case Cursor():
                return replace(value, offset=self.named(value.offset))
        return value

    def is_steady(self, expr: ir.Expr) -> bool:
        """Whether it means the same later."""
        return not self.changing or self.changing.isdisjoint(ir.reads([expr]))

    def resolved(self, expr: ir.Expr) -> ir.Expr:
        """What a name was assigned, if that can be evaluated again."""
        if isinstance(expr, ir.Var) and self.body.is_movable(expr.name):
            return self.resolved(self.body.values[expr.name])
        return expr

    # What is known

    def known(self, test: ir.Expr) -> bool | None:
        if isinstance(test, ir.Const):
            return bool(test.value)
        if test in self.path.facts:
            return self.path.facts[test]
        if isinstance(test, ir.Logic):
            deciding = test.operator is ir.Connective.OR
            outcomes = [self.known(operand) for operand in test.operands]
            if deciding in outcomes:
                return deciding
            return None if None in outcomes else not deciding
        if isinstance(test, ir.Apply) and test.builtin.name == BuiltinName.NOT:
            inner = self.known(test.args[0])
            return None if inner is None else not inner
        meaning = self.resolved(test)
        return None if meaning is test else self.known(meaning)

    def assume(self, test: ir.Expr, outcome: bool) -> None:
        if not self.is_steady(test):
            return
        self.path.facts[test] = outcome
        self.path.facts[negated(test)] = not outcome
        self._deduce()
        if isinstance(test, ir.Logic) and outcome == (test.operator is ir.Connective.AND):
            for operand in test.operands:
                self.assume(operand, outcome)
        elif isinstance(test, ir.Apply) and test.builtin.name == BuiltinName.NOT:
            self.assume(test.args[0], not outcome)
        elif (meaning := self.resolved(test)) is not test:
            self.assume(meaning, outcome)

    def _deduce(self) -> None:
        """`b` holds once `a or b` is known to, and `a` is known not to."""
        facts = self.path.facts
        for test, outcome in list(facts.items()):
            if outcome and isinstance(test, ir.Logic) and test.operator is ir.Connective.OR:
                possible = [operand for operand in test.operands if facts.get(operand) is not False]
                if len(possible) == 1 and possible[0] not in facts:
                    self.assume(possible[0], True)

    def is_present(self, optional: ir.Expr) -> bool | None:
        return self.known(ir.IsNone(types.BOOL, optional, negated=True))

    # Other ways

    @contextmanager
    def apart(self) -> Iterator[Path]:
        """Inside, statements go to a block of their own, and what the variables come to hold is not kept."""
        outer = self.path
        self.path = inner = outer.fork()
        try:
            yield inner
        finally:
            self.path = outer

    def arm(self, test: ir.Expr, outcome: bool, translate: Callable[[], Value | None]) -> Path:
        with self.apart() as path:
            self.assume(test, outcome)
            path.conditions += (test if outcome else negated(test),)
            path.value = translate() or NO_RESULT
        return path

    def follow(self, path: Path) -> None:
        """Goes on from the end of a path that was translated apart."""
        own = self.path
        own.block += path.block
        own.cells, own.facts, own.conditions, own.ended = path.cells, path.facts, path.conditions, path.ended


def is_storable(kind: Type) -> bool:
    return str(kind.required) in types.NAMED and not (kind.optional and kind.is_list)


def _is_trivial(expr: ir.Expr) -> bool:
    """Whether a name would say no more. A guard counts for `check` only where it is spelt out."""
    expr = without_given(expr)
    if isinstance(expr, ir.IsNone):
        expr = expr.value
    elif isinstance(expr, ir.Apply) and expr.builtin.name == ".device":
        expr = without_given(expr.args[0])
    return isinstance(expr, ir.Const | ir.Var | ir.Gate)
