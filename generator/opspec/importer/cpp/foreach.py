"""What ATen's foreach ops ask of their lists before they give them to one kernel."""

from __future__ import annotations

from opspec.importer.cpp.conversions import exactly, expect
from opspec.importer.cpp.invocation import Invocation, Primitive
from opspec.importer.cpp.values import NO_RESULT, Aggregate, Term, Value
from opspec.importer.simplify import joined, negated
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import OURS_RAISES_WITH

_UNEVEN = "the lists differ in length"


def _check_lists(call: Invocation) -> Value | None:
    first, *others = (value.expr for value in call.values if isinstance(value, Term))
    call.flow.require(rule("len(x) > 0", x=first), ("the list must have at least one tensor",))
    for other in others:
        lengths = rule("len(x)", x=first), rule("len(x)", x=other)
        message = ("the lists must be of one length, but have ", lengths[0], " and ", lengths[1], " items")
        call.flow.require(rule("a == b", a=lengths[0], b=lengths[1]), message)
    return NO_RESULT


def _is_fast(call: Invocation) -> Value | None:
    """It takes lists of tensors, in braces or not, then one or more Scalars, then whether the op makes floats."""
    lists: list[ir.Expr] = []
    tests: list[ir.Expr] = []
    for value in call.values:
        items = value.items if isinstance(value, Aggregate) and not lists else [value]
        if all(isinstance(item, Term) and item.type == types.TENSORS for item in items) and items:
            lists += [expect(item, types.TENSORS).expr for item in items]
        elif not lists:
            return None
        elif isinstance(value, Term) and value.type == types.BOOL:
            has_integers = rule("has_integers(x, True)", x=lists[0])
            tests.append(negated(joined(ir.Connective.AND, value.expr, has_integers)))
        elif scalars := exactly(value, types.SCALARS) or exactly(Aggregate((value,)), types.SCALARS):
            tests.append(rule("keep_dtypes(x, scalars)", x=lists[0], scalars=scalars.expr))
        else:
            return None
    if call.name == "check_fast_path_restrictions":
        _require_one_length(call, lists)
    alike = [rule("same_layouts(a, b)", a=lists[0], b=other) for other in lists[1:]]
    return Term(joined(ir.Connective.AND, rule("is_uniform(x)", x=lists[0]), *alike, *tests))


def _require_one_length(call: Invocation, lists: list[ir.Expr]) -> None:
    """ATen reads each list at the positions of the first, and leaves it to its caller to check their lengths."""
    for other in lists[1:]:
        is_as_long = rule("len(a) == len(b)", a=lists[0], b=other)
        if not call.flow.known(is_as_long):
            call.flow.require(is_as_long, (_UNEVEN,))
            words = "lists are compared item by item, though one may be shorter"
            call.translator.note(words, is_fault=True, differences=(OURS_RAISES_WITH + _UNEVEN,))


def _has_integers(call: Invocation) -> Value | None:
    tensors, bools = expect(call.values[0], types.TENSORS), expect(call.values[1], types.BOOL)
    return Term(rule("has_integers(x, bools)", x=tensors.expr, bools=bools.expr))


FUNCTIONS: dict[str, Primitive] = {
    "check_foreach_api_restrictions": _check_lists,
    "can_use_fast_route": _is_fast,
    "check_fast_path_restrictions": _is_fast,
    "has_integral_tensor": _has_integers,
}
