"""`opspec verify`: our op and torch_npu's own, run on the same calls and compared launch by launch."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from . import launches, runner, tensors
from .compare import first_line, mismatch, signature, written
from .device import in_device_terms, is_promised
from .devices import Simulator
from .form import Form, Values, find_overload
from .results import Failure, Problem, Result, Watch
from .subject import calls, contracts, drawing, package, picks
from .tolerances import precision
from .traces import Difference, Trace, differences

_RUNS_ON_NPU = ("PrivateUse1", "CompositeImplicitAutograd", "CompositeExplicitAutograd")
MAX_META_CASES = 40


def counterpart(form: Form) -> Any:
    """torch_npu's op, or None. It would run any other op of ATen's on the CPU."""
    overload = find_overload(form.contract.vendor, form.name)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return overload if overload is not None and any(has_kernel(overload.name(), key) for key in _RUNS_ON_NPU) else None


def check(form: Form, cases: list[drawing.Case], result: Result, device: Simulator, watch: Watch) -> None:
    result.declared = {_label(entry, name): False for entry in form.contract.differences for name in entry.what}
    cases = [replace(case, env=device.env) for case in cases]
    plans = [form.plan(case) for case in cases if case.valid]
    routes, hand_written = {plan.route for plan in plans}, any(plan.hand_written for plan in plans)
    comparison = _Comparison(form, counterpart(form), result, device, watch, routes, hand_written)
    # What goes into op-plugin is the adapter alone.
    with package._extension.without_domain_guard():
        runner.run(form, cases, comparison.check_case, result, shrink=False)


def _label(entry: contracts.Difference, name: str) -> str:
    return f"`{name}`" + (f" on {entry.route}" if entry.route else "") + f" ({' '.join(entry.reason.split())})"


@dataclass
class _Comparison:
    form: Form
    theirs: Any
    result: Result
    device: Simulator
    watch: Watch
    routes: set[str | None]  # of this environment's valid calls; a call that fails a check has none of its own
    hand_written: bool  # whether some of them reach the vendor's code
    meta_cases: int = 0

    def check_case(self, case: drawing.Case) -> str:
        form, plan = self.form, self.form.plan(case)
        if not is_promised(case, plan):
            return "not run"
        values = in_device_terms(form, case, tensors.make(form, case))
        vendor = self._trace(case, values, self.theirs)
        if case.valid and vendor.error is None:
            self._check_meta(case, values, vendor)
        if plan.hand_written:
            # Ours is the vendor's op here, so only the choice of this route can differ.
            stray = launches.unplanned(form, plan, vendor.launches)
            found = [Difference("route", f"{plan.route}, as {plan.why}", stray)] if stray else []
            return "vendor" if self._judge(case, plan, found) else "differs"

        ours = self._trace(case, values, None)
        if ours.crashed and vendor.crashed and self.hand_written and not case.valid:
            return "vendor"  # the dispatcher chose the vendor's code before any check of ours
        if ours.crashed:
            raise Failure("crash", str(ours.error))
        found = list(differences(ours, vendor, form.contract.output_names))
        if ours.error is None and vendor.error is None and case.valid:
            found += self._value_differences(plan, values, ours, vendor) if found else ()
        if not self._judge(case, plan, found):
            return "differs"
        if ours.error or vendor.error:
            return "declared" if found else "both raise"
        if not ours.launches or not vendor.launches or not case.valid:
            return "declared" if found else "no launch"
        return "launched, declared" if found else "launched"

    def _trace(self, case: drawing.Case, values: Values, overload: Any) -> Trace:
        trace = Trace(tensors.place(self.form, case, values, "npu"))
        key = f"{'vendor' if overload else 'ours'} {calls.format_call(self.form.contract, case.args)}"
        try:
            with self.watch(key), self.device.record(values=False, refusals=False) as seen, torch.no_grad():
                trace.results = self.form.call(trace.given, overload)
            trace.launches = seen or []
        except Exception as error:
            trace.error, trace.crashed = first_line(error), isinstance(error, ChildProcessError)
        return trace

    def _value_differences(
        self, plan: contracts.Plan, values: Values, ours: Trace, vendor: Trace
    ) -> Iterator[Difference]:
        """Equal launches give equal values, so this is for calls whose launches differ."""
        if any(x.refused or not self.device.has_model(x.kernel) for x in (*ours.launches, *vendor.launches)):
            return
        for name, mine in written(self.form, plan, ours.results).items():
            for a, b in zip(tensors.flat(mine), tensors.flat(vendor.results[name]), strict=False):
                narrowest = precision([*tensors.flat(values), b])
                if a.shape == b.shape and (how := mismatch(self.form, name, a, b, narrowest)):
                    yield Difference(f"output {name} values", f"differs in {how}", "")

    def _judge(self, case: drawing.Case, plan: contracts.Plan, found: list[Difference]) -> bool:
        """Whether the spec declares every one of the differences."""
        routes = {plan.route} if case.valid else self.routes
        undeclared = []
        supports = self.form.contract.supports
        left_out = supports is not None and _holds(lambda *args: not supports(*args), case)
        for difference in found:
            if difference.name == "only ours raises" and left_out:
                continue
            entries = [entry for entry in self.form.contract.differences if difference.name in entry.what]
            entries = [entry for entry in entries if entry.route in (None, *routes) and _holds(entry.when, case)]
            self.result.declared |= {_label(entry, difference.name): True for entry in entries}
            undeclared += [] if entries else [difference]
        route = " or ".join(sorted(filter(None, routes)))
        for name, ours, vendor in undeclared:
            key = f"{name} on {route}"
            if all(problem.key != key for problem in self.result.failures):
                message = f"{self.form.name}: `{name}`" + (f" on the {route} route" if route else "")
                message += f"\n  ours: {ours}" + (f"\n  vendor: {vendor}" if vendor else "") + self.form.show(case)
                help = f"mend the spec, or list `{name}` under `differences` with the reason"
                self.result.failures.append(Problem("difference", message, help, key))
        return not undeclared

    def _check_meta(self, case: drawing.Case, values: Values, vendor: Trace) -> None:
        env, faults = case.env, self.result.meta
        self.meta_cases += 1
        if env.jit or env.missing or self.meta_cases > MAX_META_CASES or "is missing" in faults:
            return
        try:
            with self.watch(f"meta {self.meta_cases}"), torch.no_grad(), warnings.catch_warnings(action="ignore"):
                fakes = self.form.call(tensors.place(self.form, case, values, "meta"), self.theirs)
        except Exception as error:
            absent = isinstance(error, NotImplementedError) and "Meta" in str(error)
            shown = "" if absent else f"{first_line(error)}{self.form.show(case)}"
            faults.setdefault("is missing" if absent else "raises where the adapter does not", shown)
            return
        for name in self.form.contract.output_names:
            real, fake = vendor.results[name], fakes[name]
            if signature(real) != signature(fake):
                aspect = (
                    "presence" if real is None or fake is None else "shape" if real.shape != fake.shape else "dtype"
                )
                shown = f"the meta gives {signature(fake)}, the adapter {signature(real)}{self.form.show(case)}"
                faults.setdefault(f"has the wrong {aspect} for {name}", shown)


def _holds(rule: Callable[..., bool] | None, case: drawing.Case) -> bool:
    try:
        return rule is None or rule(case.env, *case.args)
    except picks.UNLUCKY:
        return False
