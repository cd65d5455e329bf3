"""What the contract alone shows of an op's cases: steps that break, and code that no call gets through.

The device does just what the contract predicts in all of these, so comparing the two would show no fault.
"""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import replace

from ....runtime.contracts.errors import DomainError, RuleError
from ....runtime.contracts.plan import Plan
from ....target.env import Env
from ....target.socs import REPRESENTATIVE
from ...cases.case import Case
from ...cases.choices import map_sizes
from ...cases.environments import environments
from ...cases.picks import redraw
from ..common.checking import run_cases
from ..common.form import FormUnderTest
from ..results import Failure, Outcome, Problem, ProblemKind, Result

_RELEASES = [(2, minor) for minor in range(1, 25)]


def _works(plan: Plan) -> bool:
    return plan.error is None


def check_steps(form: FormUnderTest, cases: list[Case], result: Result) -> None:
    """A call inside the domain may be refused on purpose, by `require`, but must not make a rule break."""
    if form.is_open:
        return  # A call that breaks a rule is not valid there. The device tier sees to it that it raises.

    def check_case(case: Case) -> Outcome:
        plan = form.plan(case)
        if case.valid and isinstance(plan.error, RuleError):
            raise Failure(
                ProblemKind.STEP, f"the domain allows this call, but a step of {plan.route} raises: {plan.error.cause}"
            )
        if case.valid and isinstance(plan.error, DomainError):
            raise Failure(ProblemKind.STEP, f"a step of {plan.route} calls another op outside its domain: {plan.error}")
        if _divides_by_an_empty_size(form, case, plan):
            raise Failure(
                ProblemKind.STEP, "a rule divides by zero for an empty tensor, which the domain does not rule out"
            )
        return Outcome.PLANNED

    found = Result(form.spec, form.name)
    run_cases(form, cases, check_case, found)
    remedy = "handle the call in the steps, or rule it out with `where` or a check"
    result.failures += [replace(problem, help=remedy) for problem in found.failures]


def _divides_by_an_empty_size(form: FormUnderTest, case: Case, plan: Plan) -> bool:
    if not isinstance(plan.error, RuleError) or not isinstance(plan.error.cause, ZeroDivisionError):
        return False
    is_empty = any(tensor.numel() == 0 for tensor in case.tensors)
    return is_empty and redraw(form.contract, case.env, map_sizes(case.choices, lambda size: size or 4)) is not None


def check_runs_somewhere(form: FormUnderTest, cases: list[Case], env: Env, result: Result) -> None:
    """Notes why no call runs in `env`, if none does. That is a fault if none runs on any other SoC either."""
    plans = [form.plan(case) for case in cases]
    if (
        any(_works(plan) and not plan.hand_written for plan in plans)
        or env.jit
        or env.missing
        or env.options != Env().options
    ):
        return
    valid = [plan for case, plan in zip(cases, plans, strict=True) if case.valid]
    reasons = Counter("its route is hand-written" if _works(plan) else str(plan.error) for plan in valid or plans)
    result.refusal = max(reasons, key=reasons.__getitem__, default="no call was drawn")
    if form.is_open:
        return  # The report gives that reason. The spec has not said that any call is valid.

    others = [other for soc in REPRESENTATIVE.values() for other in environments(form.contract, soc)]
    moved = (replace(case, env=other) for case in cases if case.valid for other in others)
    redrawn = (case for soc in REPRESENTATIVE.values() for case in form.cases([e for e in others if e.soc == soc]))
    if not any(_works(form.plan(case)) for case in itertools.chain(moved, redrawn)):
        message = f"{form.name}: every call raises, on every SoC, so nothing was compared: {result.refusal}"
        result.failures.append(
            Problem(ProblemKind.NEVER_RUNS, message, "fix the steps, or add a call that works to `examples`")
        )


def never_working(form: FormUnderTest, cases: list[Case]) -> list[Problem]:
    """A kernel or a backend that no call gets through, given the cases of every SoC."""
    valid = [case for case in cases if case.valid]
    if not valid or not _dead_code(form, valid):
        return []
    # Code behind a gate on torch's version cannot run here, but is not dead.
    dead = _dead_code(form, [replace(case, env=replace(case.env, torch=each)) for case in valid for each in _RELEASES])
    remedy = "add such a call to `examples`, or remove the code"
    return [
        Problem(
            ProblemKind.NEVER_RUNS,
            f"{form.name}: on no SoC does a call work that {what}, so that is untested",
            remedy,
            what,
        )
        for what in dead[:1]
    ]


def _dead_code(form: FormUnderTest, cases: list[Case]) -> list[str]:
    plans = [form.plan(case) for case in cases]
    working = [plan for plan in plans if _works(plan)]
    launched = {launch.kernel.name for plan in working for launch in plan.launches}
    failing = {plan.route for plan in plans if plan.route} - {plan.route for plan in working}
    dead = [f"launches {kernel.name}" for kernel in form.contract.kernels if kernel.name not in launched]
    if any(plan.unknown_after for plan in working):
        dead = []  # Any of them may come after the point at which a plan stops.
    return dead + [f"goes through {route}" for route in sorted(failing)]


def unreached(form: FormUnderTest, cases: list[Case]) -> list[Problem]:
    """The branches of the op's contracts that none of the cases, which are those of all its forms, takes."""
    problems = []
    for branch in form.coverage.missed(arm for case in cases for arm in case.arms):
        message = f"{form.spec}: no case makes `{branch.condition}` {str(branch.outcome).lower()}"
        message += f", so none reaches `{branch.leads_to}`" if branch.leads_to else ""
        remedy = f"add such a call to `examples`, or remove the branch (see generated/{branch.place})"
        problems.append(Problem(ProblemKind.UNREACHED, message, remedy, key=f"{branch.condition} {branch.outcome}"))
    return problems
