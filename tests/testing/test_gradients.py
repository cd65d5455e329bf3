"""Faulty backwards, each an op of its own in one project."""

import json

PRODUCT = """
op: {name}
inputs:
  x: {{dtype: [float32], shape: [_]}}
  w: {{like: x}}
{inputs}
outputs:
  y: {{like: x{output}}}
op_api: {{steps: "aclnnProduct(x, w, y)"}}
reference: {reference}
oracle: y = w * x
backward: {backward}
"""
OPS = {
    "constant": {"output": ", differentiable: false"},
    "masked": {"inputs": "  wanted: bool", "output": ", present_if: wanted"},
    "right": {"backward": '{x: "ops.masked(grad_y, w, needs_grad(x))", w: grad_y * x}'},
    "wrong_second": {"backward": '{x: "ops.constant(grad_y, w)", w: grad_y * x}'},
    "gives_none": {"backward": '{x: "ops.masked(grad_y, w, False)", w: grad_y * x}'},
    "undeclared_state": {
        "inputs": "  seen: {like: x, mutated: true}",
        "reference": "y, seen = x * w, seen + x",
        "backward": "{x: grad_y * w, w: grad_y * x}",
    },
}


def test_faults_of_a_backward_are_found(workspace):
    for name, fields in OPS.items():
        fields = {"inputs": "", "output": "", "reference": "y = x * w", "backward": "{}"} | fields
        workspace.write(f"specs/{name}.yaml", PRODUCT.format(name=name, **fields))
    workspace.write("specs/kernels.yaml", 'kernels: {aclnnProduct: {params: "x, w, out y?"}}')
    names = list(OPS)[2:]
    output = workspace.finish("test", *names, "--tier", "cpu", "--format", "json", status=1, stderr=None)
    errors = [finding for finding in json.loads(output) if finding["severity"] == "error"]
    assert {(finding["message"].partition(":")[0], finding["rule"]) for finding in errors} == {
        ("wrong_second", "second-derivative"),
        ("gives_none", "gradient"),
        ("undeclared_state", "dropped-gradient"),
    }
