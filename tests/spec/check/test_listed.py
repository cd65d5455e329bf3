"""Launches of kernels that only a table knows."""

import json
import sys

import pytest

from opspec.kernel_table.lookup import shipped_table
from opspec.kernel_table.slots import everyday_kernels

TABLE = (
    "aclnnScale | inputX, biasOptional?, float from, int8_t mode, out yOut | Ascend310P A2 Ascend950? "
    "| inputX yOut: float16 bfloat16, Ascend310P lack bfloat16 | prototype: header\n"
)
LAUNCH = "aclnnScale(x, None, by, 1, y)"
SPEC = f"""\
op: scale
inputs:
  x: {{shape: [n], dtype: [float16, bfloat16]}}
  by: float
outputs:
  y: {{like: x}}
op_api:
  steps: {LAUNCH}
reference: y = x * by
oracle: y = by * x
waive:
  unsupported-kernel: CANN's error will do.
"""


@pytest.fixture
def project(workspace):
    workspace.write("specs/cann.kernels", TABLE)
    workspace.write("specs/scale.yaml", SPEC)
    return workspace


def findings(project, status=0):
    found = json.loads(project.run("check", "--format", "json", status=status))
    return [(each["rule"], each["line"], each["message"]) for each in found]


def adapter(project):
    project.run("generate")
    return project.generated()["op_plugin/ops/opapi/ScaleKernelNpuOpApi.cpp"].decode()


def test_the_cpp_passes_the_tables_types_and_follows_a_changed_table(project):
    assert findings(project) == []
    assert "int8_t mode" in adapter(project)
    assert "float by_" in adapter(project)
    project.edit("specs/cann.kernels", "int8_t mode", "uint32_t mode")
    assert "uint32_t mode" in adapter(project)
    (project.root / "specs/cann.kernels").unlink()
    assert "uint32_t mode" not in adapter(project)


def test_slots_have_canns_names_in_snake_case(project):
    project.edit("specs/scale.yaml", LAUNCH, "aclnnScale(input_x=x, from_=by, mode=1, y=y)")
    assert findings(project) == []


def test_routes_and_contracts_show_the_socs_and_dtypes(project):
    assert project.run("show").splitlines()[1].split() == [
        "scale",
        "never",
        "aclnn",
        "aclnn",
        "never",
        "never",
        "aclnn?",
    ]
    page = " ".join(project.run("show", "scale").split())
    assert "aclnnScale (not known to run here)" in page
    call = ("show", "scale", "--call", "bfloat16[4], 2.0", "--soc")
    assert "does not take bfloat16 for input_x on Ascend310P" in project.run(*call, "310P", status=1)
    assert "does not take" not in project.run(*call, "A2")


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ("aclnnScale(x, by, y)", "`aclnnScale` takes 5 arguments, but is given 3"),
        ("aclnnScale(x, None, by, by, y)", "`aclnnScale` takes int8_t for `mode`, but this is float"),
        ("aclnnScale(None, x, by, 1, y)", "`aclnnScale` takes Tensor for `input_x`, but this is None"),
        ("aclnnScale(y, None, by, 1, x)", "`y` is passed as `input_x`, but `aclnnScale` has a slot named `y`"),
        ("aclnnScale(x, y.view([-1]), by, 1, x)", "`aclnnScale` reads `y` as its `bias`"),
    ],
)
def test_a_launch_that_does_not_fit_is_a_warning_and_keeps_the_socs(project, launch, message):
    project.edit("specs/scale.yaml", LAUNCH, launch)
    ((rule, line, said),) = findings(project)
    assert (rule, line) == ("kernel-mismatch", 8)
    assert said.startswith(message)
    assert "EXEC_NPU_CMD(aclnnScale" in adapter(project)
    assert project.run("show").splitlines()[1].split()[1] == "never"


def test_a_kernel_that_an_op_asks_after_is_refused_on_no_soc(project):
    steps = f"|\n    if has_kernel(aclnnScale):\n        {LAUNCH}\n    else:\n        aclnnMuls(x, by, y)"
    project.edit("specs/scale.yaml", LAUNCH, steps)
    assert "does not run" not in project.run("show", "scale", "--call", "float16[4], 2.0", "--soc", "A3")


def test_a_misfit_hides_no_error_and_is_none_itself(project):
    project.edit("specs/scale.yaml", LAUNCH, "aclnnScale(x, by, y)")
    project.edit("specs/scale.yaml", "y = x * by", "y = x * (")
    assert [line for _, line, _ in findings(project, status=1)] == [9]


def test_a_launch_of_an_everyday_kernel_must_fit(project):
    project.edit("specs/scale.yaml", LAUNCH, "aclnnMuls(x, y)")
    assert findings(project, status=1) == [("bad-launch", 8, "`aclnnMuls` takes 3 arguments, but is given 2")]
    project.edit("specs/scale.yaml", "aclnnMuls(x, y)", "aclnnCos(self=x, out=y)")
    assert "bad-launch" not in [rule for rule, *_ in findings(project)]


def test_the_everyday_kernels_are_in_the_table():
    for name, slots in everyday_kernels().items():
        assert len(slots) in (0, len(shipped_table().find(name).params)), name


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("x, bias?, float by, int8_t mode, out y", None),
        ("x, bias?, double by, int8_t mode, out y", "`by` is double here, but `from` is float in CANN"),
        ("x, out bias?, float by, int8_t mode, out y", "`bias` is written here, but CANN only reads `biasOptional`"),
        ("x, bias?, float by, int8_t mode, out y, out z?", "it has 6 parameters here, but 5 in CANN"),
    ],
)
def test_a_declaration_wins_and_is_compared(project, params, message):
    project.write("specs/kernels/own.yaml", f"kernels:\n  aclnnScale:\n    params: {params}\n    socs: [A3]\n")
    project.edit("specs/scale.yaml", "1, y)", "1, y=y)")
    assert findings(project) == ([("kernel-mismatch", 2, f"aclnnScale: {message}")] if message else [])
    assert project.run("show").splitlines()[1].split()[1:] == ["never", "never", "never", "never", "aclnn", "never"]


def test_a_bad_line_of_a_projects_table_is_an_error(project):
    project.write("specs/cann.kernels", f"# ours\n{TABLE}aclnnUnused | half x | unknown | unknown |\n")
    assert ("bad-table", 3, "aclnnUnused: `half x` is not a parameter") in findings(project, status=1)


def test_diff_reports_a_changed_table(project, new_workspace):
    before = new_workspace("before")
    before.write("specs/scale.yaml", SPEC)
    before.write("specs/cann.kernels", TABLE.replace("float16 bfloat16,", "float16,"))
    assert "the dtypes that `aclnnScale` takes changed" in project.run("diff", str(before.root))


def test_the_simulator_holds_torchs_own_ops_to_a_projects_table(project, needs_device):
    project.write("specs/more.kernels", "aclnnTan | self, out out | A2 | self: float16 | prototype: header\n")
    program = "import torch, torch_npu; x = torch.zeros(2).npu(); print(x.half().tan().cpu()); x.tan().cpu()"
    output = project.finish("sim", "--", sys.executable, "-c", program, status=1)
    assert "tensor([0., 0.], dtype=torch.float16)" in output
    assert "aclnnTan does not take float32 for self, only float16" in output
