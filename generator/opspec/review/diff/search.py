"""Looks for calls that the old contract and the new one answer differently."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import ModuleType

from opspec.analysis.soc_groups import common_groups, fact_groups, soc_groups, typical
from opspec.emit.python.loading import Contracts
from opspec.lang import ir
from opspec.review import calls
from opspec.review.diff import nearby
from opspec.review.diff.changes import ACCEPTED, LAUNCHES, REFUSED, WORDS, CallEffect, EffectKind
from opspec.review.diff.meaning import launched
from opspec.review.diff.pairs import Pair, Side
from opspec.runtime.contracts.calls import conform, format_call
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.errors import ContractError, SpecError
from opspec.runtime.contracts.plan import Plan
from opspec.runtime.contracts.signature import REQUIRED, Argument, Output, OutputList, OutputNumber, Result
from opspec.runtime.contracts.strides import contiguous_strides
from opspec.spec.model.op import OLDEST
from opspec.target.env import Env
from opspec.target.socs import has_aclop
from opspec.testing.cases.case import Case, refusal_site
from opspec.testing.cases.coverage import Coverage
from opspec.testing.cases.drawing import draw_cases
from opspec.testing.cases.environments import environments, hideable
from opspec.testing.cases.mutations import mutations

MAX_CONSTANTS = 12  # whose neighbours are tried as sizes and values
MAX_SETTING_CALLS = 16  # that are also tried with JIT on, kernels missing and other versions
MAX_NEIGHBOURHOODS = 4
MAX_OVER_LIMIT = 2  # calls that run into the limit on work, each of which is slow

NamedArguments = dict[str, Argument]  # by the inputs' new names
Tried = set[tuple[str, Env]]


@dataclass(frozen=True)
class Disagreement:
    args: list[Argument]  # as the new contract takes them
    env: Env
    before: Plan
    after: Plan
    effects: frozenset[CallEffect]

    @property
    def failing(self) -> Plan:
        """The plan with the error, if there is one."""
        return self.after if self.after.error else self.before

    @property
    def error(self) -> ContractError | None:
        return self.failing.error


@dataclass(frozen=True)
class _Source:
    """One of the two contracts, as a source of calls."""

    contract: Contract
    module: ModuleType
    renamed: Mapping[str, str]

    def new_name(self, name: str) -> str:
        return self.renamed.get(name, name)

    def named(self, args: Sequence[Argument]) -> NamedArguments:
        return {self.new_name(each.name): value for each, value in zip(self.contract.inputs, args, strict=True)}

    def in_order(self, arguments: NamedArguments, shared: set[str]) -> list[Argument]:
        """An input that the other contract lacks keeps its default."""
        args = []
        for declared in self.contract.inputs:
            name = self.new_name(declared.name)
            if name in shared or declared.default is REQUIRED:
                args.append(conform(declared, arguments[name]))
            else:
                args.append(declared.default)
        return args


class Search:
    def __init__(self, pair: Pair, old: Contracts, new: Contracts) -> None:
        self.pair = pair
        self.old = old.contract(pair.old.op.name, pair.old.form.name)
        self.new = new.contract(pair.new.op.name, pair.new.form.name)
        self._old = _Source(self.old, old.module(pair.old.op.name), {**pair.outputs, **pair.inputs})
        self._new = _Source(self.new, new.module(pair.new.op.name), {})
        old_names = {self._old.new_name(each.name) for each in self.old.inputs}
        self._shared_inputs = old_names & {each.name for each in self.new.inputs}
        self._over_limit = 0

        (old_first, old_last), (new_first, new_last) = self.old.versions, self.new.versions
        self._oldest_torch = max(old_first, new_first, OLDEST)
        torch = min(max(Env().torch, old_first, new_first), old_last, new_last)
        before, after = (common_groups(soc_groups(side.op), fact_groups(side.op)) for side in (pair.old, pair.new))
        groups = common_groups(before, after)
        default_first = sorted(map(typical, groups), key=lambda soc: soc != Env.soc)
        self._envs = [Env(soc, torch=torch) for soc in default_first]

    def disagreements(self) -> Iterator[Disagreement]:
        """Plain calls come first."""
        tried: Tried = set()
        admitted = []
        for call in self._explore(tried):
            if ACCEPTED in call.effects:
                admitted.append(call)
            yield call
        # A call that is newly accepted reaches the changed rule, so one that is newly refused may be close by.
        for call in admitted[:MAX_NEIGHBOURHOODS]:
            for args in mutations(self.new, tuple(call.args)):
                yield from self._try(self._new.named(args), [call.env], tried)

    def plainest(self, effect: CallEffect, call: Disagreement) -> Disagreement:
        """Simplifies the call for as long as it shows the same thing."""
        for args in nearby.simpler_calls(self.new, call.args):
            for simpler in self._try(self._new.named(args), [call.env], set()):
                if effect in simpler.effects and refusal_site(simpler.failing.error) == refusal_site(
                    call.failing.error
                ):
                    return self.plainest(effect, simpler)
        return call

    def _explore(self, tried: Tried) -> Iterator[Disagreement]:
        seeds: list[tuple[_Source, Case]] = []
        for source in (self._old, self._new):
            cases = self._cases(source)
            if cases and cases[0].valid:
                seeds.append((source, cases[0]))
            for position, case in enumerate(cases):
                envs = self._envs
                if case.valid and position < MAX_SETTING_CALLS:
                    envs = [*envs, *self._unusual_envs()]
                yield from self._try(source.named(case.args), envs, tried)
        constants = self._constants()
        for source, case in seeds:
            for args in nearby.varied_calls(source.contract, case, constants):
                yield from self._try(source.named(args), self._envs, tried)

    def _cases(self, source: _Source) -> list[Case]:
        """Those of the first SoC that takes any call, the valid ones first."""
        coverage = Coverage(source.module)
        cases: list[Case] = []
        for env in self._envs:
            with contextlib.suppress(SpecError, ValueError):  # `opspec test` reports these
                cases = draw_cases(source.contract, [env], coverage=coverage)
            if any(case.valid for case in cases):
                break
        return sorted(cases, key=lambda case: (not case.valid, case.degeneracy, case.size))

    def _constants(self) -> list[float]:
        """The numbers in the rules, those that changed first."""
        old, new = _numbers_in(self.pair.old), _numbers_in(self.pair.new)
        changed, kept = sorted(old ^ new), sorted(old & new, key=abs, reverse=True)
        # A rule often compares a size that it has divided.
        multiples = [number * factor for number in changed[-2:] for factor in kept if factor in (2, 4, 8)]
        return [*changed, *multiples, *kept][:MAX_CONSTANTS]

    def _unusual_envs(self) -> list[Env]:
        envs = []
        for usual in self._envs:
            for env in (*environments(self.old, usual.soc), *environments(self.new, usual.soc)):
                # A SoC with no aclop has no JIT mode to switch on.
                is_possible = has_aclop(env.soc) or not env.jit
                # A newly launched kernel is taken to exist, or every change of kernel would be breaking.
                hides_only_new_kernels = bool(env.missing) and env.missing.isdisjoint(hideable(self.old))
                if is_possible and not hides_only_new_kernels:
                    envs.append(replace(env, torch=usual.torch))
        envs.append(replace(self._envs[0], torch=self._oldest_torch))
        return list(dict.fromkeys(envs))

    def _try(self, arguments: NamedArguments, envs: Sequence[Env], tried: Tried) -> Iterator[Disagreement]:
        try:
            old_args = self._old.in_order(arguments, self._shared_inputs)
            new_args = self._new.in_order(arguments, self._shared_inputs)
        except (KeyError, ValueError):  # only one signature takes the call
            return
        text = format_call(self.new, new_args)
        for env in envs:
            if (text, env) in tried or self._over_limit >= MAX_OVER_LIMIT:
                continue
            tried.add((text, env))
            before, after = calls.plan(self.old, env, old_args), calls.plan(self.new, env, new_args)
            if isinstance(before.error, calls.OverLimit) or isinstance(after.error, calls.OverLimit):
                self._over_limit += 1
            if effects := frozenset(self._effects(before, after)):
                yield Disagreement(args=new_args, env=env, before=before, after=after, effects=effects)

    def _effects(self, before: Plan, after: Plan) -> Iterator[CallEffect]:
        if before.error:
            if after.error is None:
                yield ACCEPTED
            elif str(before.error) != str(after.error):
                yield WORDS
            return
        if after.error:
            yield REFUSED
        else:
            if calls.route_text(before) != calls.route_text(after) or launch_texts(before) != launch_texts(after):
                yield LAUNCHES
            if before.warnings != after.warnings:
                yield WORDS
        # A call that a kernel now refuses still has its outputs worked out.
        new_outputs = dict(zip(self.new.output_names, after.outputs, strict=False))
        for old_name, old_output in zip(self.old.output_names, before.outputs, strict=False):
            name = self.pair.outputs.get(old_name)
            if name is not None and name in new_outputs:
                yield from (CallEffect(kind, name) for kind in _output_effects(old_output, new_outputs[name]))


def launch_texts(plan: Plan) -> list[str]:
    """All that the steps do on the device."""
    texts = [calls.launch_text(launch) for launch in plan.launches]
    texts += [f"aten.{name}" for name in plan.aten_calls]
    texts += [f"waits for {what}" for what in plan.waits]
    return [*texts, "a generator advances"] if plan.draws_random else texts


def _output_effects(old: Result, new: Result) -> Iterator[EffectKind]:
    match old, new:
        case Output() as was, Output() as now:
            yield from _tensor_effects(was, now)
        case OutputList(items=old_items), OutputList(items=new_items):
            if len(old_items) != len(new_items):
                yield EffectKind.SHAPE
            for was, now in zip(old_items, new_items, strict=False):
                yield from _tensor_effects(was, now)
        case OutputNumber(value=old_number), OutputNumber(value=new_number):
            if repr(old_number) != repr(new_number):  # a NaN is not equal to itself
                yield EffectKind.NUMBER
        case _ if old != new:
            yield EffectKind.PRESENCE


def _tensor_effects(old: Output, new: Output) -> Iterator[EffectKind]:
    if _known_sizes(old) != _known_sizes(new):
        yield EffectKind.SHAPE
        # An unwritten tensor of another shape is what stands for an absent output.
        if not (old.written and new.written):
            yield EffectKind.PRESENCE
    elif old.shape != new.shape:
        yield EffectKind.BOUND
    elif _telling_strides(old) != _telling_strides(new):
        yield EffectKind.STRIDES
    if old.dtype != new.dtype:
        yield EffectKind.DTYPE
    if old.written != new.written:
        yield EffectKind.NOW_WRITTEN if new.written else EffectKind.NO_LONGER_WRITTEN


def _known_sizes(output: Output) -> list[int | None]:
    return [None if axis in output.open_axes else size for axis, size in enumerate(output.shape)]


def _telling_strides(output: Output) -> list[int]:
    """Those that decide where an element lies."""
    strides = contiguous_strides(output.shape) if output.strides is None else output.strides
    pairs = zip(output.shape, strides, strict=False)
    return [] if 0 in output.shape else [stride for size, stride in pairs if size != 1]


def _numbers_in(side: Side) -> set[float]:
    roots = side.overload.roots()
    for kernel in launched(side.op, side.form).values():
        roots += [rule.expr for rule in kernel.requires]
    values = [node.value for node in ir.walk_through_calls(roots) if isinstance(node, ir.Const)]
    return {value for value in values if type(value) is int or type(value) is float}
