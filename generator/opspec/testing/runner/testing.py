"""`opspec test`: runs the tiers, and says whether the ops have passed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from opspec.diagnostics import Finding, Severity, counted
from opspec.errors import Unavailable
from opspec.testing.harness.results import Outcome, Result, Tier
from opspec.testing.runner import device_runs
from opspec.testing.runner.job import Job, Place, ResultsByTier, Selection, WriteKernels, start_worker
from opspec.testing.runner.report import RunReport, all_skipped, by_form
from opspec.testing.runner.tables import (
    COMPARED_ANYTHING,
    COMPARED_VALUES,
    add_compile_table,
    add_cpu_table,
    add_device_table,
)

_DEFAULT_TIERS = (Tier.CPU, Tier.DEVICE)
_PRELOADED_ON_THE_CPU = ("torch._dynamo", "torch._functorch.aot_autograd")  # Each child's opcheck would import them.
_PLACE_NAMES = {Place.CPU: "the CPU", Place.SIM: "the simulator", Place.NPU: "the NPU"}


@dataclass
class _Runs:
    on_cpu: ResultsByTier = field(default_factory=dict)
    on_device: ResultsByTier = field(default_factory=dict)
    unavailable: Unavailable | None = None  # why nothing ran on the device

    def results(self, tiers: Collection[Tier] = tuple(Tier)) -> list[Result]:
        found = []
        for tier, results in (*self.on_cpu.items(), *self.on_device.items()):
            if tier in tiers:
                found += results
        return found


def test(
    selection: Selection, write_kernels: WriteKernels, asked: Sequence[Tier], *, place: Place, sanitize: bool
) -> RunReport:
    """`asked` are the tiers that the user named. Such a tier fails if it cannot run; others are skipped."""
    tiers = asked or _DEFAULT_TIERS
    runs = _run(selection, write_kernels, tiers, place=place, sanitize=sanitize)
    report = RunReport()
    _add_tables(report, runs, place, sanitize=sanitize)

    remarks = []
    if uncompiled := _uncompiled(runs.results([Tier.COMPILE])):
        report.findings += uncompiled
        remarks.append(f"nothing was compiled for {counted(len(uncompiled), 'overload')}")
    if error := runs.unavailable:
        what = "device tier" if Tier.DEVICE in tiers else f"compile tier on {_PLACE_NAMES[place]}"
        if Tier.DEVICE in asked or sanitize or place is Place.NPU:
            report.findings.append(Finding("unavailable", f"the {what} cannot run: {error.reason}", help=error.fix))
        else:
            report.lines.append(f"{what.capitalize()}: skipped, because {error.reason}")
            if error.fix:
                report.lines.append(f"  help: {error.fix}")
            report.lines.append("")
            remarks.append(f"the {what} was skipped")

    idle = _idle_ops(selection.ops, runs)
    if not report.failed and (selection.is_named or len(idle) == len(selection.ops)):
        for op, reason in idle.items():
            message = f"{op}: nothing was compared: {reason}"
            report.findings.append(Finding("nothing-compared", message, help="choose a SoC and a tier that can run it"))
    report.last_line = "; ".join([_conclusion(report, selection.ops, idle, runs), *remarks])
    return report


def _run(
    selection: Selection, write_kernels: WriteKernels, tiers: Sequence[Tier], *, place: Place, sanitize: bool
) -> _Runs:
    """The CPU's worker runs while the device's is built and run."""
    cpu_job = Job(selection, tuple(tier for tier in (Tier.CPU, Tier.COMPILE) if tier in tiers))
    device_job = Job(selection, tuple(tier for tier in (Tier.DEVICE, Tier.COMPILE) if tier in tiers))
    runs = _Runs()
    with contextlib.ExitStack() as stack:
        cpu_worker = None
        if cpu_job.tiers:
            # An installed torch_npu would be loaded by torch, and that fails without CANN.
            variables = os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
            variables.pop(selection.library_variable, None)
            cpu_worker = stack.enter_context(start_worker(Place.CPU, variables, _PRELOADED_ON_THE_CPU))
            cpu_worker.send(cpu_job)
        if device_job.tiers:
            try:
                runs.on_device = device_runs.run(device_job, write_kernels, place, sanitize=sanitize)
            except Unavailable as error:
                runs.unavailable = error
        if cpu_worker is not None:
            runs.on_cpu = cpu_worker.wait().results
    return runs


def _add_tables(report: RunReport, runs: _Runs, place: Place, *, sanitize: bool) -> None:
    if Tier.CPU in runs.on_cpu:
        add_cpu_table(report, runs.on_cpu[Tier.CPU])
    if Tier.DEVICE in runs.on_device:
        where = _PLACE_NAMES[place]
        if sanitize:
            where += " under AddressSanitizer"
        add_device_table(report, runs.on_device[Tier.DEVICE], where)
    if Tier.COMPILE in runs.on_cpu:
        add_compile_table(report, runs.on_cpu[Tier.COMPILE], _PLACE_NAMES[Place.CPU])
    if Tier.COMPILE in runs.on_device:
        add_compile_table(report, runs.on_device[Tier.COMPILE], _PLACE_NAMES[place])


def _uncompiled(results: list[Result]) -> list[Finding]:
    """A warning for each form that was compiled nowhere."""
    warnings = []
    for form, group in by_form(results).items():
        if all_skipped(group):
            message = f"{form}: the compile tier compiled nothing, because {group[0].skipped}"
            warnings.append(Finding("not-compiled", message, severity=Severity.WARNING))
    return warnings


def _idle_ops(ops: Sequence[str], runs: _Runs) -> dict[str, str]:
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


def _conclusion(report: RunReport, ops: Sequence[str], idle: Collection[str], runs: _Runs) -> str:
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
        text += f"; nothing was compared for {len(idle)} more: {', '.join(idle)}"
    return text
