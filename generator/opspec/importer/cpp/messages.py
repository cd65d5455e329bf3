"""The words of a C++ check or warning."""

from collections.abc import Iterable

from opspec.importer.cpp.conversions import without_given
from opspec.importer.cpp.values import Struct, Term, Value, Words
from opspec.importer.passes.body import is_pure
from opspec.importer.templates import rule
from opspec.lang import ir, types

# A message holds this in place of what a rule cannot show.
LEFT_OUT = "..."
_SHOWN = (types.INT, types.FLOAT, types.BOOL, types.STR, types.DTYPE, types.SOC, types.INTS)
_SHOWN_AS = {types.ACL_DTYPE: "acl_code(x)", types.FORMAT: "format_code(x)", types.SCALAR: "float(x)"}
_CODE_MARK = "\0"  # no string has it, so it can mark the part that holds a check's error code


def code_words(code: str) -> Words:
    return Words((_CODE_MARK + code,))


def message_of(value: Value) -> ir.Message:
    if isinstance(value, Words):
        return value.message
    if not isinstance(value, Term) or not is_pure(value.expr):
        return (value.name if isinstance(value, Struct) else LEFT_OUT,)
    expr = value.expr
    if isinstance(expr, ir.Const) and not expr.name and expr.value is not None:
        return (str(expr.value),)
    if expr.type in _SHOWN_AS:
        return (rule(_SHOWN_AS[expr.type], x=expr),)
    # The check may be the very one that finds an optional absent.
    is_unsure = any(isinstance(node, ir.Apply) and without_given(node) is not node for node in ir.walk([expr]))
    if expr.type == types.STR and is_unsure and isinstance(optional := without_given(expr), ir.Var):
        return (rule("value_or(x, '')", x=optional),)
    return (expr,) if expr.type in _SHOWN else (LEFT_OUT,)


def finished(parts: Iterable[ir.MessagePart]) -> tuple[ir.Message, ir.ErrorCode]:
    """The message with neighbouring words joined, and the error code that stood among them."""
    message: list[ir.MessagePart] = []
    code = ir.ErrorCode.PARAM
    for part in parts:
        if isinstance(part, str) and part.startswith(_CODE_MARK):
            code = ir.ErrorCode.__members__.get(part.removeprefix(_CODE_MARK), code)
        elif isinstance(part, str) and message and isinstance(message[-1], str):
            message[-1] += part
        else:
            message.append(part)
    if message and isinstance(message[-1], str):
        message[-1] = message[-1].rstrip()
    return tuple(part for part in message if part != ""), code
