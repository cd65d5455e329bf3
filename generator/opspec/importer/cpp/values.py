"""What a C++ expression translates to: a typed rule, or one of the values that rules cannot hold.

Those others exist only while a function is translated. What is left of them in a spec is the rules inside them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from tree_sitter import Node

from opspec.importer.cpp.declarators import CppType
from opspec.importer.cpp.sources import Home
from opspec.importer.failure import Untranslatable
from opspec.lang import ir, types
from opspec.lang.types import Kind, Type


@dataclass(frozen=True)
class Term:
    """A rule, with what C++ knows of its value and the rule's type does not say."""

    expr: ir.Expr
    passed_as: Kind | None = None  # its C type, where that is narrower than the rule's. A `float` is not yet rounded
    natural: bool = False  # certainly not negative, so that C++ and Python divide alike

    @property
    def type(self) -> Type:
        return self.expr.type


@dataclass(frozen=True)
class Aggregate:
    """What braces hold, a tuple, or a container of what no list of the rule language can hold."""

    items: tuple[Value, ...]
    is_map: bool = False  # each item is a key and its value


@dataclass(frozen=True)
class Struct:
    name: str
    fields: Mapping[str, Value]


@dataclass(frozen=True)
class Options:
    """TensorOptions."""

    dtype: ir.Expr | None = None  # None, or an optional that is None, for torch's default
    on_host: bool = False


@dataclass(frozen=True)
class Place:
    """A variable, or a field or item of one."""

    cell: int
    path: tuple[str | ir.Expr, ...] = ()


@dataclass(frozen=True)
class Cursor:
    """An iterator, or a pointer into a list."""

    items: Term | Aggregate
    offset: ir.Expr
    place: Place | None = None  # the variable that holds the list


@dataclass(frozen=True)
class Lookup:
    """What `find` gives."""

    found: ir.Expr
    container: Aggregate | Term
    key: Term


@dataclass(frozen=True)
class Lambda:
    node: Node
    home: Home
    scope: Mapping[str, Place] = field(compare=False)


@dataclass(frozen=True)
class Words:
    """Text that is put together for a message."""

    message: ir.Message


@dataclass(frozen=True)
class Command:
    """An OpCommand that has not been run yet."""

    kernel: str = ""
    inputs: tuple[tuple[str, ir.Expr], ...] = ()  # each with the name of its slot, if it is given one
    outputs: tuple[tuple[str, ir.Expr], ...] = ()
    attributes: tuple[tuple[str, ir.Expr], ...] = ()


@dataclass(frozen=True)
class Setting:
    """A value of ATen's or torch_npu's that only certain functions of the vocabulary take."""

    name: str


@dataclass(frozen=True)
class OpResults:
    """What a gradient's call to another op returns."""

    call: ir.OpCall
    count: int


@dataclass(frozen=True)
class Unfilled:
    """A list of tensors that has its length, and no items yet."""

    length: ir.Expr


@dataclass(frozen=True)
class Unset:
    """A variable that has been declared and not assigned."""


@dataclass(frozen=True)
class Unusable:
    """A value that has no translation, which matters only if something uses it."""

    reason: str


Value = (
    Term
    | Aggregate
    | Struct
    | Options
    | Cursor
    | Lookup
    | Lambda
    | Words
    | Command
    | Setting
    | OpResults
    | Unfilled
    | Unset
    | Unusable
)

NOTHING = Term(ir.Const(types.NONE, None))
NULL_NUMBER = Term(ir.Const(types.INT.or_none, None), Kind.C_UINT64)  # a null pointer to an int
NO_RESULT = Unusable("a call with no result is used as a value")
SKIPPED = Unusable("it depends on a statement that has no translation")  # even reading it is refused
NAMES = Setting("names")  # of dimensions, which specs do not have
_DESCRIPTIONS: dict[type, str] = {
    Aggregate: "a tuple or a table",
    Options: "TensorOptions",
    Cursor: "an iterator",
    Lookup: "an iterator",
    Lambda: "a lambda",
    Words: "text that is put together",
    Command: "an OpCommand",
    Unfilled: "a list of tensors that are not set",
    Unset: "a variable that is not set",
    Unusable: "a value with no translation",
}


@dataclass
class Variable:
    """What stays the same about a cell while its value changes."""

    name: str
    type: CppType


def type_name(value: Value) -> str:
    if isinstance(value, Term):
        return str(value.type)
    if isinstance(value, Struct | Setting):
        return value.name
    if isinstance(value, OpResults):
        return "Tensor" if value.count == 1 else f"{value.count} tensors"
    return _DESCRIPTIONS[type(value)]


def unusable(value: Value, wanted: object) -> Untranslatable:
    if isinstance(value, Unusable):
        return Untranslatable(value.reason)
    if isinstance(value, Unset):
        return Untranslatable("a variable is read before it is set, which is undefined behaviour")
    return Untranslatable(f"{type_name(value)} is used as {wanted}")


def constant(value: ir.Value, kind: Type) -> Term:
    return Term(ir.Const(kind, value), natural=isinstance(value, int) and value >= 0)


def integer(value: int) -> ir.Const:
    return ir.Const(types.INT, value)


def int_of(expr: ir.Expr) -> int | None:
    """Its value, if it is a constant int."""
    if isinstance(expr, ir.Const) and expr.type == types.INT and isinstance(expr.value, int):
        return expr.value
    return None


def is_none(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Const) and expr.value is None
