"""A name that passes `check` works in the generated code."""

import pytest

SPEC = """\
op: {op}
inputs:
  x: {{dtype: [float32]}}
  n: int = 2
let:
  count: {function}(n)
checks:
  - require: count > 0
outputs:
  y: {{like: x}}
op_api:
  steps: aclnnScaled(x, count, y)
backward:
  x: grad_y * {function}(n)
reference: y = x * round(float(abs(n)))
"""
CALL_EACH = """
import torch, npu_ops
from npu_ops.contracts._tensor import Tensor
for name, op in npu_ops.OPS.items():
    x = torch.ones(1, requires_grad=True)
    y = op.overload(x)
    y.backward()
    plan = op.contract.plan(npu_ops.Env(), Tensor((1,), "float32"), 2)
    print(name, y.item(), x.grad.item(), getattr(npu_ops.reference, name)(x).item(), len(plan.launches))
"""


def add_op(workspace, op, function="same"):
    workspace.write(f"specs/op {op}.yaml", SPEC.format(op=op, function=function))
    add_function(workspace, function)


def add_function(workspace, name):
    workspace.write(f"specs/function {name}.yaml", f"functions: |\n  def {name}(n: int) -> int:\n      return n\n")


def test_ops_and_functions_may_have_names_that_python_or_the_modules_use(workspace):
    ops = dict.fromkeys(["dict", "str", "round", "importlib", "_add", "_known", "_name", "same"], "same")
    functions = ["dict", "round", "locals", "Backward", "_draw", "_outputs", "_op_api", "aten_reference"]
    ops |= {f"uses_{index}": function for index, function in enumerate(functions)}
    ops["list"] = "list_reference"
    for op, function in ops.items():
        add_op(workspace, op, function)
    workspace.run("generate")
    assert workspace.python(CALL_EACH).splitlines() == [f"{op} 2.0 2.0 2.0 1" for op in sorted(ops)]


@pytest.mark.parametrize("op", ["_tensor", "_dir", "name", "functions", "alloca", "Py_None", "ConvertTypes"])
def test_a_name_that_cannot_work_is_refused_by_check_and_by_new(workspace, op):
    assert "cannot be an op's name" in workspace.run("new", op, status=1)
    add_op(workspace, op)
    assert "error[bad-name]" in workspace.run("check", status=1)


def test_ops_that_differ_only_in_case_get_a_warning(workspace):
    add_op(workspace, "gelu")
    workspace.run("generate")
    assert "already exists" in workspace.run("new", "Gelu", status=1)
    workspace.write("specs/other.yaml", SPEC.format(op="Gelu", function="same"))
    assert "differ only in letter case" in workspace.run("check", "--strict", status=1)


@pytest.mark.parametrize("name", ["Same", "Halved"])
def test_functions_that_differ_only_in_case_get_a_warning(workspace, name):
    add_op(workspace, "f")
    add_function(workspace, name)
    assert f"specs/function {name}.yaml:2:3: warning[case-clash]" in workspace.run("check")


def test_an_op_cannot_have_the_name_of_anothers_hidden_op(workspace):
    add_op(workspace, "_fill_kernel")
    spec = "op: fill\ninputs: {x: {mutated: true}}\noutputs: {y: {alias: x}}\nop_api: {steps: aclnnFill(x)}\n"
    workspace.write("specs/fill.yaml", spec)
    assert "`_fill_kernel` is defined twice" in workspace.run("check", status=1)


def test_an_overload_named_inplace_keeps_its_own_rules(workspace):
    workspace.write(
        "specs/f.yaml",
        """\
op: f
outputs: {y: {like: x}}
overloads:
  default:
    inputs: {x: Tensor}
    op_api: {steps: "aclnnF(x, y)"}
    inplace: {overload: default, op_api: {steps: aclnnInplaceF(x)}}
  inplace:
    inputs: {x: Tensor, n: int}
    op_api: {steps: "aclnnG(x, n, y)"}
""",
    )
    assert "aclnnInplaceF" in workspace.run("show", "f_", "--call", "x=f32[2]")
    assert "aclnnG" in workspace.run("show", "f.inplace", "--call", "x=f32[2], n=1")


@pytest.mark.parametrize(
    ("output", "steps"),
    [
        ("same", "aclnnScaled(x, count, same)"),
        ("y", "first = same(n)\n    same = first + count\n    aclnnScaled(x, same, y)"),
        ("y", "first = same(n)\n    for same in range(first):\n        first += same\n    aclnnScaled(x, count, y)"),
    ],
)
def test_a_local_name_does_not_hide_a_function(workspace, output, steps):
    add_function(workspace, "same")
    spec = "op: f\ninputs: {x: Tensor, n: int}\nlet: {count: same(n)}\n"
    spec += f"outputs: {{{output}: {{like: x}}}}\nop_api:\n  steps: |\n    {steps}\n"
    workspace.write("specs/f.yaml", spec)
    assert "aclnnScaled" in workspace.run("show", "f", "--call", "x=f32[2], n=1")
