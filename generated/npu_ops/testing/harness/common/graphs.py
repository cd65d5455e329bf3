"""Makes a call while the stream is being captured into a graph."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ....runtime.contracts.calls import GENERATOR
from ....runtime.contracts.kinds import Route
from ....runtime.contracts.plan import Plan
from ....target.env import Env
from ...cases.case import Case
from .form import Values


def capture(call: Callable[[], Values]) -> tuple[Any, Values]:
    """The graph, and the results that replaying it fills."""
    # torch.npu.graph would leave its stream current if the capture failed.
    npu = importlib.import_module("torch_npu").npu
    graph = npu.NPUGraph()
    with npu.stream(npu.Stream()):
        graph.capture_begin()
        try:
            return graph, call()
        finally:
            graph.capture_end()


def can_call_in(case: Case, plan: Plan) -> bool:
    """A graph holds no wait and no aclop launch, and draws only from generators that were registered with it."""
    if not case.env.has_option("capturing"):
        return True
    launches_aclop = plan.route is Route.ACL_OP or not all(launch.kernel.is_aclnn for launch in plan.launches)
    return not (plan.waits or launches_aclop or GENERATOR in case.args)


def call_in(env: Env, call: Callable[[], Values]) -> Values:
    """Where the environment says that the stream is capturing, the call is captured and then replayed once."""
    if not env.has_option("capturing"):
        return call()
    graph, results = capture(call)
    graph.replay()
    importlib.import_module("torch_npu").npu.synchronize()
    return results
