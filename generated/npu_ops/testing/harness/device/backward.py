"""The device tier's gradients: the forward and the backward through the C++, on each pair of their routes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial

from ....runtime.contracts.errors import ContractError
from ....runtime.contracts.plan import Plan
from ...cases.case import Case
from ..common import gradients, tensors
from ..common.backward_plans import plan_or_refusal
from ..common.checking import run_cases
from ..common.devices import Hardware
from ..common.foreign_errors import lacks_a_kernel
from ..common.form import FormUnderTest
from ..results import Outcome, Result, Watch

MAX_CANDIDATES = 8  # for one route of the forward
CASES_PER_ROUTE = 3  # for one pair of a forward and a backward route

_Path = tuple[str | None, ...]  # routes and kernels, in order


def check(form: FormUnderTest, cases: Sequence[Case], result: Result, device: Hardware, watch: Watch) -> None:
    """`cases` are those whose forward has compared values."""
    by_route: dict[_Path, list[Case]] = {}
    for case in sorted(cases, key=lambda case: case.degeneracy):
        if gradients.subsets(form, case):
            by_route.setdefault(_path([form.plan(case)]), []).append(case)
    for candidates in by_route.values():
        taken: Counter[_Path] = Counter()
        for case in candidates[:MAX_CANDIDATES]:
            try:
                planned = _plan_backward(form, case, gradients.subsets(form, case))
            except Exception:
                planned = []  # The check below meets the same error, and reports it with its call.
            if obstacle := _obstacle(planned, device):
                result.counts[obstacle] += 1
                continue
            assert isinstance(planned, list)
            taken[_path(planned)] += 1
            if taken[_path(planned)] <= CASES_PER_ROUTE:
                is_first = taken[_path(planned)] == 1
                run_cases(form, [case], partial(_check_case, form, device, watch, each_alone=is_first), result)


def _plan_backward(form: FormUnderTest, case: Case, among: Sequence[gradients.Subset]) -> list[Plan] | ContractError:
    plans: list[Plan] = []
    for wanted in among:
        planned = _plan_subset(form, case, wanted)
        if isinstance(planned, ContractError):
            return planned
        plans += planned
    return plans


@lru_cache(maxsize=16)
def _plan_subset(form: FormUnderTest, case: Case, wanted: gradients.Subset) -> list[Plan] | ContractError:
    """It runs a backward pass on the CPU, and both choosing a case and checking it ask for it."""
    return plan_or_refusal(form, case, tensors.make(form, case), [wanted])


def _path(plans: Sequence[Plan]) -> _Path:
    names = (name for plan in plans for name in (plan.route, *(launch.kernel.name for launch in plan.launches)))
    return tuple(dict.fromkeys(names))


def _obstacle(planned: list[Plan] | ContractError, device: Hardware) -> Outcome | None:
    """Why the backward gives no values here, if it does not."""
    if isinstance(planned, ContractError) or any(plan.error for plan in planned):
        return Outcome.BACKWARD_REFUSED
    return Outcome.NO_BACKWARD if any(plan.hand_written or device.without_model(plan) for plan in planned) else None


def _check_case(form: FormUnderTest, device: Hardware, watch: Watch, case: Case, *, each_alone: bool) -> Outcome:
    values = tensors.make(form, case)
    among = gradients.subsets(form, case)
    if each_alone:
        among += gradients.single_inputs(form, case)
    among = [each for each in among if not _obstacle(_plan_backward(form, case, [each]), device)]
    if not among:
        return Outcome.NO_BACKWARD
    try:
        with watch(f"backward of {form.text(case)}"), device.record():
            return gradients.check(form, case, values, "npu", among)
    except RuntimeError as error:
        # Autograd launches kernels of its own, and those may be among the ones that are hidden.
        if device.hides_kernels and lacks_a_kernel(error, device.env.missing):
            return Outcome.NO_BACKWARD
        raise
