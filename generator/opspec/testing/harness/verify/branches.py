"""Which branches of a form's steps the compared calls take."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ....runtime.contracts.contract import Contract, labelled
from ....runtime.contracts.dispatch import Dispatch, dispatch
from ....runtime.contracts.errors import RULE_ERRORS, CheckError, ContractError
from ....runtime.contracts.kernel import Kernel
from ....runtime.contracts.kinds import Route
from ....runtime.contracts.run import Results, Run
from ....runtime.contracts.signature import Argument
from ....runtime.contracts.unpredicted import PlanEnds
from ....target.env import Env
from ...cases.case import Case
from ..common import tensors
from ..common.form import FormUnderTest, Values
from .traces import CallTrace


def all_branches(form: FormUnderTest) -> list[str]:
    """Entering a generated backend counts as one, so that steps with no condition have a branch too."""
    routes = [route for route in Route if callable(form.contract.backend(route))]
    return [*map(_entering, routes), *dict.fromkeys(map(str, form.coverage.in_steps(form.name).values()))]


def taken_branches(form: FormUnderTest, case: Case, values: Values, ours: CallTrace) -> list[str]:
    """Those that our adapter took in this run, as the contract's copy of its steps shows."""
    plan = form.plan(case)
    if not case.valid and isinstance(plan.error, CheckError):
        return []  # The adapter's checks come before its steps.
    if plan.unknown_after:
        case = tensors.with_values_read(form, case, values)
    coverage = form.coverage
    contract = coverage.contracts[form.name]
    args = [labelled(declared.name, arg) for declared, arg in zip(contract.inputs, case.args, strict=True)]
    run = _UnrefusedRun(case.env)
    coverage.trail.clear()
    coverage.edges.clear()
    has_raised = True
    with contextlib.suppress(ContractError, *RULE_ERRORS):
        with contextlib.suppress(PlanEnds):
            run.enter(contract, dispatch(contract, case.env, args), args)
        has_raised = False
    if ours.error and not has_raised:
        return []  # Nothing says how far the adapter got.
    branches = coverage.in_steps(form.name)
    return [*map(_entering, run.routes), *(str(branches[arm]) for arm in set(coverage.trail) if arm in branches)]


def _entering(route: Route) -> str:
    return f"the start of the {route} steps"


class _UnrefusedRun(Run):
    """Goes on past a launch that its kernel refuses, as the calls of `verify` do."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.routes: list[Route] = []  # the generated backends that it has entered

    def enter(self, contract: Contract, chosen: Dispatch, args: Sequence[Argument]) -> Results | None:
        if callable(contract.backend(chosen.route)):
            self.routes.append(chosen.route)
        return super().enter(contract, chosen, args)

    def launch(self, kernel: Kernel, *values: Argument, **options: Any) -> None:
        super().launch(replace(kernel, socs=None, requires=None, dtypes=()), *values, **options)
