"""What `verify` makes of crashes, and of calls for which the vendor's code is undefined. The runs are stand-ins."""

import contextlib
from unittest.mock import Mock

import pytest

from opspec.runtime.contracts.contract import HAND_WRITTEN, Difference
from opspec.runtime.contracts.errors import CheckError
from opspec.runtime.contracts.signature import Input, Output
from opspec.sim.records import RecordedLaunch
from opspec.target.env import Env
from opspec.testing.harness.results import Outcome, ProblemKind, Result
from opspec.testing.harness.verify import tier
from opspec.testing.harness.verify.traces import CallTrace, Raised
from tests.testing.stand_ins import NEG, SELF, case_of, open_form

CRASHES = CallTrace({}, error=Raised(ChildProcessError, "the process died of SIGSEGV"))
LAUNCHES = CallTrace({}, launches=[RecordedLaunch("aclnnNeg", {})])
REFUSES = CallTrace({}, error=Raised(RuntimeError, "dim is negative"))
LEAVES_OUT = Difference(("ours raises with dim is negative",), "The vendor reads before its list.")

# The steps fall back for integers.
FALLS_BACK, STAYS = "int32", "float32"


def outputs(env, self, dim):
    if dim < 0:
        raise CheckError("dim is negative")
    return (Output((self.shape[dim],), self.dtype),)


def steps(run, self, dim):
    if self.dtype == FALLS_BACK:
        return run.fall_back("it is an integer", self, dim)
    out = run.allocate("out", outputs(run.env, self, dim)[0].shape, self.dtype)
    run.launch(NEG, self, out)
    return (out,)


@pytest.fixture
def verify(monkeypatch):
    """Verifies a valid call that falls back, and then `calls`. Gives the result, and whose ops ran for `calls`."""
    for name in ("all_branches", "has_comparable_backward", "states_domain"):
        monkeypatch.setattr(tier, name, lambda _: ())
    monkeypatch.setattr(tier, "without_domain_guard", contextlib.nullcontext)
    monkeypatch.setattr(tier, "BugFinder", lambda **_: Mock(found={}))

    def run(*calls, ours, vendor, differences=()):
        form = open_form(
            "cumsum",
            "(Tensor self, int dim) -> Tensor",
            inputs=(SELF, Input("dim", "int")),
            output_names=("out",),
            outputs=outputs,
            op_api=steps,
            acl_op=HAND_WRITTEN,
            differences=differences,
        )
        ran = []

        def trace_call(form, tracer, case, values, overload, *, models):
            if form.plan(case).hand_written:
                return LAUNCHES
            ran.append("vendor" if overload else "ours")
            return vendor if overload else ours

        monkeypatch.setattr(tier, "trace_call", trace_call)
        cases = [case_of(form, call) for call in (f"self={FALLS_BACK}[2], dim=0", *calls)]
        result, device = Result("cumsum", "cumsum"), Mock(env=Env(), take_lookups=set)
        tier.check(form, Mock(against=None, differences=list), cases, result, device, None)
        return result, ran

    return run


def faults(result):
    return [problem.difference or problem.rule for problem in result.failures]


@pytest.mark.parametrize(("dim", "differences"), [(5, ()), (-1, (LEAVES_OUT,))], ids=["out of range", "declared"])
class TestAnUndefinedCall:
    def test_is_not_made_where_ours_falls_back(self, verify, dim, differences):
        result, ran = verify(f"self={FALLS_BACK}[2], dim={dim}", ours=CRASHES, vendor=LAUNCHES, differences=differences)
        assert not ran and not faults(result) and result.counts[Outcome.NOT_RUN] == 1

    def test_must_not_crash_generated_code(self, verify, dim, differences):
        result, _ = verify(f"self={STAYS}[2], dim={dim}", ours=CRASHES, vendor=LAUNCHES, differences=differences)
        assert faults(result) == [ProblemKind.CRASH]


def test_a_refusal_that_is_not_declared_is_compared_though_ours_may_fall_back(verify):
    result, _ = verify(f"self={FALLS_BACK}[2], dim=-1", ours=REFUSES, vendor=LAUNCHES)
    assert "only ours raises" in faults(result)


def test_a_crash_on_an_invalid_call_does_not_count_where_ours_falls_back(verify):
    result, ran = verify(f"self={FALLS_BACK}[2], dim=-1", ours=CRASHES, vendor=LAUNCHES)
    assert "ours" in ran and not faults(result) and result.counts[Outcome.NOT_RUN] == 1


@pytest.mark.parametrize("dim", [0, -1], ids=["valid", "invalid"])
def test_a_crash_of_generated_code_fails_and_ends_the_batch(verify, dim):
    result, _ = verify(f"self={STAYS}[2], dim={dim}", f"self={STAYS}[3], dim=0", ours=CRASHES, vendor=LAUNCHES)
    assert faults(result) == [ProblemKind.CRASH]
    assert (result.counts[Outcome.FAILED], result.counts[Outcome.NOT_RUN]) == (1, 1)


def test_the_vendors_crash_on_a_valid_call_is_a_difference_and_ends_nothing(verify):
    result, _ = verify(f"self={STAYS}[2], dim=0", f"self={STAYS}[3], dim=0", ours=LAUNCHES, vendor=CRASHES)
    assert faults(result) == ["vendor crashes"] and result.counts[Outcome.DIFFERS] == 2
