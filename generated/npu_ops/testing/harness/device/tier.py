"""The device tier: the compiled C++ against the reference, and its errors, route and launches against the contract."""

from __future__ import annotations

import inspect
import traceback
from dataclasses import dataclass, replace

from ....runtime.contracts.dispatch import dispatch
from ....runtime.contracts.errors import CheckError, DomainError, KernelError, RouteError, RuleError
from ....runtime.contracts.kinds import FormKind, Route
from ....runtime.contracts.plan import Plan
from ....runtime.contracts.rules import is_complex
from ....runtime.contracts.unpredicted import PlanEnds
from ....runtime.pytorch.native import without_domain_guard
from ....target.env import Env
from ....target.socs import has_aclop
from ...cases.case import Case
from ..common import autocast, generators, gradients, graphs, randomness, tensors
from ..common.checking import run_cases
from ..common.compare import first_line
from ..common.declared import hold_to_contract
from ..common.devices import Hardware
from ..common.expectations import aten_results, must_raise
from ..common.foreign_errors import (
    is_refused_by_a_meta,
    kernel_lacking_dtype,
    lacks_a_kernel,
    lacks_hand_written_code,
    needs_aclop,
)
from ..common.form import FormUnderTest, Values
from ..common.options import options_of
from ..results import PLAN_STOPS, Failure, Outcome, ProblemKind, Result, SetUpError, Watch
from ..static import reach, refusals
from . import backward, capture, hand_written, launches, memory
from .calls import Caller
from .truth import find_truth, is_invalid_call, vendor_departs_alike, warn_unlike_aten
from .values import ValueCheck


def check(form: FormUnderTest, cases: list[Case], result: Result, device: Hardware, watch: Watch) -> None:
    """The cases have the same options."""
    env = replace(device.env, options=cases[0].env.options) if cases else device.env
    cases = [replace(case, env=env) for case in cases]
    result.is_open = form.is_open
    caller = Caller(form=form, device=device, watch=watch)
    values = ValueCheck(caller, result)
    reach.check_steps(form, cases, result)
    reach.check_runs_somewhere(form, cases, env, result)
    refusals.check(form, cases, result)
    with options_of(env, form.contract):
        run_cases(form, cases, _Checker(form, result, caller, values).check_case, result)
        if env.has_option("capturing") or _aten_cannot_run(env):
            return
        if not result.failures:
            capture.check(form, values.compared, result, device, watch)
        if gradients.applies(form) and not result.failures:
            backward.check(form, values.referenced, result, device, watch)
        if autocast.applies(form) and not result.failures and env == Env(env.soc):
            autocast.check(form, values.compared, result, "npu", caller.results, works=device.gives_values)


def _aten_cannot_run(env: Env) -> bool:
    """With JIT on, ATen's own casts and copies go to aclop, and so raise on a SoC that has none."""
    return env.jit and not has_aclop(env.soc)


def _has_complex_under_jit(case: Case) -> bool:
    """torch_npu then makes no such tensor."""
    return case.env.jit and any(is_complex(tensor.dtype) and not tensor.is_cpu for tensor in case.tensors)


@dataclass(frozen=True)
class _Checker:
    form: FormUnderTest
    result: Result
    caller: Caller
    values: ValueCheck

    def check_case(self, case: Case) -> Outcome:
        try:
            return self._check_case(case)
        except (Failure, RuntimeError) as error:
            if _aten_cannot_run(case.env) and needs_aclop(error):
                return Outcome.NOT_RUN
            # The contract does not follow ATen's casts and copies into their own kernels.
            lacking = kernel_lacking_dtype(error)
            if lacking and all(launch.kernel.name != lacking for launch in self.form.plan(case).launches):
                return Outcome.NOT_RUN
            raise

    def _check_case(self, case: Case) -> Outcome:
        form, caller = self.form, self.caller
        values = tensors.make(form, case)
        plan = form.plan(tensors.with_values_read(form, case, values))
        if not graphs.can_call_in(case, plan) or _has_complex_under_jit(case):
            return Outcome.NOT_RUN
        if plan.hand_written:
            return self._run_vendor_code(case, plan, values)
        if plan.error is not None:
            return self._check_refusal(case, plan, values)

        truth = find_truth(caller, case, plan, values, self.result)
        if truth.is_declined and not caller.device.is_simulated:
            return Outcome.NOT_RUN  # A real kernel may trust its arguments.
        given = caller.place(case, values)
        before, states = memory.snapshot(form, given), generators.states(given, "npu")
        try:
            results = caller.call(case, given, values=truth.needs_models, models=not truth.is_declined)
        except (RuntimeError, IndexError, ValueError, ChildProcessError) as error:
            if form.is_open and is_invalid_call(caller, case, values, truth, error):
                self.result.obstacles[f"the device raises `{first_line(error)}`"] += 1
                self.values.note_route(case, plan, compared=False)
                return Outcome.NOT_RUN
            if not isinstance(error, RuntimeError):
                raise
            return self._judge_error(case, plan, values, error)
        seen, drawn_from = caller.seen, generators.advanced(states, given, "npu")
        try:
            hold_to_contract(form, plan, given, results, "the device")
        except Failure as failure:
            if not (form.is_open and plan.handed_to_aten):
                raise
            warn_unlike_aten(form, case, failure, self.result)  # ATen's kernel has called torch_npu's ops.
            return Outcome.VENDOR_CODE
        memory.check(form, case, values, given, before, results)
        if seen is not None:
            try:
                launches.hold_to_plan(form, plan, seen, given, results)
            except Failure as failure:
                # The contract has ATen's word for what its ops give, and on the device they are torch_npu's.
                if not (plan.aten_calls and vendor_departs_alike(caller, case, plan, values, failure)):
                    raise
                warn_unlike_aten(form, case, failure, self.result)  # Only the values can show a fault past that.
        if plan.unknown_after:
            self.result.caveats.add(PLAN_STOPS)
        if plan.draws_random and not drawn_from:
            raise Failure(ProblemKind.RANDOM, "the steps draw random numbers, but no generator advances on the device")
        randomness.hold_to_generator(form, case, drawn_from, "the device")
        return self.values.check(case, plan, values, results, truth, drew=bool(drawn_from))

    def _check_refusal(self, case: Case, plan: Plan, values: Values) -> Outcome:
        if self.form.is_open and not _binds_the_device(self.form, case, plan):
            return Outcome.NOT_RUN
        given = self.caller.place(case, values)
        with must_raise(plan, self._words(case, plan), "the device"):
            self.caller.call(case, given, values=False, models=bool(plan.waits) or not self.form.is_open)
        if _is_refused_by_the_adapter(self.form, case, plan):
            # The extension's guard repeats the checks, and would hide an adapter that lacks one.
            with without_domain_guard(), must_raise(plan, str(plan.error), "the adapter"):
                self.caller.call(case, given, values=False)
        return Outcome.RAISED

    def _judge_error(self, case: Case, plan: Plan, values: Values, error: RuntimeError) -> Outcome:
        """The contract says that the call works, but it speaks neither for ATen nor for steps that it cannot follow."""
        if plan.handed_to_aten or plan.aten_calls:
            own = {launch.kernel.name for launch in plan.launches}
            is_refused = any(launch.refused and launch.kernel not in own for launch in self.caller.seen or [])
            aten_refuses_too = (
                plan.handed_to_aten
                and self.form.contract.vendor == "aten"
                and aten_results(self.form, case, values) is None
            )
            if is_refused or aten_refuses_too or lacks_a_kernel(error, self.caller.device.env.missing - own):
                return Outcome.VENDOR_CODE
        if plan.unknown_after:
            raise SetUpError(f"the device raises `{first_line(error)}`, and {plan.unknown_after}") from None
        message = f"the device raises `{first_line(error)}`; the contract says that it works"
        raise Failure(ProblemKind.ERROR, message) from None

    def _words(self, case: Case, plan: Plan) -> str:
        """What the device's message must hold."""
        if self.form.is_open and plan.launches:
            return ""  # torch_npu may refuse the call on the way to that launch, as it does a CPU tensor.
        if isinstance(plan.error, KernelError):
            return plan.launches[-1].kernel.name
        if self.form.is_open and plan.route is None and not _fails_own_check(self.form, plan):
            return ""  # The C++ may meet another of the call's faults before it works out the outputs.
        return str(plan.error) if isinstance(plan.error, CheckError | DomainError) else ""

    def _run_vendor_code(self, case: Case, plan: Plan, values: Values) -> Outcome:
        """The contract does not say what hand-written code does, only that the call goes there."""
        if self.form.is_open and not self.form.has_steps:
            return hand_written.check(self.caller, case, plan, values, self.result)
        given = self.caller.place(case, values)
        try:
            self.caller.call(case, given, values=False, refusals=False, models=not self.form.is_open)
        except NotImplementedError as error:
            return Outcome.RAISED if lacks_hand_written_code(error) else Outcome.VENDOR_CODE
        except (RuntimeError, IndexError, ValueError, TypeError, ChildProcessError):
            return Outcome.VENDOR_CODE
        if stray := launches.unplanned(self.form, plan, self.caller.seen or []):
            raise Failure(
                ProblemKind.ROUTE, f"the device launches {stray}; the contract goes to {plan.route}, as {plan.why}"
            )
        return Outcome.VENDOR_CODE


def _is_refused_by_the_adapter(form: FormUnderTest, case: Case, plan: Plan) -> bool:
    """Whether the call fails one of the form's own checks, and goes to generated code."""
    is_functional = form.contract.kind is FormKind.FUNCTIONAL
    return is_functional and _fails_own_check(form, plan) and _goes_to_generated_code(form, case)


def _binds_the_device(form: FormUnderTest, case: Case, plan: Plan) -> bool:
    """Whether the contract's error says that the device raises too, for an op that has no domain to guard it."""
    if isinstance(plan.error, RuleError) and isinstance(plan.error.cause, PlanEnds):
        return False
    if is_refused_by_a_meta(plan.error):
        return False  # torch_npu's op of that name may take more.
    if isinstance(plan.error, RouteError) or _fails_own_check(form, plan):
        return True
    return _goes_to_generated_code(form, case) and not form.contract.plan_steps(case.env, case.args).hand_written


def _fails_own_check(form: FormUnderTest, plan: Plan) -> bool:
    """A `require` in a shared function may belong to the domain, which the adapter leaves to the kernel."""
    if not isinstance(plan.error, CheckError):
        return False
    *_, (frame, _) = traceback.walk_tb(plan.error.__traceback__)
    return frame.f_code is inspect.unwrap(form.contract.outputs).__code__


def _goes_to_generated_code(form: FormUnderTest, case: Case) -> bool:
    try:
        route = dispatch(form.contract, case.env, case.args).route
    except RouteError:
        return False
    return callable(form.contract.backend(route)) and (route is Route.OP_API or has_aclop(case.env.soc))
