"""Calls that PyTorch itself cannot take must not be blamed on a spec."""

import os
import subprocess
import sys

OP = """
op: join
inputs:
  parts: {type: "Tensor[]", shape: [4], dtype: [float32, float16]}
checks:
  - require: len(parts) > 0
outputs:
  y: {shape: "[len(parts), parts[0].shape[0]]", dtype: "parts[0].dtype"}
op_api:
  steps: aclnnJoin(parts, y)
reference: y = torch.stack(parts)
out: out
examples:
  - parts=[]
  - parts=[f32[4], f32[4], f32[4], f32[4], f32[4]], y=strided(f32[5, 4])
"""


def test_an_empty_list_and_a_strided_target_are_no_failures(tmp_path):
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs/join.yaml").write_text(OP)
    command = [sys.executable, "-m", "opspec", "test", "--tier", "cpu", "--tier", "compile", "--soc", "A2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"CXX": "absent"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("ok (forward") == 2
