"""Translates the two ways that a condition can go, and joins what the variables hold after each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from opspec.importer.cpp.conversions import exactly, given, rounded, without_given
from opspec.importer.cpp.flow import Flow, Path, is_storable
from opspec.importer.cpp.values import (
    NO_RESULT,
    NOTHING,
    Aggregate,
    Command,
    Options,
    Struct,
    Term,
    Unset,
    Unusable,
    Value,
    Words,
    is_none,
    type_name,
)
from opspec.importer.passes.body import free_names, is_pure, size_of
from opspec.importer.simplify import chosen, negated
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.check.conversions import common_type
from opspec.lang.types import Kind, Type

Arm = Callable[[], Value | None]
_LARGEST_CHOICE = 400  # in nodes. A larger one stays an `if`


def branch(flow: Flow, test: ir.Expr, then: Arm, otherwise: Arm | None = None) -> Value:
    """Gives the value of whichever arm is taken."""
    otherwise = otherwise or (lambda: None)
    outcome = flow.known(test)
    if outcome is not None:
        return (then if outcome else otherwise)() or NO_RESULT
    if not is_pure(test) or not flow.is_steady(test):
        test = flow.named(test)
    first_name = flow.body.count
    span = flow.span
    yes, no = flow.arm(test, True, then), flow.arm(test, False, otherwise)
    flow.span = span
    if yes.ended and not (no.ended and _only_raises(no)):
        return _leave(flow, test, yes, no)
    if no.ended:
        return _leave(flow, negated(test), no, yes)
    return _Join(flow, test, yes, no, first_name).run()


def _only_raises(path: Path) -> bool:
    return len(path.block) == 1 and isinstance(path.block[0], ir.Require)


def _leave(flow: Flow, test: ir.Expr, leaving: Path, staying: Path) -> Value:
    """The arm that does not go on is put first, and the other follows the `if`."""
    if _only_raises(leaving):
        (raising,) = leaving.block
        assert isinstance(raising, ir.Require)
        flow.emit(replace(raising, test=negated(test)))
    else:
        flow.emit(ir.If(test, tuple(leaving.block), ()))
    flow.follow(staying)
    return staying.value


@dataclass
class _Join:
    flow: Flow
    test: ir.Expr
    yes: Path
    no: Path
    first_name: int  # the names from this one on were made inside the arms
    joined: dict[tuple[ir.Expr, ir.Expr], ir.Expr] = field(default_factory=dict)
    choices: list[ir.Assign] = field(default_factory=list)

    def run(self) -> Value:
        flow, own = self.flow, self.flow.path
        for cell in self.yes.cells.keys() & self.no.cells.keys():
            own.cells[cell] = self.value(self.yes.cells[cell], self.no.cells[cell], flow.body.cell_names.get(cell, ""))
        result = self.value(self.yes.value, self.no.value, "")
        own.facts |= {test: outcome for test, outcome in self.yes.facts.items() if self.no.facts.get(test) == outcome}
        if self.yes.block or self.no.block:
            flow.emit(ir.If(self.test, tuple(self.yes.block), tuple(self.no.block)))
        for choice in self.choices:
            flow.emit(choice)
        return result

    def value(self, yes: Value, no: Value, hint: str) -> Value:
        if yes is no or yes == no:
            return yes
        match yes, no:
            case Term(), Term():
                return self.term(yes, no, hint)
            case (Term(), Unset()) | (Unset(), Term()):
                return self.partly_set(yes, no, hint)
            case Aggregate(), Aggregate() if len(yes.items) == len(no.items):
                items = (self.value(first, second, "") for first, second in zip(yes.items, no.items, strict=True))
                return replace(yes, items=tuple(items))
            case Struct(), Struct() if yes.name == no.name:
                return replace(
                    yes, fields={name: self.value(each, no.fields[name], name) for name, each in yes.fields.items()}
                )
            case Options(), Options() if yes.on_host == no.on_host:
                dtype = self.term(Term(yes.dtype or NOTHING.expr), Term(no.dtype or NOTHING.expr), "dtype")
                return replace(yes, dtype=dtype.expr) if isinstance(dtype, Term) else dtype
            case Command(inputs=(*_, (name, tensor))), Command(inputs=(*before, (_, absent))) if is_none(absent):
                optional = self.term(Term(tensor), Term(absent), "")
                if isinstance(optional, Term) and yes == replace(no, inputs=(*before, (name, tensor))):
                    return replace(no, inputs=(*before, (name, optional.expr)))
            case (Words(), Words() | Term()) | (Term(), Words()):
                return Words(("...",))
            case (Unusable() as reason, _) | (_, Unusable() as reason):
                return reason
        return Unusable(f"a condition chooses between {type_name(yes)} and {type_name(no)}")

    def partly_set(self, yes: Value, no: Value, hint: str) -> Value:
        """C++ does not say what a variable holds before it is set. Ours raises if it is read then."""
        model = yes if isinstance(yes, Term) else no
        assert isinstance(model, Term)
        held = replace(model, expr=without_given(model.expr))
        joined = self.term(held, NOTHING, hint) if model is yes else self.term(NOTHING, held, hint)
        if not isinstance(joined, Term):
            return joined
        if isinstance(joined.expr, ir.Var):
            self.flow.body.partly_set.add(joined.expr.name)
        return replace(model, expr=given(joined.expr))

    def term(self, yes: Term, no: Term, hint: str) -> Term | Unusable:
        yes, no = (_as_int(each) for each in (yes, no))
        passed_as = _c_type(yes, no)
        if passed_as is None:
            yes, no = Term(rounded(yes), natural=yes.natural), Term(rounded(no), natural=no.natural)
        kind = _common_type(yes, no)
        first, second = (exactly(Term(each.expr), kind) if kind else None for each in (yes, no))
        if kind is None or first is None or second is None or not is_storable(kind):
            return Unusable(f"a condition chooses between {yes.type} and {no.type}")
        if (first.expr, second.expr) not in self.joined:
            self.joined[first.expr, second.expr] = self.expr(first.expr, second.expr, kind, hint)
        return Term(self.joined[first.expr, second.expr], passed_as, yes.natural and no.natural)

    def expr(self, yes: ir.Expr, no: ir.Expr, kind: Type, hint: str) -> ir.Expr:
        body = self.flow.body
        then, otherwise = self.outside(yes), self.outside(no)
        if then is not None and otherwise is not None:
            choice = chosen(self.test, then, otherwise, kind)
            if not hint or isinstance(choice, ir.Const | ir.Var):
                return choice
            variable = body.fresh(choice.type, hint)
            body.values[variable.name] = choice
            self.choices.append(ir.Assign(variable.name, choice.type, choice))
            return variable
        variable = body.fresh(kind, hint or body.hint_of(yes) or body.hint_of(no))
        self.yes.block.append(ir.Assign(variable.name, kind, yes))
        self.no.block.append(ir.Assign(variable.name, kind, no))
        body.joins[variable.name] = ir.Conditional(kind, self.test, yes, no)
        return variable

    def outside(self, expr: ir.Expr) -> ir.Expr | None:
        """An arm's value in the names that there are after the `if`, if it can be said in those."""
        body = self.flow.body
        expr = body.inlined(expr, lambda name: body.number_of(name) >= self.first_name)
        is_outside = all(body.number_of(name) < self.first_name for name in free_names([expr]))
        if is_outside and is_pure(expr) and self.flow.is_steady(expr) and size_of(expr) <= _LARGEST_CHOICE:
            return expr
        return None


def _as_int(term: Term) -> Term:
    """A setting of the cube unit, as a value that can be chosen."""
    return Term(rule("int(x)", x=term.expr), Kind.C_INT8) if term.type.kind is Kind.C_INT8 else term


def _c_type(yes: Term, no: Term) -> Kind | None:
    if is_none(yes.expr) or is_none(no.expr):
        return yes.passed_as or no.passed_as
    if {yes.type, no.type} == {types.INT, types.FLOAT}:
        return yes.passed_as if yes.type == types.FLOAT else no.passed_as
    return yes.passed_as if yes.passed_as is no.passed_as else None


def _common_type(yes: Term, no: Term) -> Type | None:
    if is_none(yes.expr) or is_none(no.expr):
        return (no if is_none(yes.expr) else yes).type.or_none
    return common_type([yes.expr, no.expr])
