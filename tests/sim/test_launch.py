import json
import os
import subprocess
import sys

import pytest

from opspec.build.extension import sanitizer_environment
from opspec.errors import UserError
from opspec.sim.launch import environment
from opspec.target.env import Env
from opspec.target.socs import Soc


def python(code, variables):
    return subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True, timeout=120)


def test_a_script_gets_the_device_and_a_json_trace_and_exits_with_launches_pending(simulate, tmp_path):
    trace = tmp_path / "a trace.jsonl"
    trace.write_text("stale\n")
    variables = simulate(Env(Soc.Ascend310B1, cann="8.1.RC1"), trace="json", trace_file=trace, values=False)
    code = (
        "import torch, torch_npu; x = torch.ones(2).npu();"
        "print((-x).tolist(), torch_npu.utils.get_cann_version()); y = x.exp() * float('inf')"
    )
    done = python(code, variables)
    assert (done.returncode, done.stdout) == (0, "[-1.0, -1.0] 8.1.RC1\n"), done.stderr
    launches = [json.loads(line) for line in trace.read_text().splitlines()]
    assert [launch["kernel"] for launch in launches] == ["aclnnNeg", "aclnnExp", "aclnnMuls"]
    assert launches[0]["args"]["x"]["shape"] == [2]
    assert launches[2]["args"]["factor"] == {"value": "inf", "dtype": "float64"}


def test_a_failure_that_nothing_waited_for_fails_the_program(simulate):
    done = python("import torch; y = torch.ones(2).npu().sin()", simulate(trace="text"))
    assert done.returncode == 1
    assert "aclnnSin(x=float32[2] ND @" in done.stderr
    assert "error: the model of aclnnSin failed with ZeroDivisionError" in done.stderr


def test_address_sanitizer_sees_a_dangling_array(simulate):
    code = """
import ctypes, torch
from programs import aclnn_caller
print((-torch.ones(2).npu()).tolist(), flush=True)
process = ctypes.CDLL(None)
process.malloc.restype = ctypes.c_void_p
values = ctypes.c_void_p(process.malloc(16))
process.free(values)
aclnn_caller.create("IntArray", values, ctypes.c_uint64(2))
"""
    done = python(code, simulate() | sanitizer_environment())
    assert done.stdout == "[-1.0, -1.0]\n", done.stderr
    assert "heap-use-after-free" in done.stderr
    assert "aclCreateIntArray" in done.stderr


def test_other_programs_and_the_users_own_start_up_are_left_alone(simulate, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = "import sys; print([name for name in ('torch', 'opspec.sim') if name in sys.modules])"
    assert python(code, simulate()).stdout == "mine\n[]\n"
    assert simulate().get("LD_PRELOAD") == os.environ.get("LD_PRELOAD")


def test_the_parent_does_not_import_torch():
    assert python("import sys, opspec.sim.launch; print('torch' in sys.modules)", os.environ).stdout == "False\n"


def test_bad_settings_are_user_errors(simulate, tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*absent\.py"):
        environment(Env(), kernels=tmp_path / "absent.py")
    with pytest.raises(UserError, match="'nine' is not a CANN version"):
        simulate(Env(cann="nine"))
    with pytest.raises(UserError, match="cannot write the trace"):
        simulate(trace="text", trace_file=tmp_path)
