"""Which crashes fail an op on each tier."""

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
    harness = SimpleNamespace(forms={"op": SimpleNamespace(spec="op", name="op", is_open=False)})
    run = execution.Execution(harness, Job(None, (tier,)), Place.SIM, Mock(), Mock())
    ((_, result),) = run._simulate("Running", [Batch("op", Env(), b"", frozenset())], crash_on_many_calls)
    assert [problem.rule for problem in result.failures] == failures


@pytest.mark.parametrize(("is_open", "failures", "warnings"), [(False, ["victim"], []), (True, [], ["victim"])])
def test_a_crash_that_does_not_come_again_is_a_warning_only_beside_an_open_domain(
    monkeypatch, is_open, failures, warnings
):
    damaged = []

    def on_cpu(forms, watch):
        if damaged:
            os.kill(os.getpid(), signal.SIGKILL)
        damaged.append(True)
        return [Result(forms[0].spec, forms[0].name)]

    monkeypatch.setattr(pool, "cores", lambda: 1)
    forms = {name: SimpleNamespace(spec=name, name=name, is_open=is_open) for name in ("culprit", "victim")}
    harness = SimpleNamespace(forms=forms, forms_by_op=[[form] for form in forms.values()], on_cpu=on_cpu)
    results = execution.Execution(harness, Job(None, (Tier.CPU,)), Place.CPU, Mock(), Mock()).answer().results[Tier.CPU]
    assert [result.op for result in results if result.failures] == failures
    assert [result.op for result in results if result.warnings] == warnings
