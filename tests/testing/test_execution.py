"""How many crashes a batch may have on each tier."""

import contextlib
import os
import signal
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from opspec.target.env import Env
from opspec.testing.harness.entry import Batch
from opspec.testing.harness.results import ProblemKind, Result, Tier
from opspec.testing.runner import execution, pool
from opspec.testing.runner.job import Job, Place


def crash_on_many_calls(batch, device, watch):
    for call in range(pool.MAX_CRASHES + 1):
        with contextlib.suppress(ChildProcessError), watch(str(call)):
            os.kill(os.getpid(), signal.SIGKILL)
    return Result("op", "op")


@pytest.mark.parametrize(("tier", "failures"), [(Tier.VERIFY, []), (Tier.DEVICE, [ProblemKind.CRASH])])
def test_only_verify_goes_on_past_many_crashes(monkeypatch, tier, failures):
    monkeypatch.setenv("OPSPEC_SIM_CANN", Env().cann)
    monkeypatch.setattr(execution.Execution, "_open_simulator", lambda self, env: None)
    monkeypatch.setattr(execution, "_noting_kernels", lambda unit: unit)
    harness = SimpleNamespace(forms={"op": SimpleNamespace(spec="op", name="op")})
    run = execution.Execution(harness, Job(None, (tier,)), Place.SIM, Mock(), Mock())
    ((_, result),) = run._simulate("Running", [Batch("op", Env(), b"", frozenset())], crash_on_many_calls)
    assert [problem.rule for problem in result.failures] == failures
