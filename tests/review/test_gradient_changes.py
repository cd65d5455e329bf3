import json

import pytest

SPEC = """
op: pair
inputs:
  x: {dtype: [float32]}
  w: {like: x}
outputs:
  y: {like: x}
  z: {like: x}
op_api: {steps: "aclnnPair(x, w, y, z)"}
backward:
  x: grad_y * w + grad_z * 3
  w: ops.masked(grad_y + grad_z, needs_grad(w))
"""
MASKED = """
op: masked
inputs: {x: {dtype: [float32]}, wanted: bool}
outputs: {y: {like: x, present_if: wanted}}
op_api: {steps: "aclnnMasked(x, y)"}
"""
UNREAD = (" + grad_z * 3", "", " + grad_z,", ",")


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ((" + grad_z * 3", ""), "the gradient of `z` no longer reaches `x`"),
        (("grad_z * 3", "grad_z * 0"), "the gradient of `z` no longer reaches `x`"),
        (UNREAD, "the gradient of `z` no longer reaches `x`, `w`"),
        (
            (*UNREAD, "z: {like: x", "z: {differentiable: false, like: x"),
            "the gradient of `z` no longer reaches `x`, `w`",
        ),
        (("needs_grad(w)", "False"), "the gradient of `w` is no longer asked for"),
        (("  x: grad_y * w + grad_z * 3\n", ""), "there is no longer a gradient of `x`"),
    ],
)
def test_a_dropped_gradient_is_breaking(workspace, edits, message):
    for folder in ("old/specs", "specs"):
        workspace.write(f"{folder}/pair.yaml", SPEC)
        workspace.write(f"{folder}/masked.yaml", MASKED)
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        workspace.edit("specs/pair.yaml", old, new)
    changes = json.loads(workspace.run("diff", "./old", "--format", "json", status=1))
    assert [change["message"] for change in changes if change["class"] == "breaking"] == [message]
