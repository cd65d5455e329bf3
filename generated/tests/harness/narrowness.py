"""Calls that an op refuses although its kernels would take them.

Every test is drawn from the domain, so no other test can show that the domain, or a check, is too strict. Only a
kernel whose declaration is `complete` can tell.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from random import Random
from typing import Any

from .form import Form
from .results import Problem
from .subject import calls, contracts, drawing, edges, envs, picks, rules

MAX_SEEDS = 4  # for each environment
RANDOM_DRAWS = 60
_DTYPES = (*picks.ANY_DTYPE, "float64", "int16")

Args = tuple[Any, ...]


def check(form: Form, cases: list[drawing.Case]) -> list[Problem]:
    """One problem for each statement of the spec that refuses such a call."""
    if not any(kernel.complete for kernel in form.contract.kernels):
        return []
    smallest: dict[object, tuple[drawing.Case, contracts.Plan]] = {}
    for env, seeds in _seeds(form, cases).items():
        for args in _nearby_calls(form, env, seeds):
            case = drawing.Case(env, args, valid=False)
            if plan := _wrongly_refused(form, case):
                site = drawing.refusal_site(plan)
                if site not in smallest or case.size < smallest[site][0].size:
                    smallest[site] = case, plan
    help = "allow the call; or list it under `unsupported`; or, if the kernel does refuse it, say so in `requires`"
    return [
        Problem(
            "too-strict",
            f"{form.name}: the kernel takes this call, but the op says: {plan.error}{form.show(case)}",
            help,
            str(site),
        )
        for site, (case, plan) in smallest.items()
    ]


def _seeds(form: Form, cases: list[drawing.Case]) -> dict[envs.Env, list[drawing.Case]]:
    """For each SoC, calls that work there and are unlike one another."""
    working: dict[envs.Env, list[drawing.Case]] = {}
    for case in cases:
        if case.valid and case.choices and case.degeneracy < drawing.EMPTY and _is_taken(form.plan(case)):
            working.setdefault(envs.Env(case.env.soc), []).append(case)
    seeds: dict[envs.Env, list[drawing.Case]] = {}
    for env, candidates in working.items():
        covered: set[object] = set()
        for _ in range(min(MAX_SEEDS, len(candidates))):
            best = max(candidates, key=lambda case: len(case.traits - covered))
            candidates.remove(best)
            covered |= best.traits
            seeds.setdefault(env, []).append(best)
    return seeds


def _is_taken(plan: contracts.Plan) -> bool:
    return plan.error is None and bool(plan.launches) and all(launch.kernel.complete for launch in plan.launches)


def _wrongly_refused(form: Form, case: drawing.Case) -> contracts.Plan | None:
    contract = form.contract
    try:
        contract.infer(case.env, case.args)
    except (rules.CheckError, rules.DomainError) as error:
        refused = contracts.Plan(error=error)
    except contracts.ContractError:
        return None
    else:
        return None
    with contextlib.suppress(*picks.UNLUCKY):
        is_left_out = contract.supports is not None and not contract.supports(case.env, *case.args)
        if not is_left_out and _is_taken(contract.plan_steps(case.env, case.args)):
            return refused
    return None


def _nearby_calls(form: Form, env: envs.Env, seeds: list[drawing.Case]) -> Iterator[Args]:
    """Their shapes still fit the spec's patterns, as a kernel's declaration seldom states those in full."""
    contract = form.contract
    random = Random(form.name)
    variations: list[picks.Choices] = [{}] * RANDOM_DRAWS
    for seed in seeds:
        variations += edges.boundary_variations(seed.choices, form.coverage.limits | {1})
        variations += edges.broadcast_variations(contract, seed.args, seed.choices)
        variations += edges.flag_variations(seed.choices)
        yield from _with_other_dtypes(seed.args)
        yield from _with_other_ints(seed, form.coverage.limits)
    for choices in variations:
        with contextlib.suppress(*picks.UNLUCKY):
            yield picks.Picker(contract, random, choices).call(env)


def _with_other_dtypes(args: Args) -> Iterator[Args]:
    """One argument's dtype changed, or one dtype changed wherever it stands."""
    dtypes = [[tensor.dtype for tensor in calls.samples([arg])][:1] for arg in args]
    alone = [[position] for position, dtype in enumerate(dtypes) if dtype]
    together = [[other for other, dtype in enumerate(dtypes) if dtype == dtypes[position]] for (position,) in alone]
    for positions, dtype in itertools.product(dict.fromkeys(map(tuple, alone + together)), _DTYPES):
        yield tuple(_in_dtype(arg, dtype) if position in positions else arg for position, arg in enumerate(args))


def _in_dtype(arg: Any, dtype: str) -> Any:
    return tuple(item.changed(dtype=dtype) for item in arg) if isinstance(arg, tuple) else arg.changed(dtype=dtype)


def _with_other_ints(seed: drawing.Case, limits: set[int]) -> Iterator[Args]:
    """Past `min` and `max`, which a drawn call keeps to. These often depend on a rank or a size."""
    first = calls.samples(seed.args)[0]
    numbers = {size + step for size in (0, first.ndim, -first.ndim, *first.shape, *limits) for step in (-1, 0, 1)}
    for position, arg in enumerate(seed.args):
        if type(arg) is int:
            yield from ((*seed.args[:position], number, *seed.args[position + 1 :]) for number in sorted(numbers))
