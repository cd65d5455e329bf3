"""The IR's expressions. Each has the type that the checker gave it."""

from __future__ import annotations

from dataclasses import field
from typing import TYPE_CHECKING

from opspec.diagnostics import Span
from opspec.lang.builtins import Builtin
from opspec.lang.records import record
from opspec.lang.types import BOOL, Type
from opspec.runtime.backports import StrEnum
from opspec.target.socs import Soc

if TYPE_CHECKING:
    from opspec.lang.ir.statements import Function

# A dtype or a format is given by its name.
Value = bool | int | float | str | Soc | None


class Connective(StrEnum):
    AND = "and"
    OR = "or"


class GateSubject(StrEnum):
    KERNEL = "kernel"
    CANN = "cann"
    TORCH = "torch"


class Reduction(StrEnum):
    """What a comprehension makes of its items."""

    LIST = "list"
    ANY = "any"
    ALL = "all"


@record
class Located:
    """Where a node was written, which does not count in its equality or hash.

    A node that a later stage makes has the span of what it came from. The span is None only where no spec is behind
    the node, as in the importer.
    """

    span: Span | None = field(default=None, compare=False, kw_only=True)


@record
class Const(Located):
    """A literal, or the name of a dtype, a format or a SoC."""

    type: Type
    value: Value
    name: str = field(default="", compare=False)  # that a library gives it


@record
class Var(Located):
    """An input, a named value, a parameter or a local."""

    type: Type  # not optional where a guard has shown that it is there
    name: str
    declared: Type


@record
class Apply(Located):
    """A built-in: an operator, a function, a method, an attribute or a conversion."""

    type: Type
    builtin: Builtin
    args: tuple[Expr, ...]


@record
class ListOf(Located):
    """`[items]`, or the tuple that a function returns."""

    type: Type
    items: tuple[Expr, ...]


@record
class Conditional(Located):
    """`then if test else otherwise`."""

    type: Type
    test: Expr
    then: Expr
    otherwise: Expr


@record
class Logic(Located):
    """`a and b and ...` or `a or b or ...`, which stops at the first operand that decides it."""

    type: Type
    operator: Connective
    operands: tuple[Expr, ...]


@record
class IsNone(Located):
    """`value is None`."""

    type: Type
    value: Expr
    negated: bool


@record
class Member(Located):
    """`value in [constants]`."""

    type: Type
    value: Expr
    options: tuple[Const, ...]
    negated: bool


@record
class InFamilies(Located):
    """`soc in [families]`."""

    type: Type
    families: tuple[str, ...]
    negated: bool


@record
class Gate(Located):
    """The kernel is present, or CANN or torch has at least this version."""

    type: Type
    subject: GateSubject
    value: str


@record
class Comprehension(Located):
    """`[item for name in source if test]`, or `any` or `all` of those items."""

    type: Type
    reduction: Reduction
    name: str
    source: Expr
    test: Expr | None
    item: Expr


@record
class Call(Located):
    """A call of a shared rule function, with an argument for each parameter."""

    type: Type
    function: Function
    args: tuple[Expr, ...]


Expr = Const | Var | Apply | ListOf | Conditional | Logic | IsNone | Member | InFamilies | Gate | Comprehension | Call

TRUE = Const(BOOL, True)
FALSE = Const(BOOL, False)

# `needs_grad(x)` is the variable `needs.x`. No name in a spec can be spelt like that.
NEEDS_GRAD = "needs."

# The words of an error, and the values that it shows among them.
MessagePart = str | Expr
Message = tuple[MessagePart, ...]


@record
class Rule:
    """An expression with the text and place that it was written in. Only the expression counts in its equality."""

    expr: Expr
    text: str = field(compare=False)
    span: Span = field(compare=False)
