"""Finds the values that a call on the device must give: the reference's, or those of its steps on the models."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import torch

from ....runtime.contracts.errors import ContractError
from ....runtime.contracts.kinds import EXTRA_COPIES, FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.signature import Output
from ....runtime.contracts.tensor import Shape
from ....target.env import Env
from ...cases.case import Case
from ..common.compare import defined, first_line, hold_to_values
from ..common.declared import written
from ..common.expectations import ReferenceRun, aten_results, may_crash_again, run_reference
from ..common.foreign_errors import failure_of_a_model
from ..common.form import FormUnderTest, Values, find_overload
from ..common.modelled import Declined, Mistyped, NotModelled, Random, results_on_models
from ..common.tensors import flat
from ..results import NO_MODEL, NO_REFERENCE, Failure, Problem, ProblemKind, Result
from ..verify.schemas import counterpart
from .calls import Caller
from .launches import hold_to_plan

_ADDRESS = re.compile(r"@[0-9a-f]+")
_ERRORS_OF_A_CALL = (RuntimeError, IndexError, ValueError, TypeError, ChildProcessError)


@dataclass
class Truth:
    reference: ReferenceRun | None = None
    on_models: Values | None = None
    is_declined: bool = False  # In an open domain, a call that a model raises for is not a valid one.
    misfit: Failure | None = None  # In an open domain, ATen takes the call, and gives other shapes.

    is_random: bool = False

    @property
    def needs_models(self) -> bool:
        """Whether the device's values will be looked at."""
        return self.reference is not None or self.on_models is not None or self.is_random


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
    if may_crash_again(case, result):
        return Truth(is_declined=True)
    if form.follows_kernels or form.is_open:
        try:
            with caller.watching(case, "models of "):
                truth.on_models = results_on_models(form, case, values)
        except (NotModelled, ChildProcessError) as obstacle:
            result.obstacles[str(obstacle)] += 1
            result.has_crashed |= isinstance(obstacle, ChildProcessError)
            truth.is_random = isinstance(obstacle, Random)
            truth.is_declined = isinstance(obstacle, Declined | ChildProcessError)
            if truth.is_declined and not form.is_open:
                raise Failure(ProblemKind.REFERENCE, f"the domain allows this call, but {obstacle}") from None
            if (
                isinstance(obstacle, Declined)
                and _is_meant_to_match(form, case)
                and _vendors_results(caller, case, values) is not None
                and not (isinstance(obstacle, Mistyped) and _vendors_departure(caller, case, plan, values) == "")
            ):
                raise Failure(ProblemKind.REFERENCE, f"torch_npu's op takes this call, but {obstacle}") from None
    if form.op.reference is not None and not truth.is_declined:
        try:
            with caller.watching(case, "reference of "):
                truth.reference = run_reference(form, case, values)
        except ChildProcessError:  # Some of ATen's kernels trust their arguments.
            if not form.is_open:
                raise
            result.has_crashed = True
        except Failure as failure:
            if not form.is_open:
                raise
            # To a check, a CPU tensor with no axes looks like a CPU scalar. That is no doing of ATen's.
            truth.misfit = None if isinstance(failure.__cause__, ContractError) else failure
    return truth


def is_invalid_call(caller: Caller, case: Case, values: Values, truth: Truth, error: Exception) -> bool:
    """In an open domain, whether it is no fault of the op's that the device has raised this error."""
    if truth.is_declined or (failure_of_a_model(error) and truth.on_models is None):
        return True
    if _vendors_op(caller.form) is None:
        return truth.on_models is None
    vendors = _vendors_results(caller, case, values)
    return vendors is None or _vendor_fails_alike_once_resized(caller, case, values, vendors, error)


def _vendor_fails_alike_once_resized(
    caller: Caller, case: Case, values: Values, vendors: Values, error: Exception
) -> bool:
    """Ours resizes its out= tensors first. torch_npu's op may have given `vendors` only because it does not."""
    shapes = _shapes_that_only_ours_gives(caller.form, case, values, vendors)
    if not shapes:
        return False
    given = caller.place(case, values)
    given |= {name: given[name].new_empty(shape) for name, shape in shapes.items()}
    try:
        caller.call(case, given, values=True, overload=_vendors_op(caller.form))
    except _ERRORS_OF_A_CALL as other:
        return first_line(other) == first_line(error)
    return False


def _shapes_that_only_ours_gives(form: FormUnderTest, case: Case, values: Values, vendors: Values) -> dict[str, Shape]:
    """Our shapes for the out= tensors that ours resizes, and that torch_npu's op has left as they came."""
    outputs = zip(form.contract.output_names, form.plan(case).outputs, strict=False)
    return {
        name: output.shape
        for name, output in outputs
        if name in form.target_names
        and isinstance(output, Output)
        and not output.admits(values[name].shape)
        and vendors[name].shape == values[name].shape
    }


def _vendors_op(form: FormUnderTest) -> Any:
    """One of ATen's may reach torch_npu's code through its out= form, and so have no kernel of its own there."""
    return counterpart(form) or (find_overload("aten", form.name) if form.contract.vendor == "aten" else None)


def _is_meant_to_match(form: FormUnderTest, case: Case) -> bool:
    """Whether the spec launches what torch_npu's op does, as far as it says. That op may read an option only once."""
    declared = {name for difference in form.contract.differences for name in difference.what}
    return (
        form.contract.kind is FormKind.FUNCTIONAL and case.env.options == Env().options and declared <= {EXTRA_COPIES}
    )


def _vendors_results(caller: Caller, case: Case, values: Values) -> Values | None:
    """None unless torch_npu has such an op, and on the simulator both it and its kernels' models take the call."""
    theirs = _vendors_op(caller.form)
    if theirs is None or not caller.device.is_simulated:
        return None
    try:
        return caller.call(case, caller.place(case, values), values=True, overload=theirs)
    except _ERRORS_OF_A_CALL:
        return None


def vendor_gives(caller: Caller, case: Case, values: Values, results: Values) -> bool:
    """Whether torch_npu's own op gives these results too. An imported op has the faults of its original."""
    form = caller.form
    theirs = _vendors_op(form) if form.is_open else None
    if theirs is None:
        return False
    try:
        # It may not resize its out= tensors.
        given = caller.place(case, values)
        misshapen = [name for name in form.target_names if given[name].shape != results[name].shape]
        given |= {name: torch.empty_like(results[name]) for name in misshapen}
        vendors = caller.call(case, given, values=True, overload=theirs)
        ours = written(form, form.plan(case), results)
        hold_to_values(form, ours, vendors, values, ProblemKind.VALUES, "ours and the vendor's")
    except (Failure, RuntimeError, ChildProcessError):
        return False
    return True


def differs_only_in_declared_shapes(
    form: FormUnderTest, case: Case, plan: Plan, values: Values, results: Values
) -> bool:
    """Whether the results are ATen's, but for shapes in which the spec says that torch_npu's op differs from ours.

    That op then cannot show where those shapes came from.
    """
    declared = {
        name
        for each in form.contract.differences
        for name in form.contract.output_names
        if f"output {name} shape" in each.what
        and each.route in (None, plan.route)
        and (each.when is None or each.when(case.env, *case.args))
    }
    atens = aten_results(form, case, values) if declared and form.contract.vendor == "aten" else None
    if atens is None:
        return False
    misshapen = {name for name in declared if _shapes(results[name]) != _shapes(atens[name])}
    others = {name: value for name, value in written(form, plan, results).items() if name not in misshapen}
    try:
        hold_to_values(form, others, defined(case, atens), values, ProblemKind.VALUES, "the device and ATen")
    except Failure:
        return False
    return bool(misshapen)


def _shapes(result: object) -> list[torch.Size]:
    return [tensor.shape for tensor in flat(result)]


def vendor_departs_alike(caller: Caller, case: Case, plan: Plan, values: Values, failure: Failure) -> bool:
    """Whether the launches of torch_npu's own op first depart from the plan just as ours have."""
    return _vendors_departure(caller, case, plan, values) == _ADDRESS.sub("", str(failure))


def _vendors_departure(caller: Caller, case: Case, plan: Plan, values: Values) -> str | None:
    """How the launches of torch_npu's own op first depart from the plan: "" if they do not, and None if it fails."""
    form = caller.form
    theirs = _vendors_op(form) if form.is_open else None
    if theirs is None:
        return None
    given = caller.place(case, values)
    try:
        results = caller.call(case, given, values=False, overload=theirs)
        hold_to_plan(form, plan, caller.seen or [], given, results)
    except Failure as departure:
        return _ADDRESS.sub("", str(departure))
    except _ERRORS_OF_A_CALL:
        return None
    return ""


def warn_unlike_aten(form: FormUnderTest, case: Case, failure: Failure, result: Result) -> None:
    if all(problem.rule is not ProblemKind.UNLIKE_ATEN for problem in result.warnings):
        message = f"{form.name}: it differs from ATen's op on the CPU, as torch_npu's own does: {failure}"
        result.warnings.append(Problem(ProblemKind.UNLIKE_ATEN, message + form.show(case)))
