"""CANN's version names. on_device.py compares the same names with the vendor's binary."""

import itertools
import subprocess
from pathlib import Path

import pytest

import opspec.runtime
from opspec.host import vendor
from opspec.target.cann import cann_order, find_cann, installed_cann
from opspec.target.env import Env

HERE = Path(__file__).parent
NO_VERSIONS = ["", "9", "9.1", "v9.1.0", "9.x.0", ".9.1.0", " 9.1.0", "٩.1.0"]
GATED = """
op: gated
inputs: {x: {dtype: [float32]}}
outputs: {y: {like: x}}
op_api:
  steps: |
    if cann >= "VERSION":
        aclnnNeg(x, y)
    else:
        aclnnAbs(x, y)
"""


@pytest.mark.parametrize(
    "names",
    [
        "7.0.0 8.2.RC1 8.2.0 8.3.T2 8.3.T14 8.3.RC1 8.3.RC1.alpha001 8.3.RC2 8.3.0.alpha001 8.3.0 8.5.0.alpha001 8.5.0",
        "8.5.1 9.1.RC1 9.0.0 9.1.0-alpha.1 9.1.0-beta 9.1.0-beta.1 9.1.0.beta2 9.1.0-beta.10 9.1.0-rc.1 9.1.0 10.0.0",
    ],
)
def test_releases_are_in_order(names):
    for older, newer in itertools.pairwise(names.split()):
        assert Env(cann=newer).cann_at_least(older)
        assert not Env(cann=older).cann_at_least(newer)


def test_python_and_the_extension_give_every_name_the_same_key(tmp_path, needs_device):
    def key(name):
        try:
            return " ".join(map(str, cann_order(name)))
        except ValueError:
            return "none"

    program = tmp_path / "print_cann_order"
    runtime = Path(opspec.runtime.__file__).parent
    command = [vendor.compiler(), "-std=c++20", f"-I{runtime}", HERE / "print_cann_order.cpp", "-o", program]
    subprocess.run(command, check=True)
    parts = ["", "0", "12", "RC1", "rc", "T3", "alpha", "Alpha2", "beta", "BETA", "beta7", "1234567890"]
    endings = [".".join(some) for count in (1, 2, 3) for some in itertools.product(parts, repeat=count)]
    names = [f"{line}.{ending}" for line in ("7.0", "8.3", "8.5", "8.6", "9.1") for ending in endings]
    names += (HERE / "cann_versions.txt").read_text().split() + NO_VERSIONS
    keys = subprocess.check_output([program, *names], text=True).splitlines()
    assert {name: key(name) for name in names} == dict(zip(names, keys, strict=True))


def test_a_typed_name_may_be_in_any_case_and_a_reported_one_is_kept():
    typed = ["8.3.rc1", "8.3.t5", "8.3.Rc1.ALPHA002", "9.1.0-BETA.1", " 9.0.0 "]
    assert list(map(find_cann, typed)) == ["8.3.RC1", "8.3.T5", "8.3.RC1.alpha002", "9.1.0-beta.1", "9.0.0"]
    assert installed_cann("9.2.0-weekly.3") == "9.2.0-weekly.3"
    for name in NO_VERSIONS:
        assert not Env(cann=installed_cann(name)).cann_at_least("8.1.RC1")


def test_a_gate_and_the_command_line_take_a_beta(workspace):
    workspace.write("specs/gated.yaml", GATED.replace("VERSION", "9.1.0-Beta.2"))
    workspace.run("generate")
    source = workspace.generated()["op_plugin/ops/opapi/GatedKernelNpuOpApi.cpp"].decode()
    assert 'is_gte_cann_9_1_0_beta_2 = IsGteCANNVersion("9.1.0-beta.2", "CANN")' in source
    for version, kernel in [("9.1.0-beta.1", "aclnnAbs"), ("9.1.0-BETA.2", "aclnnNeg"), ("9.1.0", "aclnnNeg")]:
        assert kernel in workspace.run("show", "gated", "--call", "f32[2]", "--cann", version)
    assert "not a CANN version" in workspace.run("show", "gated", "--call", "f32[2]", "--cann", "9.1.0-bta", status=2)


@pytest.mark.parametrize(
    ("version", "status", "words"),
    [
        ("9.1.0-gamma", 1, "not a CANN version"),
        ("8.0.RC3", 1, "before 8.1.RC1"),
        ("8.1.0", 0, "takes 8.1.0 for a CANN before"),
        ("9.1.RC1", 0, "cannot rank CANN 9.1.RC1"),
    ],
)
def test_a_gate_that_torch_npu_cannot_evaluate_is_reported(workspace, version, status, words):
    workspace.write("specs/gated.yaml", GATED.replace("VERSION", version))
    assert words in workspace.run("check", status=status)
