import pytest

from opspec.driver.testing import verify
from opspec.project import Project


@pytest.fixture(scope="module")
def report(needs_device, make_project):
    return verify(Project.open(make_project("vendor")), (), (), verbose=True)


def messages(report, op, rule="difference"):
    return [f.message for f in report.findings if f.rule == rule and f.message.startswith(f"{op}:")]


def row(report, op):
    return " ".join(next(line for line in report.lines if line.startswith(f"  {op} ")).split()[1:])


@pytest.mark.parametrize(
    ("op", "difference", "where"),
    [
        ("batch_norm_reduce", "aclnnBatchNormReduce x dtype", "float16"),
        ("batch_norm_reduce", "missing aclnnCast", "float16"),
        ("npu_fast_gelu", "extra aclnnFastGelu", "on: Ascend310B1"),
        ("npu_fast_gelu_backward", "route", "on: Ascend910_9391"),
        ("neg", "only ours raises", "without aclnnNeg"),
        ("neg", "missing Neg", "JIT on"),
    ],
)
def test_a_fault_is_caught(report, op, difference, where):
    assert any(f"`{difference}`" in message and where in message for message in messages(report, op))
    assert row(report, op).startswith("not verified") and report.failed


def test_a_wrong_gate_differs_on_its_family_alone(report):
    (message,) = [message for message in messages(report, "npu_fast_gelu") if "`extra aclnnFastGelu`" in message]
    assert "also on" not in message


def test_right_ops_and_declared_differences_are_verified(report):
    assert row(report, "abs").startswith("verified") and "declared" not in row(report, "abs")
    assert row(report, "ceil").startswith("verified") and "differ as declared" in row(report, "ceil")
    assert report.last_line.endswith("verified 2 of 8 overloads, 2 of them on every branch")


def test_a_declared_difference_that_never_occurs_is_reported(report):
    (message,) = messages(report, "ceil", "stale-difference")
    assert "`output y shape` or `output y dtype` (This is out of date.)" in message


def test_raising_on_both_sides_verifies_nothing(report):
    assert row(report, "mm") == "not verified 2/3 branches both sides raise on every call that was tried"
    assert row(report, "no_counterpart") == "no vendor op"
