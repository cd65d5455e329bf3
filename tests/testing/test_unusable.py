"""What a spec offers and no call can use. test_strictness.py has the faults that this finds in whole specs."""

import subprocess
import sys

SPEC = """\
op: first_row
inputs: {x: {dtype: [float32], shape: [N, M]}}
outputs:
  y: {shape: [M], dtype: x.dtype}
  z: {like: y, written_if: N < 0}
op_api:
  steps: aclnnFirstRow(x, y, z)
"""
PROGRAM = """
from npu_ops.target.env import Env
from npu_ops.testing.cases.case import Case
from npu_ops.testing.cases.drawing import example_arguments
from npu_ops.testing.harness.common.form import FormUnderTest
from npu_ops.testing.harness.static import unusable

form = FormUnderTest("first_row")
calls = [tuple(example_arguments(form.contract, text)) for text in ("x=f32[2, 3]", "x=f32[2]")]
for problem in unusable.problems(form, [Case(Env(), args, valid=True) for args in calls], [Env()]):
    print(problem.message)
"""


def test_a_case_that_was_valid_only_where_it_was_drawn_is_passed_over(workspace):
    workspace.write("specs/first_row.yaml", SPEC)
    workspace.run("generate")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=workspace.root / "generated", capture_output=True, text=True
    )
    assert done.stdout == "first_row: no case has z present and written, so its values are untested\n", done.stderr
