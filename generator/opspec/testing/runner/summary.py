"""What `opspec test` says in words: a line for each op, and then what was compared and what was not."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from opspec.diagnostics import counted
from opspec.target.socs import FAMILIES
from opspec.testing.harness import results as reasons
from opspec.testing.harness.results import Outcome, Result, Tier
from opspec.testing.runner.job import Place
from opspec.testing.runner.report import (
    a_few,
    any_failed,
    by_op,
    calls_and_ops,
    families_of,
    short_name,
    total,
    with_age,
)
from opspec.testing.runner.runs import Runs, TierRun
from opspec.testing.runner.verdicts import COMPARED_ANYTHING, SOME_VALUES_LEFT, WITHOUT_VALUES

_ON_AN_OPS_LINE = {
    "values": (Outcome.MATCHED_ORACLE, Outcome.MATCHED_VALUES),
    "values on the kernels' models": (Outcome.MATCHED_MODELS,),
    "gradients": (Outcome.MATCHED_GRADIENTS,),
    "errors": (Outcome.RAISED,),
    "torch.compile": (Outcome.COMPILED,),
}
_GRADIENTS_AND_ERRORS = {
    "gradients, with autograd of the reference": (Outcome.MATCHED_GRADIENTS,),
    "errors, with those that the spec gives": (Outcome.RAISED,),
}
_COMPARISONS: dict[Tier, dict[str, tuple[Outcome, ...]]] = {
    Tier.CPU: {
        "the reference's values, with the oracle's": (Outcome.MATCHED_ORACLE,),
        **_GRADIENTS_AND_ERRORS,
        "only shapes and dtypes, with the spec's": WITHOUT_VALUES,
    },
    Tier.DEVICE: {
        "the C++'s values, with the reference's": (Outcome.MATCHED_VALUES,),
        "the C++'s values, with the spec's steps on the kernels' models": (Outcome.MATCHED_MODELS,),
        **_GRADIENTS_AND_ERRORS,
        "only shapes and launches, with the spec's": WITHOUT_VALUES,
    },
    Tier.COMPILE: {"torch.compile's results, with eager's": (Outcome.COMPILED,)},
}
# What each limit or caveat leaves out, and why.
_GAPS = {
    reasons.NO_REFERENCE: "values with a reference, since the spec has none written in Python",
    reasons.NO_ORACLE: "the reference itself, since the spec has no `oracle`",
    reasons.NO_MODEL: "the values of calls that launch a kernel with no `model`",
    reasons.HAND_WRITTEN: "the values of ops that have only hand-written backends",
    reasons.RANDOM_VALUES: "random values, which are only checked to follow the seed",
    reasons.LEFT_OUT: "values that the spec's `canonical` or `on_device` leaves out",
    reasons.PLAN_STOPS: "launches after a step that branches on a computed value",
    reasons.WAITS: "replays of a captured graph, since the op waits for the device",
    SOME_VALUES_LEFT: "the values of an output or a route that no drawn call reached (see the `no-values` findings)",
}


def op_rows(ops: Sequence[str], runs: Runs, idle: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """Each op, its status and what that rests on. `idle` says why nothing was compared for some."""
    ran, verdicts = by_op(runs.results()), by_op(runs.verdicts)
    rows = []
    for op in ops:
        results = ran.get(op, []) + verdicts.get(op, [])
        if any_failed(results):
            status, detail = "FAILED", ", ".join(dict.fromkeys(each.rule for one in results for each in one.failures))
        elif op in idle:
            status, detail = "not tested", idle[op]
        else:
            status, detail = "passed", _evidence(results)
        rows.append((op, with_age(status, ran.get(op, [])), detail))
    return rows


def _evidence(results: list[Result]) -> str:
    counts = total(results)
    calls = {what: sum(counts[outcome] for outcome in outcomes) for what, outcomes in _ON_AN_OPS_LINE.items()}
    if not any(count for what, count in calls.items() if what != "errors"):
        calls = {"only shapes": sum(counts[outcome] for outcome in WITHOUT_VALUES), **calls}
    (first, count), *others = [(what, count) for what, count in calls.items() if count]
    parts = [", ".join([f"{first} in {counted(count, 'call')}", *(f"{what} in {count}" for what, count in others)])]
    parts += sorted({result.limit for result in results if result.limit})
    if warnings := dict.fromkeys(problem.rule for result in results for problem in result.warnings):
        parts.append(f"warns of {', '.join(warnings)}")
    return "; ".join(parts)


def in_words(runs: Runs, asked: Sequence[Tier]) -> list[str]:
    """`asked` are the tiers that were to be run."""
    lines = []
    for run in runs.tiers:
        if compared := list(_compared(run)):
            lines += [_heading(run), *(f"  {line}" for line in compared)]
    if gaps := [*_gaps_of_ops(runs), *_gaps_on_the_device(runs), *_gaps_of_the_run(runs, asked)]:
        lines += ["Not compared:", *(f"  {line}" for line in gaps)]
    return lines


def _heading(run: TierRun) -> str:
    families = families_of(run.results)
    return f"Compared on {run.where} ({families}):" if families else f"Compared on {run.where}:"


def _compared(run: TierRun) -> Iterator[str]:
    for what, outcomes in _COMPARISONS[run.tier].items():
        if amount := calls_and_ops(run.results, outcomes):
            yield f"{what}: {amount}"


def _gaps_of_ops(runs: Runs) -> Iterator[str]:
    ops: defaultdict[str, set[str]] = defaultdict(set)
    for result in (*runs.results(), *runs.verdicts):
        for reason in filter(None, (result.limit, *result.caveats)):
            ops[_GAPS.get(reason, reason)].add(result.op)
    for result in runs.results([Tier.CPU, Tier.DEVICE]):
        if result.skipped:
            ops[f"an overload, since {result.skipped}"].add(result.op)
    for gap, names in sorted(ops.items(), key=lambda item: (-len(item[1]), item[0])):
        yield f"{gap}: {a_few(sorted(names))}"
    if amount := calls_and_ops(runs.results(), [Outcome.NOT_JUDGED]):
        yield f"calls that the tests could not make or read (see the `not-judged` warnings): {amount}"


def _gaps_on_the_device(runs: Runs) -> Iterator[str]:
    results = runs.results([Tier.DEVICE])
    if amount := calls_and_ops(results, [Outcome.VENDOR_CODE]):
        yield f"calls that go to torch_npu's own code, beyond their route: {amount}"
    tried = {(result.op, result.family) for result in results if not result.skipped}
    working = {(result.op, result.family) for result in results if result.has_any(*COMPARED_ANYTHING, Outcome.FAILED)}
    idle = Counter(family for _, family in tried - working)
    if places := [f"{counted(idle[family], 'op')} on {short_name(family)}" for family in FAMILIES if idle[family]]:
        yield f"values on a SoC where no call gets through the generated code: {', '.join(places)}"


def _gaps_of_the_run(runs: Runs, asked: Sequence[Tier]) -> Iterator[str]:
    if Tier.CPU not in asked:
        yield "the reference and the fake, which `--tier cpu` tests"
    if Tier.DEVICE not in asked:
        yield "the C++, which `--tier device` tests"
    elif runs.unavailable:
        yield "the C++, since the device tier cannot run here"
    if Tier.COMPILE not in asked:
        yield "torch.compile, which `--tier compile` tests"
    if any(result.has_any(Outcome.MATCHED_MODELS) for result in runs.results()):
        yield "the steps themselves, where values come from the kernels' models: that proves only the C++ around them"
    if any(run.place is Place.SIM for run in runs.tiers):
        yield "CANN's kernels, since the simulator computes them by models; `--device npu` runs them on an NPU"
