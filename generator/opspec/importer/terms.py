"""What a C++ expression translates to: a typed rule, or one of the few values that rules cannot hold."""

from dataclasses import dataclass
from typing import assert_never

from opspec.importer.failure import Untranslatable
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.check.conversions import convert
from opspec.lang.types import Kind, Type
from opspec.lang.unparse.expressions import rule_text

# The conversions that C++ makes without being asked, and the rule language does not.
_CPP_CONVERSIONS = {(types.INT, types.INTS): "[x]", (types.INT, types.BOOL): "x != 0"}


@dataclass(frozen=True)
class Term:
    """A rule, with what C++ knows of its value and the rule's type does not say."""

    expr: ir.Expr
    passed_as: Kind | None = None  # what C++ would hand a kernel, where that is not what a launch usually passes
    natural: bool = False  # certainly not negative, so that C++ and Python divide alike

    @property
    def type(self) -> Type:
        return self.expr.type


@dataclass(frozen=True)
class Aggregate:
    """A C++ tuple or array, of which rules can use only the items."""

    items: tuple[Term, ...]


@dataclass(frozen=True)
class Setting:
    """One of torch_npu's options, which only certain functions of the vocabulary take."""

    name: str


@dataclass(frozen=True)
class OpResults:
    """What a call to another op returns."""

    call: ir.OpCall
    count: int


Translation = Term | Aggregate | Setting | OpResults


def type_name(value: Translation) -> str:
    match value:
        case Term():
            return str(value.type)
        case Aggregate():
            return "a tuple"
        case Setting():
            return value.name
        case OpResults():
            return "Tensor" if value.count == 1 else f"{value.count} tensors"
        case _:
            assert_never(value)


def as_term(value: Translation) -> Term:
    if isinstance(value, OpResults):
        raise Untranslatable("it is not a plain call")
    if not isinstance(value, Term):
        raise Untranslatable(f"{type_name(value)} has no translation here")
    return value


def converted(term: Term, wanted: Type) -> Term | None:
    """The term as C++ would pass it for a parameter of the wanted type, or None if it does not fit."""
    if expr := convert(term.expr, wanted):
        return term if expr is term.expr else Term(expr)
    template = _CPP_CONVERSIONS.get((term.type, wanted.required))
    return Term(rule(template, x=term.expr)) if template else None


def expect(value: Translation, wanted: Type) -> Term:
    term = as_term(value)
    if result := converted(term, wanted):
        return result
    raise Untranslatable(f"expected {wanted}, but `{rule_text(term.expr)}` is {term.type}")
