"""A reference gets a caller's own tensor only where its code cannot change it."""

import pytest

from opspec.emit.python.only_read import only_read
from opspec.spec.model.kernel import Code

SPEC = """
op: blend
inputs: {x: Tensor, other: Tensor}
outputs: {y: {like: x}}
reference: |
  other.view(-1).zero_()
  y = x * 2 + other
op_api: {steps: "aclnnMuls(x, 2, y)"}
"""

CALL = """
import torch, npu_ops
x = torch.ones(3)
with torch.profiler.profile() as profile:
    y = torch.ops.npu_ops.blend(x, x)
assert (x.tolist(), y.tolist()) == ([1, 1, 1], [2, 2, 2])
assert [event.name for event in profile.events()].count("aten::clone") == 1
"""


def is_only_read(text, reads=()):
    return only_read(Code(text, frozenset(reads), frozenset(), span=None), ["x"]) == ["x"]


@pytest.mark.parametrize(
    "text",
    ["y = x + 1", "y = -x @ x", "y = x.square().mean(-1)", "y = torch.softmax(x, x.ndim - 1)", "y = x > 0", "y = 1"],
)
def test_an_operand_of_arithmetic_needs_no_copy(text):
    assert is_only_read(text)


@pytest.mark.parametrize(
    "text",
    [
        "x += 1",
        "x[0] = 1",
        "x.abs_()",
        "y = x",
        "y = +x",
        "y = x.float()",
        "y = x.T + 1",
        "y = x + 1\nF.relu(x, inplace=True)",
        "y = torch.exp(z, out=x)",
        "y = torch.native_batch_norm(z, None, None, x, z, True, 0.1, 0.1)",
        "y = [row.zero_() for row in x]",
    ],
)
def test_any_other_use_does(text):
    assert not is_only_read(text)


def test_code_that_can_reach_any_name_gets_copies():
    assert not is_only_read("locals()['x'].zero_()", reads=["locals"])


def test_only_the_tensor_that_may_be_written_is_copied(workspace):
    workspace.write("specs/blend.yaml", SPEC)
    workspace.run("generate")
    workspace.python(CALL)
