"""Calls to the helpers in OpSpecMemory.h, which decide at run time whether a copy is needed. No spec can call them."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.builtin_table import AS_OUTPUT, EACH_UNSHARED, NOTED, UNSHARED, WRITE_THROUGH
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lang.types import TENSOR, TENSORS


def unshared(value: ir.Expr, others: Sequence[ir.Expr]) -> ir.Expr:
    """The tensor, or each of a list, copied if it shares memory with any of the others."""
    return ir.Apply(
        value.type,
        EACH_UNSHARED if value.type == TENSORS else UNSHARED,
        (value, tensor_list(others, value.span)),
        span=value.span,
    )


def as_output(value: ir.Expr, others: Sequence[ir.Expr]) -> ir.Expr:
    """The tensor, copied unless it has a new tensor's strides and shares no memory with the others."""
    return ir.Apply(value.type, AS_OUTPUT, (value, tensor_list(others, value.span)), span=value.span)


def noted(value: ir.Expr, copies: ir.Var) -> ir.Expr:
    """The tensor, added to the list in which each possible copy follows its original."""
    return ir.Apply(TENSOR, NOTED, (value, copies), span=value.span)


def write_through(written: ir.Var, copies: ir.Var) -> ir.Effect:
    """Passes a write on to the originals, if the tensor is one of the noted copies."""
    return ir.Effect(ir.Apply(types.VOID, WRITE_THROUGH, (written, copies), span=written.span), span=written.span)


def tensor_list(values: Sequence[ir.Expr], span: Span | None) -> ir.Expr:
    """One list of these tensors, optional tensors and lists."""
    lists = [value for value in values if value.type == TENSORS]
    singles = tuple(value for value in values if value.type != TENSORS)
    if singles or not lists:
        lists.insert(0, ir.ListOf(TENSORS, singles, span=span))
    whole, *rest = lists
    for other in rest:
        whole = built(BuiltinName.ADD, whole, other)
    return whole
