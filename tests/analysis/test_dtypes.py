from pathlib import Path

import pytest
import yaml

from opspec.analysis.dtypes import dtypes_by_soc
from opspec.analysis.routes import routings
from opspec.emit.python.loading import Contracts
from opspec.project import Project
from opspec.runtime.contracts.signature import tensors_among
from opspec.spec.check.project import check_files
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE
from opspec.testing.cases.drawing import draw_cases

ROOT = Path(__file__).parents[2]
TABLE = """\
aclnnListed | x, bias?, out y | Ascend310P A2 Ascend950? | \
x bias: float16 bfloat16, Ascend310P lack bfloat16 | socs: page
"""
LIBRARY = """\
functions: |
  def is_short(kind: dtype) -> bool:
      for size in [1, 2]:
          if size == 1:
              continue
          return kind == float16
      return False

  def launch(x: Tensor, y: Tensor) -> None:
      aclnnListed(x, None, y)
kernels:
  aclnnRuled:
    params: x, bias?, out y
    socs: [Ascend310P, A2]
    requires:
      - is_short(x.dtype) if soc in Ascend310P else x.dtype in [float16, float32]
      - bias is None or bias.dtype == x.dtype
"""
HALVES = "float16, bfloat16"


def shown(workspace, steps, **keys):
    """The rows of the table of dtypes."""
    spec = {"op": "f", "inputs": {"x": "Tensor", "bias": "Tensor?"}, "outputs": {"y": {"like": "x"}}}
    workspace.write("specs/f.yaml", yaml.safe_dump(spec | {"op_api": {"steps": steps}} | keys, sort_keys=False))
    workspace.write("specs/library.yaml", LIBRARY)
    workspace.write("specs/own.kernels", TABLE)
    table = workspace.run("show", "f").partition("Dtypes by SoC\n")[2].partition("\n\n")[0]
    return [" ".join(line.split()) for line in table.splitlines()[1:]]


def test_a_tables_dtypes_hold_where_the_kernel_is_known_to_run(workspace):
    assert shown(workspace, "aclnnListed(x, bias, y)") == [
        "x, bias Ascend310P float16",
        f"x, bias A2 {HALVES}",
        "x, bias Ascend950 not known",
    ]


@pytest.mark.parametrize(
    ("steps", "on_a2"),
    [
        ("flat = x.contiguous().view([-1])\naclnnListed(flat, None, y)", HALVES),
        ("if x.numel() == 0:\n  return empty\naclnnListed(x, None, y)", HALVES),
        ("launch(x, y)", HALVES),
        ("require(x.dtype != float16, 'no')\naclnnListed(x, None, y)", "bfloat16"),
        ("aclnnListed(x.to(float16), None, y)", "not known"),
        ("require(x.dtype != int8, 'no')\naclnnListed(x.to(float16), None, y)", "not known, but not int8"),
        ("if x.ndim > 1:\n  aclnnListed(x, None, y)\nelse:\n  aclnnRuled(x, None, y)", f"float32, {HALVES}"),
        ("if x.ndim > 1:\n  aclnnListed(x, None, y)\nelse:\n  aclnnOther(x, y)", f"{HALVES}; others not known"),
    ],
)
def test_the_steps_are_followed(workspace, steps, on_a2):
    rows = shown(workspace, steps)
    assert any(row.startswith("x") and "A2" in row and row.endswith((f"A2 {on_a2}", f"950 {on_a2}")) for row in rows), (
        rows
    )


def test_a_kernels_rules_narrow_the_inputs_that_they_tie_together(workspace):
    assert shown(workspace, "aclnnRuled(x, bias, y)") == ["x, bias Ascend310P float16", "x, bias A2 float32, float16"]


def test_the_catalogue_works_with_no_dtype_that_is_shown_as_refused():
    ops = check_files(Project.open(ROOT).spec_files()).ops
    compared = 0
    with Contracts(ops) as contracts:
        for name in ("add", "npu_add_layer_norm", "npu_add_layer_norm_backward", "npu_quant_matmul", "npu_rms_norm"):
            form = ops[name].overloads[0].forms[0]
            by_soc = dtypes_by_soc(ops[name], routings(ops[name]))[form.name]
            contract = contracts.contract(name, form.name)
            env = Env(REPRESENTATIVE["Ascend310P"])
            (found,) = (inputs for socs, inputs in by_soc.items() if env.soc in socs)
            assert "bfloat16" not in found[form.params[0].name].taken
            for case in draw_cases(contract, [env]):
                plan = contract.plan(env, *case.args)
                for param, argument in (
                    zip(form.params, case.args, strict=True) if plan.launches and not plan.error else ()
                ):
                    for tensor in tensors_among([argument]):
                        assert found[param.name].may_have(tensor.dtype), (name, param.name, tensor)
                        compared += 1
    assert compared > 100


def test_acl_op_steps_that_launch_no_aclop_kernel_are_followed_on_the_950(workspace):
    inputs = "inputs: {x: {dtype: [float16]}}\noutputs: {y: {like: x}}\n"
    workspace.write("specs/f.yaml", f"op: f\n{inputs}acl_op:\n  steps: y.copy_(x * 2)\n")
    assert "Ascend950" in workspace.run("show", "f").partition("Routes")[2]
    workspace.run("generate")
