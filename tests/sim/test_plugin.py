"""`pytest --npu-sim`, and `opspec sim` outside a project."""

import os
import subprocess
import sys

import pytest

CONFTEST = "import torch_npu\n"
TESTS = """
import torch

def test_values():
    assert torch.npu.get_device_name() == "Ascend310P3"
    assert (torch.ones(2).npu() + 1).tolist() == [2, 2]

def test_failure_with_no_wait():
    torch.ones(2).npu()[torch.tensor([5]).npu()]

def test_after_it():
    assert torch.ones(1).npu().item() == 1
"""


def run_pytest(folder, *args):
    command = [sys.executable, "-m", "pytest", "-p", "opspec.cli.pytest_plugin", "-p", "no:cacheprovider", *args]
    # The plugin is named here, so that the test does not depend on how opspec was installed.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=600)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n", "1"]], ids=["alone", "xdist"])
def test_tests_get_the_device_and_a_late_failure_fails_its_own_test(needs_device, tmp_path, workers):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_it.py").write_text(TESTS)
    status, output = run_pytest(tmp_path, "--npu-sim=310p", *workers)
    assert status == 1 and "1 failed, 2 passed" in output, output
    assert "FAILED test_it.py::test_failure_with_no_wait" in output and "npu: a simulated Ascend310P3" in output


def test_without_the_option_nothing_is_loaded(tmp_path):
    check = "import sys\ndef test(): assert not {'torch', 'click', 'opspec.sim'} & sys.modules.keys()\n"
    (tmp_path / "test_it.py").write_text(check)
    status, output = run_pytest(tmp_path)
    assert status == 0, output


def test_a_wrong_soc_is_a_usage_error(tmp_path):
    status, output = run_pytest(tmp_path, "--npu-sim=A9")
    assert status == 4 and "--npu-sim: no SoC or family is named 'A9'" in output and "Traceback" not in output


def test_in_a_project_its_ops_are_built_and_its_models_win(needs_device, workspace):
    workspace.write(
        "specs/flip_sign.yaml",
        "op: flip_sign\ninputs:\n  x: {shape: [N], dtype: float32}\noutputs:\n  y: {like: x}\n"
        "op_api:\n  steps: aclnnSign(x, y)\nreference: y = x * 100\n",
    )
    workspace.write(
        "specs/kernels.yaml",
        "kernels:\n  aclnnSign:\n    params: x, out y\n  aclnnErf:\n    params: x, out y\n    model: y = x + 7\n",
    )
    test = """
import torch, npu_ops

def test_whose_model_runs():
    x = torch.tensor([-2.0]).npu()
    assert torch.ops.npu_ops.flip_sign(x).item() == -1  # the shipped model, and not the reference
    assert x.erf().item() == 5
    assert x.trunc().item() == -2
"""
    workspace.write("test_it.py", test)
    status, output = run_pytest(workspace.root, "--npu-sim=A2", "test_it.py")
    assert status == 0, output


def test_another_tools_specs_are_left_alone(needs_device, workspace):
    workspace.write("specs/api.yaml", "openapi: 3.0.0\npaths:\n  op: replace\n")
    assert workspace.finish("sim", "--", "printenv", "OPSPEC_SIM_SOC") == "Ascend910B1\n"
    assert [path.name for path in workspace.root.iterdir()] == ["specs"]
