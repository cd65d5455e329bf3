"""Recognises the calls with which an adapter leaves its whole job to its `acl_op` twin, or to ATen's own kernel."""

from __future__ import annotations

from dataclasses import dataclass

from opspec.importer.cpp.conversions import without_given
from opspec.importer.cpp.invocation import Invocation
from opspec.importer.cpp.values import NO_RESULT, Term, Value
from opspec.importer.failure import Untranslatable
from opspec.importer.signatures import Schema
from opspec.lang import ir, types
from opspec.lang.builtins import AtenOp, Builtin, Syntax
from opspec.lang.notation import UNCHANGED
from opspec.runtime.contracts.kinds import FormKind, Route
from opspec.spec.read.aten_table import aten_entries

TO_ACL_OP = ir.FallBack(None, "", in_steps=True)
# It is printed as `return aten`, and `check` then makes the real call.
_ATEN = Builtin(
    name="aten",
    params=(),
    result=types.VOID,
    syntax=Syntax.MADE,
    rule=UNCHANGED,
    cpp=UNCHANGED,
    python=UNCHANGED,
    acts=True,
    origin=AtenOp("", takes_over=True),
)
TO_ATEN = ir.Effect(ir.Apply(types.VOID, _ATEN, ()))


@dataclass(frozen=True, kw_only=True)
class Caller:
    """The entry of the table whose adapter is being translated."""

    schema: Schema
    route: Route
    has_acl_op: bool
    is_aten: bool
    internal_formats: bool  # its `op_api` gets tensors in internal formats too

    @property
    def written(self) -> list[str]:
        return [argument.var.name for argument in self.schema.arguments if argument.type.annotated]


def cpp_name(schema: Schema) -> str:
    is_out = any(argument.keyword and argument.type.annotated for argument in schema.arguments)
    return f"{schema.name}_out" if is_out or schema.kind is FormKind.OUT else schema.name


def is_hand_over(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.FallBack) or ir.hands_to_aten(statement)


def hand_over(call: Invocation) -> Value | None:
    caller = call.translator.caller
    if call.scope not in (Route.ACL_OP, "native"):
        return None
    if caller is None:
        if call.scope == "native" and "_slow" not in call.name:
            return None
        raise Untranslatable("a shared function cannot hand a call over")
    statement: ir.Statement | None
    if call.scope == "native":
        statement = TO_ATEN if caller.is_aten and call.name in _composite_kernels(caller.schema) else None
    else:
        is_twin = call.name.removesuffix("_symint") == cpp_name(caller.schema) and caller.route is Route.OP_API
        statement = TO_ACL_OP if is_twin and caller.has_acl_op else None
    if statement is None or not call.is_last or not _passes_arguments(call, caller):
        return None
    call.flow.end(statement)
    return NO_RESULT


def _passes_arguments(call: Invocation, caller: Caller) -> bool:
    passed = [without_given(call.flow.resolved(each.expr)) if isinstance(each, Term) else None for each in call.values]
    return passed == [argument.var for argument in caller.schema.arguments]


def _composite_kernels(schema: Schema) -> frozenset[str]:
    for entry in aten_entries(schema.name):
        if entry.schema.partition("(")[0] == schema.full_name:
            return entry.composite_kernels
    return frozenset()
