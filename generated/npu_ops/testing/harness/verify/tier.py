"""`opspec verify`: our op and torch_npu's own, run on the same calls and compared launch by launch."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch

from ....runtime.contracts.calls import format_call, samples
from ....runtime.contracts.contract import Difference
from ....runtime.contracts.errors import CheckError, DomainError
from ....runtime.contracts.plan import Plan
from ....runtime.pytorch.native import without_domain_guard
from ....target.env import Env
from ...cases import variations
from ...cases.case import Case
from ...cases.environments import hideable
from ...cases.picks import DRAW_ERRORS, states_domain
from ...cases.variations import Change, Variation, change_of
from ..common import tensors
from ..common.checking import run_cases
from ..common.compare import first_line, mismatch, signature, written
from ..common.devices import Simulator
from ..common.form import FormUnderTest, Values
from ..common.tolerances import precision
from ..device.tier import in_device_terms
from ..results import Failure, Outcome, Problem, Result, Rule, SetUpError, Watch
from . import outside, schemas, surveys
from .arguments import as_python_number, has_formats
from .backward import BackwardComparison, has_comparable_backward
from .traces import FoundDifference, Trace, Tracer, differences

MAX_META_CASES = 40
MAX_BACKWARD_CASES = 4  # in one environment


def check(form: FormUnderTest, cases: list[Case], result: Result, device: Simulator, watch: Watch) -> None:
    theirs = schemas.counterpart(form)
    assert theirs is not None
    result.declared = {_label(entry, name): False for entry in form.contract.differences for name in entry.what}
    _check_schema(form, theirs, result)

    hidden = cases[0].env.missing - hideable(form.contract)
    cases = [replace(case, env=device.env) for case in cases]
    plans = [form.plan(case) for case in cases if case.valid]
    comparison = _Comparison(
        form,
        theirs,
        result,
        Tracer(device, watch),
        routes={plan.route for plan in plans},
        hand_written=any(plan.hand_written for plan in plans),
        has_domain=states_domain(form.contract),
        hidden=hidden,
        launching=[],
    )
    # What goes into op-plugin is the adapter alone.
    with without_domain_guard():
        run_cases(form, cases, comparison.check_case, result, shrink=False)
        if has_comparable_backward(form) and device.env == Env(device.env.soc):
            comparison.check_backward()


def _check_schema(form: FormUnderTest, theirs: schemas.Counterpart, result: Result) -> None:
    for difference in theirs.differences():
        entries = [entry for entry in form.contract.differences if difference.name in entry.what]
        result.declared |= {_label(entry, difference.name): True for entry in entries}
        if not entries:
            _report(form, result, difference, route="", call="")


def _label(entry: Difference, name: str) -> str:
    return f"`{name}`" + (f" on {entry.route}" if entry.route else "") + f" ({' '.join(entry.reason.split())})"


def _report(form: FormUnderTest, result: Result, difference: FoundDifference, route: str, call: str) -> None:
    name, ours, vendor = difference
    key = f"{name} on {route}"
    if all(problem.key != key for problem in result.failures):
        message = f"{form.name}: `{name}`" + (f" on the {route} route" if route else "")
        message += f"\n  ours: {ours}" + (f"\n  vendor: {vendor}" if vendor else "") + call
        help = f"mend the spec, or list `{name}` under `differences` with the reason"
        result.failures.append(Problem(Rule.DIFFERENCE, message, help, key, difference=name))


@dataclass
class _Comparison:
    form: FormUnderTest
    theirs: schemas.Counterpart
    result: Result
    tracer: Tracer
    routes: set[str | None]  # of this environment's valid calls
    hand_written: bool  # whether some of them reach the vendor's code
    has_domain: bool  # whether the spec says which calls are meaningful
    hidden: frozenset[str]  # kernels that the spec does not know, and that are hidden for its sake
    launching: list[Case]  # the spec's own cases that have launched a kernel on both sides
    meta_cases: int = 0

    def check_case(self, case: Case) -> Outcome:
        plan = self.form.plan(case)
        is_drawn = not isinstance(case, Variation)
        values = self._values(case)
        if plan.hand_written:
            return self._check_route(case, plan, values)

        compared = self._compare(case, plan, values, models=is_drawn and case.valid)
        if compared is not None and not is_drawn and case.valid and self._undeclared(case, compared[2]):
            # An adapter may read back what a kernel wrote.
            compared = self._compare(case, plan, values, models=True)
        if compared is None:
            return Outcome.NOT_RUN
        ours, vendor, found = compared
        if is_drawn and case.valid and vendor.error is None:
            self._check_meta(case, values, vendor)
            if found and ours.error is None:
                found += self._value_differences(plan, values, ours, vendor)

        if not self._judge(case, found):
            return Outcome.DIFFERS
        if ours.error and vendor.error:
            return Outcome.DECLARED if found else Outcome.BOTH_RAISE
        if ours.error or vendor.error or not case.valid:
            return Outcome.DECLARED if found else Outcome.OUTSIDE
        if not ours.launches or not vendor.launches:
            return Outcome.DECLARED if found else Outcome.NO_LAUNCH
        if is_drawn:
            self.launching.append(case)
        elif not self.has_domain:  # Nothing says that the call means anything.
            return Outcome.DECLARED if found else Outcome.OUTSIDE
        return Outcome.LAUNCHED_DECLARED if found else Outcome.LAUNCHED

    def check_backward(self) -> None:
        """The backward's rule is the same on every route, so the op's first backend will do."""
        form = self.form
        first_backend = "acl_op" if form.contract.op_api is None else "op_api"
        cases = [case for case in self.launching if form.plan(case).route == first_backend]
        cases = surveys.unlike([case for case in cases if not case.is_empty], MAX_BACKWARD_CASES)
        cases = [replace(case, args=variations.plain(case.args)) for case in cases]

        def check_case(case: Case) -> Outcome:
            backward = BackwardComparison(form, self.theirs, self.tracer, case, self._values(case))
            found = backward.differences(each_alone=case is cases[0])
            if found is None:
                return Outcome.NO_BACKWARD
            return (
                Outcome.SAME_BACKWARD if self._judge(case, list(found)) and form.op.gradients else Outcome.NO_BACKWARD
            )

        run_cases(form, cases, check_case, self.result, shrink=False)

    def _values(self, case: Case) -> Values:
        if isinstance(case, Variation):
            # The spec's own Python is not written for these calls, even where the domain has them.
            return tensors.make(self.form, replace(case, valid=False))
        return in_device_terms(self.form, case, tensors.make(self.form, case))

    def _check_route(self, case: Case, plan: Plan, values: Values) -> Outcome:
        """Ours is the vendor's op here, so only the choice of this route can differ."""
        vendor = self._trace(case, values, self.theirs, models=False)
        if vendor is None:
            return Outcome.NOT_RUN
        if vendor.error is None and not isinstance(case, Variation):
            self._check_meta(case, values, vendor)
        # Another version of one of our kernels is as much a sign of the aclnn route as the kernel itself.
        own = {_unversioned(kernel.name) for kernel in self.form.contract.kernels if kernel.is_aclnn}
        own -= {_unversioned(launch.kernel.name) for launch in plan.launches}
        stray = next((launch.kernel for launch in vendor.launches if _unversioned(launch.kernel) in own), None)
        found = [FoundDifference("route", f"{plan.route}, as {plan.why}", stray)] if stray else []
        return Outcome.VENDOR_CODE if self._judge(case, found) else Outcome.DIFFERS

    def _compare(
        self, case: Case, plan: Plan, values: Values, models: bool
    ) -> tuple[Trace, Trace, list[FoundDifference]] | None:
        """Both runs and the differences that count, or None if the call can show nothing."""
        if change_of(case) is not Change.NONE:
            is_promised = case.valid and self.has_domain
        else:
            is_promised = case.valid or isinstance(plan.error, CheckError)
        ours = self._trace(case, values, None, models)
        if ours is None:
            return None
        if (
            not is_promised
            and ours.error
            and not ours.crashed
            and not outside.must_take(case, plan, ours, self.has_domain)
        ):
            return None
        vendor = self._trace(case, values, self.theirs, models)
        # torch_npu cannot allocate every shape in every format, and then fails one of its own assertions.
        if vendor is None or (isinstance(case, Variation) and "INTERNAL ASSERT FAILED" in str(vendor.error)):
            return None
        if ours.crashed:
            # The dispatcher may choose the vendor's code before any check of ours.
            if vendor.crashed and (not is_promised or (self.hand_written and not case.valid)):
                return None
            raise Failure(Rule.CRASH, str(ours.error))
        found = list(
            differences(ours, vendor, [name for name in self.form.contract.output_names if name in ours.results])
        )
        if is_promised:
            return ours, vendor, found
        found = outside.real_differences(case, ours, vendor, found)
        # Where the spec says that the two work differently, what else follows from that is not worth listing.
        declared = (entry for name, _, _ in found for entry in self._declarations(case, name))
        if any(entry.when is not None for entry in declared):
            found = [difference for difference in found if self._declarations(case, difference.name)]
        return ours, vendor, found

    def _trace(self, case: Case, values: Values, overload: schemas.Counterpart | None, models: bool) -> Trace | None:
        """None if torch_npu cannot make a variation's tensors here, as for a format that the SoC lacks."""
        form, device = self.form, self.tracer.device
        try:
            with device.record(values=False, refusals=False):
                given = tensors.place(form, case, values, "npu")
        except SetUpError:
            if isinstance(case, Variation):
                return None
            raise
        if isinstance(case, Variation) and not has_formats(case.args, tensors.flat(given)):
            return None
        number = case.number if isinstance(case, Variation) else None
        if number:
            given[number] = as_python_number(given[number])

        def call() -> Values:
            # A kernel in Python would get the bare number, which only ATen's own ops can pass on.
            with torch.no_grad(), torch._C._AutoDispatchBelowADInplaceOrView() if number else contextlib.nullcontext():
                return form.call(given, overload)

        device.take_lookups()
        formats = [tensor.format for tensor in case.tensors]
        key = f"{'vendor' if overload else 'ours'} {format_call(form.contract, case.args)} {formats} {number}"
        trace = self.tracer.run(key, given, call, models)
        if trace.launches and str(trace.error).startswith(DomainError.__name__):
            # The Python around an op that returns its inputs refused the call, after the adapter had taken it.
            trace.error = None
        if overload is None or change_of(case) is Change.NONE:
            self.result.launched |= {launch.kernel for launch in trace.launches}
        lookups = device.take_lookups()
        if overload and lookups and not form.plan(case).hand_written:
            self.result.probed |= lookups
        return trace

    def _value_differences(self, plan: Plan, values: Values, ours: Trace, vendor: Trace) -> Iterator[FoundDifference]:
        """Equal launches give equal values, so this is for calls whose launches differ."""
        if any(x.refused or not self.tracer.device.has_model(x.kernel) for x in (*ours.launches, *vendor.launches)):
            return
        for name, mine in written(self.form, plan, ours.results).items():
            for a, b in zip(tensors.flat(mine), tensors.flat(vendor.results[name]), strict=False):
                narrowest = precision([*tensors.flat(values), b])
                if a.shape == b.shape and (how := mismatch(self.form, name, a, b, narrowest)):
                    yield FoundDifference(f"output {name} values", f"differs in {how}", "")

    def _declarations(self, case: Case, name: str) -> list[Difference]:
        entries = [entry for entry in self.form.contract.differences if name in entry.what and _holds(entry.when, case)]
        return [entry for entry in entries if entry.route is None or entry.route in self._routes(case)]

    def _routes(self, case: Case) -> set[str | None]:
        """A call that the contract refuses has no route, so it may take any that a valid one takes here."""
        if case.valid:
            return {self.form.plan(case).route}
        return self.routes or {"op_api", "acl_op"}

    def _undeclared(self, case: Case, found: list[FoundDifference]) -> list[FoundDifference]:
        supports = self.form.contract.supports
        if supports is not None and _holds(lambda *args: not supports(*args), case):
            found = [difference for difference in found if difference.name != "only ours raises"]
        return [difference for difference in found if not self._declarations(case, difference.name)]

    def _judge(self, case: Case, found: list[FoundDifference]) -> bool:
        """Whether the spec declares every one of the differences."""
        for name, _, _ in found:
            self.result.declared |= {_label(entry, name): True for entry in self._declarations(case, name)}
        undeclared = self._undeclared(case, found)
        route = " or ".join(sorted(filter(None, self._routes(case)))) if undeclared else ""
        for difference in undeclared:
            _report(self.form, self.result, difference, route, self._show(case))
        return not undeclared

    def _show(self, case: Case) -> str:
        notes = [f"without {kernel}, which the vendor's op looks for" for kernel in sorted(self.hidden)]
        for declared, arg in zip(self.form.contract.inputs, case.args, strict=True):
            formats = {tensor.format for tensor in samples([arg])} - {"ND", "NZ"}
            notes += [f"{declared.name} has the format {format}" for format in formats]
        if isinstance(case, Variation) and case.number:
            notes.append(f"{case.number} is a Python number")
        if isinstance(self.form.plan(case).error, DomainError):
            notes.append("the call is outside the spec's domain")
        return self.form.show(case) + "".join(f"\n  note: {note}" for note in notes)

    def _check_meta(self, case: Case, values: Values, vendor: Trace) -> None:
        env, faults = case.env, self.result.meta
        self.meta_cases += 1
        if env.jit or env.missing or self.meta_cases > MAX_META_CASES or "is missing" in faults:
            return
        try:
            with (
                self.tracer.watch(f"meta {self.meta_cases}"),
                torch.no_grad(),
                warnings.catch_warnings(action="ignore"),
            ):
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


def _unversioned(kernel: str) -> str:
    return re.sub(r"V\d+$", "", kernel)


def _holds(rule: Callable[..., bool] | None, case: Case) -> bool:
    try:
        return rule is None or rule(case.env, *case.args)
    except DRAW_ERRORS:
        return False
