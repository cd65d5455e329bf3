"""The device tier's graphs: a call is captured while its tensors hold zeros, and replayed once they hold its values."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ....runtime.contracts.plan import Plan
from ....target.env import Env
from ...cases.case import Case
from ...cases.environments import CAPTURING_FAMILIES
from ..common import graphs, tensors
from ..common.checking import run_cases
from ..common.compare import first_line, hold_to_values
from ..common.declared import written
from ..common.devices import Hardware
from ..common.expectations import in_device_terms
from ..common.form import FormUnderTest, Values
from ..results import WAITS, Failure, Outcome, Problem, ProblemKind, Result, Watch

CASES_PER_ROUTE = 2
REPLAYS = 2  # The second shows what only the first finds as it should be, such as a sum that starts at zero.


def check(form: FormUnderTest, cases: Sequence[Case], result: Result, device: Hardware, watch: Watch) -> None:
    """`cases` are those whose eager call has given the right values."""
    if not _captures(device.env):
        return
    by_route: dict[tuple[str, ...], list[Case]] = {}
    obstacles: dict[str, Case] = {}
    for case in sorted(filter(_has_plain_tensors, cases), key=lambda case: case.degeneracy):
        plan = form.plan(case)
        if plan.waits:
            result.caveats.add(WAITS)
        elif plan.handed_to_aten:
            continue
        elif obstacle := _obstacle(plan):
            obstacles.setdefault(obstacle, case)
        else:
            by_route.setdefault(tuple(launch.kernel.name for launch in plan.launches), []).append(case)
    replayer = _Replayer(form, result, device, watch)
    for candidates in by_route.values():
        run_cases(form, candidates[:CASES_PER_ROUTE], replayer.check_case, result, shrink=False)
    for obstacle, case in obstacles.items():
        replayer.warn(case, obstacle)


def _captures(env: Env) -> bool:
    return env.family in CAPTURING_FAMILIES and not env.jit and os.environ.get("TASK_QUEUE_ENABLE") != "2"


def _has_plain_tensors(case: Case) -> bool:
    """Those can be refilled with no kernel."""
    return all(tensor.format == "ND" for tensor in case.tensors) and not case.is_empty


def _obstacle(plan: Plan) -> str | None:
    """Why the contract says that no graph can hold the call."""
    aclop = next((launch.kernel.name for launch in plan.launches if not launch.kernel.is_aclnn), None)
    return aclop and f"it launches the aclop kernel {aclop}"


@dataclass(frozen=True)
class _Replayer:
    form: FormUnderTest
    result: Result
    device: Hardware
    watch: Watch

    def check_case(self, case: Case) -> Outcome:
        form = self.form
        values = tensors.make(form, case)
        on_device = in_device_terms(form, case, values)
        sources = tensors.place(form, case, on_device, "cpu")
        given = tensors.place(form, case, on_device, "npu")
        _refill(form, given, None)

        def comparable(results: Values) -> Values:
            return form.in_canonical_form(values, written(form, form.plan(case), results))

        with self.watch(f"capture of {form.text(case)}"), torch.no_grad():
            with self.device.record():
                eager = form.call(tensors.place(form, case, on_device, "npu"))
            try:
                with self.device.record(values=False):
                    graph, results = graphs.capture(lambda: form.call(given))
            except RuntimeError as error:
                if "Cannot run aclop operators" in str(error):
                    self.warn(case, "an op that it calls launches an aclop kernel")
                    return Outcome.NOT_RUN
                if form.is_open and form.plan(case).aten_calls:
                    self.warn(case, f"of an op that it calls: {_cause(error)}")
                    return Outcome.NOT_RUN
                raise Failure(ProblemKind.CAPTURE, f"no graph can capture it: {_cause(error)}") from None
            for _ in range(REPLAYS):
                _refill(form, given, sources)
                with self.device.record():
                    graph.replay()
                whose = "a graph replays stale values; it and the eager call"
                hold_to_values(form, comparable(results), comparable(eager), values, ProblemKind.CAPTURE, whose)
        return Outcome.REPLAYED

    def warn(self, case: Case, obstacle: str) -> None:
        if self.device.hides_kernels:  # A fallback is not expected to be captured.
            return
        message = f"{self.form.name}: no graph can capture it, because {obstacle}{self.form.show(case)}"
        self.result.warnings.append(Problem(ProblemKind.NOT_CAPTURABLE, message))


def _refill(form: FormUnderTest, given: Values, sources: Values | None) -> None:
    """Gives the inputs on the device the values of `sources`, or zeros. A value on the host is frozen by a capture."""
    for name, value in form.inputs(given).items():
        for index, tensor in enumerate(tensors.flat(value)):
            if tensor.device.type != "cpu" and tensor.numel():
                target = _whole(tensor)
                zeros = torch.zeros(target.shape, dtype=target.dtype)
                target.copy_(zeros if sources is None else _whole(tensors.flat(sources[name])[index]))


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    return (tensor if tensor._base is None else tensor._base).detach()


def _cause(error: RuntimeError) -> str:
    """torch_npu's first line names the call that failed, and CANN's reason comes later."""
    reasons = [line.strip() for line in str(error).splitlines()[1:] if "captur" in line.lower()]
    return reasons[-1] if reasons else first_line(error)
