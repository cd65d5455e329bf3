"""Calls that an op refuses although its kernels would take them.

Every test is drawn from the domain, so no other test can show that the domain, or a check, is too strict. Only a
kernel whose declaration is `complete` can tell. The search goes past the domain's edges, so it also meets calls that
the domain allows and the kernel refuses.
"""

from __future__ import annotations

from collections.abc import Hashable

from ....runtime.contracts.calls import samples
from ....runtime.contracts.errors import ContractError, KernelError
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.signature import tensors_among
from ....target.dtypes import DTYPES
from ....target.env import Env
from ...cases.case import Case, RefusalSite, refusal_site
from ...cases.neighbours import nearby_calls
from ...cases.picks import DRAW_ERRORS
from ..common.form import FormUnderTest
from ..results import Problem, ProblemKind, Result
from . import refusals

MAX_SEEDS = 3  # for each environment


def check(form: FormUnderTest, cases: list[Case], result: Result) -> None:
    """Reports each statement of the spec that refuses such a call, and each kernel that refuses an allowed one."""
    too_strict: dict[RefusalSite | None, Case] = {}
    refused_by_a_kernel: list[Case] = []
    usual_dtypes = _dtypes_by_input(form, cases)
    for env, seeds in _seeds(form, cases).items():
        for args in nearby_calls(form.contract, env, seeds):
            try:
                form.contract.infer(env, args)
            except ContractError as error:
                case = Case(env, args, valid=False)
                if _would_be_taken(form, case, usual_dtypes):
                    site = refusal_site(error)
                    too_strict[site] = min(too_strict.get(site, case), case, key=lambda each: each.size)
            else:
                plan = form.contract.plan_steps(env, args)
                if isinstance(plan.error, KernelError):
                    refused_by_a_kernel.append(Case(env, args, valid=True))
                plan.discard()
    refusals.check(form, cases + refused_by_a_kernel, result)
    remedy = "allow the call; or list it under `unsupported`; or, if the kernel does refuse it, say so in `requires`"
    for site, case in too_strict.items():
        message = f"{form.name}: the kernel takes this call, but the op says: {form.plan(case).error}{form.show(case)}"
        result.failures.append(Problem(ProblemKind.TOO_STRICT, message, remedy, str(site)))


def _seeds(form: FormUnderTest, cases: list[Case]) -> dict[Env, list[Case]]:
    """For each SoC, calls that work there and are unlike one another."""
    if not any(kernel.complete for kernel in form.contract.kernels):
        return {}
    working: dict[Env, list[Case]] = {}
    for case in cases:
        if case.valid and case.choices and not case.is_empty and _is_taken(form.plan(case)):
            working.setdefault(Env(case.env.soc), []).append(case)
    seeds: dict[Env, list[Case]] = {}
    for env, candidates in working.items():
        covered: set[Hashable] = set()
        for _ in range(min(MAX_SEEDS, len(candidates))):
            best = max(candidates, key=lambda case: len(case.traits - covered))
            candidates.remove(best)
            covered |= best.traits
            seeds.setdefault(env, []).append(best)
    return seeds


def _is_taken(plan: Plan) -> bool:
    """No declaration speaks for what ATen does, or for what comes after the point at which a plan stops."""
    is_whole = plan.error is None and not plan.unknown_after and not plan.aten_calls
    return is_whole and bool(plan.launches) and all(launch.kernel.complete for launch in plan.launches)


def _would_be_taken(form: FormUnderTest, case: Case, usual_dtypes: list[set[str]]) -> bool:
    contract = form.contract
    try:
        if contract.supports is not None and not contract.supports(case.env, *case.args):
            return False
        plan = contract.plan_steps(case.env, case.args)
    except DRAW_ERRORS:
        return False
    is_taken = _is_taken(plan) and not _rests_on_a_cast(case, plan, usual_dtypes)
    plan.discard()
    return is_taken


def _dtypes_by_input(form: FormUnderTest, cases: list[Case]) -> list[set[str]]:
    valid = [case.args for case in cases if case.valid]
    positions = range(len(form.contract.inputs))
    return [{tensor.dtype for args in valid for tensor in samples([args[position]])} for position in positions]


def _rests_on_a_cast(case: Case, plan: Plan, usual_dtypes: list[set[str]]) -> bool:
    """A step's cast takes any dtype at all, and no kernel's declaration speaks for one that it is never given.

    So an input that the steps change counts only with a dtype that the op has somewhere, of the input's usual category.
    """
    values = [value for launch in plan.launches for value in launch.args.values()]
    launched = tensors_among(values)
    known = {tensor.dtype for tensor in launched}.union(*usual_dtypes)
    for arg, usual in zip(case.args, usual_dtypes, strict=True):
        categories = {DTYPES[dtype].category for dtype in usual}
        for tensor in samples([arg]):
            is_plausible = tensor.dtype in known and (not usual or DTYPES[tensor.dtype].category in categories)
            if not is_plausible and tensor not in launched:
                return True
    return False
