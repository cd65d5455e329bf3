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
# The case that the compile tier would otherwise pick for its out= form has a strided target.
SLOPE = """
op: leaky_relu
aten: true
inputs:
  self: {dtype: [float32, float16]}
  negative_slope: Scalar = 0.01
outputs:
  out: {like: self}
op_api:
  fallback: acl_op
  steps: aclnnLeakyRelu(self, negative_slope, out)
acl_op:
  steps: aclop.LeakyRelu(self, out=out, negative_slope=float(negative_slope))
reference: aten
out: out
"""


def test_an_empty_list_and_a_strided_target_are_no_failures(tmp_path):
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs/join.yaml").write_text(OP)
    (tmp_path / "specs/leaky_relu.yaml").write_text(SLOPE)
    command = [sys.executable, "-m", "opspec", "test", "-v", "--tier", "cpu", "--tier", "compile", "--soc", "A2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"CXX": "absent"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("ok (forward") == 4
