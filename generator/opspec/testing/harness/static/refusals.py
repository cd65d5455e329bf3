"""Calls that the op's domain allows and a kernel's declaration refuses on every SoC.

The device then raises just as the contract predicts, so no comparison of the two would show the fault.
"""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace

from ....runtime.contracts.errors import KernelError
from ....runtime.contracts.kinds import FormKind, Role
from ....runtime.contracts.plan import PlannedLaunch
from ....runtime.contracts.tensor import Tensor
from ....runtime.contracts.unpredicted import PlanEnds
from ....target.env import Env
from ....target.socs import FAMILIES, REPRESENTATIVE
from ...cases.case import Case
from ...cases.values import COMMON_DTYPES
from ..common.checking import smallest
from ..common.form import FormUnderTest
from ..results import Failure, Outcome, Problem, ProblemKind, Result


def check(form: FormUnderTest, cases: list[Case], result: Result) -> None:
    if form.is_open:
        return  # its domain is whatever its kernels take
    reported: set[str] = set()
    for case in cases:
        plan = form.plan(case)
        if not _refused_everywhere(form, case):
            continue
        kernel = plan.launches[-1].kernel
        if kernel.name in reported:
            continue
        if form.contract.kind is FormKind.FUNCTIONAL and (mend := _other_dtype(case.env, plan.launches[-1])):
            remedy = f"the kernel would take {mend}; fix the output's dtype, or narrow the domain with `where`"
            result.failures.append(Problem(ProblemKind.OUTPUT_DTYPE, _message(form, case), remedy, kernel.name))
        else:
            remedy = "convert the argument in the steps, narrow the domain with `where`, or refuse it with `require`"
            result.failures.append(
                Problem(ProblemKind.REFUSED, _message(form, _smallest(form, case)), remedy, kernel.name)
            )
        reported.add(kernel.name)


def _message(form: FormUnderTest, case: Case) -> str:
    return f"{form.name}: the domain allows this call, but on every SoC {form.plan(case).error}{form.show(case)}"


def _refused_everywhere(form: FormUnderTest, case: Case) -> bool:
    plan = form.plan(case)
    if not isinstance(plan.error, KernelError) or not plan.launches:
        return False
    kernel = plan.launches[-1].kernel
    if kernel.listed:
        return False  # CANN's own error names the dtype, so an op need not repeat the table in its domain
    return case.env.family in (kernel.socs or FAMILIES) and not _taken(form, case)


def _smallest(form: FormUnderTest, case: Case) -> Case:
    failure = Failure(ProblemKind.REFUSED, str(form.plan(case).error))

    def check_case(other: Case) -> Outcome:
        if _refused_everywhere(form, other) and str(form.plan(other).error) == str(failure):
            raise failure
        return Outcome.PLANNED

    return smallest(form, check_case, case, failure)[0]


def _taken(form: FormUnderTest, case: Case) -> bool:
    """Whether some SoC runs the call on the same backend."""
    route = form.plan(case).route
    plans = (form.plan(replace(case, env=replace(case.env, soc=soc))) for soc in REPRESENTATIVE.values())
    return any(plan.error is None and plan.route == route for plan in plans)


def _other_dtype(env: Env, launch: PlannedLaunch) -> str | None:
    """A change to the dtype of the launch's outputs that the kernel accepts."""
    kernel, args = launch.kernel, launch.args
    tensors = {name: value for name, value in args.items() if isinstance(value, Tensor)}
    outputs = [param.name for param in kernel.params if param.role is Role.OUT and param.name in tensors]
    for count in range(1, min(len(outputs), 3) + 1):
        for names, dtype in itertools.product(itertools.combinations(outputs, count), COMMON_DTYPES):
            with contextlib.suppress(PlanEnds):
                if kernel.refusal(env, args | {name: tensors[name].replace(dtype=dtype) for name in names}) is None:
                    return f"{' and '.join(names)} in {dtype}"
    return None
