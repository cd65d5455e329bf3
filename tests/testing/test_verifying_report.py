from collections import Counter

from opspec.testing.harness.results import Outcome, Result
from opspec.testing.runner.report import by_form
from opspec.testing.runner.verifying import unverified

VERIFIED = Result("a", "a", "A2", Counter({Outcome.LAUNCHED: 1}))
HIDDEN_OVERLOAD = Result("a", "a.masked", skipped="no vendor op", lacks_vendor_op=True)
RAISING = Result("b", "b", "A2", Counter({Outcome.BOTH_RAISE: 3}))


def errors(results, named=()):
    return [finding.message for finding in unverified(by_form(results), named)]


def test_a_run_that_verified_nothing_fails():
    assert errors([RAISING]) == ["no overload is verified"]


def test_only_a_named_op_must_be_verified():
    assert errors([VERIFIED, RAISING]) == []
    assert errors([VERIFIED, RAISING], ["a", "b"]) == [
        "b is not verified: both sides raise on every call that was tried"
    ]


def test_an_overload_that_the_vendor_lacks_may_stand_beside_a_verified_one():
    assert errors([VERIFIED, HIDDEN_OVERLOAD], ["a"]) == []
