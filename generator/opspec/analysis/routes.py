"""Fills in the route table by asking the one evaluator of routes, the runtime's `Contract.plan`.

Each form becomes a real `Contract` whose functions are skeletons. It is planned for one SoC of each group, in each
setting that can change the route, and the rows report what the plans did.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace

from opspec.analysis.confirmation import FormRows, marked, support_of
from opspec.analysis.exploration import Exploration, Walk
from opspec.analysis.form_skeleton import DispatchFacts, FormSkeleton
from opspec.analysis.oracle import Oracle, Program
from opspec.analysis.skeleton import CONTRACT_PARAMETERS, Skeleton, SkeletonPrinter
from opspec.analysis.soc_groups import SocGroup, common_groups, fact_groups, soc_groups
from opspec.analysis.steps import NO_ACLOP, CalleeError, read_steps
from opspec.analysis.support import Cell, Support
from opspec.analysis.table import TARGETS, CallEnd, Cause, Condition, Reason, RouteRow, RouteTable, Routing, Step
from opspec.lang import ir
from opspec.lang.records import record
from opspec.runtime.contracts.dispatch import dispatch
from opspec.runtime.contracts.errors import CheckError, ContractError, RouteError
from opspec.runtime.contracts.kernel import Kernel
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.contracts.plan import Plan
from opspec.runtime.contracts.run import Run
from opspec.runtime.contracts.tensor import Tensor
from opspec.spec.model.op import NEWEST, OLDEST, Form, Op, Version
from opspec.target.env import Env
from opspec.target.socs import FAMILY_OF, Soc, has_aclop

_PLAIN = Tensor((), "float32")
_INTERNAL = Tensor((), "float32", format="NZ")
_SOC_REFUSED = Reason(Cause.SPEC, "the spec refuses this SoC")
_ABSENT = Reason(Cause.VERSION, "the op does not exist there")


def routings(op: Op) -> dict[str, Routing]:
    """By form. SoCs with the same routes share an entry."""
    shared = _Shared()
    groups = soc_groups(op)
    alike_in_knowledge = fact_groups(op)
    found: dict[str, Routing] = {}
    for _, form in op.forms():
        merged: dict[RouteTable, SocGroup] = {}
        for group in groups:
            plans = _Plans(shared.skeleton(op, form.name), group[0], shared)
            for socs in common_groups([group], alike_in_knowledge):
                table = plans.table(FAMILY_OF[socs[0]])
                merged[table] = tuple(sorted(merged.get(table, ()) + socs))
        found[form.name] = {socs: table for table, socs in sorted(merged.items(), key=lambda item: item[1])}
    return found


class _Shared:
    """What is printed once for an op and its callees, and run on every SoC."""

    def __init__(self) -> None:
        self.program = Program()
        self._skeletons: dict[str, FormSkeleton] = {}

    def skeleton(self, op: Op, form: str) -> FormSkeleton:
        if form not in self._skeletons:
            self._skeletons[form] = FormSkeleton(op, *op.find(form))
        return self._skeletons[form]


class _Plans:
    """One form on SoCs that its rules treat alike. They differ only in what is known of its kernels there."""

    def __init__(self, form: FormSkeleton, soc: Soc, shared: _Shared) -> None:
        self._form = form
        self._shared = shared
        oldest, newest = form.dispatch.versions
        self._env = Env(soc, torch=min(max(Env().torch, oldest), newest))
        self._other_versions = _other_versions(oldest, newest)
        self._in_current_torch = _dispatched(form.dispatch, Env(), _PLAIN) is not None
        self._in_any_setting = self._planned(self._env, _dispatch_settings(form.dispatch, self._env))
        self._in_setting: dict[Env, tuple[FormRows, _Device]] = {}

    def _planned(self, env: Env, settings: tuple[_Setting, ...] | None = None) -> tuple[FormRows, _Device]:
        device = _Device(self._shared, env, settings_open=settings is not None)
        return FormRows(self._form.op, self._form.form, device.rows(self._form, settings or ())), device

    def _rows_in(self, env: Env, family: str) -> tuple[RouteRow, ...]:
        if env not in self._in_setting:
            self._in_setting[env] = self._planned(env)
        own, device = self._in_setting[env]
        return marked(own, device.callees, family)

    def table(self, family: str) -> RouteTable:
        own, device = self._in_any_setting
        rows = marked(own, device.callees, family)
        usual = self._rows_in(self._env, family) if device.oracle.has_met_setting else rows
        usual = tuple([row for row in usual if not isinstance(row.when, str)])
        if all(row.target is CallEnd.ERROR for row in rows):
            support: Cell = (Support.NEVER,)
        elif not self._in_current_torch:
            support = (Support.GATED,)
        else:
            support = self._usual_support(usual, family) or self._unusual_support(family)
        return RouteTable(rows, usual, self._other_versions, self._in_current_torch, support)

    def _usual_support(self, usual: tuple[RouteRow, ...], family: str) -> Cell:
        """A kernel that the op asks after need not be known to run, if the op is known to do without it."""
        support = support_of(usual)
        if support != (Support.ACLNN_UNKNOWN,):
            return support
        doubted = frozenset(step.name for row in usual for step in row.steps or () if step.is_unconfirmed)
        probed = {name for name, kernel in self._form.op.kernels.items() if kernel.probed}
        if not doubted or not doubted <= probed:
            return support
        without = support_of(self._rows_in(replace(self._env, missing=doubted), family))
        return without if without == (Support.ACLNN,) else support

    def _unusual_support(self, family: str) -> Cell:
        """Of a form that works in some setting, but not in the usual one."""
        with_jit = support_of(self._rows_in(replace(self._env, jit=True), family)) if has_aclop(self._env.soc) else ()
        if not with_jit:
            return (Support.GATED,)
        return (Support.JIT_UNKNOWN if any(support.is_unknown for support in with_jit) else Support.JIT,)


def first_backend(form: Form, env: Env) -> Route:
    """The one that the dispatcher hands a call with plain formats to. Even `acl_op` may run with no aclop."""
    return dispatch(DispatchFacts.of(form).contract(lambda: None, {}), env, [_PLAIN]).route


def _other_versions(oldest: Version, newest: Version) -> RouteRow | None:
    bounds = []
    if oldest != OLDEST:
        bounds.append("older than {}.{}".format(*oldest))
    if newest != NEWEST:
        bounds.append("newer than {}.{}".format(*newest))
    if not bounds:
        return None
    return RouteRow(f"torch is {' or '.join(bounds)}", CallEnd.ERROR, (Step(refusal=_ABSENT),))


@record
class _Setting:
    """An environment and an input's format, with the words that say how they differ from the usual ones."""

    env: Env
    tensor: Tensor = _PLAIN
    words: str = ""


@functools.cache
def _dispatched(facts: DispatchFacts, env: Env, tensor: Tensor) -> Route | None:
    """The backend that a call is handed to, if there is one."""
    plan = facts.contract(lambda: None, {}).plan(env, tensor)
    return None if plan.error else plan.route


@functools.cache
def _dispatch_settings(facts: DispatchFacts, env: Env) -> tuple[_Setting, ...]:
    """The settings in which the dispatcher decides otherwise than in `env`. Those that lead to one place are one."""
    usual = _dispatched(facts, env, _PLAIN)
    jit = _Setting(replace(env, jit=True), _PLAIN, "JIT is on")
    internal = _Setting(env, _INTERNAL, "an input has an internal format")
    found: dict[Route | None, _Setting] = {}
    for setting in (jit, internal):
        outcome = _dispatched(facts, setting.env, setting.tensor)
        if outcome in found:
            found[outcome] = replace(setting, words=f"{found[outcome].words}, or {setting.words}")
        elif outcome != usual:
            found[outcome] = setting
    return tuple(found.values())


class _Device:
    """One SoC, with the usual settings or with any."""

    def __init__(self, shared: _Shared, env: Env, *, settings_open: bool) -> None:
        self.shared = shared
        self.env = env
        self.settings_open = settings_open
        self.oracle = Oracle(shared.program, env, settings_open=settings_open)
        self.refusals: dict[tuple[str, Route], Reason | None] = {}  # of the forms that steps call
        self.callees: list[tuple[Route, FormRows]] = []  # their rows, from the end of each chain of calls
        self.functions: dict[str, tuple[bool, tuple[Step, ...]]] = {}  # what each shared function does here

    def rows(self, form: FormSkeleton, settings: Iterable[_Setting]) -> tuple[RouteRow, ...]:
        self._plan_callees(form)
        return _Planner(form, form.dispatch, self).rows(settings)

    def _plan_callees(self, form: FormSkeleton) -> None:
        """Fills in `refusals` from the end of each chain of calls, so that a long chain needs no deep recursion."""
        pending = list(form.callees)
        while pending:
            called = pending[-1]
            skeleton = self.shared.skeleton(called.op, called.form)
            waiting = [each for each in skeleton.callees if (each.form, each.route) not in self.refusals]
            if waiting:
                pending += waiting
                continue
            pending.pop()
            if (called.form, called.route) not in self.refusals:
                self.refusals[called.form, called.route] = self._refusal(skeleton, called.route)

    def _refusal(self, callee: FormSkeleton, route: Route) -> Reason | None:
        """Why no call of the form works, if none does."""
        rows = _Planner(callee, callee.called_on(route), self).rows(())
        if any(isinstance(row.when, str) for row in rows):
            self.oracle.has_met_setting = True
        self.callees.append((route, FormRows(callee.op, callee.form, rows)))
        reasons = rows[-1].steps if all(row.target is CallEnd.ERROR for row in rows) else None
        return reasons[0].refusal if reasons else None


class _Planner:
    """Makes the rows of one form on one device. It is also the `links` that the form's skeletons are given."""

    _walk: Walk  # of the plan that is being made

    def __init__(self, form: FormSkeleton, facts: DispatchFacts, device: _Device) -> None:
        self._form = form
        self._device = device
        backends = {route: self._backend(skeleton) for route, skeleton in form.backends.items()}
        self._contract = facts.contract(lambda: form.checks(self._walk), backends)

    def _backend(self, skeleton: Skeleton) -> Callable[[Run, Tensor], None]:
        return lambda run, tensor: skeleton(run, tensor, self._walk, self)

    def kernel(self, launch: ir.Launch) -> Kernel:
        """The kernel with no parameters. It refuses a launch only if it would whatever the arguments are."""
        declared = self._form.op.kernels[launch.kernel]

        def requires(env: Env) -> None:
            if any(self._device.oracle.value(rule.expr, {}) is False for rule in declared.requires):
                raise CheckError("it takes no launch on this SoC")

        return Kernel(declared.name, (), declared.socs, requires if declared.requires else None)

    def call(self, call: ir.OpCall) -> None:
        assert call.route is not None
        if refusal := self._device.refusals[call.form, call.route]:
            raise CalleeError(refusal)

    def act(self, statement: ir.Statement) -> None:
        function = ir.acting_function(statement)
        assert function is not None
        works, steps = self._steps_of(function)
        if not works and steps[0].refusal:
            raise CalleeError(steps[0].refusal)

    def _steps_of(self, function: ir.Function) -> tuple[bool, tuple[Step, ...]]:
        """Whether any call of a shared function works on this device, and what the function does there."""
        device = self._device
        if function.name not in device.functions:
            printer = SkeletonPrinter()
            skeleton = printer.function(CONTRACT_PARAMETERS, (*function.body, ir.Return(None)))

            def once(walk: Walk) -> Plan:
                run = Run(device.env)
                try:
                    skeleton(run, _PLAIN, walk, self)
                except ContractError as error:
                    run.plan.error = error
                return run.plan

            exploration: Exploration[Plan] = Exploration(printer, device.oracle.value)
            exploration.run(once, {})
            device.functions[function.name] = read_steps(exploration, 0, self._steps_of, must_launch=False)
        return device.functions[function.name]

    def rows(self, settings: Iterable[_Setting]) -> tuple[RouteRow, ...]:
        usual = _Setting(self._device.env)
        exploration = self._explore(usual)
        for site, plan in exploration.endings.items():
            if isinstance(plan.error, CheckError) and site < self._form.first_step:
                return (RouteRow(None, CallEnd.ERROR, (Step(refusal=_SOC_REFUSED),), self._form.check_span(site)),)
        rows = self._check_rows(exploration)
        rows += [self._row(setting.words, self._explore(setting)) for setting in settings]
        rows += self._missing_kernel_rows()
        if exploration.fallback_rule:
            rows.append(self._row(Condition(exploration.fallback_rule), self._explore(usual, falls_back=True)))
        last = self._row(None, exploration)
        # A condition that leads where every other call goes decides nothing.
        while rows and rows[-1].target is last.target and rows[-1].steps == last.steps:
            rows.pop()
        return (*rows, last)

    def _explore(self, setting: _Setting, *, falls_back: bool = False) -> Exploration[Plan]:
        def once(walk: Walk) -> Plan:
            self._walk = walk
            return self._contract.plan(setting.env, setting.tensor)

        evaluate = self._device.oracle.value
        exploration: Exploration[Plan] = Exploration(self._form.printer, evaluate, falls_back=falls_back)
        exploration.run(once, {})
        return exploration

    def _check_rows(self, exploration: Exploration[Plan]) -> list[RouteRow]:
        """The checks and domain rules that depend on the environment."""
        rows = []
        for site, test in exploration.open.items():
            node = exploration.sites[site]
            if site >= self._form.first_step or not isinstance(node, ir.Require):
                continue
            if test.rest or (self._device.oracle.has_met_setting and self._form.reads_setting(node.test)):
                fails = Condition(test.rest or node.test, outcome=False)
                rows.append(RouteRow(fails, CallEnd.ERROR, (), self._form.check_span(site)))
        return rows

    def _missing_kernel_rows(self) -> list[RouteRow]:
        op_api = self._form.form.op_api
        if not self._device.settings_open or op_api is None or op_api.fallback is None:
            return []
        kernels: dict[RouteRow, list[str]] = {}
        for name in op_api.fallback.when_missing:
            setting = _Setting(replace(self._device.env, missing=frozenset({name})))
            kernels.setdefault(self._row(None, self._explore(setting)), []).append(name)
        return [replace(row, when=f"CANN lacks {' or '.join(names)}") for row, names in kernels.items()]

    def _row(self, when: Condition | str | None, exploration: Exploration[Plan]) -> RouteRow:
        """All the plans of one exploration come to the same backend, so any of them tells which."""
        form = self._form.form
        site, plan = next(iter(exploration.endings.items()))
        ends_at_launch = site >= self._form.first_step and isinstance(exploration.sites[site], ir.Launch)
        if isinstance(plan.error, RouteError) and not ends_at_launch:
            if form.acl_op is None:
                return RouteRow(when, CallEnd.ERROR)
            return RouteRow(when, CallEnd.ERROR, (Step(refusal=NO_ACLOP),), form.acl_op.span)
        assert plan.route is not None
        span = form.backends[plan.route].span
        if plan.hand_written:
            return RouteRow(when, TARGETS[plan.route], None, span)
        works, steps = read_steps(exploration, self._form.first_step, self._steps_of, must_launch=True)
        route = Route.ACL_OP if Step(Route.ACL_OP) in steps else plan.route  # the steps hand every call over
        return RouteRow(when, TARGETS[route] if works else CallEnd.ERROR, steps, span)
