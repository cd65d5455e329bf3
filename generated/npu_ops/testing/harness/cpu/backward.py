"""The CPU tier's gradients: first and second derivatives, and that the spec leaves none out."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

import torch

from ....runtime.contracts.calls import samples
from ....runtime.contracts.errors import ContractError
from ....runtime.contracts.results import tensors_of
from ....runtime.contracts.rules import is_floating
from ....runtime.pytorch.device import using_env
from ...cases.case import Case
from ..common import gradients, tensors
from ..common.backward_plans import backward_plans, plan_or_refusal
from ..common.checking import run_cases
from ..common.compare import hold_to_values
from ..common.declared import written
from ..common.form import FormUnderTest, Values
from ..results import Failure, Outcome, Problem, ProblemKind, Result

MAX_CASES = 24


def check(form: FormUnderTest, cases: Sequence[Case], result: Result) -> None:
    """`cases` are valid, and have elements."""
    cases = cases[:MAX_CASES]
    refusals: list[str] = []
    left_out: set[str] = set()

    def check_case(case: Case) -> Outcome:
        values = tensors.make(form, case)
        if not gradients.subsets(form, case):
            return Outcome.NO_BACKWARD
        with using_env(case.env):
            _hold_to_declarations(form, case, values)
            left_out.update(_inputs_left_out(form, case, values))
        planned = plan_or_refusal(form, case, values, gradients.subsets(form, case))
        if isinstance(planned, ContractError):
            refusals.append(str(planned))
            return Outcome.BACKWARD_REFUSED
        values = tensors.widened(values)
        alone = [
            each
            for each in gradients.single_inputs(form, case)
            if backward_plans(form, case, values, [each]) is not None
        ]
        outcome = gradients.check(form, case, values, "cpu", [*gradients.subsets(form, case), *alone])
        both = partial(_second_derivatives, form, case)
        whose = "when differentiated again, the declared backward and autograd of the reference"
        hold_to_values(form, *both(values), values, ProblemKind.SECOND_DERIVATIVE, whose, both)
        return outcome

    run_cases(form, cases, check_case, result)
    if not result.failures and not result.counts[Outcome.MATCHED_GRADIENTS]:
        why = f"refuses every case: {refusals[0]}" if refusals else "gives a gradient for no case"
        result.add_gap(Problem(ProblemKind.NO_CASE, f"{form.name}: the backward {why}"))
    for name in sorted(left_out):
        message = f"{form.name}: the outputs depend on {name}, but asking for its gradient raises"
        remedy = "list it in `backward`, or give it `differentiable: false`"
        result.warnings.append(Problem(ProblemKind.NO_INPUT_GRADIENT, message, remedy, key=name))


def _second_derivatives(form: FormUnderTest, case: Case, values: Values) -> tuple[Values, Values]:
    """Those of the op and of its reference. There are none if either refuses."""
    wanted = gradients.subsets(form, case)[0]
    given = tensors.place(form, case, values, "cpu", wanted)

    def second(outputs: Values, leaves: Values) -> Values:
        upstream = gradients.random_like(outputs)
        first = gradients.labelled(
            gradients.differentiate(outputs, upstream, leaves, wanted, create_graph=True), leaves
        )
        # The outputs are differentiated along with it, so that a zero is compared on their gradient's scale.
        return gradients.labelled(
            gradients.differentiate(outputs | first, upstream | gradients.random_like(first), leaves, wanted), leaves
        )

    with using_env(case.env):
        outputs = gradients.differentiable_outputs(form, case, gradients.forward(form, given))
        try:
            actual = second(outputs, given)
        except (NotImplementedError, ContractError):
            return {}, {}
        leaves, truth = gradients.reference_in_float64(form, values, wanted)
        try:
            return actual, second(gradients.shaped_like(outputs, truth), leaves)
        except RuntimeError:  # torch has no second derivative of some of its own functions
            return {}, {}


def _hold_to_declarations(form: FormUnderTest, case: Case, values: Values) -> None:
    """What depends on a differentiable input has a gradient, or the spec says that it has none."""
    wanted = gradients.subsets(form, case)[0]
    leaves, truth = gradients.reference_in_float64(form, values, wanted)
    plan = form.plan(case)
    declared = dict(zip(form.contract.output_names, plan.outputs, strict=True))
    for name, value in written(form, plan, truth).items():
        if name in form.op.differentiable or name in form.op.non_differentiable:
            continue
        what = name
        remedy = f"give {name} `differentiable: false`"
        if name in declared:
            is_inexact = any(is_floating(output.dtype) for output in tensors_of(declared[name]))
            remedy = f"read grad_{name} in `backward`, or {remedy}"
        elif name in form.contract.aliases.values():
            continue  # A returned input gets a history that raises.
        else:
            is_inexact = any(x.is_floating_point() for x in tensors.flat(values[name]))
            what = f"the new {name}"
        if is_inexact and (sources := _depends_on(tensors.flat(value), leaves, wanted)):
            raise Failure(
                ProblemKind.DROPPED_GRADIENT, f"{what} depends on {', '.join(sources)}, but gets no gradient; {remedy}"
            )


def _inputs_left_out(form: FormUnderTest, case: Case, values: Values) -> list[str]:
    covered = (*form.op.gradients, *form.op.non_differentiable)
    given = {declared.name: samples([arg]) for declared, arg in zip(form.contract.inputs, case.args, strict=True)}
    others = [name for name in given if name not in covered and any(map(gradients.can_require_grad, given[name]))]
    if not others:
        return []
    try:
        leaves, truth = gradients.reference_in_float64(form, values, others)
    except RuntimeError:  # torch refuses an input that requires grad where it has no formula
        return []
    return _depends_on(tensors.flat([truth.get(name) for name in form.op.differentiable]), leaves, others)


def _depends_on(results: Sequence[torch.Tensor], leaves: Values, wanted: Collection[str]) -> list[str]:
    outputs = {str(index): y for index, y in enumerate(results)}
    try:
        grads = gradients.differentiate(outputs, gradients.random_like(outputs), leaves, wanted)
    except RuntimeError:  # torch cannot differentiate it either
        return []
    return [name for name in wanted if gradients.is_nonzero(grads[name])]
