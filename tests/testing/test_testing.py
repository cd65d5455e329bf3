"""Each deliberate fault is an op of its own in one project, so that a single run of `opspec test` meets them all."""

import json
import os
import re
import subprocess
import sys

import pytest

from opspec.driver import pipeline
from opspec.driver.testing import select
from opspec.project import Project
from opspec.target.socs import Soc
from opspec.testing.harness.results import Outcome, Tier
from opspec.testing.runner import device_runs
from opspec.testing.runner.job import Job, Place

FAULTS = {
    "wrong_sign": ("y = x * scale + shift", "y = x * scale - shift"),
    "wrong_shape": ("total: {shape: [...batch]", "total: {shape: [H]"),
    "wrong_gradient": ("x: grad_y * scale", "x: grad_y * shift"),
    "dropped_gradient": (", differentiable: false", ""),
    "input_left_out": ("  shift: grad_y.sum_to_size(shift.shape)\n", ""),
    "backward_raises": ("x: grad_y * scale", "x, _: ops.scale_shift(grad_y, x, x)"),
    "swapped": ("(x, scale, shift, bias, y, total)", "(x, scale=shift, shift=scale, bias=bias, y=y, total=total)"),
    "wrong_dtype": ("dtype: float32,", "dtype: x.dtype,"),
    "impossible": ("checks:", "where: [H < 0]\nchecks:"),
    # The search tries every size that a rule compares with, up to coverage.MAX_LIMIT.
    "dead_branch": ("steps: aclnn", "steps: |\n    if H == 123456:\n        warn('never')\n    aclnn"),
}
# A checked spec cannot give these, so they are made in its C++, as a faulty template would.
CPP_FAULTS = {
    "narrowed": ("shift, bias, y", "shift, narrow, y", "float narrow = bias;"),
    "crossed": ("x, scale, shift,", "x, shift, scale,", ""),
    "unlaunched": ("EXEC_NPU_CMD(", "if (x.dim() < 0) EXEC_NPU_CMD(", ""),
    "unchecked": ("x.dim() >= 2", "x.dim() >= 1", ""),
    "crashing": ("EXEC_NPU_CMD(", "EXEC_NPU_CMD(", "if (x.scalar_type() == at::kHalf) { std::abort(); }"),
}


def opspec(root, *args, **variables):
    command = [sys.executable, "-m", "opspec", *args]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, env=os.environ | variables)


def add_op(root, name, old="", new=""):
    text = (root / "specs/scale_shift.yaml").read_text()
    assert old in text
    (root / f"specs/{name}.yaml").write_text(text.replace("op: scale_shift", f"op: {name}").replace(old, new))


@pytest.fixture(scope="module")
def faulty(needs_device, make_project):
    root = make_project("own")
    for name, (old, new) in FAULTS.items():
        add_op(root, name, old, new)
    done = opspec(root, "test", "-v", "--format", "json")
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout), done.stderr


def device_rows(report, op):
    """The counts in the device tier's table, by SoC and column."""
    table = report.partition("Device tier on")[2].partition("\n\n")[0]
    _, header, *rows = (line.split() for line in table.splitlines())
    return {row[1]: dict(zip(header[2:], map(int, row[2:]), strict=False)) for row in rows if row[0] == op}


def found(faulty, op):
    return {finding["rule"]: finding for finding in faulty[0] if finding["message"].startswith(f"{op}:")}


@pytest.mark.parametrize(
    ("op", "rules"),
    [
        ("scale_shift", set()),
        ("wrong_sign", {"oracle", "values"}),
        ("wrong_shape", {"reference"}),
        ("wrong_gradient", {"gradient"}),
        ("dropped_gradient", {"dropped-gradient"}),
        ("input_left_out", {"no-input-gradient"}),
        ("backward_raises", {"no-case", "no-gradients"}),
        ("swapped", {"values"}),
        ("wrong_dtype", {"output-dtype"}),
        ("impossible", {"no-case", "never-runs"}),
        ("dead_branch", {"unreached"}),
    ],
)
def test_a_fault_in_a_spec_is_caught(faulty, op, rules):
    assert found(faulty, op).keys() == rules


def test_a_kernels_refusal_is_no_fault_in_a_domain_that_is_left_to_it(make_project):
    root = make_project("own")
    add_op(root, "imported", *FAULTS["wrong_dtype"])
    with (root / "specs/imported.yaml").open("a") as spec:
        spec.write("domain: kernels\n")
    done = opspec(root, "test", "imported", "--tier", "cpu")
    assert done.returncode == 0, done.stderr


def test_a_failure_shows_the_smallest_call(faulty):
    message = found(faulty, "wrong_sign")["oracle"]["message"]
    assert "[1, 1], scale=" in message and "strided" not in message and "grad(" not in message


def test_an_unreached_step_is_named(faulty):
    finding = found(faulty, "dead_branch")["unreached"]
    assert finding["severity"] == "warning" and "never" in finding["message"]


def test_the_report_counts_cases_for_each_family(faulty):
    rows = device_rows(faulty[1], "scale_shift")
    assert [soc for soc, row in rows.items() if row["values"]] == ["A2", "A3", "950"]
    assert len(rows) == 6 and all(row["errors"] for row in rows.values()) and rows["A2"]["gradients"]


def test_each_op_has_a_line_and_the_summary_says_what_was_left_out(faulty):
    table, summary = faulty[1].partition("\nOps\n")[2].split("\n\n")[:2]
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in table.splitlines()}
    assert lines.keys() == {*FAULTS, "scale_shift"}
    assert re.fullmatch(r"passed values in \d+ calls, gradients in \d+, errors in \d+", lines["scale_shift"])
    assert lines["wrong_sign"] == "FAILED oracle, values" and lines["dead_branch"].endswith("warns of unreached")
    assert "Compared on the simulator (910A, 310P, A2, 310B, A3, 950):" in summary
    assert "torch.compile, which `--tier compile` tests" in summary.partition("Not compared:")[2]


@pytest.fixture(scope="module")
def miscompiled(needs_device, make_project):
    root = make_project("own")
    for name in CPP_FAULTS:
        add_op(root, name)
    project = Project.open(root)
    selection = select(project, list(CPP_FAULTS), [Soc.Ascend910B1])
    for name, (old, new, statement) in CPP_FAULTS.items():
        path = project.generated / f"op_plugin/ops/opapi/{name.capitalize()}KernelNpuOpApi.cpp"
        text = path.read_text()
        assert old in text
        path.write_text(text.replace("    EXEC_NPU_CMD(", f"    {statement}\n    EXEC_NPU_CMD(").replace(old, new))
    job = Job(selection, (Tier.DEVICE,))
    return device_runs.run(job, lambda: pipeline.simulator_kernels(project), Place.SIM).results[Tier.DEVICE]


@pytest.mark.parametrize(
    ("op", "rule", "words"),
    [
        ("narrowed", "launch", "as bias; the contract says"),
        ("crossed", "launch", "(the memory of shift) as scale"),
        ("unlaunched", "route", "the device launches nothing"),
        ("unchecked", "error", "does not raise"),
        ("crashing", "crash", "SIGABRT"),
    ],
)
def test_a_fault_in_the_cpp_is_caught(miscompiled, op, rule, words):
    failures = [problem for result in miscompiled if result.op == op for problem in result.failures]
    assert any(problem.rule == rule and words in problem.message for problem in failures), failures


def test_the_run_goes_on_after_a_crash(miscompiled):
    assert sum(result.counts[Outcome.MATCHED_VALUES] for result in miscompiled if result.op == "crashing") > 0


def test_a_kernels_refusal_reaches_the_caller_with_the_task_queue_off(needs_device, make_project):
    done = opspec(make_project("own"), "test", "--tier", "device", "--soc", "310P", "-v", TASK_QUEUE_ENABLE="0")
    counts = device_rows(done.stdout, "scale_shift")["310P"]
    assert counts["values"] == 0 and counts["errors"] > 8
    assert done.returncode == 1 and done.stdout.count("error[") == done.stdout.count("error[nothing-compared]") == 1


def test_without_a_compiler_the_device_tier_is_skipped_unless_asked_for(make_project):
    root = make_project("own")
    done = opspec(root, "test", "--soc", "A2", CXX="no-such-compiler")
    assert done.returncode == 0, done.stderr
    assert "Device tier: skipped, because" in done.stdout and "help:" in done.stdout and "on the CPU:" in done.stdout
    done = opspec(root, "test", "--tier", "device", CXX="no-such-compiler")
    assert done.returncode == 1 and "error[unavailable]" in done.stdout


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["scale_shfit"], 1, "did you mean `scale_shift`?"),
        (["--soc", "911"], 2, "no SoC or family is named"),
        (["--soc", "A2", "--device", "npu"], 2, "cannot go with"),
    ],
)
def test_bad_arguments_get_a_cause(make_project, args, status, words):
    done = opspec(make_project("own"), "test", *args)
    assert done.returncode == status and words in done.stderr + done.stdout and "Traceback" not in done.stderr


def test_the_hardware_path_and_torch_compile_run_on_a_device_that_the_process_has(needs_device, make_project):
    test = [sys.executable, "-m", "opspec", "test", "--device", "npu", "--tier", "device", "--tier", "compile"]
    done = opspec(make_project("own"), "sim", "--", *test, "-v")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Device tier on the NPU" in done.stdout
    assert done.stdout.count("ok (forward, backward, a new size with no recompilation)") == 2


def test_the_generated_tests_run_under_plain_pytest(make_project):
    root = make_project("own")
    add_op(root, "wrong_sign", *FAULTS["wrong_sign"])
    pipeline.generate(Project.open(root))
    command = [sys.executable, "-m", "pytest", "-q", "generated/tests", "-k", "not compile"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert "1 failed, 1 passed, 2 skipped" in done.stdout and "the reference and the oracle differ" in done.stdout
