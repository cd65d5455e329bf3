"""`opspec test`: runs the tiers, and says whether the ops have passed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Sequence

from opspec.diagnostics import Finding, counted
from opspec.errors import Unavailable
from opspec.testing.harness.results import Outcome, Result, Tier
from opspec.testing.runner import device_runs, summary, verdicts
from opspec.testing.runner.job import Job, Place, Selection, WriteKernels, start_worker
from opspec.testing.runner.memory import Memory, Recalled
from opspec.testing.runner.report import RunReport, a_few
from opspec.testing.runner.runs import Runs, TierRun, place_name
from opspec.testing.runner.tables import add_tables
from opspec.testing.runner.verdicts import COMPARED_ANYTHING, COMPARED_VALUES

_DEFAULT_TIERS = (Tier.CPU, Tier.DEVICE)
# Each child's opcheck would import them.
_PRELOADED_ON_THE_CPU = ("torch._dynamo", "torch._functorch.aot_autograd")


def test(
    selection: Selection,
    write_kernels: WriteKernels,
    asked: Sequence[Tier],
    *,
    place: Place,
    sanitize: bool,
    fresh: bool,
    verbose: bool,
) -> RunReport:
    """`asked` are the tiers that the user named. Such a tier fails if it cannot run; others are skipped."""
    tiers = asked or _DEFAULT_TIERS
    memory = Memory(selection, write_kernels, fresh=fresh)
    runs = _run(selection, write_kernels, memory, tiers, place=place, sanitize=sanitize)
    uncompiled = verdicts.uncompiled(runs.results([Tier.COMPILE]))
    runs.verdicts = verdicts.across_devices(runs.results([Tier.DEVICE])) + uncompiled
    idle = _idle_ops(selection.ops, runs)

    report = RunReport()
    if verbose:
        add_tables(report, runs)
    report.add_table("Ops", summary.op_rows(selection.ops, runs, idle))
    for results in (*(run.results for run in runs.tiers), runs.verdicts):
        report.add_problems(results)
    report.summary = summary.in_words(runs, tiers)

    remarks = [f"nothing was compiled for {counted(len(uncompiled), 'overload')}"] if uncompiled else []
    if error := runs.unavailable:
        what = "device tier" if Tier.DEVICE in tiers else f"compile tier on {place_name(place)}"
        if Tier.DEVICE in asked or sanitize or place is Place.NPU:
            report.findings.append(Finding("unavailable", f"the {what} cannot run: {error.reason}", help=error.fix))
        else:
            report.summary.append(f"{what[0].upper()}{what[1:]}: skipped, because {error.reason}")
            if error.fix:
                report.summary.append(f"  help: {error.fix}")
            remarks.append(f"the {what} was skipped")

    failed = {result.op for result in (*runs.results(), *runs.verdicts) if result.failures}
    if not report.failed and (selection.is_named or len(idle) == len(selection.ops)):
        failed |= idle.keys()
        for op, reason in idle.items():
            message = f"{op}: nothing was compared: {reason}"
            report.findings.append(Finding("nothing-compared", message, help="choose a SoC and a tier that can run it"))
    memory.keep(failed)
    report.summary += [
        *memory.remarks(),
        *([] if verbose else ["`-v` gives the counts for each overload and SoC."]),
        "",
    ]
    report.last_line = "; ".join([_conclusion(report, selection.ops, idle, runs), *remarks])
    return report


def _run(
    selection: Selection,
    write_kernels: WriteKernels,
    memory: Memory,
    tiers: Sequence[Tier],
    *,
    place: Place,
    sanitize: bool,
) -> Runs:
    """The CPU's worker runs while the device's is built and run."""
    runs = Runs()
    on_cpu = on_device = cpu_worker = None
    with contextlib.ExitStack() as stack:
        if cpu_tiers := tuple(tier for tier in (Tier.CPU, Tier.COMPILE) if tier in tiers):
            on_cpu = memory.recall(Job(selection, cpu_tiers), Place.CPU)
        if on_cpu and on_cpu.remaining:
            # An installed torch_npu would be loaded by torch, and that fails without CANN.
            variables = os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
            variables[selection.library_variable] = ""  # nor the project's own library, which may be out of date
            cpu_worker = stack.enter_context(start_worker(Place.CPU, variables, _PRELOADED_ON_THE_CPU))
            cpu_worker.send(on_cpu.remaining)
        if device_tiers := tuple(tier for tier in (Tier.DEVICE, Tier.COMPILE) if tier in tiers):
            try:
                on_device = memory.recall(Job(selection, device_tiers), place, sanitize=sanitize)
                if on_device.remaining:
                    on_device.answer = device_runs.run(on_device.remaining, write_kernels, place, sanitize=sanitize)
            except Unavailable as error:
                on_device, runs.unavailable = None, error
        if on_cpu and cpu_worker:
            on_cpu.answer = cpu_worker.wait()
    runs.tiers = _tier_runs(on_cpu, is_sanitized=False) + _tier_runs(on_device, is_sanitized=sanitize)
    runs.tiers.sort(key=lambda run: list(Tier).index(run.tier))
    return runs


def _tier_runs(recalled: Recalled | None, *, is_sanitized: bool) -> list[TierRun]:
    if recalled is None:
        return []
    results = recalled.whole_answer().results
    return [TierRun(tier, recalled.place, results[tier], is_sanitized) for tier in results]


def _idle_ops(ops: Sequence[str], runs: Runs) -> dict[str, str]:
    """The ops of which no tier compared anything, or whose C++ had no call to run, each with the reason."""
    results, on_device = runs.results(), runs.results([Tier.DEVICE])
    compared = _ops_with(results, COMPARED_ANYTHING)
    ran_on_device = _ops_with(on_device, COMPARED_ANYTHING)
    refusals = {result.op: result.refusal for result in on_device if result.refusal}
    reasons = {result.op: result.skipped for result in results if result.skipped} | refusals
    idle = [op for op in ops if op not in compared or (op in refusals and op not in ran_on_device)]
    return {op: reasons.get(op, "no case could be judged") for op in idle}


def _ops_with(results: Iterable[Result], outcomes: Sequence[Outcome]) -> set[str]:
    return {result.op for result in results if result.has_any(*outcomes)}


def _conclusion(report: RunReport, ops: Sequence[str], idle: Collection[str], runs: Runs) -> str:
    if report.failed:
        errors = sum(finding.is_error for finding in report.findings)
        return f"FAILED: {counted(errors, 'error')} in {counted(len(ops), 'op')}"
    passed = {op for op in ops if op not in idle}
    text = f"passed: {counted(len(passed), 'op')}"
    unreferenced = passed - _ops_with(runs.results(), COMPARED_VALUES)
    if on_models := unreferenced & _ops_with(runs.results(), [Outcome.MATCHED_MODELS]):
        text += f", {len(on_models)} of them against their kernels' own models alone"
    if shapes_only := unreferenced - on_models:
        text += f", {len(shapes_only)} of them with no values compared"
    if idle:
        text += f"; nothing was compared for {len(idle)} more: {a_few(list(idle))}"
    return text
