"""The device tier: the compiled C++ against the reference, and its errors, route and launches against the contract."""

from __future__ import annotations

import contextlib
import inspect
import traceback
from dataclasses import dataclass, field, replace

import torch

from ....runtime.contracts.calls import format_call
from ....runtime.contracts.dispatch import dispatch
from ....runtime.contracts.errors import CheckError, DomainError, KernelError, RouteError
from ....runtime.contracts.kinds import FormKind
from ....runtime.contracts.plan import Plan
from ....runtime.pytorch.native import without_domain_guard
from ....target.env import Env
from ....target.socs import has_aclop
from ...cases.case import Case
from ..common import gradients, tensors
from ..common.checking import run_cases
from ..common.compare import defined, first_line, hold_to_contract, hold_to_values, tested, written
from ..common.devices import Hardware
from ..common.expectations import expected, in_device_terms, must_raise
from ..common.foreign_errors import kernel_lacking_dtype, lacks_hand_written_code, needs_aclop
from ..common.form import FormUnderTest, Values
from ..common.recorded import RecordedLaunch
from ..results import Failure, Outcome, ProblemKind, Result, Watch
from ..static import reach, refusals
from . import backward, capture, launches, memory


def check(form: FormUnderTest, cases: list[Case], result: Result, device: Hardware, watch: Watch) -> None:
    cases = [replace(case, env=device.env) for case in cases]
    checker = _Checker(form=form, result=result, device=device, watch=watch)
    reach.check_steps(form, cases, result)
    reach.check_runs_somewhere(form, cases, device.env, result)
    refusals.check(form, cases, result)
    run_cases(form, cases, checker.check_case, result)
    if not result.failures:
        capture.check(form, checker.compared, result, device, watch)
    if gradients.applies(form) and not result.failures and not _aten_cannot_run(device.env):
        backward.check(form, checker.compared, result, device, watch)


def _aten_cannot_run(env: Env) -> bool:
    """With JIT on, ATen's own casts and copies go to aclop, and so raise on a SoC that has none."""
    return env.jit and not has_aclop(env.soc)


@dataclass
class _Checker:
    form: FormUnderTest
    result: Result
    device: Hardware
    watch: Watch
    compared: list[Case] = field(default_factory=list)  # the cases whose values were compared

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
        form, plan = self.form, self.form.plan(case)
        values = tensors.make(form, case)
        if plan.hand_written:
            return self._run_vendor_code(case, plan, values)
        if plan.error is not None:
            given = self._place(case, values)
            with must_raise(plan, self._words(case, plan), "the device"):
                self._call(case, given, values=False)
            if _is_refused_by_the_adapter(form, case, plan):
                # The extension's guard repeats the checks, and would hide an adapter that lacks one.
                with without_domain_guard(), must_raise(plan, str(plan.error), "the adapter"):
                    self._call(case, given, values=False)
            return Outcome.RAISED

        comparable = form.op.reference is not None and not self.device.without_model(plan)
        with self._watch(case, "reference of "):
            truth = expected(form, case, values) if comparable else None
        if not comparable:
            lacking = " and ".join(self.device.without_model(plan))
            self.result.limit = "no reference" if form.op.reference is None else f"no `model` for {lacking}"
        # An early return for empty tensors, or a call that asks for no output, has no value to compare.
        if comparable and (not case.is_empty or (plan.launches and any(plan.outputs))):
            self.result.note_compared(dict.fromkeys(_routes(plan), False))
        given = self._place(case, values)
        before = memory.snapshot(form, given)
        try:
            results, seen = self._call(case, given, values=truth is not None)
        except RuntimeError as error:
            raise Failure(
                ProblemKind.ERROR, f"the device raises `{first_line(error)}`; the contract says that it works"
            ) from None
        hold_to_contract(form, plan, given, results, "the device")
        memory.check(form, case, values, given, before, results)
        if seen is not None:
            launches.hold_to_plan(form, plan, seen, given, results)
        if truth is None:
            return Outcome.SHAPES_ONLY
        return (
            Outcome.MATCHED_VALUES if self._compare_values(case, plan, values, results, truth) else Outcome.SHAPES_ONLY
        )

    def _compare_values(self, case: Case, plan: Plan, values: Values, results: Values, truth: Values) -> bool:
        form = self.form

        def comparable(values: Values, results: Values, truth: Values) -> tuple[Values, Values]:
            truth = defined(case, in_device_terms(form, case, values, truth))
            return form.in_canonical_form(values, written(form, plan, results)), form.in_canonical_form(values, truth)

        def rerun(values: Values) -> tuple[Values, Values]:
            results, _ = self._call(case, self._place(case, values), values=True)
            return comparable(values, results, expected(form, case, values) or {})

        results, truth = comparable(values, results, truth)
        compared = hold_to_values(
            form, results, truth, values, ProblemKind.VALUES, "the device and the reference", rerun
        )
        if not case.is_empty:
            outputs = tested(form, results, truth)
            self.result.note_compared({f"{name} from {plan.route}": done for name, done in outputs.items()})
        if compared:
            self.result.note_compared(dict.fromkeys(_routes(plan), True))
            self.compared.append(case)
        return compared

    def _place(self, case: Case, values: Values) -> Values:
        return tensors.place(self.form, case, in_device_terms(self.form, case, values), "npu")

    def _call(
        self, case: Case, given: Values, *, values: bool, refusals: bool = True
    ) -> tuple[Values, list[RecordedLaunch] | None]:
        with self._watch(case), self.device.record(values=values, refusals=refusals) as seen, torch.no_grad():
            return self.form.call(given), seen

    def _watch(self, case: Case, part: str = "") -> contextlib.AbstractContextManager[object]:
        return self.watch(f"{part}{format_call(self.form.contract, case.args)}")

    def _words(self, case: Case, plan: Plan) -> str:
        """What the device's message must hold."""
        if isinstance(plan.error, KernelError):
            return plan.launches[-1].kernel.name
        return str(plan.error) if isinstance(plan.error, CheckError | DomainError) else ""

    def _run_vendor_code(self, case: Case, plan: Plan, values: Values) -> Outcome:
        """The contract does not say what hand-written code does, only that the call goes there."""
        given = self._place(case, values)
        try:
            _, seen = self._call(case, given, values=False, refusals=False)
        except NotImplementedError as error:
            return Outcome.RAISED if lacks_hand_written_code(error) else Outcome.VENDOR_CODE
        except (RuntimeError, IndexError, ValueError, TypeError, ChildProcessError):
            return Outcome.VENDOR_CODE
        if stray := launches.unplanned(self.form, plan, seen or []):
            raise Failure(
                ProblemKind.ROUTE, f"the device launches {stray}; the contract goes to {plan.route}, as {plan.why}"
            )
        return Outcome.VENDOR_CODE


def _is_refused_by_the_adapter(form: FormUnderTest, case: Case, plan: Plan) -> bool:
    """Whether the call fails one of the form's own checks, and goes to generated code."""
    contract = form.contract
    if not isinstance(plan.error, CheckError) or contract.kind is not FormKind.FUNCTIONAL:
        return False
    # A `require` in a shared function may belong to the domain, which the adapter leaves to the kernel.
    *_, (frame, _) = traceback.walk_tb(plan.error.__traceback__)
    if frame.f_code is not inspect.unwrap(contract.outputs).__code__:
        return False
    try:
        return callable(contract.backend(dispatch(contract, case.env, case.args).route))
    except RouteError:
        return False


def _routes(plan: Plan) -> list[str]:
    return [f"{plan.route} ({launch.kernel.name})" for launch in plan.launches] or [f"{plan.route} (no launch)"]
