"""C++'s optionals, and ATen's Scalar."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from opspec.importer.cpp.branching import branch
from opspec.importer.cpp.construction import coerced, rule_type
from opspec.importer.cpp.conversions import converted, expect, given, is_absent
from opspec.importer.cpp.declarators import CppType
from opspec.importer.cpp.invocation import Invocation, Primitive
from opspec.importer.cpp.values import NOTHING, Aggregate, Lambda, Struct, Term, Value, is_none, unusable
from opspec.importer.simplify import simpler
from opspec.importer.templates import rule
from opspec.lang import ir, types

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_FROM_SCALAR = {types.INT: "int(x)", types.FLOAT: "float(x)", types.BOOL: "float(x) != 0.0"}


def _has_value(call: Invocation) -> Value | None:
    optional = call.values[0]
    if not isinstance(optional, Term):
        return Term(ir.TRUE) if isinstance(optional, Struct) else None
    return Term(simpler(is_absent(call.flow.named(optional.expr), negated=True)))


def _value(call: Invocation) -> Value | None:
    optional = call.values[0]
    if not isinstance(optional, Term):
        return optional
    if is_none(optional.expr):
        call.flow.require(ir.FALSE, ("an optional value is needed, but is not given",))
        return optional
    return replace(optional, expr=given(optional.expr))


def _value_or(call: Invocation) -> Value | None:
    """The method, and `value_or_else`, whose default is what a lambda gives."""
    optional, default = call.values
    if not isinstance(optional, Term):
        return optional
    held = replace(optional, expr=call.flow.named(optional.expr))

    def otherwise() -> Value:
        value = call.translator.call_lambda(default, []) if isinstance(default, Lambda) else default
        kind = held.type.required
        if (isinstance(value, Term) and is_none(value.expr)) or (value == Aggregate(()) and kind == types.TENSOR):
            return NOTHING
        if kind == types.NONE or isinstance(value, Struct):
            return value
        if value == Aggregate(()) and not kind.is_list:
            value = Term(ir.Const(types.INT, 0))
        is_optional = isinstance(value, Term) and value.type == kind.or_none
        return value if is_optional else replace(expect(value, kind), passed_as=held.passed_as)

    is_there = simpler(is_absent(held.expr, negated=True))
    return branch(call.flow, is_there, lambda: replace(held, expr=given(held.expr)), otherwise)


def _reset(call: Invocation) -> Value | None:
    call.store(0, NOTHING)
    return NOTHING


def scalar_as(translator: Translator, value: Value, declared: CppType) -> Value:
    """`scalar.to<T>()`."""
    known, scalar = rule_type(translator, declared), converted(value, types.SCALAR)
    if known is None or scalar is None or known.type not in _FROM_SCALAR:
        raise unusable(value, declared)
    return coerced(translator, Term(rule(_FROM_SCALAR[known.type], x=scalar.expr)), declared)


METHODS: dict[str, Primitive] = {
    **dict.fromkeys(("has_value", "defined"), _has_value),
    "value": _value,
    "value_or": _value_or,
    "reset": _reset,
}
FUNCTIONS: dict[str, Primitive] = {
    **dict.fromkeys(("move", "forward", "make_optional", "ref", "cref"), lambda call: call.values[0]),
    **dict.fromkeys(("borrow_from_optional_tensor", "C10_UNLIKELY", "C10_LIKELY"), lambda call: call.values[0]),
    "value_or_else": _value_or,
}
