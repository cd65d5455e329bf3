import json
import subprocess
import sys
import textwrap

import pytest


def entry(func="npu_f(Tensor x) -> Tensor", size="x", more="op_api: all_version", exec="aclnnF"):
    recipe = f"  gen_opapi:\n    out:\n      size: '{size}'\n      dtype: x\n    exec: {exec}\n"
    return f"- func: {func}\n  {more}\n{recipe}"


FAMILY = """
- func: sinh(Tensor self) -> Tensor
  acl_op: all_version
  op_api: [v2.6, newest]
  gen_opapi:
    structured_inherit: sinh.out
- func: sinh.out(Tensor self, *, Tensor(a!) result) -> Tensor(a!)
  acl_op: all_version
  op_api: [v2.6, newest]
  gen_opapi:
    result: {size: self, dtype: self}
    exec: aclnnSinh
- func: sinh_(Tensor(a!) self) -> Tensor(a!)
  op_api: v2.6, v2.7
  gen_opapi:
    exec: aclnnInplaceSinh
- func: by_hand(Tensor self) -> Tensor
  op_api: all_version
"""


def test_variants_become_one_spec(project):
    result = project.import_entries(FAMILY, section="official")
    assert (result.exit_code, result.output.splitlines()[-1]) == (0, "imported 3 of 3 entries")
    assert project.spec("sinh") == textwrap.dedent("""\
        op: sinh
        aten: true
        versions: [2.6, newest]
        inputs:
          self: Tensor
        outputs:
          result: {like: self}
        op_api:
          fallback: acl_op
          steps: aclnnSinh(self, result)
        acl_op: hand_written
        domain: kernels
        reference: aten
        out:
          overload: out
          differences:
            - what: [only ours raises]
              route: acl_op
              reason: The vendor falls back before it checks the call.
        inplace:
          overload: default
          op_api:
            steps: aclnnInplaceSinh(self)
          acl_op: none
          versions: [2.6, 2.7]
        """)
    assert project.run("check").exit_code == 0


def test_an_entry_that_fails_is_listed_by_line_and_the_rest_are_imported(project):
    entries = [
        entry("npu_unknown(Tensor x) -> Tensor", size="my_size(x)"),
        entry("npu_good(Tensor x) -> Tensor"),
        entry("npu_good.clash(Tensor x, Tensor out) -> Tensor", exec="aclnnG"),
        entry("npu_number(Tensor x) -> int"),
        entry("npu_gap(Tensor x) -> Tensor", more="op_api: v2.1, v2.7"),
        entry("npu_typo(Tensor x) -> Tensor", exec="aclnnH, x, uot"),
    ]
    result = project.import_entries("".join(entries), "--format", "json")
    listed = {finding["line"]: finding["message"] for finding in json.loads(result.stdout)}
    reasons = {3: "`my_size` is not known", 17: "an argument's name", 24: "used as int", 31: "gap", 38: "`uot`"}
    assert listed.keys() == reasons.keys()
    assert all(reasons[line] in message for line, message in listed.items()), listed
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (1, "imported 1 of 6 entries")
    assert [path.name for path in (project.root / "specs").iterdir()] == ["npu_good.yaml"]
    assert project.run("check").exit_code == 0


def test_an_edited_spec_is_replaced_only_by_force_and_where_it_is(project):
    project.import_entries(entry())
    assert project.import_entries(entry()).exit_code == 0
    original = project.spec("npu_f")
    (project.root / "specs/npu_f.yaml").unlink()
    moved = project.write("specs/mine/npu_f.yml", original + "doc: Mine.\n")
    result = project.import_entries(entry())
    assert (result.exit_code, result.output.splitlines()[-1]) == (1, "imported 0 of 1 entries")
    assert "--force" in result.output and "Mine" in moved.read_text()
    assert project.import_entries(entry(), "--force").exit_code == 0
    assert moved.read_text() == original and not (project.root / "specs/npu_f.yaml").exists()


def test_of_two_entries_with_one_name_the_newer_is_kept(project):
    old = entry("npu_f(Tensor x, int n) -> Tensor", more="op_api: v2.1")
    result = project.import_entries(entry(more="op_api: [v2.2, newest]") + old)
    assert "table.yaml:10:" in result.output and "imported 1 of 2 entries" in result.output
    assert "n: int" not in project.spec("npu_f")


def test_new_parameters_keep_their_c_types_and_their_text(project):
    result = project.import_entries("""
        - func: 'npu_f(Tensor x, float p, str tag="a: #b, c") -> Tensor'
          op_api: all_version
          gen_opapi:
            out: {size: x, dtype: x}
            new_params: {narrow: static_cast<float>(p), small: '1', wide: 1L, label: '"k: #v"', chars: tag.data()}
            exec: aclnnF, x, narrow, small, wide, label, chars, out
        """)
    assert result.exit_code == 0, result.output
    assert 'aclnnF(x, c_float(p), c_int32(1), 1, "k: #v", tag, out)' in project.spec("npu_f")
    assert project.run("generate").exit_code == 0
    source = (project.root / "generated/op_plugin/ops/opapi").glob("*.cpp")
    assert '"k: #v"' in next(source).read_text()


def test_an_out_tensor_of_unknown_shape_is_taken_as_it_comes(project):
    result = project.import_entries("""
        - func: npu_f.cache(Tensor x, *, Tensor(a!) cache) -> Tensor(a!)
          op_api: all_version
          gen_opapi: {exec: aclnnF}
        """)
    assert result.exit_code == 0 and "gives its out= tensors no shape" in result.output
    assert "alias: cache}" in project.spec("npu_f")


@pytest.mark.parametrize("name", ["derivatives.yaml", "table_derivatives.yaml"])
def test_plain_derivatives_become_backwards_and_others_are_marked(project, name):
    project.write(
        name,
        """
        backward:
        - name: npu_f(Tensor x) -> Tensor
          x: npu_f_grad(-grad, result, x.sym_size(0), grad_input_mask)
          version: all_version
        - name: npu_g(Tensor x) -> Tensor
          x: elsewhere(grad)
          version: all_version
        """,
    )
    grad = entry("npu_f_grad(Tensor x, Tensor y, int n, *, bool[1] mask) -> Tensor", exec="aclnnFGrad")
    result = project.import_entries(entry() + grad + entry("npu_g(Tensor x) -> Tensor"))
    assert result.exit_code == 0 and f"{name}:5:" in result.output
    assert "x: ops.npu_f_grad(-grad_out, out, x.shape[0], mask=[needs_grad(x)])" in project.spec("npu_f")
    assert project.spec("npu_g").startswith("# TODO") and "backward:" not in project.spec("npu_g")


def test_what_derivatives_call_non_differentiable_is_declared_so(project):
    project.write(
        "derivatives.yaml",
        """
        backward:
        - name: npu_f(Tensor x, Tensor mask) -> Tensor
          x: -grad
          mask: non_differentiable
        - name: npu_g(Tensor x) -> Tensor
          output_differentiability: [false]
        """,
    )
    result = project.import_entries(
        entry("npu_f(Tensor x, Tensor mask) -> Tensor") + entry("npu_g(Tensor x) -> Tensor", exec="aclnnG")
    )
    assert result.exit_code == 0, result.output
    assert "mask: {differentiable: false}" in project.spec("npu_f")
    assert "out: {like: x}" in project.spec("npu_f")
    assert "out: {like: x, differentiable: false}" in project.spec("npu_g")


def test_an_extension_table_with_empty_sections_and_a_choice_of_ops(project):
    both = textwrap.indent(entry() + entry("npu_g(Tensor x) -> Tensor"), "  ")
    project.write("npu_custom.yaml", f"all_version: [v2.1]\nofficial:\n\ncustom:\n{both}\nautograd:\n\nsymint:\n")
    assert project.run("import", "npu_custom.yaml", "--op", "npu_g").output == "imported 1 of 1 entries\n"
    assert [path.name for path in (project.root / "specs").iterdir()] == ["npu_g.yaml"]
    assert "did you mean `npu_g`" in project.run("import", "npu_custom.yaml", "--op", "npu_gg").output


@pytest.mark.parametrize(
    ("text", "reason"),
    [("op: abs\n", "not an op-plugin table"), ("custom: [\n", "bad.yaml:"), ("custom: 3\n", "must be a list")],
)
def test_a_file_that_is_no_table(project, text, reason):
    result = project.run("import", project.write("bad.yaml", text))
    assert result.exit_code == 1 and reason in result.output


def test_importing_does_not_import_torch(project):
    project.import_entries(FAMILY, section="official")
    command = [sys.executable, "-X", "importtime", "-m", "opspec", "import", "table.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tree_sitter" in modules and "torch" not in modules


@pytest.mark.parametrize("func", ["npu_f(Tensor x) -> Tensor", "npu_f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)"])
def test_a_kernel_that_no_table_knows_is_taken_to_write_the_results(project, func):
    assert project.import_entries(entry(func)).exit_code == 0
    assert "steps: aclnnF(x, out)" in project.spec("npu_f") and "written_if" not in project.spec("npu_f")
