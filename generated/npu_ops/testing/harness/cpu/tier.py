"""The CPU tier: the reference against its oracle, the fake against the reference, errors, and opcheck."""

from __future__ import annotations

from collections.abc import Hashable

import torch

from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.reference import describe_with_values
from ....target.env import Env
from ...cases.case import Case
from ..common import gradients, tensors
from ..common.checking import run_cases
from ..common.compare import defined, hold_to_contract, hold_to_values, signature, tested, written
from ..common.expectations import expected, must_raise
from ..common.form import FormUnderTest, Values
from ..common.tensors import effective_strides
from ..results import Failure, Outcome, Problem, ProblemKind, Result, Watch, no_values
from ..static import narrowness, reach
from . import backward, defaults, opcheck
from .oracle import oracle_results


def check(form: FormUnderTest, cases: list[Case], result: Result, watch: Watch) -> None:
    computed: list[Case] = []  # the calls that the reference gave values for

    def check_case(case: Case) -> Outcome:
        with watch(form.name + form.show(case)):
            return _check_case(form, case, result, computed)

    if form.op.reference is None:
        result.limit = "no reference"
    elif form.oracle is None:
        result.limit = "no oracle"
    reach.check_steps(form, cases, result)
    narrowness.check(form, cases, result)
    result.failures += defaults.unlike_atens(form)
    cases = _distinct(cases)
    run_cases(form, cases, check_case, result)
    if not any(case.valid for case in cases):
        message = f"{form.name}: no call that was drawn passes the checks and the domain"
        result.failures.append(
            Problem(ProblemKind.NO_CASE, message, "give the spec `examples`, or `sizes` for its dimensions")
        )
    if result.failures or form.op.reference is None:
        return
    if result.uncompared:
        result.failures.append(no_values(form.name, result.uncompared))
    elif form.oracle is not None and not result.counts[Outcome.MATCHED_ORACLE]:
        result.failures.append(Problem(ProblemKind.NO_CASE, f"{form.name}: the oracle gives a value for no case"))
    good = sorted((case for case in computed if not case.is_empty), key=lambda case: case.degeneracy)
    if gradients.applies(form):
        backward.check(form, good, result)
    opcheck.check(form, good, result)


def _distinct(cases: list[Case]) -> list[Case]:
    """All cases of the default SoC, and those of others that add something."""
    default = Env().soc
    kept: list[Case] = []
    seen: set[Hashable] = set()
    for case in sorted(cases, key=lambda case: (case.env.soc != default, case.degeneracy)):
        marks = {*case.traits, (case.env.soc, case.valid)}
        if case.env.soc == default or not marks <= seen:
            kept.append(case)
            seen |= marks
    return sorted(kept, key=lambda case: case.order)


def _check_refusal(form: FormUnderTest, case: Case, values: Values) -> None:
    plan = form.plan(case)
    given = tensors.place(form, case, values, "meta")
    with must_raise(plan, str(plan.error), "the fake"), using_env(case.env), torch.no_grad():
        form.call(given)
    if form.op.reference is None:
        return
    # The reference sees the tensors' values too, and one that is out of range may be the first fault.
    given = tensors.place(form, case, values, "cpu")
    plan = form.contract.plan(case.env, *map(describe_with_values, given.values()))
    with must_raise(plan, str(plan.error), "the reference"), using_env(case.env), torch.no_grad():
        form.call(given)


def _check_case(form: FormUnderTest, case: Case, result: Result, computed: list[Case]) -> Outcome:
    values = tensors.make(form, case)
    plan = form.plan(case)
    if not case.valid:
        _check_refusal(form, case, values)
        return Outcome.RAISED

    given = tensors.place(form, case, values, "meta")
    with using_env(case.env), torch.no_grad():
        fakes = form.call(given)
    hold_to_contract(form, plan, given, fakes, "the fake")
    results = expected(form, case, values)
    if results is None:
        return Outcome.SHAPES_ONLY
    computed.append(case)
    for name in form.contract.output_names:
        real, fake = results[name], fakes[name]
        if signature(real) != signature(fake) or (real is not None and _strides(real) != _strides(fake)):
            found = " and ".join(f"{signature(x)} with strides {_strides(x)}" for x in (real, fake))
            raise Failure(ProblemKind.FAKE, f"the reference and the fake give {name} as {found}")

    def with_oracle(values: Values, results: Values | None = None) -> tuple[Values, Values]:
        results = defined(case, written(form, plan, results or expected(form, case, values) or {}))
        truth = defined(case, oracle_results(form, case, values, results))
        return form.in_canonical_form(values, results), form.in_canonical_form(values, truth)

    results, truth = with_oracle(values, results)
    compared = hold_to_values(
        form, results, truth, values, ProblemKind.ORACLE, "the reference and the oracle", with_oracle
    )
    result.note_compared({f"{name} with the oracle's": done for name, done in tested(form, results, truth).items()})
    return Outcome.MATCHED_ORACLE if compared else Outcome.SHAPES_ONLY


def _strides(tensor: torch.Tensor | None) -> list[int]:
    if tensor is None or not tensor.numel():
        return []
    return effective_strides(tensor.shape, tensor.stride())
