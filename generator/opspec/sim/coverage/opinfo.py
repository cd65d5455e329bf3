"""Sweeps PyTorch's OpInfo ops. The process must be a simulated one that has not touched the device."""

import fnmatch
import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from opspec.errors import UserError
from opspec.sim.coverage.outcomes import Outcome, Verdict
from opspec.sim.coverage.samples import Trial, name_of, try_op
from opspec.sim.isolation import Child, Lost

_SECONDS = 600
_FALLBACK_WARNING = re.compile(r"running on CPU|fall ?back to (run on the )?CPU")


@dataclass
class Sweep:
    forward: list[Outcome] = field(default_factory=list)
    both: list[Outcome] = field(default_factory=list)  # forward and backward


def chosen_ops(patterns: Sequence[str]) -> list[Any]:
    database: list[Any] = importlib.import_module("torch.testing._internal.common_methods_invocations").op_db

    def matches(info: Any, pattern: str) -> bool:
        names = (name_of(info), info.name, info.name.removeprefix("nn.functional."))
        return any(fnmatch.fnmatchcase(name, pattern) for name in names)

    for pattern in patterns:
        if not any(matches(info, pattern) for info in database):
            raise UserError(f"no OpInfo op is named {pattern}", "name one as in `add`, `conv2d` or `linalg.*`")
    return [info for info in database if not patterns or any(matches(info, pattern) for pattern in patterns)]


def sweep(ops: Sequence[Any], dtype: torch.dtype, samples: int) -> Sweep:
    def start() -> Callable[[tuple[int, Trial]], Outcome]:
        return lambda request: try_op(ops[request[0]], request[1])

    child = Child(start)

    def attempt(index: int, *, backward: bool) -> Outcome:
        outcome = child.ask((index, Trial(dtype, backward, samples)), _SECONDS)
        if isinstance(outcome, Lost):
            return Outcome(name_of(ops[index]), Verdict.FAILED, outcome.cause, outcome.output[-1500:])
        if _FALLBACK_WARNING.search(child.output()):
            child.stop()  # torch_npu gives each such warning once in a process.
            if outcome.verdict is not Verdict.FAILED:
                return Outcome(outcome.op, Verdict.FALLBACK)
        return outcome

    result = Sweep()
    for index, info in enumerate(ops):
        if dtype not in info.supported_dtypes("cpu"):
            continue
        outcome = attempt(index, backward=False)
        result.forward.append(outcome)
        has_gradient = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
        if has_gradient and outcome.verdict not in (Verdict.FAILED, Verdict.FALLBACK, Verdict.NOT_IMPLEMENTED):
            backward = attempt(index, backward=True)
            adds_nothing = backward.verdict is Verdict.PASSED and outcome.verdict is not Verdict.NO_LAUNCH
            if backward.verdict is not Verdict.NO_LAUNCH and not adds_nothing:
                outcome = _with_backward(outcome, backward)
        result.both.append(outcome)
    child.stop()
    return result


def _with_backward(forward: Outcome, backward: Outcome) -> Outcome:
    """An op whose forward pass reaches the device stays in the count, though torch_npu refuses its gradient."""
    refused = backward.verdict is Verdict.NOT_IMPLEMENTED and forward.verdict is not Verdict.NO_LAUNCH
    verdict = Verdict.FAILED if refused else backward.verdict
    return replace(backward, verdict=verdict, cause=f"backward: {backward.cause}")
