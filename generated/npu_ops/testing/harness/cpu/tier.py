"""The CPU tier: the reference against its oracle, the fake against the reference, errors, and opcheck."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

import torch

from ....runtime.pytorch.device import using_env
from ....runtime.pytorch.reference import describe_call_with_values
from ....target.env import Env
from ...cases.case import Case, is_admitted
from ..common import autocast, gradients, randomness, tensors
from ..common.checking import run_cases
from ..common.compare import defined, hold_to_values, tested
from ..common.declared import hold_to_contract, written
from ..common.expectations import call_on_cpu, expected, may_crash_again, must_raise, run_reference
from ..common.form import FormUnderTest, Values
from ..results import (
    NO_ORACLE,
    NO_REFERENCE,
    RANDOM_VALUES,
    Failure,
    Outcome,
    Problem,
    ProblemKind,
    Result,
    SetUpError,
    Watch,
    no_values,
    unvaried,
)
from ..static import narrowness, reach
from . import backward, defaults, fakes, opcheck
from .oracle import oracle_results


def check(form: FormUnderTest, cases: list[Case], result: Result, watch: Watch) -> None:
    computed: list[Case] = []  # the calls that the reference gave values for

    def check_case(case: Case) -> Outcome:
        if may_crash_again(case, result):
            return Outcome.NOT_RUN
        try:
            with watch(form.name + form.show(case)):
                return _check_case(form, case, result, computed)
        except ChildProcessError:
            if form.is_open and form.contract.vendor == "aten":
                result.has_crashed = True
                raise SetUpError("ATen's kernel, which trusts its arguments, kills the process") from None
            raise

    result.is_open = form.is_open
    if form.op.reference is None:
        result.limit = NO_REFERENCE
    elif form.oracle is None:
        result.limit = NO_ORACLE
    reach.check_steps(form, cases, result)
    narrowness.check(form, cases, result)
    result.failures += defaults.unlike_atens(form)
    cases = _distinct(cases)
    run_cases(form, cases, check_case, result)
    if not any(case.valid for case in cases):
        message = f"{form.name}: no call that was drawn passes the checks and the domain"
        result.add_gap(Problem(ProblemKind.NO_CASE, message, "give the spec `examples`, or `sizes` for its dimensions"))
    if result.failures or form.op.reference is None:
        return
    for problem in unvaried([result]):
        result.add_gap(problem)
    if result.uncompared:
        result.failures.append(no_values(form.name, result.uncompared))
    elif form.oracle is not None and not result.has_any(Outcome.MATCHED_ORACLE, Outcome.REPEATED):
        result.failures.append(Problem(ProblemKind.NO_CASE, f"{form.name}: the oracle gives a value for no case"))
    good = sorted((case for case in computed if not case.is_empty), key=lambda case: case.degeneracy)
    if gradients.applies(form):
        backward.check(form, good, result)
    if autocast.applies(form):
        autocast.check(form, good, result, "cpu", lambda _, given: form.call(given), works=lambda _: True)
        if not result.failures and not result.counts[Outcome.AUTOCAST]:
            result.failures.append(autocast.never_applies(form))
    opcheck.check(form, good, result)


def _distinct(cases: list[Case]) -> list[Case]:
    """All cases of the default SoC, and those of others that add something."""
    default = Env().soc
    kept: list[Case] = []
    seen: set[Hashable] = set()
    for case in sorted(cases, key=lambda case: (case.env.soc != default, case.degeneracy)):
        marks = {*case.traits, (case.env.soc, case.env.options, case.valid)}
        if case.env.soc == default or not marks <= seen:
            kept.append(case)
            seen |= marks
    return sorted(kept, key=lambda case: case.order)


def _check_refusal(form: FormUnderTest, case: Case, values: Values) -> Outcome:
    plan = form.plan(case)
    if any(isinstance(tensor.value, tuple) for tensor in case.tensors):
        plan = form.plan_without_values(case)
        if is_admitted(plan):  # Only steps that read those values refuse the call, and they run on the device alone.
            return Outcome.NOT_RUN
    given = tensors.place(form, case, values, "meta")
    with must_raise(plan, str(plan.error), "the fake"), using_env(case.env), torch.no_grad():
        form.call(given)
    # On the CPU, float64 may stand for the dtype that a check wants.
    if form.op.reference is None or (form.is_open and any(tensor.dtype == "float64" for tensor in case.tensors)):
        return Outcome.RAISED
    # The reference sees the tensors' values too, and one that is out of range may be the first fault.
    given = tensors.place(form, case, values, "cpu")
    plan = form.contract.plan(case.env, *describe_call_with_values(form.contract, list(given.values())))
    with must_raise(plan, str(plan.error), "the reference"), using_env(case.env), torch.no_grad():
        form.call(given)
    return Outcome.RAISED


def _fake_has_the_plan(form: FormUnderTest, case: Case) -> bool:
    """Steps may need a tensor's format or values to say what the outputs are, and a fake has neither."""
    if any(tensor.format != "ND" for tensor in case.tensors):
        return False
    plans = (form.plan(case), form.plan_without_values(case))
    return not form.outputs_need_the_device(case) and all(is_admitted(plan) == case.valid for plan in plans)


def _check_case(form: FormUnderTest, case: Case, result: Result, computed: list[Case]) -> Outcome:
    values = tensors.make(form, case)
    plan = form.plan(tensors.with_values_read(form, case, values))
    if form.is_open and not _fake_has_the_plan(form, case):
        return Outcome.NOT_RUN
    if not case.valid:
        return _check_refusal(form, case, values)

    fakes.check(form, case, values)
    try:
        run = run_reference(form, case, values)
    except Failure:
        if not (form.is_open and form.contract.vendor == "aten"):
            raise
        run = None  # Only the device tier can tell whether the kernels take the call, and what the vendor's op gives.
    if run is None:
        return Outcome.SHAPES_ONLY
    computed.append(case)
    hold_to_contract(form, plan, run.given, run.results, "the reference")
    if run.drawn_from:
        randomness.hold_to_generator(form, case, run.drawn_from, "the reference")
        start = partial(tensors.place, form, case, values, "cpu")
        call = partial(call_on_cpu, form, case)
        with using_env(case.env), torch.no_grad():
            randomness.check(form, plan, run.results, start=start, call=call, device="cpu", result=result)
        # The oracle starts from the same seed, but may use its numbers in another way.
        if form.canonical is None:
            result.caveats.add(RANDOM_VALUES)
            return Outcome.REPEATED

    def with_oracle(values: Values, results: Values | None = None) -> tuple[Values, Values]:
        results = defined(case, written(form, plan, results or expected(form, case, values) or {}))
        truth = defined(case, oracle_results(form, case, values, results))
        if run.drawn_from:
            truth = randomness.without_seeds(form, plan, truth)
        return form.in_canonical_form(values, results), form.in_canonical_form(values, truth)

    results, truth = with_oracle(values, run.results)
    compared = hold_to_values(
        form, results, truth, values, ProblemKind.ORACLE, "the reference and the oracle", with_oracle
    )
    result.note_compared({f"{name} with the oracle's": done for name, done in tested(form, results, truth).items()})
    return Outcome.MATCHED_ORACLE if compared else Outcome.SHAPES_ONLY
