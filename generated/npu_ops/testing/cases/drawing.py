"""The search for a contract's test cases."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from ...runtime.contracts.calls import parse_call, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import ContractError
from ...runtime.contracts.kinds import FormKind, Route
from ...runtime.contracts.signature import Argument
from ...target.env import Env
from .case import Case, is_small
from .changes import Args
from .choices import Choices, map_sizes
from .collector import Collector
from .coverage import Coverage
from .edges import HIGHEST_RANK, boundary_variations, broadcast_variations, empty_variations
from .mutations import mutations
from .picks import DRAW_ERRORS, Picker, redraw
from .replay import choices_for
from .selection import select

MAX_DRAWS = 2000
PATIENCE = 100  # draws that bring nothing new before the search ends, once it has found a valid call
MAX_RANK = 6
_MAX_TARGET_TRIES = 60


def draw_cases(
    contract: Contract,
    envs: Sequence[Env],
    *,
    coverage: Coverage | None = None,
    seed: int = 0,
    known: Sequence[Sequence[Argument]] = (),
) -> list[Case]:
    """Valid and failing calls in `envs`, small ones first. Those for one SoC do not depend on the other SoCs.

    With the `coverage` of the contract's module, they also take every branch that the search can reach. `known` calls,
    without out= targets, are used in place of random ones if the contract accepts any of them.
    """
    cases = []
    for soc in dict.fromkeys(env.soc for env in envs):
        cases += _Search(contract, [env for env in envs if env.soc == soc], coverage, seed).run(known)
    return sorted(cases, key=lambda case: case.order)


def example_arguments(contract: Contract, text: str) -> list[Argument]:
    """An example's arguments, without any out= targets that it names."""
    functional = replace(contract, inputs=tuple(declared for declared in contract.inputs if not declared.target))
    targets = set(contract.output_names) - {declared.name for declared in functional.inputs}
    return parse_call(functional, text, targets)


class _Search:
    """Varies the calls that did something new, so that it gets past checks that few random calls pass."""

    def __init__(self, contract: Contract, envs: list[Env], coverage: Coverage | None, seed: int) -> None:
        self._contract = coverage.contracts[contract.name] if coverage else contract
        self._limits = coverage.limits if coverage else set()
        self._envs = envs
        self._usual_env = envs[0]
        self._backend_envs = envs[:2]  # JIT off and on
        self._random = Random(f"{contract.name} {envs[0].soc} {seed}")
        self._kept = Collector(self._contract, coverage, self._backend_envs)

    def run(self, known: Sequence[Sequence[Argument]]) -> list[Case]:
        self._try_examples()
        self._try_known(known)
        if not known or not self._kept.valid():
            self._explore()
        self._enlarge_degenerate_calls()
        best = sorted(self._kept.valid(), key=lambda case: (case.degeneracy, -len(case.tensors), case.size))
        self._go_to_the_edges([case for case in best if case.choices])
        self._try_wrong_calls(best[:2])
        if best:
            # Every environment gets a call, even where its route has been tested in another.
            for env in self._envs:
                self._kept.offer(env, best[0].args, best[0].choices, required=True)
        return select(self._contract, self._kept.finds)

    def _try_examples(self) -> None:
        """An op's forms share its examples, so those for an out= form get their targets here, unless they name them."""
        contract = self._contract
        for text in contract.examples:
            args = example_arguments(contract, text)
            with_own_targets = None
            if contract.kind is FormKind.OUT:
                with contextlib.suppress(ValueError):
                    with_own_targets = tuple(parse_call(contract, text))
            choices = choices_for(contract, self._usual_env, args)
            for env in self._envs:
                self._kept.offer(env, with_own_targets or self._with_targets(env, args), choices, required=True)

    def _try_known(self, known: Sequence[Sequence[Argument]]) -> None:
        for args, other_env in zip(known, itertools.cycle(self._envs)):
            for env in dict.fromkeys([self._usual_env, other_env]):
                self._kept.offer(env, self._with_targets(env, args), {})

    def _with_targets(self, env: Env, args: Sequence[Argument]) -> Args:
        """The call with out= targets of a dtype that the op takes, if a few tries find one."""
        for _ in range(_MAX_TARGET_TRIES if self._contract.kind is FormKind.OUT else 1):
            call = Picker(self._contract, self._random, {}).with_targets(env, args)
            with contextlib.suppress(ContractError):
                self._contract.infer(env, call)
                break
        return call

    def _explore(self) -> None:
        """Every second draw is in the usual environment, and the others go round all of them."""
        stale = 0
        valid = self._kept.valid()
        in_turn = itertools.cycle(self._envs)
        for attempt in range(MAX_DRAWS):
            env = next(in_turn) if attempt % 2 else self._usual_env
            inherited = self._inherited_choices(valid if attempt % 4 else [])
            stale += 1
            if self._draw_and_offer(env, inherited, MAX_RANK):
                stale = 0
                valid = self._kept.valid()
            if stale > (PATIENCE if valid else 6 * PATIENCE):
                return

    def _inherited_choices(self, parents: list[Case]) -> Choices:
        """Usually most of the choices of one of the parents, or of one of the latest finds if none is given."""
        if not self._kept.finds or self._random.random() >= 0.7:
            return {}
        parent = self._random.choice(parents or [find.case for find in self._kept.finds[-6:]])
        share_to_drop = self._random.choice((0.1, 0.25, 0.5))
        return {choice: value for choice, value in parent.choices.items() if self._random.random() > share_to_drop}

    def _enlarge_degenerate_calls(self) -> None:
        """Whatever only a degenerate call did is tried with larger sizes, where wrong values show."""
        for case in self._kept.valid():
            if case.degeneracy and case.choices:
                larger = redraw(self._contract, case.env, map_sizes(case.choices, lambda size: max(size, 4)))
                if larger is not None and _can_be_made(larger.args, MAX_RANK):
                    self._kept.offer(larger.env, larger.args, larger.choices)

    def _go_to_the_edges(self, best: list[Case]) -> None:
        """Varies the best call of each route, or the best of all if no route takes any here."""
        by_route: dict[Route | None, Case] = {}
        for case in best:
            plan = self._contract.plan(case.env, *case.args)
            if plan.error is None and not plan.hand_written:
                by_route.setdefault(plan.route, case)
        for case in by_route.values() or best[:1]:
            tried = {tuple(case.choices.items())}
            for choices in itertools.chain(
                empty_variations(self._contract, case),
                broadcast_variations(self._contract, case),
                boundary_variations(case.choices, self._limits),
            ):
                if tuple(choices.items()) not in tried:
                    tried.add(tuple(choices.items()))
                    self._draw_and_offer(case.env, choices, HIGHEST_RANK)

    def _try_wrong_calls(self, seeds: list[Case]) -> None:
        for case in seeds:
            for args in mutations(self._contract, case.args):
                # With its only tensor list empty, a call has no device, and the dispatcher refuses it first.
                if samples(args) or not case.tensors:
                    self._kept.offer(self._usual_env, args, {}, mutant=True)
        refused = [find.case for find in self._kept.finds if not find.case.valid]
        for case, env in itertools.product(refused, self._backend_envs):
            self._kept.offer(env, case.args, case.choices, mutant=True)

    def _draw_and_offer(self, env: Env, known: Choices, max_rank: int) -> bool:
        picker = Picker(self._contract, self._random, known)
        try:
            args = picker.call(env)
        except DRAW_ERRORS:
            return False
        return _can_be_made(args, max_rank) and self._kept.offer(env, args, picker.choices)


def _can_be_made(args: Args, max_rank: int) -> bool:
    return is_small(args) and all(tensor.ndim <= max_rank for tensor in samples(args))
