"""Finds the values that a call on the device must give: the reference's, or those of its steps on the models."""

from __future__ import annotations

from dataclasses import dataclass

from ....runtime.contracts.plan import Plan
from ...cases.case import Case
from ..common.compare import hold_to_values
from ..common.declared import written
from ..common.expectations import ReferenceRun, run_reference
from ..common.form import Values
from ..common.modelled import Declined, NotModelled, results_on_models
from ..results import NO_MODEL, NO_REFERENCE, Failure, Problem, ProblemKind, Result
from ..verify.schemas import counterpart
from .calls import Caller


@dataclass
class Truth:
    reference: ReferenceRun | None = None
    on_models: Values | None = None
    is_declined: bool = False  # In an open domain, a call that a model raises for is not a valid one.
    misfit: Failure | None = None  # In an open domain, ATen takes the call, and gives other shapes.

    @property
    def has_values(self) -> bool:
        return self.reference is not None or self.on_models is not None


def find_truth(caller: Caller, case: Case, plan: Plan, values: Values, result: Result) -> Truth:
    """Where there is none, the result is told why."""
    form, truth = caller.form, Truth()
    if form.op.reference is None and not form.follows_kernels:
        result.limit = NO_REFERENCE
        return truth
    if lacking := caller.device.without_model(plan):
        result.limit = NO_MODEL
        result.unmodelled.update(lacking)
        return truth
    if form.follows_kernels or form.is_open:
        try:
            with caller.watching(case, "models of "):
                truth.on_models = results_on_models(form, case, values)
        except (NotModelled, ChildProcessError) as obstacle:
            result.obstacles[str(obstacle)] += 1
            truth.is_declined = isinstance(obstacle, Declined | ChildProcessError)
            if truth.is_declined and not form.is_open:
                raise Failure(ProblemKind.REFERENCE, f"the domain allows this call, but {obstacle}") from None
    if form.op.reference is not None and not truth.is_declined:
        try:
            with caller.watching(case, "reference of "):
                truth.reference = run_reference(form, case, values)
        except ChildProcessError:  # Some of ATen's kernels trust their arguments.
            if not form.is_open:
                raise
        except Failure as failure:
            if not form.is_open:
                raise
            truth.misfit = failure
    return truth


def excuse_as_the_vendors(
    caller: Caller, case: Case, values: Values, results: Values, failure: Failure, result: Result
) -> None:
    """An imported op has the faults of the one it came from. This warns of such a one, and raises any other."""
    form = caller.form
    theirs = counterpart(form) if form.is_open and form.contract.vendor == "aten" else None
    if theirs is None:
        raise failure
    plan = form.plan(case)
    try:
        vendors = caller.call(case, caller.place(case, values), values=True, overload=theirs)
        hold_to_values(form, written(form, plan, results), vendors, values, failure.rule, "ours and the vendor's")
    except (Failure, RuntimeError, ChildProcessError):
        raise failure from None
    if all(problem.rule is not ProblemKind.UNLIKE_ATEN for problem in result.warnings):
        message = f"{form.name}: it differs from ATen's op on the CPU, as torch_npu's own does: {failure}"
        result.warnings.append(Problem(ProblemKind.UNLIKE_ATEN, message + form.show(case)))
