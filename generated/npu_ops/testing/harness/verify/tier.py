"""`opspec verify`: our op and the vendor's, or a team's, run on the same calls and compared launch by launch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import torch

from ....runtime.contracts.errors import CheckError, DomainError
from ....runtime.contracts.kinds import FormKind, Route
from ....runtime.contracts.plan import Plan
from ....runtime.pytorch.native import without_domain_guard
from ....target.env import Env
from ...cases import variations
from ...cases.case import Case
from ...cases.environments import hideable
from ...cases.picks import states_domain
from ...cases.variations import Alteration, Variation, change_of
from ..common import autocast, graphs, tensors
from ..common.checking import run_cases
from ..common.compare import mismatch
from ..common.declared import written
from ..common.devices import Simulator
from ..common.foreign_errors import is_internal_assertion, stubbed_function
from ..common.form import FormUnderTest, Values
from ..common.options import options_of
from ..common.tolerances import precision
from ..device.launches import unplanned
from ..results import Failure, Outcome, ProblemKind, Result, Watch
from . import allowances, outside, schemas, surveys
from .backward import BackwardComparison, has_comparable_backward, with_one_node
from .branches import all_branches, taken_branches
from .bugs import BugFinder
from .calling import trace_call, values_for
from .declarations import Declarations
from .differences import FoundDifference, differences
from .traces import CallTrace, Tracer

MAX_BACKWARD_CASES = 4  # in one environment
MAX_AUTOCAST_CASES = 6


def check(
    form: FormUnderTest, theirs: schemas.Counterpart, cases: list[Case], result: Result, device: Simulator, watch: Watch
) -> None:
    tracer, has_domain = Tracer(device, watch), states_domain(form.contract)
    bugs = BugFinder(form=form, theirs=theirs, tracer=tracer, env=cases[0].env, has_domain=has_domain)
    hidden = cases[0].env.missing - hideable(form.contract)
    env = replace(device.env, options=cases[0].env.options)
    cases = [replace(case, env=env) for case in cases]
    plans = [form.plan(case) for case in cases if case.valid]
    declarations = Declarations(
        form, result, routes={plan.route for plan in plans}, hidden=hidden, of_library=theirs.against is not None
    )
    declarations.judge_schema(theirs.differences())
    comparison = _Comparison(
        form=form,
        theirs=theirs,
        result=result,
        tracer=tracer,
        declarations=declarations,
        bugs=bugs,
        hand_written=any(plan.hand_written for plan in plans),
        has_domain=has_domain,
        branch_count=len(all_branches(form)),
    )
    # What goes into op-plugin is the adapter alone.
    with without_domain_guard(), options_of(env, form.contract):
        run_cases(form, cases, comparison.check_case, result, shrink=False)
        result.bugs = list(bugs.found.values())  # A script would not make the calls that follow, as under autocast.
        if has_comparable_backward(form) and env == Env(env.soc):
            comparison.check_backward()
        if env == Env(env.soc):
            comparison.check_autocast()


@dataclass(frozen=True)
class _Runs:
    ours: CallTrace
    vendor: CallTrace
    differences: list[FoundDifference]  # those that count
    is_whole: bool  # whether all that there are count


@dataclass(kw_only=True)
class _Comparison:
    form: FormUnderTest
    theirs: schemas.Counterpart
    result: Result
    tracer: Tracer
    declarations: Declarations
    bugs: BugFinder
    hand_written: bool  # whether some of this environment's valid calls reach the vendor's code
    has_domain: bool  # whether the spec says which calls are meaningful
    branch_count: int
    launching: list[Case] = field(default_factory=list)  # the spec's own cases that launched on both sides

    def check_case(self, case: Case) -> Outcome:
        plan = self.form.plan(case)
        is_drawn = not isinstance(case, Variation)
        # Once ours has crashed the op has failed, and each further crash would cost a new process.
        has_crashed = any(problem.rule is ProblemKind.CRASH for problem in self.result.failures)
        if has_crashed or not graphs.can_call_in(case, plan):
            return Outcome.NOT_RUN
        values = values_for(self.form, case)
        if plan.hand_written:
            return self._check_route(case, plan, values)

        compared = self._compare(case, plan, values, models=is_drawn and case.valid)
        if (
            compared is not None
            and not is_drawn
            and case.valid
            and self.declarations.undeclared(case, compared.differences)
        ):
            # An adapter may read back what a kernel wrote.
            compared = self._compare(case, plan, values, models=True)
        if compared is None:
            return Outcome.NOT_RUN
        ours, vendor, found = compared.ours, compared.vendor, compared.differences
        if compared.is_whole and len(self.result.branches) < self.branch_count:
            self.result.branches |= dict.fromkeys(taken_branches(self.form, case, values, ours), True)
        if is_drawn and case.valid and vendor.error is None:
            self.bugs.check_meta(case, values, vendor)
            if found and ours.error is None:
                found += self._value_differences(plan, values, ours, vendor)

        if not self.declarations.judge(case, found):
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
        first_backend = Route.ACL_OP if form.contract.op_api is None else Route.OP_API
        cases = [case for case in self.launching if form.plan(case).route == first_backend]
        cases = [case for case in map(partial(with_one_node, form), cases) if case and not case.is_empty]
        cases = surveys.unlike(cases, MAX_BACKWARD_CASES)
        cases = [replace(case, args=variations.plain(form.contract, case)) for case in cases]

        def check_case(case: Case) -> Outcome:
            backward = BackwardComparison(
                form=form, theirs=self.theirs, tracer=self.tracer, case=case, values=values_for(self.form, case)
            )
            found = backward.differences(each_alone=case is cases[0])
            if found is None:
                return Outcome.NO_BACKWARD
            return (
                Outcome.SAME_BACKWARD
                if self.declarations.judge(case, list(found)) and form.op.gradients
                else Outcome.NO_BACKWARD
            )

        run_cases(form, cases, check_case, self.result, shrink=False)

    def check_autocast(self) -> None:
        """PyTorch itself casts for ATen's ops, so the spec of one need have no policy."""
        form = self.form
        must_agree = form.autocast is not None or (form.contract.vendor != "aten" and self.theirs.has_autocast())
        if not must_agree or form.contract.kind is not FormKind.FUNCTIONAL:
            return

        def check_case(case: Case) -> Outcome:
            with autocast.region_of("npu", torch.float16):
                compared = self._compare(case, form.plan(case), values_for(self.form, case), models=False)
            if compared is None:
                return Outcome.NOT_RUN
            outside_region = self._compare(case, form.plan(case), values_for(self.form, case), models=False)
            usual = {each.name for each in outside_region.differences} if outside_region else set()
            found = [replace(each, name="autocast") for each in compared.differences if each.name not in usual]
            return Outcome.AUTOCAST if self.declarations.judge(case, found[:1]) else Outcome.DIFFERS

        by_dtypes = {frozenset(x.dtype for x in case.tensors): case for case in self.launching if not case.is_empty}
        run_cases(form, list(by_dtypes.values())[:MAX_AUTOCAST_CASES], check_case, self.result, shrink=False)

    def _check_route(self, case: Case, plan: Plan, values: Values) -> Outcome:
        """Ours is the vendor's op here, so only the choice of this route can differ."""
        vendor = self._trace(case, values, self.theirs, models=False)
        if vendor is None:
            return Outcome.NOT_RUN
        if vendor.error is None and not isinstance(case, Variation):
            self.bugs.check_meta(case, values, vendor)
        # Another version of one of our kernels is as much a sign of the aclnn route as the kernel itself.
        stray = unplanned(self.form, plan, vendor.launches, key=_unversioned)
        found = [FoundDifference("route", f"{plan.route}, as {plan.why}", stray)] if stray else []
        return Outcome.VENDOR_CODE if self.declarations.judge(case, found) else Outcome.DIFFERS

    def _compare(self, case: Case, plan: Plan, values: Values, *, models: bool) -> _Runs | None:
        """Both runs and the differences that count, or None if the call can show nothing."""
        if change_of(case) is not Alteration.NONE:
            is_promised = case.valid and self.has_domain
        else:
            is_promised = case.valid or isinstance(plan.error, CheckError)
        if self._may_fall_back_into_undefined_code(case, plan):
            return None
        ours = self._trace(case, values, None, models=models)
        if ours is None or (ours.error and self.declarations.leaves_out(case, ours.error.text)):
            return None
        if (
            not is_promised
            and ours.error
            and not ours.crashed
            and not outside.must_take(case, plan, ours, has_domain=self.has_domain)
        ):
            return None
        vendor = self._trace(case, values, self.theirs, models=models)
        # torch_npu cannot allocate every shape in every format, and then fails one of its own assertions.
        if vendor is None or (isinstance(case, Variation) and is_internal_assertion(vendor.ending)):
            return None
        if models and (ours.crashed or vendor.crashed):  # It may be a kernel's model that has crashed.
            return self._compare(case, plan, values, models=False)
        if ours.crashed:
            # The dispatcher may choose the vendor's code before any check of ours.
            is_our_fault = is_promised and self.has_domain and (case.valid or not self.hand_written)
            # Where it does, both sides have run that code, and one may have been lucky.
            is_vendors = vendor.crashed or (not case.valid and self._falls_back(case))
            if is_vendors and not is_our_fault:
                return None
            raise Failure(ProblemKind.CRASH, ours.ending)
        found = differences(ours, vendor, [name for name in self.form.contract.output_names if name in ours.results])
        if self.theirs.against:
            found = allowances.counted(self.form, case, ours, vendor, found)
        is_refused_crash = ours.error is not None and vendor.crashed  # which is a bug of the vendor's
        is_nonsense = ours.error is None and not self.has_domain and outside.has_tripped(vendor)
        if is_refused_crash or is_nonsense:
            self.declarations.note(case, found)
            return None
        if is_promised:
            return _Runs(ours, vendor, found, is_whole=True)
        count = len(found)
        found = outside.real_differences(case, ours, vendor, found)
        # Where the spec says that the two work differently, what else follows from that is not worth listing.
        declared = (entry for difference in found for entry in self.declarations.covering(case, difference))
        if any(entry.when is not None for entry in declared):
            found = [difference for difference in found if self.declarations.covering(case, difference)]
        return _Runs(ours, vendor, found, is_whole=len(found) == count)

    def _may_fall_back_into_undefined_code(self, case: Case, plan: Plan) -> bool:
        """Ours may fall back before it meets the contract's error, and then both sides run the vendor's code."""
        if plan.error is None or not self._falls_back(case):
            return False
        return outside.indexes_out_of_range(plan) or self.declarations.leaves_out(case, str(plan.error))

    def _falls_back(self, case: Case) -> bool:
        """Whether the call reaches the vendor's code, unless a check of ours comes first."""
        return self.hand_written and self.form.contract.plan_steps(case.env, case.args).hand_written

    def _trace(
        self, case: Case, values: Values, overload: schemas.Counterpart | None, *, models: bool
    ) -> CallTrace | None:
        """Makes the call, and notes what it shows of the kernels and of the vendor's bugs."""
        form, device = self.form, self.tracer.device
        trace = trace_call(form, self.tracer, case, values, overload, models=models)
        if trace is None:
            return None
        if overload and (function := stubbed_function(trace.ending)):
            self.result.lacking.add(function)
            return None
        if overload and overload.against and allowances.shows_nothing(case, trace):
            return None
        if trace.launches and trace.raised(DomainError):
            # The Python around an op that returns its inputs refused the call, after the adapter had taken it.
            trace.error = None
        if overload is None or change_of(case) is Alteration.NONE:
            self.result.launched |= {launch.kernel for launch in trace.launches}
        lookups = device.take_lookups()
        if overload and lookups and not form.plan(case).hand_written:
            self.result.probed |= lookups
        if overload:
            self.bugs.check_run(case, values, trace)
        return trace

    def _value_differences(
        self, plan: Plan, values: Values, ours: CallTrace, vendor: CallTrace
    ) -> Iterator[FoundDifference]:
        """Equal launches give equal values, so this is for calls whose launches differ."""
        if not ours.has_values or not vendor.has_values:
            return
        for name, mine in written(self.form, plan, ours.results).items():
            for a, b in zip(tensors.flat(mine), tensors.flat(vendor.results[name]), strict=False):
                narrowest = precision([*tensors.flat(values), b])
                if a.shape == b.shape and (how := mismatch(self.form, name, a, b, narrowest)):
                    yield FoundDifference(f"output {name} values", f"differs in {how}", "")


def _unversioned(kernel: str) -> str:
    return re.sub(r"V\d+$", "", kernel)
