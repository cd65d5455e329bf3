"""The statements with which a backend hands a call over to `acl_op`."""

from __future__ import annotations

from opspec.diagnostics import Span
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built
from opspec.lower.blocks import hands_over, with_each_step
from opspec.lower.socs import truth_on
from opspec.spec.model.backend import Backend
from opspec.target.socs import FIRST_WITHOUT_ACLOP

_NO_ACLOP = "this call needs the aclop fallback, which this SoC does not have"


def falling_back(backend: Backend) -> ir.Block:
    fallback = backend.fallback
    if fallback is None:
        return ()
    block: list[ir.Statement] = [
        ir.FallBack(kernel, f"{kernel} is missing", span=backend.span) for kernel in fallback.when_missing
    ]
    if fallback.also_when:
        block.append(_when(fallback.also_when))
    return tuple(block)


def _when(condition: ir.Rule) -> ir.If:
    """Falls back if the condition holds. Unless that rules out the SoCs without aclop, they get a clear error."""
    then: ir.Block = (ir.FallBack(None, condition.text, span=condition.span),)
    if truth_on(condition.expr, FIRST_WITHOUT_ACLOP) is not False:
        then = (_needing_aclop(condition.span), *then)
    return ir.If(condition.expr, then, (), span=condition.span)


def with_hand_overs_checked(steps: ir.Block) -> ir.Block:
    """Gives the SoCs without aclop the same error at each `return acl_op`."""

    def checked(statement: ir.Statement) -> list[ir.Statement]:
        if hands_over(statement) and statement.span:
            return [_needing_aclop(statement.span), statement]
        return [statement]

    return with_each_step(steps, checked)


def _needing_aclop(span: Span) -> ir.Require:
    has_aclop = built(BuiltinName.LESS, built(BuiltinName.SOC), ir.Const(types.SOC, FIRST_WITHOUT_ACLOP))
    return ir.Require(ir.placed(has_aclop, span), (_NO_ACLOP,), span=span)
