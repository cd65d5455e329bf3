"""Test cases for a contract: many calls are drawn, and a few are kept that between them do all that the many did."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from ...runtime.contracts.calls import Sample, format_call, parse_call, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import CheckError, ContractError, SpecError
from ...runtime.contracts.plan import Plan
from ...runtime.contracts.schema_types import ArgumentType
from ...runtime.contracts.signature import Output
from ...target.cann import cann_order
from ...target.env import Env
from ...target.socs import Soc
from .coverage import Arm, Coverage
from .edges import HIGHEST_RANK, boundary_variations, broadcast_variations, empty_variations
from .picks import UNLUCKY, Choices, Picker, explain, plumper
from .traits import traits_of

EMPTY = 3
MAX_DRAWS = 2000
PATIENCE = 100  # draws that bring nothing new before the search ends, once it has found a valid call
MAX_ELEMENTS = 1 << 16  # in one drawn tensor
MAX_RANK = 6
MAX_PAIR_CASES = 12  # kept only for a new pair of traits
MAX_EMPTY_PAIR_CASES = 4


@dataclass(frozen=True, eq=False)
class Case:
    env: Env
    args: tuple[Any, ...]
    valid: bool  # the checks and the domain let it through; a route or a kernel may still refuse it
    choices: Choices = field(default_factory=dict)  # what `redraw` needs to make a variation
    degeneracy: int = 0  # from 0, where no size is small enough to hide wrong arithmetic, up to EMPTY
    arms: frozenset[Arm] = frozenset()
    traits: frozenset[Hashable] = frozenset()  # what it tests, on any route

    @property
    def size(self) -> tuple[int, int]:
        tensors = samples(self.args)
        return sum(tensor.numel() for tensor in tensors), sum(tensor.ndim for tensor in tensors)

    @property
    def order(self) -> tuple[bool, int, int]:
        """Small calls first, but empty ones last, as they are poor examples of a fault that others show too."""
        return self.degeneracy == EMPTY, *self.size


def _is_small(args: Sequence[Any], rank: int = MAX_RANK) -> bool:
    return all(tensor.numel() <= MAX_ELEMENTS and tensor.ndim <= rank for tensor in samples(args))


def _degeneracy(args: Sequence[Any], outputs: Sequence[Output | None], choices: Choices) -> int:
    tensors = samples(args)
    shapes = [output.shape for output in outputs if output and output.written]
    if any(tensor.numel() == 0 for tensor in tensors[:1]) or (outputs and (not shapes or 0 in shapes[0])):
        return EMPTY
    chosen = [value for (what, _), value in choices.items() if what in ("size", "sizes")]
    sizes = [size for value in chosen for size in ((value or (1,)) if isinstance(value, tuple) else (value,))]
    return max(0, EMPTY - min(sizes or [tensor.numel() for tensor in tensors[:1]], default=EMPTY))


def hideable(contract: Contract) -> frozenset[str]:
    """The aclnn kernels that the op probes or launches."""
    launched = (kernel.name for kernel in contract.kernels if kernel.name.startswith("aclnn"))
    return frozenset([*contract.probes, *launched])


def environments(contract: Contract, soc: Soc) -> list[Env]:
    """The SoC with JIT off and on, with the op's kernels present and hidden, and on each side of its CANN gates."""
    everything = hideable(contract)
    envs = [Env(soc, jit, missing) for missing in (frozenset[str](), everything) for jit in (False, True)]
    envs += [Env(soc, missing=frozenset([name])) for name in contract.probes]
    # Each CANN version costs a test run an import of torch_npu, so ops share them where they can.
    gates = sorted(contract.cann_gates, key=cann_order)
    oldest = [version for version in ("7.0.0", "8.0.0") if gates and cann_order(version) < cann_order(gates[0])]
    sides: dict[tuple[bool, ...], Env] = {}
    for env in (Env(soc), *(Env(soc, cann=version) for version in (*oldest[-1:], *gates))):
        sides.setdefault(tuple(map(env.cann_at_least, gates)), env)
    return list(dict.fromkeys([*envs, *sides.values()]))


def draw_cases(
    contract: Contract,
    envs: Sequence[Env],
    *,
    coverage: Coverage | None = None,
    seed: int = 0,
    known: Iterable[Sequence[Any]] = (),
) -> list[Case]:
    """Valid and failing calls in `envs`, small ones first. Those for one SoC do not depend on the other SoCs.

    With the `coverage` of the contract's module, they also take every branch that the search can reach. `known` calls,
    without out= targets, are used in place of random ones if the contract accepts any of them.
    """
    known = list(known)
    cases = []
    for soc in dict.fromkeys(env.soc for env in envs):
        cases += _Search(contract, [env for env in envs if env.soc == soc], coverage, seed).run(known)
    return sorted(cases, key=lambda case: case.order)


def redraw(contract: Contract, env: Env, choices: Choices) -> Case | None:
    """The call that these choices make, if it is valid."""
    picker = Picker(contract, Random(0), choices)
    try:
        args = picker.call(env)
        outputs = contract.infer(env, args)
    except UNLUCKY:
        return None
    return Case(env, args, True, picker.choices, _degeneracy(args, outputs, picker.choices))


def states_domain(contract: Contract) -> bool:
    """Whether the spec says anything about the shapes, dtypes or values to test with."""
    picker = Picker(contract, Random(0), {})
    try:
        contract.draw(Env(), picker)
    except UNLUCKY:
        return True
    return picker.guided or bool(contract.examples)


@dataclass(eq=False)
class _Find:
    case: Case
    features: set[Hashable]
    pairs: set[Hashable]
    required: bool = False


class _Search:
    """Varies the calls that did something new, so that it gets past checks that few random calls pass."""

    def __init__(self, contract: Contract, envs: list[Env], coverage: Coverage | None, seed: int) -> None:
        self.contract = coverage.contracts[contract.name] if coverage else contract
        self.trail = coverage.trail if coverage else []
        self.edges = coverage.edges if coverage else []
        self.limits = coverage.limits if coverage else set()
        self.envs = envs
        self.random = Random(f"{contract.name} {envs[0].soc} {seed}")
        self.finds: list[_Find] = []
        self.seen: set[Hashable] = set()  # the arms taken, and the ways of being refused
        self.noted: defaultdict[Hashable, set[Hashable]] = defaultdict(set)  # what valid calls have done, by scope

    def run(self, known: list[Sequence[Any]]) -> list[Case]:
        self._try_examples()
        for index, args in enumerate(known):
            for env in dict.fromkeys([self.envs[0], self.envs[index % len(self.envs)]]):
                self._offer(env, self._with_targets(env, args), {})
        if not known or not self._valid():
            self._explore()
        # Whatever only a degenerate call did is tried with larger sizes, where wrong values show.
        for case in [case for case in self._valid() if case.degeneracy and case.choices]:
            other = redraw(self.contract, case.env, plumper(case.choices))
            if other and _is_small(other.args):
                self._offer(other.env, other.args, other.choices)
        seeds = sorted(self._valid(), key=lambda case: (case.degeneracy, -len(samples(case.args)), case.size))
        self._go_to_the_edges(seeds)
        for case in seeds[:2]:
            for args in mutations(self.contract, case.args):
                # With its only tensor list empty, a call has no device, and the dispatcher refuses it first.
                if samples(args) or not samples(case.args):
                    self._offer(self.envs[0], args, {}, mutant=True)
        for case, env in itertools.product([find.case for find in self.finds if not find.case.valid], self.envs[:2]):
            self._offer(env, case.args, case.choices, mutant=True)
        # Every environment gets a call, even where its route has been tested in another.
        for env, case in itertools.product(self.envs, seeds[:1]):
            self._offer(env, case.args, case.choices, required=True)
        return self._select()

    def _valid(self) -> list[Case]:
        return [find.case for find in self.finds if find.case.valid]

    def _go_to_the_edges(self, seeds: list[Case]) -> None:
        """Varies the best call of each route, and the best of all, whether or not a route takes it here."""
        drawn = [case for case in seeds if case.choices]
        by_route: dict[str | None, Case] = {}
        for case in drawn:
            plan = self.contract.plan(case.env, *case.args)
            if plan.error is None and not plan.hand_written:
                by_route.setdefault(plan.route, case)
        for case in by_route.values() or drawn[:1]:
            tried = {tuple(case.choices.items())}
            for choices in itertools.chain(
                empty_variations(self.contract, case.args, case.choices),
                broadcast_variations(self.contract, case.args, case.choices),
                boundary_variations(case.choices, sorted(self.limits)),
            ):
                if tuple(choices.items()) not in tried:
                    tried.add(tuple(choices.items()))
                    self._draw_and_offer(case.env, choices, HIGHEST_RANK)

    def _draw_and_offer(self, env: Env, known: Choices, rank: int = MAX_RANK) -> bool:
        picker = Picker(self.contract, self.random, known)
        try:
            args = picker.call(env)
        except UNLUCKY:
            return False
        return _is_small(args, rank) and self._offer(env, args, picker.choices)

    def _try_examples(self) -> None:
        """An op's forms share its examples, so those for an out= form get their targets here, unless they name them."""
        functional = replace(self.contract, inputs=tuple(input for input in self.contract.inputs if not input.target))
        targets = set(self.contract.output_names) - {input.name for input in functional.inputs}
        for text in self.contract.examples:
            args, whole = parse_call(functional, text, targets), None
            if self.contract.kind == "out":
                with contextlib.suppress(ValueError):
                    whole = tuple(parse_call(self.contract, text))
            choices = explain(self.contract, self.envs[0], args)
            for env in self.envs:
                self._offer(env, whole or self._with_targets(env, args), choices, required=True)

    def _with_targets(self, env: Env, args: Sequence[Any]) -> tuple[Any, ...]:
        """The call with out= targets of a dtype that the op takes, if a few tries find one."""
        for _ in range(60 if self.contract.kind == "out" else 1):
            call = Picker(self.contract, self.random, {}).with_targets(env, args)
            with contextlib.suppress(ContractError):
                self.contract.infer(env, call)
                break
        return call

    def _explore(self) -> None:
        stale = 0
        valid = self._valid()
        for attempt in range(MAX_DRAWS):
            env = self.envs[attempt // 2 % len(self.envs) if attempt % 2 else 0]
            known: Choices = {}
            if self.finds and self.random.random() < 0.7:
                parent = (
                    self.random.choice(valid) if valid and attempt % 4 else self.random.choice(self.finds[-6:]).case
                )
                share = self.random.choice((0.1, 0.25, 0.5))
                known = {key: value for key, value in parent.choices.items() if self.random.random() > share}
            stale += 1
            if self._draw_and_offer(env, known):
                stale, valid = 0, self._valid()
            if stale > (PATIENCE if valid else 6 * PATIENCE):
                return

    def _offer(
        self, env: Env, args: tuple[Any, ...], choices: Choices, required: bool = False, mutant: bool = False
    ) -> bool:
        """Keeps the call if it does anything new, and says whether that is more than a new pair of traits."""
        self.trail.clear()
        self.edges.clear()
        try:
            plan = self.contract.plan(env, *args)
        except SpecError as error:
            raise SpecError(f"{error}\n  call: {format_call(self.contract, args)}\n  on: {env.soc}") from None
        arms = frozenset(self.trail)
        valid = plan.error is None or bool(plan.outputs) or plan.route is not None
        if not valid:
            failure = (refusal_site(plan), *self.trail[-2:-1])
            case = Case(env, args, False, choices, _degeneracy(args, (), choices), arms, frozenset([failure]))
            # Each backend has its own copy of a check.
            mark = (failure, env if isinstance(plan.error, CheckError) and env in self.envs[:2] else None)
            # The last value to be compared is the one that was refused.
            edges = {("refused at", edge) for edge in self.edges[-1:]}
            news = {mark, *edges, *arms} - self.seen
            if news or required:
                self.finds.append(_Find(case, {mark, *edges, *news}, set(), required))
                self.seen |= news
            return bool(news)
        # A mutant's values would be drawn from ranges that were worked out for other shapes.
        if mutant and (arms <= self.seen or any(t.bounds != (None, None) or t.data is not None for t in samples(args))):
            return False
        traits = traits_of(self.contract, args, choices)
        degeneracy = _degeneracy(args, plan.outputs, choices)
        single = {*traits.flags, *traits.details, ("degeneracy", degeneracy)}
        edges = {("at", edge) for edge in self.edges}
        kernels = {launch.kernel.name for launch in plan.launches}
        runs = plan.error is None and not plan.hand_written
        on_route = {*arms, *kernels, *(single if runs else ())}
        pairs = traits.pairs() if runs else set()
        route = (plan.route, plan.hand_written, refusal_site(plan))

        # What a call with larger sizes has done counts for more degenerate ones too, but not the reverse.
        is_new = False
        for level in (0, EMPTY - 1, EMPTY):
            if level >= degeneracy:
                is_new |= self._note((level, route), on_route)
                is_new |= self._note(level, single | edges)
        self.seen |= arms
        if self._note(route, pairs) or is_new or required:
            case = Case(env, args, True, choices, degeneracy, arms, frozenset([*single, *edges, *arms]))
            features = {*single, *edges, *((route, feature) for feature in on_route)}
            self.finds.append(_Find(case, features, {(route, pair) for pair in pairs}, required))
        return is_new

    def _note(self, scope: Hashable, marks: Set[Hashable]) -> bool:
        """Whether any of the marks is new within the scope."""
        known = self.noted[scope]
        count = len(known)
        known |= marks
        return len(known) > count

    def _select(self) -> list[Case]:
        chosen = [find for find in self.finds if find.required]
        covered = {feature for find in chosen if find.case.degeneracy == 0 for feature in find.features | find.pairs}
        ranked = sorted(self.finds, key=lambda find: find.case.size)
        levels = [[find for find in ranked if find.case.degeneracy == level] for level in range(EMPTY + 1)]
        for finds in levels:
            chosen += _cover(finds, "features", covered, math.inf)
        chosen += _cover(levels[0] + levels[1], "pairs", covered, MAX_PAIR_CASES)
        chosen += _cover(levels[EMPTY], "pairs", covered, MAX_EMPTY_PAIR_CASES)
        unique = {(find.case.env, format_call(self.contract, find.case.args)): find.case for find in chosen}
        return list(unique.values())


def _cover(finds: list[_Find], what: str, covered: set[Hashable], limit: float) -> list[_Find]:
    """Repeatedly takes the find that adds most to `covered`."""
    chosen: list[_Find] = []
    gains = {find: getattr(find, what) - covered for find in finds}
    while (gains := {find: gain for find, gain in gains.items() if gain}) and len(chosen) < limit:
        best = max(gains, key=lambda find: len(gains[find]))
        chosen.append(best)
        covered |= best.features | best.pairs
        taken = gains[best]
        gains = {find: gain - taken for find, gain in gains.items()}
    return chosen


def refusal_site(plan: Plan) -> Hashable:
    """Tells one refusal from another, whatever values its message holds."""
    lines = []
    frame = plan.error and plan.error.__traceback__
    while frame:
        lines.append(frame.tb_lineno)
        frame = frame.tb_next
    return type(plan.error).__name__, type(getattr(plan.error, "cause", None)).__name__, tuple(lines)


def mutations(contract: Contract, args: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """The call with one thing wrong, or with the same thing wrong in every tensor."""
    columns = [list(_wrong(input.type, value)) for input, value in zip(contract.inputs, args, strict=True)]
    aliased = {tensor.same_as for tensor in samples(args)}
    for position, column in enumerate(columns):
        if contract.inputs[position].name not in aliased:
            yield from ((*args[:position], value, *args[position + 1 :]) for value in column)
    for index in range(max((len(c) for c, arg in zip(columns, args, strict=True) if samples([arg])), default=0)):
        yield tuple(
            column[index] if isinstance(arg, Sample) and index < len(column) else arg
            for column, arg in zip(columns, args, strict=True)
        )


def _wrong(type: ArgumentType, value: Any) -> Iterator[Any]:
    kind = type.base
    if isinstance(value, Sample):
        shape = value.shape
        plain = Sample(shape, value.dtype)
        plain.bounds = value.bounds
        shapes = [(), shape[-1:], shape[1:], shape[:-1], (2, *shape), (*shape, 2), (1,) * (9 - len(shape)) + shape]
        shapes += [(*shape[:-1], size) for size in (7, 1, 0)] + [(7, *shape[1:]), (*shape[:1], 7, *shape[2:])]
        yield from (plain.changed(shape=other) for other in shapes)
        yield from (
            plain.changed(dtype=dtype) for dtype in ("float32", "float16", "bfloat16", "int32", "int64", "bool")
        )
    elif type.is_list:
        items = value or ()
        if kind == "Tensor":
            yield from ((*items[:-1], other) for item in items[-1:] for other in _wrong(ArgumentType(kind), item))
        elif kind != "bool":
            yield from ((*items[:-1], 99), (-99, *items[1:]), (0,) * len(items))
        if kind != "bool":
            yield from ((), items[1:], items + items[-1:], items[:1] * 9)
    elif kind == "Tensor":
        yield Sample((2,), "float32")
    else:
        numbers = (0, -1, 1, 99, -99, 1 << 20)
        others = {"bool": (not value,), "str": ("unknown", ""), "ScalarType": ("float32", "int32", "bool")}
        yield from others.get(kind, map(float, numbers) if kind == "float" else numbers)
        yield from (0.5, True, 1j) if kind == "Scalar" else ()
    if type.optional and value is not None:
        yield None
