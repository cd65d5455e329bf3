"""The dtypes that a form's tensors may have on each SoC, once its rules and its kernels have had their say."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from opspec.analysis.dtype_flow import DtypeFlow
from opspec.analysis.dtype_sets import ABSENT, EVERYDAY, UNLISTED, Dtypes, Progress, State
from opspec.analysis.oracle import Oracle, Program
from opspec.analysis.routes import first_backend
from opspec.analysis.soc_groups import SocGroup, common_groups, fact_groups, soc_groups
from opspec.analysis.table import Routing, table_on
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Op, Overload
from opspec.spec.model.tensors import Input
from opspec.target.env import Env

_NONE: Dtypes = frozenset()
_ANY = EVERYDAY | {UNLISTED}


class InputDtypes(NamedTuple):
    """A dtype that is in neither set is refused, whatever the other arguments are."""

    taken: Dtypes  # the spec or a kernel lists it, and the kernels are known to run on the SoC
    unknown: Dtypes  # nothing is known to refuse it
    is_open: bool  # on some way, nothing lists the dtypes at all

    def may_have(self, dtype: str) -> bool:
        return dtype in self.taken or dtype in self.unknown


FormDtypes = Mapping[SocGroup, Mapping[str, InputDtypes]]  # by input. A SoC on which no call works is left out


def dtypes_by_soc(op: Op, routings: Mapping[str, Routing]) -> Mapping[str, FormDtypes]:
    """By form. They are those of the usual route, or of JIT compilation where the form runs only with that."""
    program = Program()
    found: dict[str, dict[SocGroup, Mapping[str, InputDtypes]]] = {form: {} for form in routings}
    routed = tuple(soc for socs in next(iter(routings.values())) for soc in socs)
    for socs in sorted(common_groups(common_groups(soc_groups(op), fact_groups(op)), [routed])):
        flows: dict[bool, list[DtypeFlow]] = {}  # with JIT on or off
        for overload, form in op.forms():
            support = table_on(routings[form.name], socs[0]).support[0]
            if support.may_run:
                jit = support.needs_jit
                if jit not in flows:
                    envs = _environments(op, Env(socs[0], jit=jit))
                    flows[jit] = [DtypeFlow(Oracle(program, env, settings_open=False)) for env in envs]
                found[form.name][socs] = _of_form(op, overload, form, flows[jit])
    return found


def _environments(op: Op, env: Env) -> list[Env]:
    """A kernel that the op asks after, and that is not known to run on the SoC, may be there or not."""
    doubted = [name for name, kernel in op.kernels.items() if kernel.probed and not kernel.is_confirmed_on(env.family)]
    return [env, replace(env, missing=frozenset(doubted))] if doubted else [env]


def _of_form(op: Op, overload: Overload, form: Form, flows: Iterable[DtypeFlow]) -> dict[str, InputDtypes]:
    stated = {each.name: _stated(each) for each in overload.inputs if each.type.base is BaseType.TENSOR}
    endings: list[State] = []
    for flow in flows:
        route = first_backend(form, flow.env)
        assert route is not None
        start = stated
        while True:
            ends = _launching(flow.endings(op, overload, form, route, start))
            # What a kernel refuses of one input is refused of those that an earlier rule has tied to it.
            if not ends or all(_united(ends, name) >= start[name] for name in flow.compared if name in start):
                break
            start = {name: _united(ends, name) for name in start}
        endings += ends
    return {name: _of_input(endings, name) for name in stated}


def _stated(declared: Input) -> Dtypes:
    dtypes = frozenset(declared.domain.dtypes) or _ANY
    return dtypes | {ABSENT} if declared.type.optional or declared.type.is_list else dtypes


def _launching(endings: list[State]) -> list[State]:
    """An early return for empty tensors does not make a dtype supported."""
    return [state for state in endings if state.progress is not Progress.NOTHING] or endings


def _united(states: Iterable[State], name: str) -> Dtypes:
    return _NONE.union(*[state.dtypes[name] for state in states])


def _of_input(endings: list[State], name: str) -> InputDtypes:
    return _of_ways(tuple([(state.dtypes[name], state.progress) for state in endings]))


@functools.cache
def _of_ways(ways: tuple[tuple[Dtypes, Progress], ...]) -> InputDtypes:
    sure = [dtypes for dtypes, progress in ways if progress is Progress.CONFIRMED and UNLISTED not in dtypes]
    taken, possible = _NONE.union(*sure), _NONE.union(*(dtypes for dtypes, _ in ways))
    return InputDtypes(taken - {ABSENT}, possible - taken - {ABSENT, UNLISTED}, UNLISTED in possible)
