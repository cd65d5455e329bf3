"""C++'s literals and operators, on operands that are translated already."""

import ast
import math
import re
from dataclasses import replace

from opspec.importer.cpp.conversions import as_term, converted, expect, given, is_absent, rounded, without_given
from opspec.importer.cpp.messages import message_of
from opspec.importer.cpp.values import (
    NOTHING,
    Cursor,
    Lookup,
    Struct,
    Term,
    Value,
    Words,
    constant,
    int_of,
    is_none,
    type_name,
    unusable,
)
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import joined, negated, simpler
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.types import Kind

NUMBERS = frozenset({types.INT, types.FLOAT})
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_ORDERING = "the order of two strings"
_INTEGER = re.compile(r"(?P<digits>-?(?:0x[0-9a-f]{1,16}|0b[01]{1,63}|0|[1-9][0-9]{0,18}))(?P<suffix>[ul]{0,3})")
_REAL = re.compile(r"(?P<digits>-?(?=.*[.e])(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)(?P<single>f?)")
# The types of which C++ takes a value for a number where it must.
_NUMBERED = (types.BOOL, types.DTYPE, types.ACL_DTYPE, types.FORMAT)


def number(literal: str) -> Term:
    spelling = literal.replace("'", "").lower()
    if (whole := _INTEGER.fullmatch(spelling)) and abs(value := int(whole["digits"], 0)) < 2**63:
        is_long = "l" in whole["suffix"] or abs(value) >= 2**31
        return replace(constant(value, types.INT), passed_as=None if is_long else Kind.C_INT32)
    real = _REAL.fullmatch(spelling)
    if real and math.isfinite(float(real["digits"])):
        return Term(ir.Const(types.FLOAT, float(real["digits"])), Kind.C_FLOAT if real["single"] else None)
    raise Untranslatable(f"the number `{literal}` has no translation")


def string(literal: str) -> str:
    """C++'s escapes are Python's, as far as adapters use them."""
    try:
        value = ast.literal_eval(literal.replace("\\\n", "")) if re.match(r"[\"']", literal) else None
    except (SyntaxError, ValueError):
        value = None
    if not isinstance(value, str) or "\0" in value:
        raise Untranslatable("this string has no translation")
    return value


def ordering(differs: ir.Expr) -> Struct:
    """What `strcmp` gives. Rules do not order strings, so all that can be asked is whether it is 0."""
    return Struct(_ORDERING, {"differs": Term(differs)})


def truth(value: Value) -> ir.Expr:
    """The value as a condition."""
    if isinstance(value, Struct) and value.name == "address":
        value = value.fields["found"]
    if isinstance(value, Struct) and value.name == _ORDERING:
        value = value.fields["differs"]
    if isinstance(value, Term) and value.type.optional:
        return simpler(is_absent(value.expr, negated=True))
    return simpler(expect(value, types.BOOL).expr)


def minus(value: Value) -> Term:
    term = as_term(value)
    if isinstance(term.expr, ir.Const) and term.type in NUMBERS and isinstance(term.expr.value, int | float):
        return Term(ir.Const(term.type, -term.expr.value), term.passed_as)
    if term.type == types.SCALAR:
        return Term(rule("negated_scalar(x)", x=term.expr))
    return Term(rule("-x", x=given(term.expr)), term.passed_as)


def operation(sign: str, left: Value, right: Value) -> Value:
    """A comparison, or arithmetic."""
    if isinstance(left, Cursor | Lookup):
        return _of_iterator(sign, left, right)
    if sign in ("+", "<<") and (_is_text(left) or _is_text(right)):
        if sign == "+" and any(isinstance(each, Term) and each.type in NUMBERS for each in (left, right)):
            raise Untranslatable("adding a number to text or to a character has no translation")
        return _joined_text(left, right)
    if isinstance(left, Struct) and isinstance(right, Struct) and left.name == right.name and sign in ("==", "!="):
        pairs = (operation("==", value, right.fields[name]) for name, value in left.fields.items())
        equal = joined(ir.Connective.AND, *map(truth, pairs))
        return Term(equal if sign == "==" else negated(equal))
    if isinstance(left, Struct) and left.name == "address" and sign in ("==", "!=") and right == NOTHING:
        return Term(truth(left) if sign == "!=" else negated(truth(left)))
    is_zero = isinstance(right, Term) and int_of(right.expr) == 0
    if isinstance(left, Struct) and left.name == _ORDERING and sign in ("==", "!=") and is_zero:
        return Term(truth(left) if sign == "!=" else negated(truth(left)))
    first, second = as_term(left), as_term(right)
    if sign in COMPARISONS:
        return Term(_comparison(sign, first, second))
    return _arithmetic(sign, first, second)


def _is_text(value: Value) -> bool:
    return isinstance(value, Words) or (isinstance(value, Term) and value.type == types.STR)


def _joined_text(left: Value, right: Value) -> Value:
    message = (*message_of(left), *message_of(right))
    words = [part for part in message if isinstance(part, str)]
    if isinstance(left, Term) and isinstance(right, Term) and len(words) == len(message):
        return constant("".join(words), types.STR)
    return Words(message)


def _of_iterator(sign: str, left: Cursor | Lookup, right: Value) -> Value:
    if isinstance(left, Lookup) and isinstance(right, Cursor) and sign in ("==", "!="):
        return Term(left.found if sign == "!=" else negated(left.found))
    if isinstance(left, Cursor) and isinstance(right, Cursor) and left.items == right.items:
        return operation(sign, Term(left.offset), Term(right.offset))
    if isinstance(left, Cursor) and isinstance(right, Term) and sign in ("+", "-"):
        return replace(left, offset=_arithmetic(sign, Term(left.offset), right).expr)
    raise Untranslatable(f"`{sign}` of an iterator and {type_name(right)} has no translation")


def _comparison(sign: str, left: Term, right: Term) -> ir.Expr:
    if is_none(left.expr):
        left, right = right, left
    if is_none(right.expr) and sign in ("==", "!="):
        return simpler(is_absent(without_given(left.expr), negated=sign == "!="))
    if types.TENSOR in (left.type.required, right.type.required):
        name = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}[sign]
        return rule(f"aten.{name}(a, b)", a=given(left.expr), b=given(rounded(right)))
    if left.type == right.type == types.DEVICE and sign in ("==", "!="):
        return rule(f"a {sign} b", a=_is_cpu(left.expr), b=_is_cpu(right.expr))
    if left.type.optional or right.type.optional:
        return _comparison_of_optionals(sign, left, right)
    first, second = _alike(left, right, by_order=sign not in ("==", "!="))
    if first.type == types.BOOL and isinstance(second, ir.Const):
        return first if second.value == (sign == "==") else negated(first)
    if first == second and first.type != types.FLOAT:
        return ir.Const(types.BOOL, sign in ("==", "<=", ">="))
    test = simpler(rule(f"a {sign} b", a=first, b=second))
    return test if sign in ("==", "!=") else _as_unsigned(test, sign, left, right)


def _as_unsigned(test: ir.Expr, sign: str, left: Term, right: Term) -> ir.Expr:
    """Beside a `size_t`, a negative int counts as a huge one."""
    signed, other, is_less = (left, right, sign[0] == "<") if right.natural else (right, left, sign[0] == ">")
    if signed.natural or signed.type != types.INT or other.passed_as is not Kind.C_UINT64:
        return test
    if is_less:
        return joined(ir.Connective.AND, simpler(rule("n >= 0", n=signed.expr)), test)
    return joined(ir.Connective.OR, simpler(rule("n < 0", n=signed.expr)), test)


def _is_cpu(device: ir.Expr) -> ir.Expr:
    """The dispatcher has refused tensors on two NPUs, so this is all that tells devices apart."""
    if not isinstance(device, ir.Apply) or device.builtin.name != ".device":
        raise Untranslatable("only the devices of tensors can be compared")
    return rule("x.is_cpu", x=device.args[0])


def _comparison_of_optionals(sign: str, left: Term, right: Term) -> ir.Expr:
    """An empty optional equals only another, and is less than any value."""
    held = _comparison(sign, replace(left, expr=given(left.expr)), replace(right, expr=given(right.expr)))
    if left.type.optional and right.type.optional:
        if sign not in ("==", "!="):
            raise Untranslatable(f"`{sign}` of two optionals has no translation")
        absent = [is_absent(left.expr), is_absent(right.expr)]
        neither = joined(ir.Connective.AND, *absent)
        both = joined(ir.Connective.AND, *map(negated, absent), held if sign == "==" else negated(held))
        equal = joined(ir.Connective.OR, neither, both)
        return equal if sign == "==" else negated(equal)
    optional = left if left.type.optional else right
    absent_holds = sign == "!=" or sign in (("<", "<=") if optional is left else (">", ">="))
    if absent_holds:
        return joined(ir.Connective.OR, simpler(is_absent(optional.expr)), held)
    return joined(ir.Connective.AND, simpler(is_absent(optional.expr, negated=True)), held)


def _alike(left: Term, right: Term, *, by_order: bool) -> tuple[ir.Expr, ir.Expr]:
    """The operands of a comparison, with types that the rule language compares."""
    if not by_order:
        for named, other in ((left, right), (right, left)):
            fitted = converted(other, named.type) if named.type in _NUMBERED[1:] and other.type == types.INT else None
            if fitted and isinstance(fitted.expr, ir.Const):
                return (left.expr, fitted.expr) if named is left else (fitted.expr, right.expr)
        if left.type == right.type:
            return rounded(left), rounded(right)
    return _as_number(left), _as_number(right)


def _as_number(term: Term) -> ir.Expr:
    return expect(term, types.INT).expr if term.type in _NUMBERED else given(rounded(term))


def _arithmetic(sign: str, left: Term, right: Term) -> Term:
    if left.type == right.type == types.BOOL and sign in ("&", "|", "^"):
        if sign == "^":
            return Term(_comparison("!=", left, right))
        return Term(joined(ir.Connective.AND if sign == "&" else ir.Connective.OR, left.expr, right.expr))
    if _c_type(left, right) is Kind.C_FLOAT:
        left, right = _as_c_float(left), _as_c_float(right)
    first, second = _as_number(left), _as_number(right)
    operands = {first.type, second.type}
    if not operands <= NUMBERS and types.TENSOR not in operands:
        raise unusable(left if first.type not in NUMBERS else right, f"an operand of `{sign}`")
    template = f"a {sign} b"
    natural = left.natural and right.natural and sign != "-"
    if sign in ("/", "%") and operands == {types.INT}:
        # C++ rounds a quotient toward zero, and Python down.
        if natural:
            template = "a // b" if sign == "/" else "a % b"
        else:
            template = "trunc_div(a, b)" if sign == "/" else "trunc_mod(a, b)"
    if types.TENSOR in operands:
        return Term(rule(template, a=first, b=second))
    expr = _constant_quotient(sign, first, second) or simpler(rule(template, a=first, b=second))
    if isinstance(expr, ir.Const) and isinstance(expr.value, int):
        natural = expr.value >= 0
    return Term(expr, _c_type(left, right), natural)


def _as_c_float(term: Term) -> Term:
    """An int beside a `float` becomes one, and loses all but 24 of its bits."""
    return Term(expect(term, types.FLOAT).expr, Kind.C_FLOAT) if term.type == types.INT else term


def _constant_quotient(sign: str, left: ir.Expr, right: ir.Expr) -> ir.Expr | None:
    match left, right:
        case ir.Const(value=int(dividend), name=""), ir.Const(value=int(divisor), name=""):
            if sign == "/" and dividend >= 0 and divisor > 0:
                return ir.Const(types.INT, dividend // divisor)
    return None


def _c_type(left: Term, right: Term) -> Kind | None:
    """The C type of a sum."""
    if (left.type == types.FLOAT) != (right.type == types.FLOAT):
        return left.passed_as if left.type == types.FLOAT else right.passed_as
    return left.passed_as if left.passed_as is right.passed_as else None
