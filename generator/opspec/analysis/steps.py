"""Reads a backend's row of the route table off an exploration: its launches and refusals, each with its conditions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from opspec.analysis.exploration import START, Exploration, SiteExit
from opspec.analysis.table import ATEN, Cause, Condition, Reason, Step
from opspec.lang import ir
from opspec.lang.records import record
from opspec.runtime.contracts.errors import ContractError, KernelError, RouteError
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.contracts.plan import Plan

NO_ACLOP = Reason(Cause.NO_ACLOP, "this SoC has no aclop")
_MAX_STEPS_OF_FUNCTION = 64  # functions that each call the next twice would otherwise list exponentially many
_BY_STEP = Reason(Cause.SPEC, "a step refuses the call")


class CalleeError(ContractError):
    """The op that a step calls refuses every call on this SoC."""

    def __init__(self, refusal: Reason) -> None:
        super().__init__(refusal.words)
        self.refusal = refusal


@record
class _Way:
    """What holds of the ways to a site."""

    when: tuple[Condition, ...] = ()  # on all of them
    has_launched: bool = False  # on some


def read_steps(
    exploration: Exploration[Plan],
    first_site: int,
    steps_of: Callable[[ir.Function], tuple[bool, tuple[Step, ...]]],
    *,
    must_launch: bool,
) -> tuple[bool, tuple[Step, ...]]:
    """Whether a backend or a function works, and its steps from `first_site` on. If not, only the reasons."""
    ways = {START: _Way()}
    steps: list[Step] = []
    failures: list[Step] = []
    ends_after_launch = False
    for site in sorted(exploration.ways_in):
        way = ways[site] = _joined([_after(exploration, edge, ways[edge.site]) for edge in exploration.ways_in[site]])
        node, ending = exploration.sites[site], exploration.endings.get(site)
        if site < first_site:
            continue
        if ending and ending.error:
            name = f"ops.{node.form}" if isinstance(node, ir.OpCall) else ""
            failures.append(Step(name, way.when, _refusal(node, ending.error)))
            steps.append(failures[-1])
        elif isinstance(node, ir.FallBack) and node.in_steps:
            steps.append(Step(str(Route.ACL_OP), way.when))
            ends_after_launch = True
        elif ending:
            ends_after_launch |= way.has_launched or not must_launch
        elif ir.hands_to_aten(node):
            steps.append(Step(ATEN, way.when))
        elif function := ir.acting_function(node):
            _, inner = steps_of(function)
            steps += [replace(step, when=(*way.when, *step.when)) for step in inner[:_MAX_STEPS_OF_FUNCTION]]
        elif isinstance(node, ir.Launch):
            steps.append(Step(node.kernel, way.when))
        elif isinstance(node, ir.OpCall):
            steps.append(Step(f"ops.{node.form}", way.when))
        elif isinstance(node, ir.Require) and site in exploration.open:
            fails = Condition(exploration.open[site].rest or node.test, outcome=False)
            steps.append(Step(when=(*way.when, fails), refusal=_BY_STEP))
    # An early return for empty tensors does not make a SoC supported.
    if failures and not ends_after_launch:
        return False, tuple(dict.fromkeys(replace(step, when=()) for step in failures))
    return True, tuple(dict.fromkeys(steps))


def _after(exploration: Exploration[Plan], edge: SiteExit, way: _Way) -> _Way:
    if edge.site == START:
        return way
    node = exploration.sites[edge.site]
    if isinstance(node, ir.Launch | ir.OpCall) or ir.acting_function(node) or ir.hands_to_aten(node):
        return _Way(way.when, has_launched=True)
    if isinstance(node, ir.If) and edge.answer is not None:
        condition = Condition(exploration.open[edge.site].rest or node.test, edge.answer)
        return _Way((*way.when, condition), way.has_launched)
    return way


def _joined(ways: list[_Way]) -> _Way:
    if len(ways) == 1:
        return ways[0]
    shared = []
    for first, *others in zip(*(way.when for way in ways), strict=False):
        if any(other is not first and other != first for other in others):
            break
        shared.append(first)
    return _Way(tuple(shared), any(way.has_launched for way in ways))


def _refusal(node: ir.Statement, error: ContractError) -> Reason:
    if isinstance(error, CalleeError):
        return error.refusal
    if isinstance(error, RouteError):
        return NO_ACLOP
    if isinstance(error, KernelError) and isinstance(node, ir.Launch):
        return Reason(Cause.KERNEL, f"{node.kernel} does not run on this SoC", node.kernel)
    return _BY_STEP
