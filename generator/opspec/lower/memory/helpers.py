"""Calls to the helpers in OpSpecMemory.h, which decide at run time whether a copy is needed. No spec can call them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.builtin_table import (
    AS_OUTPUT,
    AS_STRIDED_OUTPUT,
    EACH_AS_OUTPUT,
    EACH_UNSHARED,
    NOTED,
    UNSHARED,
    WRITE_THROUGH,
)
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lang.types import TENSOR, TENSORS


def may_copy(nodes: Iterable[ir.Node]) -> bool:
    """Whether any of the nodes calls a helper that copies a tensor when it must."""
    copying = (UNSHARED, EACH_UNSHARED, AS_OUTPUT, AS_STRIDED_OUTPUT, EACH_AS_OUTPUT, WRITE_THROUGH)
    return any(isinstance(node, ir.Apply) and node.builtin in copying for node in nodes)


def unshared(value: ir.Expr, others: Sequence[ir.Expr]) -> ir.Expr:
    """The tensor, or each of a list, copied if it shares memory with any of the others."""
    return ir.Apply(
        value.type,
        EACH_UNSHARED if value.type.is_list else UNSHARED,
        (value, tensor_list(others, value.span)),
        span=value.span,
    )


def as_output(value: ir.Expr, others: Sequence[ir.Expr], strides: ir.Expr | None = None) -> ir.Expr:
    """The tensor, or each of a list, copied unless it is alone in its memory and has these strides or a new one's."""
    args = (value, tensor_list(others, value.span))
    if strides is not None:
        return ir.Apply(value.type, AS_STRIDED_OUTPUT, (*args, strides), span=value.span)
    return ir.Apply(value.type, EACH_AS_OUTPUT if value.type.is_list else AS_OUTPUT, args, span=value.span)


def noted(value: ir.Expr, copies: ir.Var) -> ir.Expr:
    """The tensor, added to the list in which each possible copy follows its original."""
    return ir.Apply(TENSOR, NOTED, (value, copies), span=value.span)


def write_through(written: ir.Var, copies: ir.Var) -> ir.Effect:
    """Passes a write on to the originals, if the tensor is one of the noted copies."""
    return ir.Effect(ir.Apply(types.VOID, WRITE_THROUGH, (written, copies), span=written.span), span=written.span)


def tensor_list(values: Sequence[ir.Expr], span: Span | None) -> ir.Expr:
    """One list of these tensors, optional tensors and lists."""
    lists = [_given_items(value) for value in values if value.type.is_list]
    singles = tuple(value for value in values if not value.type.is_list)
    if singles or not lists:
        lists.insert(0, ir.ListOf(TENSORS, singles, span=span))
    whole, *rest = lists
    for other in rest:
        whole = built(BuiltinName.ADD, whole, other)
    return whole


def _given_items(tensors: ir.Expr) -> ir.Expr:
    """Any kind of list as a plain one. The helpers pass over an item that is None."""
    if isinstance(tensors, ir.Var) and tensors.type.optional:
        is_given = ir.IsNone(types.BOOL, tensors, negated=True, span=tensors.span)
        none = ir.ListOf(TENSORS, (), span=tensors.span)
        return ir.Conditional(TENSORS, is_given, replace(tensors, type=TENSORS), none, span=tensors.span)
    return replace(tensors, type=TENSORS)
