"""The small checkout beside this file has each construct that adapters are written with."""

import sys
from pathlib import Path

import pytest
import yaml


@pytest.fixture(scope="module")
def imported(new_project):
    project = new_project()
    project.add_checkout()
    report = project.import_checkout()
    assert (report.exit_code, report.findings, report.remarks) == (0, [], ["imported 10 of 10 entries"])
    return project


def read(project, name):
    return yaml.load(project.spec(name), yaml.BaseLoader)


def test_the_specs_compute_what_their_cpp_says(imported, needs_device):
    program = Path(__file__).with_name("compare_samples.py")
    done = imported.run_apart("sim", "--cann", "8.2.RC1", "--hide", "aclnnRoll", "--", sys.executable, program)
    assert done.returncode == 0 and "all agree" in done.stdout, done.stdout


def test_three_functions_fold_into_one_overload(imported):
    spec = read(imported, "npu_blend")
    assert "overloads" not in spec
    assert spec["outputs"] == {"out": {"shape": "broadcast(self.shape, other.shape)", "dtype": "self.dtype"}}
    assert spec["out"] == "out", "its C++ says nothing that the functional form does not"
    assert "self.copy_(" in spec["inplace"]["op_api"]["steps"]


def test_leading_checks_keep_their_words_and_their_codes(imported):
    from_a_macro = {"require": "is_floating(self.dtype)", "message": "self must be floating", "code": "TYPE"}
    assert read(imported, "npu_blend")["checks"] == [from_a_macro]
    rank, name = read(imported, "npu_fold")["checks"]
    assert rank == {"require": "self.ndim <= MOST_AXES", "message": "self has {self.ndim} axes"}
    assert (name["message"], name["code"]) == ("没有这种方式: {how}", "NOT_SUPPORT")
    assert read(imported, "npu_middle")["checks"] == [{"require": "length > 0", "message": "the margins leave nothing"}]
    assert 'f"there is no mode {mode}", code=VALUE' in imported.spec("functions/blend_into")


def test_a_helper_is_translated_once_unless_it_allocates(imported):
    specs = imported.specs()
    assert [name for name, text in specs.items() if "def " in text] == [
        "functions/blend_into.yaml",
        "functions/shape_without.yaml",
    ]
    assert all("shape: shape_without(self, dims)" in specs[name] for name in ("npu_fold.yaml", "npu_spread.yaml"))
    assert read(imported, "npu_stamp")["outputs"] == {"product": {"like": "self"}}


def test_names_and_comments_are_kept(imported):
    assert "wide" in read(imported, "npu_fold")["let"]
    assert "# 欠款是负数" in imported.spec("npu_fold")
    assert "# A negative one counts from the end." in imported.spec("functions/shape_without")
    assert "mode == SUBTRACT" in imported.spec("functions/blend_into")
    constants = read(imported, "functions/constants")["functions"].splitlines()
    assert constants == ["ADD = 0", "MOST_AXES = 4", "MULTIPLY = 4", "SUBTRACT = 1"]


def test_fallbacks_and_hand_overs_become_the_backends_fallback(imported):
    spec = read(imported, "tanh")
    assert spec["op_api"]["fallback"] == {"to": "acl_op", "also_when": "self.ndim > 6"}
    assert (spec["op_api"]["steps"], spec["acl_op"]) == ("aclnnTanh(self, result)", "hand_written")


@pytest.mark.parametrize(
    "gate", ["soc >= Ascend910B1", 'cann >= "8.3.RC1"', "has_kernel(aclnnRoll)", 'torch_version >= "2.7"']
)
def test_gates_are_left_for_the_device_to_decide(imported, gate):
    assert gate in read(imported, "npu_stamp")["op_api"]["steps"]


def test_an_early_return_says_when_the_result_is_written(imported):
    assert read(imported, "npu_affine")["outputs"]["result"]["written_if"] == "self.numel() != 0"


def test_a_float_variable_rounds(imported):
    assert "to_float32(value_or(shift, 0.1))" in imported.spec("npu_affine")


def test_a_second_import_changes_nothing_and_keeps_what_was_edited(imported, project):
    project.add_checkout()
    assert project.import_checkout("--op", "npu_fold").remarks == ["imported 1 of 1 entries"]
    assert sorted(project.specs()) == ["functions/constants.yaml", "functions/shape_without.yaml", "npu_fold.yaml"]
    assert project.import_checkout().exit_code == 0
    whole = project.specs()
    assert whole["npu_blend.yaml"] == imported.spec("npu_blend")
    assert project.import_checkout().exit_code == 0 and project.specs() == whole
    helper = project.write("specs/functions/shape_without.yaml", "# Mine.\n" + whole["functions/shape_without.yaml"])
    report = project.import_checkout()
    assert report.remarks[-1] == "imported 8 of 10 entries" and helper.read_text().startswith("# Mine.")
    assert "shape_without.yaml exists, and differs" in report.about("npu_spread")[0]["message"]
    assert project.import_checkout("--force").exit_code == 0 and project.specs() == whole
    assert project.run("check").exit_code == 0


def import_saved_as(project, encoding):
    root = project.add_checkout()
    for path in (*root.rglob("*.cpp"), *root.rglob("*.h")):
        path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    return project.import_checkout()


def test_sources_as_editors_save_them(imported, project):
    assert import_saved_as(project, "utf-8-sig").exit_code == 0
    assert project.specs() == imported.specs()


def test_text_that_another_encoding_loses_is_reported(imported, project):
    report = import_saved_as(project, "gbk")
    assert report.exit_code == 0 and project.specs().keys() == imported.specs().keys()
    assert any("is not UTF-8" in finding["message"] for finding in report.findings)
