"""`opspec test`: runs the tiers, and reports what each showed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace

from opspec.diagnostics import Finding, Severity, counted
from opspec.errors import Unavailable
from opspec.target.socs import FAMILIES
from opspec.testing.harness.results import Result, no_values
from opspec.testing.runner import device_runs
from opspec.testing.runner.job import Job, Place, Selection, WriteKernels, worker
from opspec.testing.runner.report import Report, by_form, table, total

ByTier = dict[str, list[Result]]

_VALUES = ("oracle", "values", "gradients", "compiled")  # the counts of cases that compared values
_PLACES = {"cpu": "the CPU", "sim": "the simulator", "npu": "the NPU"}


def test(
    selection: Selection, write_kernels: WriteKernels, asked: Sequence[str], *, place: Place, sanitize: bool
) -> Report:
    """`asked` are the tiers that the user named. Such a tier fails if it cannot run; others are skipped."""
    tiers = asked or ("cpu", "device")
    job = Job(
        selection,
        (),
    )
    cpu_job = replace(job, tiers=tuple(tier for tier in ("cpu", "compile") if tier in tiers))
    device_job = replace(job, tiers=tuple(tier for tier in ("device", "compile") if tier in tiers))
    on_cpu: ByTier = {}
    on_device: ByTier = {}
    unavailable = None

    with contextlib.ExitStack() as stack:
        cpu = None
        if cpu_job.tiers:
            # An installed torch_npu would be loaded by torch, and that fails without CANN.
            variables = os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
            variables.pop(job.selection.library_variable, None)
            cpu = stack.enter_context(worker("cpu", variables, ("torch._dynamo",)))
            cpu.send(cpu_job)
        try:
            if device_job.tiers:
                on_device = device_runs.run(device_job, write_kernels, place, sanitize)
        except Unavailable as error:
            unavailable = error
        if cpu:
            on_cpu = cpu.wait().results

    report = Report()
    if "cpu" in on_cpu:
        _report_cpu(report, on_cpu["cpu"])
    if "device" in on_device:
        _report_device(report, on_device["device"], _PLACES[place] + " under AddressSanitizer" * sanitize)
    for where, results in (("cpu", on_cpu), (place, on_device)):
        if "compile" in results:
            _report_compile(report, results["compile"], _PLACES[where])
    compiled = [*on_cpu.get("compile", ()), *on_device.get("compile", ())]
    skipped = _report_uncompiled(report, compiled)
    if unavailable:
        what = "device tier" if "device" in tiers else f"compile tier on {_PLACES[place]}"
        if "device" in asked or sanitize or place == "npu":
            message = f"the {what} cannot run: {unavailable.reason}"
            report.findings.append(Finding("unavailable", message, help=unavailable.fix))
        else:
            report.lines += [f"{what.capitalize()}: skipped, because {unavailable.reason}"]
            report.lines += [f"  help: {unavailable.fix}"] * bool(unavailable.fix) + [""]
            skipped += f"; the {what} was skipped"
    _conclude(report, job.selection.ops, selection.is_named, on_cpu, on_device)
    report.last_line += skipped
    return report


def _conclude(report: Report, ops: Sequence[str], named: bool, on_cpu: ByTier, on_device: ByTier) -> None:
    """An op has passed only if a tier compared something of it, and its C++ did so if it had any to run."""
    results = [result for tiers in (on_cpu, on_device) for tier in tiers.values() for result in tier]
    compared = {result.op for result in results if _compared(result)}
    with_values = {result.op for result in results if any(result.counts[kind] for kind in _VALUES)}
    refusals = {result.op: result.refusal for result in on_device.get("device", ()) if result.refusal}
    ran = {result.op for result in on_device.get("device", ()) if _compared(result)}
    idle = [op for op in ops if op not in compared or (op in refusals and op not in ran)]
    if idle and not report.failed and (named or len(idle) == len(ops)):
        skips = {result.op: result.skipped for result in results if result.skipped}
        for op in idle:
            message = f"{op}: nothing was compared: {refusals.get(op) or skips.get(op) or 'no case could be judged'}"
            report.findings.append(Finding("nothing-compared", message, help="choose a SoC and a tier that can run it"))
    if errors := sum(finding.is_error for finding in report.findings):
        report.last_line = f"FAILED: {counted(errors, 'error')} in {counted(len(ops), 'op')}"
        return
    report.last_line = f"passed: {counted(len(ops) - len(idle), 'op')}"
    if shapes_only := [op for op in ops if op not in idle and op not in with_values]:
        report.last_line += f", {len(shapes_only)} of them with no values compared"
    if idle:
        report.last_line += f"; nothing was compared for {len(idle)} more: {', '.join(idle)}"


def _compared(result: Result) -> bool:
    return any(result.counts[kind] for kind in (*_VALUES, "shapes"))


def _verdict(results: list[Result], note: str = "") -> str:
    if any(result.failures for result in results):
        return "FAILED"
    return f"skipped: {results[0].skipped}" if all(result.skipped for result in results) else f"ok{note}"


def _report_cpu(report: Report, results: list[Result]) -> None:
    columns = ("oracle", "shapes", "raised", "gradients", "opcheck")
    rows: list[Sequence[object]] = [("", "match the oracle", "shapes only", "raise", "gradients", "opcheck", "")]
    for result in results:
        verdict = _verdict([result], f" ({result.limit})" if result.limit else "")
        rows.append((result.form, *(result.counts[column] for column in columns), verdict))
    report.lines += ["CPU tier: cases", *table(rows), ""]
    report.add_problems(results)


def _report_device(report: Report, results: list[Result], where: str) -> None:
    families = [family for family in FAMILIES if any(result.family == family for result in results)]
    report.add_problems(results)
    rows: list[Sequence[object]] = [("", *(family.removeprefix("Ascend") for family in families), "gradients", "")]
    for form, group in by_form(results).items():
        counts = total(group)
        cells = [_cell([result for result in group if result.family == family]) for family in families]
        limit = next((result.limit for result in group if result.limit), "")
        verdict = _verdict(group, f" ({limit})" if limit else "")
        if verdict != "FAILED" and (uncompared := _uncompared(group)):
            verdict = "FAILED"
            problem = no_values(form, uncompared)
            report.findings.append(Finding(problem.rule, problem.message, help=problem.help))
        elif verdict.startswith("ok") and not any(map(_compared, group)):
            verdict = "nothing compared: no generated route works here"
        if verdict == "ok" and not counts["gradients"] and (counts["no backward"] or counts["backward refused"]):
            if len(families) == len(FAMILIES) and not counts["no backward"]:
                verdict = "FAILED"
                message = f"{form}: the backward raises for every case on every SoC"
                report.findings.append(Finding("no-gradients", message))
            else:
                message = f"{form}: on no tested SoC does the backward have a generated route that gives values"
                report.findings.append(Finding("no-gradients", message, severity=Severity.WARNING))
        rows.append((form, *cells, counts["gradients"], verdict))
    legend = "cases that compared values / raised as predicted / ran the vendor's code"
    extra = ["  (n): cases that checked only shapes and launches"] if total(results)["shapes"] else []
    report.lines += [f"Device tier on {where}: {legend}", *table(rows), *extra, ""]


def _cell(results: list[Result]) -> str:
    counts = total(results)
    shapes = f"({counts['shapes']})" if counts["shapes"] else ""
    return f"{counts['values']}{shapes}/{counts['raised']}/{counts['vendor']}"


def _uncompared(results: list[Result]) -> list[str]:
    compared: dict[str, bool] = {}
    for result in results:
        for subject, done in result.compared.items():
            key = f"{subject} on {result.family}"
            compared[key] = compared.get(key, False) or done
    return [key for key, done in compared.items() if not done]


def _varied(result: Result) -> str:
    if not result.counts["compiled"]:
        return ""
    varied = ", ".join(name for name, done in result.sizes.items() if done)
    others = ", ".join(name for name, done in result.sizes.items() if not done)
    return f"varied {varied or 'no size'}" + (f"; could not vary {others}" if others else "")


def _report_uncompiled(report: Report, results: list[Result]) -> str:
    """Names the overloads that were compiled nowhere, and gives words for the last line."""
    groups = {form: group for form, group in by_form(results).items() if all(result.skipped for result in group)}
    for form, group in groups.items():
        message = f"{form}: the compile tier compiled nothing, because {group[0].skipped}"
        report.findings.append(Finding("not-compiled", message, severity=Severity.WARNING))
    return f"; nothing was compiled for {counted(len(groups), 'overload')}" if groups else ""


def _report_compile(report: Report, results: list[Result], where: str) -> None:
    rows = []
    for result in results:
        parts = (("compiled", "forward"), ("gradients", "backward"), ("resized", "a new size with no recompilation"))
        done = ", ".join(text for key, text in parts if result.counts[key])
        rows.append((result.form, result.family, _verdict([result], f" ({done})"), _varied(result)))
    report.lines += [f"Compile tier on {where}", *table(rows), ""]
    report.add_problems(results)
