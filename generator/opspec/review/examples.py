"""Looks for a call that shows a change, by putting the same calls to the old contract and the new."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

from opspec.analysis import routes
from opspec.lang import ir
from opspec.review import calls
from opspec.review.changes import ACCEPTED, BREAKING, EFFECTS, LAUNCHES, REFUSED, WORDS, Change, Example, Pair, Side
from opspec.review.loading import Contracts
from opspec.review.meaning import launched
from opspec.runtime.contracts.calls import Sample, conform, format_call
from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.errors import SpecError
from opspec.runtime.contracts.plan import Plan
from opspec.runtime.contracts.signature import REQUIRED
from opspec.target.env import Env
from opspec.target.socs import has_aclop
from opspec.testing.cases.coverage import Coverage
from opspec.testing.cases.drawing import Case, draw_cases, environments, hideable, mutations
from opspec.testing.cases.picks import UNLUCKY, Choices, Picker

RANDOM_CALLS = 100  # from each contract, besides those that cover its branches
MAX_CONSTANTS = 12  # whose neighbours are tried as sizes and values
MAX_SETTING_CALLS = 16  # that are also tried with JIT on, kernels missing and other versions
MAX_NEIGHBOURHOODS = 4
MAX_OVER_LIMIT = 2  # calls that run into the limit on work, each of which is slow
_MAX_RANK = 12
_SIZES = re.compile(r"\[[\d, ]*\]")

Values = dict[str, Any]  # a call's arguments, by their new names


class _Seen(NamedTuple):
    args: list[Any]
    env: Env
    before: Plan
    after: Plan

    @property
    def error(self) -> str:
        error = self.after.error or self.before.error
        return f"{type(error).__name__}: {error}"


def illustrate(pair: Pair, changes: Sequence[Change], old: Contracts, new: Contracts) -> list[Change]:
    """The changes, each with an example if one is found, and with the class that the example proves."""
    search = _Search(pair, old, new)
    found: dict[int, tuple[int, _Seen]] = {}  # by change: the rank of the gravest effect yet, and the call
    wanted = {index: change for index, change in enumerate(changes) if change.effects}
    marks = [mark for change in changes for mark in change.marks]
    stray = None
    for effects, seen in search.observe() if wanted else ():
        is_claimed = any(mark in seen.error for mark in marks)
        stray = stray or (seen if REFUSED in effects else None)
        for index, change in list(wanted.items()):
            limit = found[index][0] if index in found else len(change.effects)
            for rank, effect in enumerate(change.effects[:limit]):
                if effect in effects and _concerns(change, effect, seen, is_claimed):
                    found[index] = rank, seen
                    break
            if index in found and (found[index][0] == 0 or change.is_settled):
                del wanted[index]
        if not wanted:
            break
    result = list(changes)
    for index, (rank, seen) in found.items():
        change, effect = changes[index], changes[index].effects[rank]
        kind = change.kind if change.is_settled else EFFECTS.get(effect.partition(" ")[0], BREAKING)
        result[index] = change._replace(kind=kind, example=search.example(effect, seen))
    if stray and all(change.kind != BREAKING for change in result):
        message = "a call that worked is now refused"
        result.append(Change(BREAKING, "check", message, example=search.example(REFUSED, stray)))
    return result


def _concerns(change: Change, effect: str, seen: _Seen, is_claimed: bool) -> bool:
    """A rule can fail inside a function that it calls, so an error that no change claims may be any rule's."""
    if change.socs and seen.env.soc not in change.socs:
        return False
    if change.route and change.route != seen.after.route:
        return False
    if effect not in (REFUSED, ACCEPTED) or (change.socs and not change.marks):
        return True
    return any(mark in seen.error for mark in change.marks) or not is_claimed


def _constants(side: Side) -> set[float]:
    roots = side.overload.roots() + [r.expr for k in launched(side.op, side.form).values() for r in k.requires]
    nodes = ir.walk_through_calls(roots)
    values = (node.value for node in nodes if isinstance(node, ir.Const))
    return {value for value in values if type(value) is int or type(value) is float}


class _Search:
    def __init__(self, pair: Pair, old: Contracts, new: Contracts) -> None:
        self.pair = pair
        self.over_limit = 0
        self.modules = old.module(pair.old.op.name), new.module(pair.new.op.name)
        self.old: Contract = self.modules[0].CONTRACTS[pair.old.form.name]
        self.new: Contract = self.modules[1].CONTRACTS[pair.new.form.name]
        self.renamed = {**pair.outputs, **pair.inputs}
        groups = routes.common_groups(routes.soc_groups(pair.old.op), routes.soc_groups(pair.new.op))
        socs = sorted(map(routes.typical, groups), key=lambda soc: soc != Env.soc)
        first, last = zip(self.old.versions, self.new.versions, strict=True)
        self.envs = [Env(soc, torch=min(max(Env.torch, *first), *last)) for soc in socs]

    def observe(self) -> Iterator[tuple[set[str], _Seen]]:
        """The calls that the two contracts answer differently, plain ones first."""
        tried: set[tuple[str, Env]] = set()
        admitted: list[_Seen] = []
        for effects, seen in self._explore(tried):
            admitted += [seen] * (ACCEPTED in effects)
            yield effects, seen
        # A call that is newly accepted reaches the changed rule, so one that is newly refused may be close by.
        for seen in admitted[:MAX_NEIGHBOURHOODS]:
            for args in mutations(self.new, tuple(seen.args)):
                yield from self._compare(_values(self.new, {}, args), [seen.env], tried)

    def _explore(self, tried: set[tuple[str, Env]]) -> Iterator[tuple[set[str], _Seen]]:
        seeds: list[tuple[Contract, dict[str, str], Case]] = []
        for contract, module, names in zip((self.old, self.new), self.modules, (self.renamed, {}), strict=True):
            cases = self._cases(contract, Coverage(module))
            seeds += [(contract, names, case) for case in cases if case.valid][:1]
            for index, case in enumerate(cases):
                envs = self.envs + (self._settings() if case.valid and index < MAX_SETTING_CALLS else [])
                yield from self._compare(_values(contract, names, case.args), envs, tried)
        old, new = _constants(self.pair.old), _constants(self.pair.new)
        changed, kept = sorted(old ^ new), sorted(old & new, key=abs, reverse=True)
        # A rule often compares a size that it has divided.
        multiples = [each * factor for each in changed[-2:] for factor in kept if factor in (2, 4, 8)]
        constants = [*changed, *multiples, *kept][:MAX_CONSTANTS]
        for contract, names, case in seeds:
            for args in _variations(contract, case, constants):
                yield from self._compare(_values(contract, names, args), self.envs, tried)

    def _cases(self, contract: Contract, coverage: Coverage) -> list[Case]:
        """Those of the first SoC that takes any call."""
        cases: list[Case] = []
        for env in self.envs:
            with contextlib.suppress(SpecError, ValueError):  # `opspec test` reports these
                cases = draw_cases(contract, [env], coverage=coverage)
            if any(case.valid for case in cases):
                break
        return sorted(cases, key=lambda case: (not case.valid, case.degeneracy, case.size))

    def _settings(self) -> list[Env]:
        envs = [
            replace(env, torch=base.torch)
            for base in self.envs
            for contract in (self.old, self.new)
            for env in environments(contract, base.soc)
            if has_aclop(env.soc) or not env.jit
            # A newly launched kernel is taken to exist, or every change of kernel would be breaking.
            if not env.missing or env.missing & hideable(self.old)
        ]
        oldest = max(self.old.versions[0], self.new.versions[0], (2, 1))
        return list(dict.fromkeys([*envs, replace(self.envs[0], torch=oldest)]))

    def _compare(
        self, values: Values, envs: Sequence[Env], tried: set[tuple[str, Env]]
    ) -> Iterator[tuple[set[str], _Seen]]:
        common = {self.renamed.get(i.name, i.name) for i in self.old.inputs} & {i.name for i in self.new.inputs}
        try:
            before, after = _args(self.old, self.renamed, values, common), _args(self.new, {}, values, common)
        except (KeyError, ValueError):  # only one signature takes the call
            return
        text = format_call(self.new, after)
        for env in envs:
            if (text, env) not in tried and self.over_limit < MAX_OVER_LIMIT:
                tried.add((text, env))
                seen = _Seen(after, env, calls.plan(self.old, env, before), calls.plan(self.new, env, after))
                self.over_limit += any(isinstance(plan.error, calls.OverLimit) for plan in (seen.before, seen.after))
                if effects := set(self._effects(seen.before, seen.after)):
                    yield effects, seen

    def _effects(self, before: Plan, after: Plan) -> Iterator[str]:
        if before.error and after.error:
            yield from [WORDS] * (str(before.error) != str(after.error))
            return
        if before.error or after.error:
            yield REFUSED if after.error else ACCEPTED
        else:
            yield from [LAUNCHES] * (_work(before) != _work(after)) + [WORDS] * (before.warnings != after.warnings)
        now = dict(zip(self.new.output_names, after.outputs, strict=False))
        for old_name, a in zip(self.old.output_names, () if before.error else before.outputs, strict=False):
            if (name := self.pair.outputs.get(old_name, "")) not in now or a == (b := now[name]):
                continue
            if a is None or b is None:
                yield f"presence {name}"
                continue
            yield from [f"shape {name}"] * (a.shape != b.shape) + [f"dtype {name}"] * (a.dtype != b.dtype)
            yield from [f"presence {name}"] * (a.shape != b.shape and not (a.written and b.written))
            yield from [f"{'writing' if a.written else 'more'} {name}"] * (a.written != b.written)

    def _plainest(self, effect: str, seen: _Seen) -> _Seen:
        """Simplifies the call for as long as it shows the same thing."""
        for args in _simpler(self.new, seen.args):
            for effects, plain in self._compare(_values(self.new, {}, args), [seen.env], set()):
                if effect in effects and _SIZES.sub("", plain.error) == _SIZES.sub("", seen.error):
                    return self._plainest(effect, plain)
        return seen

    def example(self, effect: str, seen: _Seen) -> Example:
        def result(contract: Contract, names: Mapping[str, str], plan: Plan, other: Plan) -> str:
            outputs = dict(zip(contract.output_names, plan.outputs, strict=False))
            if wanted := effect.partition(" ")[2]:
                name = next(name for name in outputs if names.get(name, name) == wanted)
                return calls.output_text(name, outputs[name])
            if plan.error:
                return f"{calls.cause(plan.error)}: {calls.error_text(plan.error)}"
            if effect == WORDS:
                return "; ".join(f"warns: {warning}" for warning in plan.warnings) or "no warning"
            if effect != LAUNCHES:
                return ", ".join(itertools.starmap(calls.output_text, outputs.items())) or "works"
            (route, *own), (other_route, *others) = _work(plan), _work(other)
            if route != other_route:
                own = [launch.kernel.name for launch in plan.launches]
            elif differing := [launch for launch in own if launch not in others]:
                own = differing
            return f"{route}: {'; '.join(own) or 'no launch'}" if own or not plan.hand_written else route

        seen = self._plainest(effect, seen)
        return Example(
            format_call(self.new, seen.args),
            calls.env_text(seen.env),
            result(self.old, self.renamed, seen.before, seen.after),
            result(self.new, {}, seen.after, seen.before),
        )


def _work(plan: Plan) -> list[str]:
    return [calls.route_text(plan), *map(calls.launch_text, plan.launches)]


def _values(contract: Contract, names: Mapping[str, str], args: Sequence[Any]) -> Values:
    return {names.get(input.name, input.name): value for input, value in zip(contract.inputs, args, strict=True)}


def _args(contract: Contract, names: Mapping[str, str], values: Values, common: set[str]) -> list[Any]:
    """An input that the other contract lacks keeps its default."""
    return [
        conform(input, values[name]) if name in common or input.default is REQUIRED else input.default
        for input in contract.inputs
        for name in [names.get(input.name, input.name)]
    ]


def _simpler(contract: Contract, args: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """The call with a default restored, a tensor made plain, or an axis taken from every tensor that has it."""
    for index, (input, value) in enumerate(zip(contract.inputs, args, strict=True)):
        if input.default is not REQUIRED and value != input.default:
            yield (*args[:index], input.default, *args[index + 1 :])
        if isinstance(value, Sample) and (value.requires_grad or value.layout):
            yield (*args[:index], value.changed(requires_grad=False, layout=None), *args[index + 1 :])
    ranks = [arg.ndim if isinstance(arg, Sample) else 0 for arg in args]
    for axis in range(-max(ranks), -1) if max(ranks) > 2 else ():
        yield [
            arg.changed(shape=arg.shape[:axis] + arg.shape[axis + 1 :]) if rank >= -axis else arg
            for arg, rank in zip(args, ranks, strict=True)
        ]


def _variations(contract: Contract, case: Case, constants: Sequence[float]) -> Iterator[Sequence[Any]]:
    """The call with an internal format, then with each number moved beside the rules' constants, then random calls."""
    near = list(dict.fromkeys(each + step for each in constants for step in (0, 1, -1)))
    whole = [each for each in near if isinstance(each, int)]
    for index, value in enumerate(case.args):
        others: Sequence[Any] = ()
        if isinstance(value, Sample):
            others = [value.changed(format="NZ")]
        elif type(value) in (int, float):
            others = near
        elif isinstance(value, tuple) and value and type(value[0]) is int:
            others = [(each,) * len(value) for each in whole]
        yield from ((*case.args[:index], other, *case.args[index + 1 :]) for other in others)
    random = Random(contract.name)
    resized = _resized(case.choices, [size for size in whole if size >= 0])
    kept = ({k: v for k, v in case.choices.items() if random.random() < 0.5} for _ in range(RANDOM_CALLS))
    for choices in itertools.chain(resized, kept):
        with contextlib.suppress(SpecError, *UNLUCKY):
            yield Picker(contract, random, choices).call(case.env)


def _resized(choices: Choices, sizes: Sequence[int]) -> Iterator[Choices]:
    for rank, (key, value) in itertools.product(range(1, _MAX_RANK), choices.items()):
        if key[0] == "sizes":
            yield choices | {key: ((2,) * rank + value)[-rank:]}
    for size, (key, value) in itertools.product(sizes, choices.items()):
        if key[0] == "size":
            yield choices | {key: size}
        elif key[0] == "sizes":
            shapes = [(*value[:-1], size), (size, *value[1:]), (size,)]
            yield from (choices | {key: shape} for shape in shapes)
