"""Plans the calls that a search offers, and keeps those that do something new."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...runtime.contracts.calls import Sample, format_call, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import CheckError, SpecError
from ...runtime.contracts.kinds import Route
from ...runtime.contracts.plan import Plan
from ...target.env import Env
from .case import EMPTY, Case, RefusalSite, degeneracy_of, is_admitted, refusal_site
from .changes import Args, tensor_lists
from .choices import Choices
from .coverage import Arm, Coverage, Edge
from .marks import Bits
from .reads import inputs_read
from .selection import Find, Marks, select
from .traits import Trait, TraitKind, finder_for

_LEVELS = (0, EMPTY - 1, EMPTY)  # the degeneracies up to which calls are alike in what they can show
_DEGENERACIES = [Trait(TraitKind.DEGENERACY, value=degeneracy) for degeneracy in range(EMPTY + 1)]


# Where a valid call ends: its route, whether that is hand-written, whether ATen takes the call, and what refuses it.
_Path = tuple[Route | None, bool, bool, RefusalSite | None]


class _Refusal(NamedTuple):
    """One way of being refused."""

    site: RefusalSite | None
    arm_before: Arm | None  # the arm before the one that raised, which tells the parts of a condition apart


class _RefusedAt(NamedTuple):
    edge: Edge


@dataclass(eq=False)
class _Scope:
    """What valid calls have done: anywhere, or on one path."""

    by_level: dict[int, Bits] = field(default_factory=lambda: dict.fromkeys(_LEVELS, 0))
    pairs: Bits = 0

    def note(self, marks: Bits, degeneracy: int) -> bool:
        """Whether any is new. What a call with larger sizes has done counts for more degenerate ones too."""
        is_new = False
        for level, known in self.by_level.items():
            if level >= degeneracy and marks & ~known:
                self.by_level[level] = known | marks
                is_new = True
        return is_new

    def note_pairs(self, pairs: Bits) -> bool:
        known = self.pairs
        self.pairs |= pairs
        return self.pairs != known


class Collector:
    def __init__(self, contract: Contract, coverage: Coverage | None, backend_envs: Sequence[Env]) -> None:
        """Each backend has its own copy of a check, so a failing check is new in each of the `backend_envs`."""
        self.finds: list[Find] = []
        self.read_inputs: set[str] = set()  # the tensors whose values the steps have read
        self.routes: dict[Case, Route | None] = {}  # of the finds that get through generated code
        self._contract = contract
        self._trail = coverage.trail if coverage else []
        self._edges = coverage.edges if coverage else []
        self._backend_envs = backend_envs
        self._traits = finder_for(contract.inputs)
        self._bits = self._traits.numbering.bits
        self._valid: list[Case] = []
        self._seen: Bits = 0  # the arms taken, and the ways of being refused
        self._anywhere = _Scope()
        self._paths: defaultdict[_Path, _Scope] = defaultdict(_Scope)

    def valid(self) -> list[Case]:
        return list(self._valid)

    def selected(self) -> list[Case]:
        marks = self._traits.numbering.marks
        return [replace(find.case, traits=marks(find.traits)) for find in select(self._contract, self.finds)]

    def offer(self, env: Env, args: Args, choices: Choices, *, required: bool = False, mutant: bool = False) -> bool:
        """Keeps the call if it does anything new, and says whether that is more than a new pair of traits."""
        self._trail.clear()
        self._edges.clear()
        try:
            plan = self._contract.plan(env, *args)
        except SpecError as error:
            raise SpecError(f"{error}\n  call: {format_call(self._contract, args)}\n  on: {env.soc}") from None
        if plan.waits:
            self.read_inputs |= inputs_read(self._contract, plan)
        arms = self._bits(*self._trail)
        try:
            if not is_admitted(plan):
                return self._offer_refused(env, args, choices, plan, arms, required)
            # A mutant's values would be drawn from ranges that were worked out for other shapes.
            if mutant and (not arms & ~self._seen or any(map(_has_stated_values, samples(args)))):
                return False
            return self._offer_valid(env, args, choices, plan, arms, required)
        finally:
            plan.discard()

    def _offer_refused(self, env: Env, args: Args, choices: Choices, plan: Plan, arms: Bits, required: bool) -> bool:
        refusal = _Refusal(refusal_site(plan.error), self._trail[-2] if len(self._trail) > 1 else None)
        is_backends_own = isinstance(plan.error, CheckError) and env in self._backend_envs
        marks = self._bits((refusal, env if is_backends_own else None))
        if self._edges:
            marks |= self._bits(_RefusedAt(self._edges[-1]))  # The last value to be compared is the one refused.
        news = (marks | arms) & ~self._seen
        if news or required:
            degeneracy = degeneracy_of(args, plan.outputs, choices)
            case = Case(env, args, valid=False, choices=choices, degeneracy=degeneracy, arms=frozenset(self._trail))
            features: Marks = {self._anywhere: marks | news}
            self.finds.append(Find(case=case, traits=self._bits(refusal), features=features, required=required))
            self._seen |= news
        return bool(news)

    def _offer_valid(self, env: Env, args: Args, choices: Choices, plan: Plan, arms: Bits, required: bool) -> bool:
        degeneracy = degeneracy_of(args, plan.outputs, choices)
        singles, pairs = self._traits.find(args, choices)
        singles |= self._bits(_DEGENERACIES[degeneracy])
        anywhere = singles | self._bits(*self._edges)
        kernels = [launch.kernel.name for launch in plan.launches]
        on_path = arms | self._bits(*kernels, *plan.aten_calls, (plan.draws_random, plan.unknown_after))
        if lists := tensor_lists(args):
            on_path |= self._bits(*_chunking(plan, longest=max(map(len, lists.values()))))
        gets_through = plan.error is None and not plan.hand_written and not plan.handed_to_aten
        if gets_through:
            on_path |= singles
        else:
            pairs = 0

        path = self._paths[plan.route, plan.hand_written, plan.handed_to_aten, refusal_site(plan.error)]
        is_new = path.note(on_path, degeneracy) | self._anywhere.note(anywhere, degeneracy)
        self._seen |= arms
        if path.note_pairs(pairs) or is_new or required:
            case = Case(env, args, valid=True, choices=choices, degeneracy=degeneracy, arms=frozenset(self._trail))
            find = Find(
                case=case,
                traits=anywhere | arms,
                features={self._anywhere: anywhere, path: on_path},
                pairs={(path, "pairs"): pairs},
                required=required,
            )
            if gets_through:
                self.routes[case] = plan.route
            self._valid.append(case)
            self.finds.append(find)
        return is_new


def _chunking(plan: Plan, longest: int) -> set[Hashable]:
    """How the steps cut the lists: into one, two or more launches of a kernel, and whether the last is a full one."""
    marks: set[Hashable] = set()
    for name, count in Counter(launch.kernel.name for launch in plan.launches).items():
        launched = [tensor_lists(tuple(launch.args.values())) for launch in plan.launches if launch.kernel.name == name]
        first, last = (max(map(len, lists.values()), default=0) for lists in (launched[0], launched[-1]))
        marks.add((name, min(count, 3), first == last, first == longest))
    return marks


def _has_stated_values(tensor: Sample) -> bool:
    return tensor.bounds != (None, None) or tensor.data is not None or tensor.on_host
