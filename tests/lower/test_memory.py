"""The alias analysis knows every built-in, and adds nothing to steps that it can prove safe."""

import pytest

from opspec.lang.builtin_table import BUILTINS

OP = """
op: twice
inputs:
  x: {shape: [N, H]}
let:
  wide: x.to(float32)
outputs:
  y: {like: x}
op_api:
  steps: |
    %s
"""
KERNELS = "kernels:\n  aclnnTwice: {params: 'x, out y'}\n"


def adapter(workspace, steps):
    workspace.write("specs/twice.yaml", OP % "\n    ".join(steps))
    workspace.write("specs/kernels.yaml", KERNELS)
    workspace.run("generate", "--only", "cpp")
    return workspace.generated()["op_plugin/ops/opapi/TwiceKernelNpuOpApi.cpp"].decode()


def test_the_table_has_every_builtin_that_gives_tensors():
    builtins = [builtin for signatures in BUILTINS.values() for builtin in signatures]
    assert [each for each in builtins if each.result.holds_tensors and each.sharing is None] == []


@pytest.mark.parametrize(
    "steps",
    [
        ["aclnnTwice(wide.contiguous(), y)"],
        ["aclnnTwice(wide.reshape([-1]), y.view([-1]))"],
        ["t = x.new_empty([N, H], float32)", "aclnnTwice(wide, t)", "y = (t * 2).to(x.dtype)"],
        ["t = wide.clone()", "t.zero_()", "aclnnTwice(t, y)"],
    ],
)
def test_safe_steps_cost_nothing(workspace, steps):
    code = adapter(workspace, steps)
    assert "opspec::memory" not in code
    assert "at::Tensor wide = opspec::cast(x, at::kFloat);" in code


def test_a_write_on_a_later_turn_of_a_loop_is_seen(workspace):
    loop = ["for i in range(3):", "    a.zero_()", "    a = b", "    b = wide"]
    code = adapter(workspace, ["a = x.clone()", "b = x.clone()", *loop, "aclnnTwice(a, y)"])
    assert "unshared(opspec::cast(x, at::kFloat), {x})" in code
