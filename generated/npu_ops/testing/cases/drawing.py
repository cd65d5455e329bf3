"""The search for a contract's test cases."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from random import Random

from ...runtime.contracts.calls import parse_call, samples
from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import ContractError
from ...runtime.contracts.kinds import FormKind, Route
from ...runtime.contracts.signature import Argument, Signature
from ...target.env import Env
from .case import MAX_ELEMENTS, Case, is_small
from .changes import Args, reaches_device
from .choices import ChoiceKind, Choices, is_wide, map_sizes
from .chooser import Chooser
from .collector import Collector
from .constants import numbers_of
from .coverage import Coverage
from .edges import (
    HIGHEST_RANK,
    boundary_variations,
    broadcast_variations,
    empty_variations,
    flag_variations,
    layout_variations,
    length_variations,
)
from .kernel_calls import likely_variations, sampled_choices
from .mutations import mutations
from .nudges import tied_variations, with_new_elements, without_a_few
from .picks import DRAW_ERRORS, Picker, redraw
from .replay import choices_for
from .targets import with_targets

MAX_DRAWS = 2000
PATIENCE = 100  # draws that bring nothing new before the search ends, once it has found a valid call
MAX_RANK = 6
_MAX_TARGET_TRIES = 60
_MAX_BOUNDARY_CALLS = 200  # from one call of an op with many inputs
_ELEMENT_DRAWS = 24
_TRIES_FOR_AN_ABSENT_INPUT = 6
_TRIES_FOR_A_KERNEL_CALL = 12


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
    inputs = tuple(declared for declared in contract.inputs if not declared.target)
    functional = Signature(contract.name, contract.schema, inputs)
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
        is_searched = not self._refuses_every_wide_example()
        if is_searched:
            self._vary_wide_examples()
            self._try_known(known)
            needs_random_calls = not known or not self._kept.valid()
            self._try_kernel_calls()
            if needs_random_calls:
                self._explore()
            self._enlarge_degenerate_calls()
        best = sorted(self._kept.valid(), key=_merit)
        if is_searched:
            self._go_to_the_edges([case for case in best if case.choices])
        self._try_wrong_calls(best[:2])
        if best:
            # Every environment gets a call, even where its route has been tested in another.
            for env in self._envs:
                self._kept.offer(env, best[0].args, best[0].choices, required=True)
        return self._kept.selected()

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
            for env in self._envs if is_small(tuple(args)) else self._envs[:1]:
                # An op with many inputs has many examples, and they take the same way in most environments.
                required = env == self._usual_env or not is_wide(choices)
                self._kept.offer(env, with_own_targets or self._with_targets(env, args), choices, required=required)

    def _refuses_every_wide_example(self) -> bool:
        """Whether the op has many inputs, and no route on this SoC takes any of its modes.

        A search is then long, and finds only more calls that raise. Code that it might have reached is reported as
        unreached, so nothing goes untested in silence.
        """
        valid = self._kept.valid()
        return bool(valid) and all(
            case.is_wide and self._contract.plan(case.env, *case.args).error is not None for case in valid
        )

    def _vary_wide_examples(self) -> None:
        """Each example stands for a mode of the op that random draws are unlikely to find."""
        for case in self._kept.valid():
            if case.env == self._usual_env and case.is_wide and is_small(case.args):
                for choices in itertools.chain(tied_variations(case.choices), flag_variations(case.choices)):
                    self._draw_and_offer(case.env, choices, MAX_RANK)
                self._try_absent_inputs(case)

    def _try_absent_inputs(self, case: Case) -> None:
        """An optional tensor that no valid call has yet gets more tries, as its shape and dtype must be guessed."""
        for choice in [choice for choice, value in case.choices.items() if choice.kind is ChoiceKind.ABSENT and value]:
            for _ in range(_TRIES_FOR_AN_ABSENT_INPUT):
                if any(other.choices.get(choice) is False for other in self._kept.valid()):
                    break
                self._draw_and_offer(case.env, case.choices | {choice: False}, MAX_RANK)

    def _try_known(self, known: Sequence[Sequence[Argument]]) -> None:
        for args, other_env in zip(known, itertools.cycle(self._envs)):
            for env in dict.fromkeys([self._usual_env, other_env]):
                self._kept.offer(env, self._with_targets(env, args), {})

    def _try_kernel_calls(self) -> None:
        """The contract cannot tell which calls the models compute, so these are kept whether or not they are new."""
        domain = self._contract.open_domain
        untested = set(self._envs)
        for text in domain.calls if domain else ():
            for env in [env for env in self._envs if env == self._usual_env or env in untested]:
                if choices := self._working_choices(env, text):
                    self._draw_and_offer(env, choices, MAX_RANK, required=True)
                    if env == self._usual_env:
                        self._vary_kernel_call(env, choices, thoroughly=env in untested)
                    untested.discard(env)

    def _working_choices(self, env: Env, text: str) -> Choices | None:
        """Those of a call with these arguments that gets through generated code, if a few tries find one."""
        for known in sampled_choices(self._contract, text):
            for _ in range(_TRIES_FOR_A_KERNEL_CALL):
                picker = Picker(self._contract, self._random, known)
                with contextlib.suppress(*DRAW_ERRORS):
                    plan = self._contract.plan(env, *picker.call(env))
                    if plan.hand_written:
                        return None
                    if plan.error is None:
                        return picker.choices
        return None

    def _vary_kernel_call(self, env: Env, choices: Choices, *, thoroughly: bool) -> None:
        for varied in likely_variations(self._contract, choices):
            self._draw_and_offer(env, varied, MAX_RANK, required=thoroughly)
        if thoroughly:
            for varied in itertools.chain(tied_variations(choices), flag_variations(choices)):
                self._draw_and_offer(env, varied, MAX_RANK)

    def _with_targets(self, env: Env, args: Sequence[Argument]) -> Args:
        """The call with out= targets of a dtype that the op takes, if a few tries find one."""
        for _ in range(_MAX_TARGET_TRIES if self._contract.kind is FormKind.OUT else 1):
            call = with_targets(self._contract, env, args, Chooser(self._random, {}))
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
        share_inheriting = 0.95 if parents and parents[0].is_wide else 0.7
        if not self._kept.finds or self._random.random() >= share_inheriting:
            return {}
        parent = self._random.choice(parents or [find.case for find in self._kept.finds[-6:]])
        if parent.is_wide:
            return without_a_few(parent.choices, self._random)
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
            if case in self._kept.routes:
                by_route.setdefault(self._kept.routes[case], case)
        for case in by_route.values() or best[:1]:
            tried = {tuple(case.choices.items())}
            for choices in self._edges_of(case):
                if (key := tuple(choices.items())) not in tried:
                    tried.add(key)
                    self._draw_and_offer(case.env, choices, HIGHEST_RANK)

    def _edges_of(self, case: Case) -> Iterator[Choices]:
        yield from empty_variations(self._contract, case)
        yield from broadcast_variations(self._contract, case)
        boundaries = list(boundary_variations(case.choices, self._limits))
        if case.is_wide and len(boundaries) > _MAX_BOUNDARY_CALLS:
            boundaries = self._random.sample(boundaries, _MAX_BOUNDARY_CALLS)
        yield from boundaries
        yield from length_variations(case, numbers_of(self._contract))
        if self._contract.reads_strides:
            yield from layout_variations(case.choices)
        for _ in range(_ELEMENT_DRAWS if self._kept.read_inputs else 0):
            without_elements = {
                key: value for key, value in case.choices.items() if key.kind is not ChoiceKind.ELEMENTS
            }
            yield with_new_elements(without_elements, self._kept.read_inputs, self._random)

    def _try_wrong_calls(self, seeds: list[Case]) -> None:
        for case in seeds:
            for args in mutations(self._contract, case.args):
                # With its only tensor list empty, a call has no device, and the dispatcher refuses it first.
                if reaches_device(self._contract, args) or not reaches_device(self._contract, case.args):
                    self._kept.offer(self._usual_env, args, {}, mutant=True)
        refused = [find.case for find in self._kept.finds if not find.case.valid]
        for case, env in itertools.product(refused, self._backend_envs):
            if env != case.env:
                self._kept.offer(env, case.args, case.choices, mutant=True)

    def _draw_and_offer(self, env: Env, known: Choices, max_rank: int, *, required: bool = False) -> bool:
        picker = Picker(self._contract, self._random, with_new_elements(known, self._kept.read_inputs, self._random))
        try:
            args = picker.call(env)
        except DRAW_ERRORS:
            return False
        return _can_be_made(args, max_rank) and self._kept.offer(env, args, picker.choices, required=required)


def _can_be_made(args: Args, max_rank: int) -> bool:
    return all(len(tensor.shape) <= max_rank and tensor.numel() <= MAX_ELEMENTS for tensor in samples(args))


def _merit(case: Case) -> tuple[bool, int, int, tuple[int, int]]:
    """A sort key that puts first the calls which show most at little cost."""
    return not is_small(case.args), case.degeneracy, -case.breadth, case.size
