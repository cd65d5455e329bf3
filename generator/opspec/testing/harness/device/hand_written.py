"""Holds the vendor's code to a spec that has no steps, and so says only what its outputs are."""

from __future__ import annotations

from ....runtime.contracts.kinds import Route
from ....runtime.contracts.plan import Plan
from ...cases.case import Case
from ..common.declared import hold_to_contract
from ..common.form import Values
from ..results import HAND_WRITTEN, Failure, Outcome, Result, SetUpError
from .calls import Caller
from .truth import warn_unlike_aten


def check(caller: Caller, case: Case, plan: Plan, values: Values, result: Result) -> Outcome:
    """Only a call that the vendor's code and its kernels take is valid. Its values are no concern of the spec's."""
    form = caller.form
    if not caller.device.is_simulated:
        return Outcome.NOT_RUN  # A real kernel may trust its arguments.
    given = caller.place(case, values)
    try:
        results = caller.call(case, given, values=True)
    except (RuntimeError, IndexError, ValueError, TypeError, ChildProcessError):
        return Outcome.VENDOR_CODE
    result.limit = HAND_WRITTEN
    try:
        hold_to_contract(form, plan, given, results, "the device")
    except Failure as failure:
        if form.contract.steps is None:
            if plan.route is Route.ACL_OP and form.contract.op_api is not None:
                # The outputs were imported from the op_api adapter alone.
                raise SetUpError(f"torch_npu's aclop adapter gives other outputs than the spec: {failure}") from None
            raise
        warn_unlike_aten(form, case, failure, result)  # The outputs are those of ATen's meta.
        return Outcome.VENDOR_CODE
    return Outcome.SHAPES_ONLY
