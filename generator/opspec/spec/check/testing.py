"""Checks the keys that serve an op's tests: its reference and oracle, its tolerance and its examples."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal

from opspec.diagnostics import Report, fault, suggest
from opspec.lang.check.scopes import Names
from opspec.lang.text import FULL_WIDTH, Text, full_width_cause
from opspec.runtime.contracts.call_syntax import CallError, WrittenCall
from opspec.spec.check.literals import float_literal
from opspec.spec.check.python_code import check_code
from opspec.spec.model.kernel import Code
from opspec.spec.model.op import ExampleCall, Tolerance
from opspec.spec.read.nodes import Table

_BOUNDS = ("rtol", "atol")


def check_torch_code(
    text: Text | None, given: Collection[str], scope: Names, must_assign: Collection[str] = ()
) -> Code | None:
    """None if there is no code, or if it is faulty."""
    if text is not None:
        with scope.report:
            return check_code(text, given, must_assign, scope.report, for_rules=scope.variables)
    return None


def check_reference(
    text: Text | None, given: Collection[str], scope: Names, must_assign: Collection[str] = (), *, is_aten: bool
) -> Code | Literal["aten"] | None:
    """A `reference` or an `oracle`, which may be ATen's own op."""
    if text is None or text.value.strip().lower() != "aten":
        return check_torch_code(text, given, scope, must_assign)
    if not is_aten:
        with scope.report:
            advice = "add `aten: true`, or call the op in code: `y = torch.ops.aten.name(...)`"
            raise fault("bad-value", "this is not marked as one of ATen's ops", text.span, advice)
    return "aten"


def check_tolerance(table: Table, tensors: Sequence[str], report: Report) -> dict[str, Tolerance]:
    """By the tensor's name, or under `*` for all."""
    tolerance = {}
    for name, key in table.keys.items():
        with report:
            if name in _BOUNDS:
                tolerance["*"] = _tolerance(table)
            elif name in tensors and isinstance(table.entries[name], Table):
                tolerance[name] = _tolerance(table.table(name))
            else:
                message = f"`{name}` is not `rtol`, `atol`, or an output with those two"
                raise fault("unknown-key", message, key.span, suggest(name, [*_BOUNDS, *tensors]))
    return tolerance


def _tolerance(fields: Table) -> Tolerance:
    rtol, atol = fields.entries.get("rtol"), fields.entries.get("atol")
    return Tolerance(rtol=float_literal(rtol) if rtol else 0.0, atol=float_literal(atol) if atol else 0.0)


def check_example(text: Text, params: Collection[str], report: Report) -> ExampleCall:
    """Checks its syntax and the names in it. Its values are left to `analysis.example_calls`, which warns."""
    with report:
        call = _written_call(text)
        for keyword in call.keywords:
            if keyword.arg not in params:
                span = text.within(*call.range_of(keyword))
                message = f"no input is named `{keyword.arg}`"
                raise fault("unknown-name", message, span, suggest(keyword.arg or "", params))
    return ExampleCall(text.value.replace("\n", " ").strip(), text)


def _written_call(text: Text) -> WrittenCall:
    try:
        return WrittenCall(text.value.replace("\n", " "))
    except CallError as error:
        span = text.within(error.start, error.end)
        if match := FULL_WIDTH.match(text.value, error.start):
            raise fault("syntax", full_width_cause(match[0]), span, "retype it") from None
        raise fault("syntax", error.cause, span, "write `x=f16[2, 8], dim=1`") from None
