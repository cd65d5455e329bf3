"""The conversions that C++ makes between types that rules have."""

import struct
from collections.abc import Sequence
from dataclasses import replace

from opspec.importer.cpp.values import Aggregate, Term, Value, integer, is_none, unusable
from opspec.importer.failure import Untranslatable
from opspec.importer.templates import bounded, rule
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import common_type, convert
from opspec.lang.types import Kind, Type
from opspec.target.dtypes import ACL_CODES, ACL_OFFSET, DTYPE_OF_CODE
from opspec.target.formats import FORMATS

# Those that C++ makes, at least with a cast, and the rule language does not.
_TEMPLATES = {
    (types.INT, types.INTS): "[x]",
    (types.TENSOR, types.TENSORS): "[x]",
    (types.INT, types.BOOL): "x != 0",
    (types.FLOAT, types.BOOL): "x != 0.0",
    (types.BOOL, types.INT): "int(x)",
    (types.BOOL, types.FLOAT): "float(int(x))",
    (types.FLOAT, types.INT): "int(x)",
    (types.DTYPE, types.INT): "torch_code(x)",
    (types.INT, types.DTYPE): "torch_dtype(x)",
    (types.ACL_DTYPE, types.INT): "acl_code(x)",
    (types.INT, types.ACL_DTYPE): f"acl_dtype(x + {ACL_OFFSET})",
    (types.FORMAT, types.INT): "format_code(x)",
    (types.TENSORS, types.OPTIONAL_TENSORS): "x",
}
# The constants that each number stands for.
_NUMBERED: dict[Type, dict[int, str]] = {
    types.DTYPE: DTYPE_OF_CODE,
    types.ACL_DTYPE: {code: name for name, code in ACL_CODES.items()},
    types.FORMAT: {each.code: name for name, each in FORMATS.items()},
}


def given(expr: ir.Expr) -> ir.Expr:
    """What an optional holds. Where a guard shows that it is there, a later pass drops the call."""
    if is_none(expr):
        raise Untranslatable("an optional is read where it is never given")
    return rule("given(x)", x=expr) if expr.type.optional else expr


def without_given(expr: ir.Expr) -> ir.Expr:
    return expr.args[0] if isinstance(expr, ir.Apply) and expr.builtin.name == BuiltinName.GIVEN else expr


def is_absent(expr: ir.Expr, *, negated: bool = False) -> ir.Expr:
    if is_none(expr) or not expr.type.optional:
        return ir.Const(types.BOOL, is_none(expr) != negated)
    return ir.IsNone(types.BOOL, expr, negated)


def rounded(term: Term) -> ir.Expr:
    """The value that a C `float` really holds."""
    if term.passed_as is not Kind.C_FLOAT:
        return term.expr
    if isinstance(term.expr, ir.Const) and isinstance(value := term.expr.value, float) and _is_float32(value):
        return term.expr
    return rule("to_float32(x)", x=term.expr)


def _is_float32(value: float) -> bool:
    return abs(value) < 1e38 and struct.unpack("f", struct.pack("f", value))[0] == value


def list_of(items: Sequence[Value], item_type: Type | None = None) -> Term | None:
    """The items as a list of the rule language, if one can hold them."""
    terms = [item for item in items if isinstance(item, Term)]
    if len(terms) < len(items):
        return None
    if item_type is None:
        item_type = common_type([term.expr for term in terms]) if terms else types.INT
    if item_type is None or types.list_of(item_type) not in types.LISTS:
        return None
    fitted = [converted(term, item_type) for term in terms]
    exprs = tuple(term.expr for term in fitted if term is not None)
    return Term(bounded(ir.ListOf(types.list_of(item_type), exprs))) if len(exprs) == len(terms) else None


def as_term(value: Value) -> Term:
    if isinstance(value, Aggregate) and (listed := list_of(value.items)):
        return listed
    if not isinstance(value, Term):
        raise unusable(value, "a plain value")
    return value


def exactly(value: Value, wanted: Type) -> Term | None:
    """The value as the wanted type, if the rule language itself would take it for one."""
    if isinstance(value, Aggregate):
        if not value.items and wanted.optional:
            return Term(ir.Const(wanted, None))
        return list_of(value.items, wanted.item_type) if wanted.is_list else None
    if not isinstance(value, Term):
        return None
    if is_none(value.expr):
        return Term(ir.Const(wanted, None)) if wanted.optional else None
    if value.type.required == wanted.required:
        return value if wanted.optional or not value.type.optional else None
    expr = convert(rounded(value), wanted)
    return None if expr is None else Term(expr)


def converted(value: Value, wanted: Type) -> Term | None:
    """The value as C++ would pass it for a parameter of the wanted type, or None if it does not fit."""
    if result := exactly(value, wanted):
        return result
    if isinstance(value, Aggregate) and len(value.items) == 1:
        return converted(value.items[0], wanted)
    if not isinstance(value, Term) or is_none(value.expr):
        return None
    if value.type.optional:
        return converted(replace(value, expr=given(value.expr)), wanted)
    expr, wanted = rounded(value), wanted.required
    if isinstance(expr, ir.Const) and (number := _converted_constant(expr, wanted)):
        return Term(number, natural=wanted == types.INT)
    if isinstance(expr, ir.ListOf) and wanted.is_list:
        return list_of([Term(item) for item in expr.items], wanted.item_type)
    template = _TEMPLATES.get((value.type, wanted))
    return Term(rule(template, x=expr), natural=value.type == types.BOOL) if template else None


def as_argument(value: Value, wanted: Type) -> Term | None:
    """`converted`, for choosing among overloads: a number becomes a dtype only by a cast."""
    is_number = isinstance(value, Term) and value.type.required == types.INT
    return None if is_number and wanted.required == types.DTYPE else converted(value, wanted)


def _converted_constant(expr: ir.Const, wanted: Type) -> ir.Const | None:
    if expr.type == types.INT and isinstance(expr.value, int):
        if wanted == types.BOOL:
            return ir.Const(wanted, expr.value != 0)
        if name := _NUMBERED.get(wanted, {}).get(expr.value):
            return ir.Const(wanted, name)
    if expr.type == types.BOOL and wanted == types.INT:
        return integer(1 if expr.value else 0)
    return None


def expect(value: Value, wanted: Type) -> Term:
    if result := converted(value, wanted):
        return result
    raise unusable(value, wanted)
