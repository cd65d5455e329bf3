"""Ops that leave their domain, and their reference, to their kernels. One run meets them all."""

import json
import subprocess
import sys

import pytest


def opspec(root, *words):
    return subprocess.run([sys.executable, "-m", "opspec", *words], cwd=root, capture_output=True, text=True)


@pytest.fixture(scope="module")
def root(make_project):
    return make_project("open")


@pytest.fixture(scope="module")
def run(root, needs_device):
    done = opspec(root, "test", "--soc", "A2", "--format", "json")
    findings = [each for each in json.loads(done.stdout) if each["severity"] != "notice"]
    lines = {line.split()[0]: line for line in done.stderr.splitlines() if {"passed", "FAILED"} & {*line.split()}}
    return findings, lines


def about(findings, op, severity):
    found = (each for each in findings if each["message"].startswith(f"{op}: ") and each["severity"] == severity)
    return {each["rule"]: each["message"] for each in found}


@pytest.mark.parametrize("op", ["npu_rms_norm", "shuffled", "counted"])
def test_values_are_compared_with_the_steps_on_the_models(run, op):
    findings, lines = run
    assert not about(findings, op, "error") and "no-values" not in about(findings, op, "warning")
    assert "passed" in lines[op] and "values on the kernels' models in" in lines[op]


@pytest.mark.parametrize(
    ("op", "rule", "words"),
    [
        ("miscopied", "values", "differ in y"),
        ("neg", "values", "differ in out"),
        ("npu_gemma_rms_norm", "reference", "torch_npu's op takes this call, but the model of aclnnGemmaRmsNorm"),
        ("npu_fast_gelu", "output", "the contract says"),
        ("npu_silu", "output", "the contract says"),
        ("widened", "launch", "the contract says aten.to(...), float64"),
    ],
)
def test_a_fault_still_fails(run, op, rule, words):
    assert words in about(run[0], op, "error")[rule]


def test_what_the_vendors_op_does_too_is_a_warning(run):
    assert not about(run[0], "gelu", "error") and "differ in out" in about(run[0], "gelu", "warning")["unlike-aten"]


def test_so_is_a_launch_that_departs_from_the_plan_as_the_vendors_does(run):
    assert not about(run[0], "abs", "error") and "gets float32" in about(run[0], "abs", "warning")["unlike-aten"]


def test_a_fault_past_such_a_launch_still_fails(run):
    assert "gets float32" in about(run[0], "all", "warning")["unlike-aten"]
    assert list(about(run[0], "all", "error")) == ["values"]


def test_other_outputs_from_the_aclop_adapter_alone_are_not_judged(run):
    findings, lines = run
    assert "aclop adapter gives other outputs" in about(findings, "fast_gelu", "warning")["not-judged"]
    assert not about(findings, "fast_gelu", "error") and "passed" in lines["fast_gelu"]


def test_an_op_whose_model_takes_no_call_says_why_no_values_were_compared(run):
    findings, lines = run
    assert "it takes eleven axes" in about(findings, "picky", "warning")["no-values"]
    assert not about(findings, "picky", "error") and "only shapes in" in lines["picky"]


@pytest.mark.parametrize(("op", "evidence"), [("_foreach_sqrt", "values in"), ("bmm", "only shapes in")])
def test_atens_meta_gives_the_outputs_of_calls_that_no_steps_take(run, op, evidence):
    findings, lines = run
    assert not about(findings, op, "error") and evidence in lines[op]


def test_the_contract_has_the_kernels_dtypes_and_a_call_in_the_ops_own_names(root, run):
    contract = (root / "generated/npu_ops/contracts/npu_rms_norm.py").read_text()
    assert '"self": ("float32", "float16", "bfloat16")' in contract and '"self=f32[' in contract
