"""Which of the calls that fail is shown. A call is only its size here."""

from types import SimpleNamespace

import pytest

from opspec.testing.harness.common import checking
from opspec.testing.harness.results import Failure, ProblemKind


def call_of(size):
    return SimpleNamespace(size=size, choices=size, valid=True, env=None)


@pytest.mark.parametrize(("rule", "size"), [(ProblemKind.RAISES, 3), (ProblemKind.VALUES, 1)])
def test_a_simpler_call_stands_for_an_error_only_if_it_has_the_same_words(monkeypatch, rule, size):
    monkeypatch.setattr(checking, "simpler", lambda size: iter(range(size - 1, 0, -1)))
    monkeypatch.setattr(checking, "redraw", lambda contract, env, size: call_of(size))

    def failure_of(size):
        return Failure(rule, f"the shape {[2] * size} has {size} axes" if size >= 3 else "it is not valid")

    def check(call):
        raise failure_of(call.size)

    call, _ = checking.smallest(SimpleNamespace(contract=None), check, call_of(6), failure_of(6))
    assert call.size == size
