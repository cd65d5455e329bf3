"""An entry that has no translation gets a hand-written backend where its results are known, and only there."""

import pytest
import yaml

from tests.importer.cpp.test_reports import entry, in_namespace

START = 'TORCH_CHECK(n > 0, "n must be positive");\nauto sizes = op_infer::array_to_small_vector({n, 2});'
ALLOCATION = "at::Tensor out = npu_preparation::apply_tensor_without_format(sizes, x.options());"
HELPERS = "static void grow(const at::Tensor& t) { if (mystery()) { t.resize_({7}); return; } }\n"
# What each adapter does before its allocation, and after it.
KNOWN = {
    "unknown_argument": ("", "int64_t mode = mystery(); EXEC_NPU_CMD(aclnnFancy, x, mode, out);"),
    "unknown_branch": ("if (mystery()) { TORCH_CHECK(n < 9); }", "EXEC_NPU_CMD(aclnnNeg, x, out);"),
    "unknown_loop": ("int64_t i = 0; while (i < n) { i++; }", "EXEC_NPU_CMD(aclnnFancy, x, i, out);"),
}
UNKNOWN = {
    "size_assigned": ("sizes[0] = mystery();", ""),
    "size_passed": ("mystery(sizes);", ""),
    "size_in_a_branch": ("if (mystery()) { sizes.push_back(3); }", ""),
    "size_in_a_loop": ("while (sizes[0] < 9) { sizes[0] *= 2; }", ""),
    "result_passed": ("", "mystery(out);"),
    "result_replaced": ("", "if (mystery()) { out = x.t(); }"),
    "result_resized": ("", "grow(out);"),
    "other_result": ("", "if (mystery()) { return x.t(); }"),
}
IN_PLACE = "- func: npu_bump_(Tensor(a!) x) -> Tensor(a!)\n  op_api: all_version\n"
ATENS = """
- func: bmm(Tensor self, Tensor mat2) -> Tensor
  op_api: all_version
- func: "bmm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)"
  op_api: all_version
- func: mm(Tensor self, int not_atens) -> Tensor
  op_api: all_version
"""


@pytest.fixture(scope="module")
def imported(new_project):
    code = HELPERS + "at::Tensor& npu_bump_(at::Tensor& x) { return mystery(x); }\n"
    for name, (before, after) in (KNOWN | UNKNOWN).items():
        body = "\n".join([START, before, ALLOCATION, after, "return out;"])
        code += f"at::Tensor npu_{name}(const at::Tensor& x, int64_t n) {{\n{body}\n}}\n"
    project = new_project()
    return project, project.import_cpp("".join(map(entry, KNOWN | UNKNOWN)) + IN_PLACE, in_namespace(code))


@pytest.mark.parametrize("name", KNOWN)
def test_the_checks_and_the_allocation_give_the_spec(imported, name):
    spec = yaml.safe_load(imported[0].spec(f"npu_{name}"))
    assert spec["op_api"] == "hand_written" and [check["require"] for check in spec["checks"]] == ["n > 0"]
    shown = imported[0].run("show", f"npu_{name}", "--call", "x=f16[4], n=3").output
    assert "float16[3, 2]" in shown


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_result_that_untranslated_code_may_change_is_not_guessed(imported, name):
    assert f"npu_{name}.yaml" not in imported[0].specs()


def test_such_entries_are_reported_and_do_not_count_as_imported(imported):
    project, report = imported
    total = len(KNOWN) + len(UNKNOWN) + 1
    assert (report.exit_code, report.remarks[-1]) == (1, f"imported 0 of {total} entries")
    assert f"not imported, but in a spec with a hand-written backend: {len(KNOWN) + 1}" in report.remarks
    assert [finding["rule"] for finding in report.findings] == ["not-imported"] * total
    assert yaml.safe_load(project.spec("npu_bump"))["inplace"] == "default"
    assert project.run("check").exit_code == 0


def test_one_of_atens_ops_leaves_its_outputs_to_atens_meta(project):
    project.import_cpp(ATENS, in_namespace(""), section="official")
    spec = yaml.safe_load(project.spec("bmm"))
    assert (spec["outputs"], spec["op_api"], spec["out"]["overload"]) == ({"out": "Tensor"}, "hand_written", "out")
    assert list(project.specs()) == ["bmm.yaml"] and project.run("check").exit_code == 0
