"""Outputs that have several right values, or none."""

import json

ANY_ORDER = """
op: NAME
inputs: {x: {shape: [6], dtype: [float32]}}
outputs: {y: {like: x}}
op_api: {steps: "aclnnShuffle(x, y)"}
reference: y = x.flip(0)
oracle: y = x * FACTOR
"""
CANONICAL = "canonical: y = y.sort().values\n"
UNWRITTEN = """
op: unwritten
inputs: {x: {shape: [6], dtype: [float32]}}
outputs:
  y: {like: x}
  z: {like: x, written_if: soc in Ascend950}
op_api: {steps: "aclnnPair(x, y, z)"}
reference: y, z = x * 2, x * 3
backward: {x: grad_y * 2 + grad_z * 3}
"""


def test_only_values_that_the_contract_specifies_are_compared(workspace):
    for name, factor, ending in [("any_order", "1", CANONICAL), ("wrong", "2", CANONICAL), ("ordered", "1", "")]:
        workspace.write(f"specs/{name}.yaml", ANY_ORDER.replace("NAME", name).replace("FACTOR", factor) + ending)
    workspace.write("specs/unwritten.yaml", UNWRITTEN)
    process = workspace.start("test", "--tier", "cpu", "--soc", "A2", "--format", "json", stderr=None)
    findings = json.loads(process.communicate(timeout=600)[0])
    errors = {(each["message"].partition(":")[0], each["rule"]) for each in findings if each["severity"] == "error"}
    assert errors == {("wrong", "oracle"), ("ordered", "oracle")}
