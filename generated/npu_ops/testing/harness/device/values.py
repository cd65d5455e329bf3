"""Compares the device's values with the reference's, and notes what has been compared and what could not be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ....runtime.contracts.plan import Plan
from ...cases.case import Case
from ..common import randomness
from ..common.compare import defined, hold_to_values, tested
from ..common.declared import written
from ..common.expectations import expected, in_device_terms, incomparable
from ..common.form import FormUnderTest, Values
from ..common.modelled import NotModelled, results_on_models
from ..results import LEFT_OUT, RANDOM_VALUES, Failure, Outcome, ProblemKind, Result, SetUpError
from .calls import Caller
from .truth import Truth, differs_only_in_declared_shapes, vendor_gives, warn_unlike_aten

_REPEATS = 16  # Few random values may well come out the same twice.

Source = Callable[[FormUnderTest, Case, Values], Values | None]


def _on_models(form: FormUnderTest, case: Case, values: Values) -> Values | None:
    try:
        return results_on_models(form, case, values)
    except NotModelled:
        return None


@dataclass(frozen=True)
class ValueCheck:
    caller: Caller
    result: Result
    compared: list[Case] = field(default_factory=list)  # the cases that drew nothing and had all their values compared
    referenced: list[Case] = field(default_factory=list)  # those of them that were compared with the reference

    def check(self, case: Case, plan: Plan, values: Values, results: Values, truth: Truth, *, drew: bool) -> Outcome:
        """`drew` says whether the call advanced a generator on the device."""
        caller, form, reference = self.caller, self.caller.form, truth.reference
        if drew and caller.device.gives_values(plan) and not truth.is_declined:
            start, call = partial(caller.place, case, values), partial(caller.results, case)
            randomness.check(form, plan, results, start=start, call=call, device="npu", result=self.result)
            # The two devices draw other numbers from one seed.
            if reference is None or (reference.drawn_from and form.canonical is None):
                self.result.caveats.add(RANDOM_VALUES)
                return Outcome.REPEATED
        failure = truth.misfit
        if reference is not None:
            try:
                return self._compare(case, plan, values, results, reference.results, expected, drew=drew)
            except Failure as difference:
                failure = difference
        if failure:
            if form.contract.vendor != "aten" or not vendor_gives(caller, case, values, results):
                if failure is truth.misfit and differs_only_in_declared_shapes(form, case, plan, values, results):
                    raise SetUpError(f"its shapes are not ATen's, nor by its `differences` torch_npu's: {failure}")
                return self._unless_repeatable(case, plan, values, results, failure)
            warn_unlike_aten(form, case, failure, self.result)
        if truth.on_models is not None:
            try:
                outcome = self._compare(case, plan, values, results, truth.on_models, _on_models, drew=drew)
            except Failure as difference:
                if not vendor_gives(caller, case, values, results):
                    return self._unless_repeatable(case, plan, values, results, difference)
                return self._left_out(case, plan, "an op of ATen's in the steps gives other values on the CPU")
            return Outcome.MATCHED_MODELS if outcome is Outcome.MATCHED_VALUES else outcome
        if (form.op.reference is not None or form.follows_kernels) and caller.device.gives_values(plan):
            self.note_route(case, plan, compared=False)  # ATen, or a model, refuses the call.
        return Outcome.SHAPES_ONLY

    def _unless_repeatable(self, case: Case, plan: Plan, values: Values, results: Values, failure: Failure) -> Outcome:
        """Raises the failure, unless the device gives other values each time and the spec has promised nothing else.

        Some kernels draw random numbers with no generator of torch's. Others read past a tensor of the wrong shape.
        """
        caller = self.caller
        first = written(caller.form, plan, results)
        runs = (caller.results(case, caller.place(case, values)) for _ in range(_REPEATS))
        if not caller.form.is_open or not any(randomness.differing(first, again) for again in runs):
            raise failure
        return self._left_out(case, plan, "the device gives other values each time")

    def _left_out(self, case: Case, plan: Plan, reason: str) -> Outcome:
        self.result.obstacles[reason] += 1
        self.note_route(case, plan, compared=False)
        return Outcome.SHAPES_ONLY

    def _compare(
        self, case: Case, plan: Plan, values: Values, results: Values, truth: Values, source: Source, *, drew: bool
    ) -> Outcome:
        """`source` gave the `truth`."""
        caller, form = self.caller, self.caller.form

        def comparable(values: Values, results: Values, truth: Values) -> tuple[Values, Values]:
            truth = defined(case, in_device_terms(form, case, values, truth))
            results = written(form, plan, results)
            results = form.in_canonical_form(values, results)
            results |= dict.fromkeys(incomparable(form, case) & results.keys())
            return randomness.without_seeds(form, plan, results) if drew else results, form.in_canonical_form(
                values, truth
            )

        def rerun(values: Values) -> tuple[Values, Values]:
            results = caller.results(case, caller.place(case, values))
            return comparable(values, results, source(form, case, values) or {})

        results, truth = comparable(values, results, truth)
        compared = hold_to_values(
            form, results, truth, values, ProblemKind.VALUES, "the device and the reference", rerun
        )
        if not case.is_empty:
            outputs = tested(form, results, truth)
            self.result.note_compared({f"{name} from {plan.route}": done for name, done in outputs.items()})
        is_partial = any(value is None for value in results.values())
        if is_partial:
            self.result.caveats.add(LEFT_OUT)
        if compared or not (is_partial or drew):
            self.note_route(case, plan, compared=compared)
        if compared and not is_partial and not drew:
            self.compared.append(case)
            if source is expected:
                self.referenced.append(case)
        return Outcome.MATCHED_VALUES if compared else Outcome.SHAPES_ONLY

    def note_route(self, case: Case, plan: Plan, *, compared: bool) -> None:
        """An early return for empty tensors has no value to compare, nor has a call that gives and writes nothing."""
        form = self.caller.form
        has_values = bool(form.contract.output_names or form.mutated) and (
            not case.is_empty or bool(plan.launches and any(plan.outputs))
        )
        if compared or has_values:
            kernels = [launch.kernel.name for launch in plan.launches] or [
                "ATen" if plan.handed_to_aten else "no launch"
            ]
            self.result.note_compared({f"{plan.route} ({kernel})": compared for kernel in kernels})
