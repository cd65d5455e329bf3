"""The names that stand for all of a call's differences cover only those that they are meant for."""

from types import SimpleNamespace

import pytest

from opspec.testing.harness.verify.differences import differences
from opspec.testing.harness.verify.traces import CallTrace


def launch(kernel, *addresses):
    """The last tensor is the one that it writes."""
    described = {"offset": 0, "shape": (2,), "strides": (1,), "dtype": "float32", "format": "ND", "value": None}
    args = {f"arg{index}": SimpleNamespace(address=address, **described) for index, address in enumerate(addresses)}
    return SimpleNamespace(kernel=kernel, args=args, refused=None, cached=True, workspace=0)


def trace(*launches):
    return CallTrace({}, launches=list(launches), copies={1: "x", 2: "y"})


OURS = trace(launch("Abs", 1, 10), launch("Abs", 2, 11), launch("Sub", 10, 11, 12))


@pytest.mark.parametrize(
    ("vendor", "cause"),
    [
        (trace(launch("Abs", 2, 20), launch("Abs", 1, 21), launch("Sub", 21, 20, 22)), "launch order"),
        (trace(launch("Abs", 2, 20), launch("Abs", 1, 21), launch("Sub", 20, 21, 22)), ""),
        (trace(launch("Abs", 1, 20), launch("Sub", 20, 21, 22), launch("Abs", 2, 21)), ""),
        (trace(launch("Abs", 2, 20), launch("Exp", 1, 21), launch("Sub", 21, 20, 22)), ""),
    ],
    ids=["operands the other way round", "results crossed", "read before it is written", "another kernel"],
)
def test_only_launches_that_give_the_same_results_differ_by_their_order(vendor, cause):
    assert {each.cause for each in differences(OURS, vendor, ())} == {cause}
