"""The reports in words, for made-up results of many ops."""

from collections import Counter

from opspec.testing.harness.results import NO_MODEL, NO_REFERENCE, Outcome, Problem, ProblemKind, Result, Tier
from opspec.testing.runner import summary, verify_summary
from opspec.testing.runner.job import Place
from opspec.testing.runner.report import by_form
from opspec.testing.runner.runs import Runs, TierRun
from opspec.testing.runner.verify_verdicts import verdict_on

OPS = [f"op{number:03}" for number in range(700)]


def result(form, outcome, family="A2", **more):
    return Result(form.partition(".")[0], form, family, Counter({outcome: 10}), **more)


def test_the_summary_of_test_is_short_however_many_ops_there_are():
    results = [result(op, Outcome.MATCHED_VALUES) for op in OPS[:300]]
    results += [result(op, Outcome.SHAPES_ONLY, limit=NO_REFERENCE) for op in OPS[300:600]]
    results += [result(op, Outcome.SHAPES_ONLY, limit=NO_MODEL, unmodelled={f"aclnn{op}"}) for op in OPS[600:]]
    results += [result(op, Outcome.RAISED, "Ascend310P") for op in OPS[:2]]
    runs = Runs([TierRun(Tier.DEVICE, Place.NPU, results)])
    assert summary.in_words(runs, list(Tier)) == [
        "Compared on the NPU (310P, A2):",
        "  the C++'s values, with the reference's: 3000 calls of 300 ops",
        "  errors, with those that the spec gives: 20 calls of 2 ops",
        "  only shapes and launches, with the spec's: 4000 calls of 400 ops",
        "Not compared:",
        "  values with a reference, since the spec has none written in Python: op300, op301, op302 and 297 more",
        "  the values of calls that launch a kernel with no `model`: op600, op601, op602 and 97 more",
        "  values on a SoC where no call gets through the generated code: 2 ops on 310P",
    ]


def test_an_ops_line_does_not_claim_what_was_not_compared():
    on_cpu = [result("a", Outcome.MATCHED_ORACLE, is_remembered=True)]
    on_device = [result("a", Outcome.MATCHED_VALUES), result("b", Outcome.SHAPES_ONLY, limit=NO_REFERENCE)]
    on_device += [result("c", Outcome.RAISED), result("d", Outcome.MATCHED_VALUES)]
    runs = Runs([TierRun(Tier.CPU, Place.CPU, on_cpu), TierRun(Tier.DEVICE, Place.SIM, on_device)])
    runs.verdicts = [Result("d", "d", failures=[Problem(ProblemKind.NO_VALUES, "")])]
    assert summary.op_rows("abcd", runs, {"c": "every call raises"}) == [
        ("a", "passed (partly remembered)", "values in 20 calls"),
        ("b", "passed", "only shapes in 10 calls; no reference"),
        ("c", "not tested", "every call raises"),
        ("d", "FAILED", "no-values"),
    ]


def test_verify_gives_an_op_the_status_of_its_worst_overload():
    differences = [Problem(ProblemKind.DIFFERENCE, "", difference=f"extra K{number}") for number in range(9)]
    results = [result(form, Outcome.LAUNCHED) for form in ("a", "b", "c")]
    results += [Result("a", "a.masked", skipped="no vendor op", lacks_vendor_op=True)]
    results += [result("b.out", Outcome.BOTH_RAISE), result("c.dim", Outcome.BOTH_RAISE)]
    results += [result("c.out", Outcome.DIFFERS, failures=differences)]
    verdicts = {form: verdict_on(own, None) for form, own in by_form(results).items()}
    assert verify_summary.op_rows(results, verdicts) == [
        ("a", "verified", "same launches in 10 calls"),
        ("b", "partly verified", "b.out: both sides raise on every call that was tried"),
        ("c", "not verified", "c.out (and 1 more overload): differs: extra K0, extra K1, extra K2 and 6 more"),
    ]
    gaps = "\n".join(verify_summary.in_words(results, verdicts, "torch_npu's")).partition("Not compared:")[2]
    assert "b.out, c.dim: both sides raise" in gaps and "a.masked: none of torch_npu's ops has that name" in gaps
