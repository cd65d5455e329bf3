"""Plans the calls that a search offers, and keeps those that do something new."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from ...runtime.contracts.calls import Sample, format_call
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import CheckError, SpecError
from ...runtime.contracts.kinds import Route
from ...runtime.contracts.plan import Plan
from ...target.env import Env
from .case import EMPTY, Case, RefusalSite, degeneracy_of, is_admitted, refusal_site
from .changes import Args, tensor_lists
from .choices import Choices
from .coverage import Arm, Coverage, Edge
from .reads import inputs_read
from .selection import Find
from .traits import Trait, TraitKind, traits_of

_LEVELS = (0, EMPTY - 1, EMPTY)  # the degeneracies up to which calls are alike in what they can show


class _Path(NamedTuple):
    """Where a valid call ends."""

    route: Route | None
    hand_written: bool
    handed_to_aten: bool
    refusal: RefusalSite | None


class _Refusal(NamedTuple):
    """One way of being refused."""

    site: RefusalSite | None
    arm_before: Arm | None  # the arm before the one that raised, which tells the parts of a condition apart


class _RefusedAt(NamedTuple):
    edge: Edge


class Collector:
    def __init__(self, contract: Contract, coverage: Coverage | None, backend_envs: Sequence[Env]) -> None:
        """Each backend has its own copy of a check, so a failing check is new in each of the `backend_envs`."""
        self.finds: list[Find] = []
        self.read_inputs: set[str] = set()  # the tensors whose values the steps have read
        self._contract = contract
        self._trail = coverage.trail if coverage else []
        self._edges = coverage.edges if coverage else []
        self._backend_envs = backend_envs
        self._seen: set[Hashable] = set()  # the arms taken, and the ways of being refused
        self._noted: defaultdict[Hashable, set[Hashable]] = defaultdict(set)  # what valid calls have done, by scope

    def valid(self) -> list[Case]:
        return [find.case for find in self.finds if find.case.valid]

    def offer(self, env: Env, args: Args, choices: Choices, *, required: bool = False, mutant: bool = False) -> bool:
        """Keeps the call if it does anything new, and says whether that is more than a new pair of traits."""
        self._trail.clear()
        self._edges.clear()
        try:
            plan = self._contract.plan(env, *args)
        except SpecError as error:
            raise SpecError(f"{error}\n  call: {format_call(self._contract, args)}\n  on: {env.soc}") from None
        self.read_inputs |= inputs_read(self._contract, plan)
        valid = is_admitted(plan)
        degeneracy = degeneracy_of(args, plan.outputs, choices)
        case = Case(env, args, valid=valid, choices=choices, degeneracy=degeneracy, arms=frozenset(self._trail))
        if not valid:
            return self._offer_refused(case, plan, required=required)
        # A mutant's values would be drawn from ranges that were worked out for other shapes.
        if mutant and (case.arms <= self._seen or any(map(_has_stated_values, case.tensors))):
            return False
        return self._offer_valid(case, plan, required=required)

    def _offer_refused(self, case: Case, plan: Plan, *, required: bool) -> bool:
        refusal = _Refusal(refusal_site(plan.error), self._trail[-2] if len(self._trail) > 1 else None)
        is_backends_own = isinstance(plan.error, CheckError) and case.env in self._backend_envs
        marks: set[Hashable] = {(refusal, case.env if is_backends_own else None)}
        if self._edges:
            marks.add(_RefusedAt(self._edges[-1]))  # The last value to be compared is the one that was refused.
        news = (marks | case.arms) - self._seen
        if news or required:
            case = replace(case, traits=frozenset([refusal]))
            self.finds.append(Find(case=case, features=marks | news, required=required))
            self._seen |= news
        return bool(news)

    def _offer_valid(self, case: Case, plan: Plan, *, required: bool) -> bool:
        traits = traits_of(self._contract, case.args, case.choices)
        singles = {*traits.flags, *traits.details, Trait(TraitKind.DEGENERACY, value=case.degeneracy)}
        path = _Path(plan.route, plan.hand_written, plan.handed_to_aten, refusal_site(plan.error))
        anywhere: set[Hashable] = {*singles, *self._edges}
        on_path: set[Hashable] = {*case.arms, *(launch.kernel.name for launch in plan.launches)}
        on_path |= {*plan.aten_calls, (plan.draws_random, plan.unknown_after)}
        if lists := tensor_lists(case.args):
            on_path |= _chunking(plan, longest=max(map(len, lists.values())))
        pairs: Set[Hashable] = set()
        if plan.error is None and not plan.hand_written and not plan.handed_to_aten:
            on_path |= singles
            pairs = traits.pairs()

        # What a call with larger sizes has done counts for more degenerate ones too, but not the reverse.
        is_new = False
        for level in _LEVELS:
            if level >= case.degeneracy:
                is_new |= self._note((level, path), on_path)
                is_new |= self._note(level, anywhere)
        self._seen |= case.arms
        if self._note(path, pairs) or is_new or required:
            find = Find(
                case=replace(case, traits=frozenset(anywhere | case.arms)),
                features=anywhere | {(path, feature) for feature in on_path},
                pairs={(path, pair) for pair in pairs},
                required=required,
            )
            self.finds.append(find)
        return is_new

    def _note(self, scope: Hashable, marks: Set[Hashable]) -> bool:
        """Whether any of the marks is new within the scope."""
        known = self._noted[scope]
        count = len(known)
        known |= marks
        return len(known) > count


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
