"""C++'s literals, casts, constructors and operators, on operands that are translated already."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from opspec.importer.failure import Untranslatable
from opspec.importer.syntax import split_name, text
from opspec.importer.templates import bounded, rule
from opspec.importer.terms import Aggregate, Term, Translation, as_term, expect, type_name
from opspec.lang import ir, types
from opspec.lang.check.conversions import common_type
from opspec.lang.types import Kind, Type
from opspec.lang.unparse.expressions import rule_text

NUMBERS = frozenset({types.INT, types.FLOAT})
NOTHING = Term(ir.Const(types.NONE, None))

_INTEGER = re.compile(r"(?P<digits>-?(?:0x[0-9a-f]{1,15}|0|[1-9][0-9]{0,18}))(?P<long>l{0,2})")
_REAL = re.compile(r"(?P<digits>-?(?=.*[.e])(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)(?P<single>f?)")
_INT_LISTS = ("IntArrayRef", "SymIntArrayRef", "DimVector")
_CONTAINERS = ("SmallVector", "ArrayRef", "vector")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The casts that change a value, where others only change how it is passed.
_CASTS = {
    (types.FLOAT, types.INT): "int(x)",
    (types.BOOL, types.INT): "1 if x else 0",
    (types.INT, types.FLOAT): "float(x)",
}


@dataclass(frozen=True)
class _CppType:
    rule_type: Type
    passed_as: Kind | None = None


_CPP_TYPES = {
    "int64_t": _CppType(types.INT),
    "long": _CppType(types.INT),
    "int": _CppType(types.INT, Kind.C_INT32),
    "int32_t": _CppType(types.INT, Kind.C_INT32),
    "int8_t": _CppType(types.INT, Kind.C_INT8),
    "uint64_t": _CppType(types.INT, Kind.C_UINT64),
    "size_t": _CppType(types.INT, Kind.C_UINT64),
    "double": _CppType(types.FLOAT),
    "float": _CppType(types.FLOAT, Kind.C_FLOAT),
    "bool": _CppType(types.BOOL),
    "char*": _CppType(types.STR),
    "string": _CppType(types.STR),
    "Scalar": _CppType(types.SCALAR, Kind.SCALAR),
}


def number(literal: str) -> Term:
    spelling = literal.replace("'", "").lower()
    if integer := _INTEGER.fullmatch(spelling):
        value = int(integer["digits"], 0)
        is_long = bool(integer["long"]) or abs(value) >= 2**31
        return Term(ir.Const(types.INT, value), None if is_long else Kind.C_INT32, natural=value >= 0)
    real = _REAL.fullmatch(spelling)
    if real and math.isfinite(float(real["digits"])):
        return Term(ir.Const(types.FLOAT, float(real["digits"])), Kind.C_FLOAT if real["single"] else None)
    raise Untranslatable(f"the number `{literal}` has no translation")


def present(term: Term) -> Term:
    """What an optional holds. Whether something guards this use is for `check` to find."""
    return replace(term, expr=replace(term.expr, type=term.type.required))


def braced_list(items: Sequence[Translation]) -> Term:
    """It holds ints, unless its first item is of another type that a list can hold."""
    item_type = as_term(items[0]).type if items else types.INT
    if item_type not in (types.TENSOR, types.BOOL, types.FLOAT):
        item_type = types.INT
    exprs = tuple(expect(item, item_type).expr for item in items)
    return Term(bounded(ir.ListOf(types.list_of(item_type), exprs)))


def item_of(container: Translation, index: Translation) -> Term:
    position = expect(index, types.INT).expr
    if isinstance(container, Term) and container.type.is_list and not container.type.optional:
        return Term(rule("items[i]", items=container.expr, i=position))
    if isinstance(container, Aggregate):
        for place, item in enumerate(container.items):
            if position == ir.Const(types.INT, place):
                return item
    raise Untranslatable(f"{type_name(container)} has no item {rule_text(position)}")


def constructed(type_node: Node, arguments: Sequence[Translation], *, braces: bool) -> Term | None:
    """A call of a type's constructor, or None if the name is no type that we know."""
    name = split_name(type_node)
    holds_ints = bool(name.template) and text(name.template[0]) == "int64_t"
    if name.last in _INT_LISTS or (name.last in _CONTAINERS and holds_ints):
        if len(arguments) == 1 and as_term(arguments[0]).type == types.INTS:
            return as_term(arguments[0])
        if braces or not arguments:
            return expect(braced_list(arguments), types.INTS)
        raise Untranslatable(f"this constructor of `{name.last}` has no translation")
    if name.last in _CPP_TYPES and len(arguments) == 1:
        return cast(type_node, as_term(arguments[0]))
    return None


def cast(type_node: Node, term: Term) -> Term:
    target = _CPP_TYPES.get(re.sub(r"\bconst\b|\w*::|\s", "", text(type_node)))
    if target is None:
        raise Untranslatable(f"the cast to `{text(type_node)}` has no translation")
    if template := _CASTS.get((term.type, target.rule_type)):
        return Term(rule(template, x=term.expr), target.passed_as)
    return Term(expect(term, target.rule_type).expr, target.passed_as, term.natural)


def choice(test: ir.Expr, then: Term, otherwise: Term) -> Term:
    common = common_type([then.expr, otherwise.expr])
    if common is None:
        raise Untranslatable(f"one branch is {then.type} and the other {otherwise.type}")
    expr = ir.Conditional(common, test, expect(then, common).expr, expect(otherwise, common).expr)
    return _promoted(bounded(expr), then, otherwise)


def operation(sign: str, left: Term, right: Term) -> Term:
    """A comparison, or arithmetic."""
    operand_types = {left.type, right.type}
    template = f"a {sign} b"
    if sign in _COMPARISONS and (len(operand_types) == 1 or operand_types <= NUMBERS):
        return Term(rule(template, a=left.expr, b=right.expr))
    if sign in ("/", "%") and operand_types == {types.INT}:
        # C++ rounds a quotient toward zero, and Python down.
        if left.natural and right.natural:
            template = "a // b" if sign == "/" else "a % b"
        else:
            template = "trunc_div(a, b)" if sign == "/" else "trunc_mod(a, b)"
    elif sign not in ("+", "-", "*", "/") or not operand_types <= NUMBERS | {types.TENSOR}:
        raise Untranslatable(f"`{sign}` of {left.type} and {right.type} has no translation")
    result = _promoted(rule(template, a=left.expr, b=right.expr), left, right)
    return replace(result, natural=False) if sign == "-" else result


def _promoted(expr: ir.Expr, left: Term, right: Term) -> Term:
    """The rule, with the C type that C++ gives a choice between two values, or their sum."""
    if left.type == right.type:
        passed_as = left.passed_as if left.passed_as is right.passed_as else None
        return Term(expr, passed_as, left.natural and right.natural)
    if {left.type, right.type} == NUMBERS:
        return Term(expr, left.passed_as if left.type == types.FLOAT else right.passed_as)
    return Term(expr)
