"""Each kind of edit to the specs in project/ and forms/, with the class that it must get."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

BASE = str(Path(__file__).with_name("project"))
FORMS = str(Path(__file__).with_name("forms"))
B, H, C = "breaking", "behavioural", "compatible"
KEEP = "  keep: bool = True\n"
COUNT = "  count: {type: int = 2, min: 1, max: 8}\n"
Y = "  y: {shape: pooled, dtype: x.dtype}\n"
TOTAL = "  total: {shape: [width], dtype: float32, present_if: keep}\n"
LONG = "  - require: width < 4096\n    message: the last axis is too long, at {width}\n"
EDGE = "  - require: soc not in Ascend310B\n    message: edge chips lack this op\n"
FALLBACK = '  fallback: {to: acl_op, also_when: "soc in [Ascend910A, Ascend310P]"}\n'
BACKWARD = "backward:\n  x: ops.spread(grad_y)\n"

# name: (the gravest class, a subject that has it, whether a call shows it, file, old text, new text, ...)
EDITS = {
    "variant removed": (B, "op", False, "spread", "out: out\n", ""),
    "variant added": (C, "op", False, "twice", "op_api:", "out: out\nop_api:"),
    "fewer releases": (B, "op", False, "pool", "[2.5, newest]", "[2.8, newest]"),
    "more releases": (C, "op", False, "pool", "[2.5, newest]", "[2.3, newest]"),
    "no longer exposed": (B, "op", False, "pool", "exposed: true\n", ""),
    "required input added": (B, "input", False, "pool", KEEP, KEEP + "keyword_inputs: {more: int}\n"),
    "optional input added": (C, "input", False, "pool", KEEP, KEEP + "  more: int = 0\n"),
    "optional input inserted": (B, "order", False, "pool", COUNT, "  more: int = 0\n" + COUNT),
    "input removed": (B, "input", False, "pool", COUNT, "", "bias, count,", "bias, 2,"),
    "input renamed": (B, "input", False, "pool", "count", "number"),
    "inputs swapped": (B, "order", False, "pool", COUNT, "", KEEP, KEEP + COUNT),
    "made keyword-only": (B, "order", False, "pool", KEEP, "keyword_inputs:\n" + KEEP),
    "int made symbolic": (C, "input", False, "pool", "type: int = 2", "type: SymInt = 2"),
    "optional made required": (B, "input", False, "pool", '"Tensor? = None"', "Tensor"),
    "default changed": (B, "default", False, "pool", "int = 2", "int = 3"),
    "input now mutated": (B, "input", False, "pool", "weight: {", "weight: {mutated: true, "),
    "CPU scalar allowed": (C, "input", False, "pool", "weight: {", "weight: {cpu_scalar: true, "),
    "value removed": (B, "input", True, "pool", "mean: 0, sum: 1", "mean: 0"),
    "value added": (H, "steps", False, "pool", "sum: 1", "sum: 1, max: 2"),
    "value renumbered": (H, "steps", True, "pool", "sum: 1", "sum: 2"),
    "range narrowed": (B, "input", True, "pool", "max: 8", "max: 7"),
    "range widened": (C, "input", True, "pool", "max: 8", "max: 9"),
    "dtype removed": (B, "dtype", True, "pool", "[float32, float16]", "[float32]"),
    "dtype added": (C, "dtype", True, "pool", "[float32, float16]", "[float32, float16, bfloat16]"),
    "dtypes tied": (B, "dtype", True, "pool", 'None", shape', 'None", dtype: x.dtype, shape'),
    "dtypes untied": (C, "dtype", True, "pool", "[width], dtype: x.dtype", "[width], dtype: [float32, float16]"),
    "input shape changed": (B, "shape", True, "pool", 'None", shape: [width]', 'None", shape: [1, width]'),
    "input shape freed": (C, "shape", True, "pool", 'None", shape: [width]', 'None"'),
    "domain narrowed": (B, "check", True, "pool", "x.ndim <= 6", "x.ndim <= 5"),
    "domain widened": (C, "check", True, "pool", "x.ndim <= 6", "x.ndim <= 7"),
    "domain rule made a check": (H, "check", False, "pool", "where:\n  - x.ndim <= 6\n", "",
                                 EDGE, EDGE + "  - require: x.ndim <= 6\n"),
    "check added": (B, "check", True, "pool", EDGE, EDGE + "  - require: count != 5\n"),
    "check removed": (C, "check", True, "pool", LONG, ""),
    "check tightened by one": (B, "check", True, "pool", "width < 4096", "width < 4095"),
    "check loosened by one": (C, "check", True, "pool", "width < 4096", "width <= 4096"),
    "message reworded": (C, "check", False, "pool", "is too long", "is long"),
    "mode left out": (B, "check", True, "pool", "checks:", "unsupported: [bias]\nchecks:"),
    "output shape": (B, "shape", True, "pool", "total: {shape: [width]", "total: {shape: [1, width]"),
    "output dtype": (B, "dtype", True, "pool", "dtype: float32, present", "dtype: x.dtype, present"),
    "named value": (B, "shape", True, "pool", "halved(x.shape)", "halved(halved(x.shape))"),
    "outputs swapped": (B, "output", False, "pool", Y + TOTAL, TOTAL + Y),
    "output removed": (B, "output", False, "pool", TOTAL, "", "y, total)", "y, None)"),
    "output absent more often": (B, "output", True, "pool", "present_if: keep", "present_if: keep and count > 1"),
    "absent output made empty": (B, "output", True, "pool", "present_if: keep", "present_if: keep, absent: empty"),
    "output left unwritten": (B, "output", True, "pool", "shape: pooled", "written_if: keep, shape: pooled"),
    "outputs named": (C, "output", False, "pool", "outputs:", "named_outputs: true\noutputs:"),
    "out= argument renamed": (B, "output", False, "spread", "  y: {", "  z: {", "x, y)", "x, z)", "y = x", "z = x"),
    "out= dtype freed": (C, "check", True, "spread", "out: out", "out: {dtype: any}"),
    "SoC refused": (B, "soc", True, "pool", "not in Ascend310B", "not in [Ascend310B, A3]"),
    "SoC admitted": (C, "soc", True, "pool", EDGE, ""),
    "SoC rerouted": (H, "route", True, "pool", "[Ascend910A, Ascend310P]", "[Ascend910A]"),
    "fallback removed": (B, "route", True, "pool", FALLBACK, ""),
    "backend added": (H, "route", True, "spread", "out: out", "out: out\nacl_op: hand_written"),
    "backend removed": (B, "route", True, "pool", FALLBACK, "", "acl_op: hand_written\n", ""),
    "internal formats allowed": (C, "route", True, "twice", "op_api:", "op_api:\n  internal_formats: true"),
    "launch argument": (H, "steps", True, "pool", "bias, count,", "bias, count + 1,"),
    "launch refused": (B, "steps", True, "pool", "bias, count,", "bias, count * 4,"),
    "another kernel": (H, "steps", True, "spread", "aclnnSpread", "aclnnSpreadV2"),
    "output format": (H, "steps", True, "pool", "  steps: |", "  formats: NZ\n  steps: |"),
    "prototype": (H, "kernel", False, "library", "int64_t kind", "int32_t kind"),
    "kernel loses a SoC": (B, "soc", True, "library", "A3, Ascend950]", "A3]"),
    "kernel requires more": (B, "kernel", True, "library", "n <= 16", "n <= 6"),
    "kernel model": (C, "kernel", False, "library", ".sum(0)", ".mean(0)"),
    "shared function": (B, "shape", True, "library", "shape[-1] // 2", "ceil_div(shape[-1], 2)"),
    "shared function refuses": (B, "shape", True, "library", "// 2", '// 2\n      require(size != 50, "no")'),
    "reference": (H, "reference", False, "pool", "product = x * weight", "product = x + weight"),
    "reference removed": (B, "reference", False, "twice", "reference:", "# reference:"),
    "oracle": (C, "tests", False, "pool", "(weight * x)", "weight.mul(x)"),
    "tolerance": (H, "tests", False, "pool", BACKWARD, BACKWARD + "tolerance: {atol: 1}\n"),
    "gradient removed": (B, "gradient", False, "pool", BACKWARD, ""),
    "gradient added": (C, "gradient", False, "pool", BACKWARD, BACKWARD + "  weight: grad_total\n"),
    "gradient changed": (H, "gradient", False, "pool", "spread(grad_y)", "spread(grad_y * 2)"),
}  # fmt: skip

# name: (file, old text, new text, ...)
NO_CHANGE = {
    "comments and blank lines": ("pool", "outputs:\n", "\n# The results.\noutputs:  # two\n\n"),
    "block style for flow style": ("pool", Y, "  y:\n    dtype: x.dtype\n    shape: pooled\n"),
    "keys reordered": ("pool", BACKWARD, "", "inputs:\n", BACKWARD + "inputs:\n"),
    "checks reordered": ("pool", LONG + EDGE, EDGE + LONG),
    "dtypes reordered and respelled": ("pool", "[float32, float16]", "[half, fp32]"),
    "spaces and brackets in a rule": ("pool", "width < 4096", "((width)<4096)"),
    "comparison turned round": ("pool", "width < 4096", "4095 >= width"),
    "negation moved": ("pool", "soc not in Ascend310B", "not soc in Ascend310B"),
    "named value renamed": ("pool", "pooled", "result_shape"),
    "named value inlined": ("pool", "let:\n  pooled: halved(x.shape)\n", "", "shape: pooled", "shape: halved(x.shape)"),
    "dimension renamed": ("pool", "width", "W"),
    "local in steps renamed": ("pool", "scaled", "weighted"),
    "launch argument named": ("pool", "y, total)", "sums=total, result=y)"),
    "local in reference renamed": ("pool", "product", "p"),
    "reference reformatted": ("pool", "  product = x * weight", "  # Weigh first.\n  product = (x*weight)"),
    "unnamed output renamed": ("pool", "total", "summed"),
    "description": ("pool", "Averages pairs", "Pools pairs"),
    "function's locals renamed": ("library", "size", "half", "shape: list", "dims: list",
                                  "shape[-1] //", "dims[-1] //", "replace(shape", "replace(dims"),
    "kernel's parameter renamed": ("library", "int64_t n,", "int64_t window,", "n <= 16", "window <= 16"),
    "default respelled": ("pool", "str = mean", "str = 'mean'"),
}  # fmt: skip


# The same two tables for forms/, which has the rarer forms.
FORM_EDITS = {
    "items made required": (B, "input", False, "each", '"Tensor?[]"', '"Tensor[]"'),
    "items made optional": (C, "input", False, "each", '{type: "Tensor[]", each_like', '{type: "Tensor?[]", each_like'),
    "length changed": (B, "shape", True, "each", "length: len(xs)", "length: len(xs) + 1"),
    "length freed": (C, "shape", True, "each", ", length: len(xs)", ""),
    "items tied": (B, "shape", True, "each", '"Tensor?[]"', '{type: "Tensor?[]", each_like: xs}'),
    "items untied": (C, "shape", True, "each", ", each_like: xs", ""),
    "number refused": (B, "input", False, "signs", "takes_number", "cpu_scalar"),
    "number allowed": (C, "input", False, "kept", "limit: {", "limit: {takes_number: true, "),
    "moved to the host": (B, "input", False, "kept", "limit: {", "limit: {on_host: true, "),
    "autocast changed": (B, "dtype", False, "signs", "autocast: float32", "autocast: promote"),
    "autocast added": (B, "dtype", False, "gram", "outputs:", "autocast: promote\noutputs:"),
    "out of the symint section": (C, "op", False, "kept", "checks:", "symint: false\nchecks:"),
    "error code": (C, "check", False, "kept", "code: VALUE", "code: TYPE"),
    "another type of result": (B, "output", False, "each", "type: int", "type: float"),
    "result made symbolic": (C, "output", False, "each", "type: int", "type: SymInt"),
    "number's value": (H, "output", True, "each", "value: len(xs)", "value: len(xs) + 1"),
    "fewer items": (B, "shape", True, "each", "item in xs,", "item in xs + xs,"),
    "items' dtype": (B, "dtype", True, "each", "dtype: item.dtype", "dtype: float16"),
    "strides dropped": (B, "output", True, "signs", ", strides: x", ""),
    "bound of a size": (H, "shape", True, "kept", "count: x.numel()", "count: 2 * x.numel()"),
    "size made fixed": (B, "shape", True, "kept", "value_sizes:", "let:"),
    "steps may leave it out": (B, "output", False, "gram", "y: Tensor", "y: Tensor?"),
    "steps give another dtype": (B, "steps", True, "signs", "plus, minus = both_signs(x, factor)",
                                 "first, minus = both_signs(x, factor)\n    plus = first.to(float32)"),
    "shape now stated": (H, "shape", False, "gram", "y: Tensor", "y: {shape: [rows, rows], dtype: x.dtype}"),
    "results swapped": (H, "steps", False, "signs", "plus, minus =", "minus, plus ="),
    "mapping's value": (H, "steps", True, "signs", "2.0}", "3.0}"),
    "constant": (H, "steps", True, "library", "PER_LAUNCH = 2", "PER_LAUNCH = 1"),
    "launch in a function": (H, "steps", True, "library", "(x, factor, plus)", "(x, -factor, plus)"),
    "kernel of a function": (B, "kernel", True, "library", 'factor, out y"', 'factor, out y", requires: factor > 1'),
    "another ATen op": (H, "steps", True, "gram", "aten.t(wide)", "aten.transpose(wide, 0, 1)"),
    "workspace": (B, "steps", True, "each", "(part, results)", "(part, results, workspace=room)"),
    "uncached": (H, "steps", False, "each", "(part, results)", "(part, results, uncached=True)"),
    "option read": (H, "steps", True, "signs", "(x, factor)", "(x, 3.0 if options.deterministic else factor)"),
    "random numbers": (H, "steps", True, "kept", "seed_for(size)", "philox(None, 4)[0]"),
    "now waits": (B, "steps", False, "signs", "both_signs(x, factor)", "both_signs(x, factor * float(scale.read()))"),
    "external's model": (H, "steps", True, "library", "size + 1", "size + 2"),
    "another external": (H, "steps", False, "library", "team::seed_for", "team::next_seed"),
    "external simulated": (C, "tests", False, "library", 'cpp"])', 'cpp"], simulate_with_model=True)'),
}  # fmt: skip
NO_CHANGE_OF_FORMS = {
    "item renamed": ("each", "item", "tensor"),
    "list stated with like": ("each", "for: item in xs, shape: item.shape, dtype: item.dtype", "like: xs"),
    "constant inlined": ("each", "PER_LAUNCH", "2"),
    "size renamed": ("kept", "count", "found"),
    "mapping reordered": ("signs", '"half": 0.5, "double": 2.0', '"double": 2.0, "half": 0.5'),
    "comment reworded": ("signs", "vendor's docs", "manual"),
    "overload named": ("gram", "aten.mm(", "aten.mm.default("),
}


@pytest.fixture
def forms(workspace):
    shutil.copytree(FORMS, workspace.root, dirs_exist_ok=True)
    return workspace


def edit(project, name, *texts):
    for old, new in zip(texts[::2], texts[1::2], strict=True):
        project.edit(f"specs/{name}.yaml", old, new)


def changes(project, status=0, base=BASE):
    return json.loads(project.run("diff", base, "--format", "json", status=status))


def assert_class(project, base, kind, subject, has_example, *how):
    edit(project, *how)
    found = changes(project, int(kind == B), base)
    assert min((change["class"] for change in found), key=[B, H, C].index) == kind, found
    matching = [change for change in found if (change["class"], change["subject"]) == (kind, subject)]
    assert matching, found
    examples = [change["example"] for change in matching if change["example"]]
    assert bool(examples) == has_example, matching
    assert all(example["before"] != example["after"] for example in examples)


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_gets_its_class(project, name):
    assert_class(project, BASE, *EDITS[name])


@pytest.mark.parametrize("name", FORM_EDITS)
def test_an_edit_of_a_rarer_form_gets_its_class(forms, name):
    assert_class(forms, FORMS, *FORM_EDITS[name])


@pytest.mark.parametrize("name", NO_CHANGE)
def test_an_edit_changes_nothing(project, name):
    edit(project, *NO_CHANGE[name])
    assert changes(project) == []


@pytest.mark.parametrize("name", NO_CHANGE_OF_FORMS)
def test_an_edit_of_a_rarer_form_changes_nothing(forms, name):
    edit(forms, *NO_CHANGE_OF_FORMS[name])
    assert changes(forms, base=FORMS) == []


def test_an_edit_to_a_header_of_an_external_function_is_behavioural(forms):
    for command in ("init", "add .", "-c user.name=a -c user.email=a@example.com commit -m first"):
        subprocess.run(["git", *command.split()], cwd=forms.root, check=True, capture_output=True)
    forms.edit("csrc/seeds.h", "\n", "\r\n")
    assert changes(forms, base="HEAD") == []
    forms.edit("csrc/step.h", "= 1", "= 2")
    for base in (FORMS, "HEAD"):
        [change] = changes(forms, base=base)
        assert (change["op"], change["class"]) == ("kept", H)
        assert change["message"] == "the C++ of `team::seed_for` changed, in `csrc/step.h`"


def test_moving_redumping_and_renaming_a_function_change_nothing(project):
    for path in sorted((project.root / "specs").iterdir()):
        document = yaml.safe_load(path.read_text().replace("halved", "half_of"))
        project.write(f"specs/moved/{path.stem}.yml", yaml.safe_dump(document, sort_keys=False, width=40))
        path.unlink()
    assert changes(project) == []


def test_ops_come_and_go(project):
    text = (project.root / "specs/twice.yaml").read_text()
    project.write("specs/again.yaml", text.replace("op: twice", "op: again"))
    assert [(c["op"], c["class"]) for c in changes(project)] == [("again", C)]
    (project.root / "specs/twice.yaml").unlink()
    assert [(c["op"], c["class"]) for c in changes(project, 1)] == [("again", C), ("twice", B)]


def test_another_package_name_is_breaking(project):
    project.write("pyproject.toml", '[tool.opspec]\npackage = "mine"\n')
    assert [(c["class"], c["was"], c["now"]) for c in changes(project, 1)] == [(B, "npu_ops", "mine")]


def test_another_namespace_is_breaking(project):
    project.write("pyproject.toml", '[tool.opspec]\nnamespace = "npu_ops"\n')
    assert changes(project) == []
    project.write("pyproject.toml", '[tool.opspec]\nnamespace = "_C_mine"\n')
    assert [(c["class"], c["was"], c["now"]) for c in changes(project, 1)] == [(B, "npu_ops", "_C_mine")]


def test_an_op_may_move_into_the_namespace_but_not_out_of_it(project, tmp_path):
    project.write("pyproject.toml", '[tool.opspec]\nnamespace = "_C_mine"\nmoved = ["pool"]\n')
    shutil.copytree(project.root, tmp_path / "before")
    project.edit("pyproject.toml", "pool", "twice")
    found = changes(project, 1, base=str(tmp_path / "before"))
    assert [(c["op"], c["class"], c["now"]) for c in found] == [("pool", B, "npu_ops"), ("twice", C, "_C_mine")]


@pytest.mark.parametrize(
    ("how", "reached", "named"),
    [
        (("library", "// 2", "// 4"), {"pool", "twice"}, "`halved()`"),
        (("library", "int64_t kind", "int32_t kind"), {"pool", "twice"}, "`aclnnPool`"),
        (("library", "params: x, out y", "params: x?, out y"), {"spread", "twice", "pool"}, "spread"),
        (("spread", "repeat_interleave(2, -1)", "tile(2)"), {"spread", "twice", "pool"}, ""),
    ],
)
def test_a_shared_change_shows_on_every_op_that_it_reaches(project, how, reached, named):
    edit(project, *how)
    found = changes(project, status=int("// 2" in how))
    assert {change["op"] for change in found} == reached
    assert all(named in change["message"] + change["op"] for change in found)


def test_the_example_is_what_show_answers_on_each_side(project):
    edit(project, "library", "shape[-1] // 2", "ceil_div(shape[-1], 2)")
    example = changes(project, 1)[0]["example"]
    call = ("show", "pool", "--call", example["call"], "--soc", example["on"])
    assert example["after"] in project.run(*call)
    edit(project, "library", "ceil_div(shape[-1], 2)", "shape[-1] // 2")
    assert example["before"] in project.run(*call)


def test_each_change_gets_an_example_of_its_own(project):
    edit(project, "pool", "width < 4096", "width < 5000", "max: 8", "max: 4", "x.ndim <= 6", "x.ndim <= 5")
    found = {change["now"]: (change["class"], *change["example"].values()) for change in changes(project, 1)}
    assert found["width < 5000"][0] == C and "too long" in found["width < 5000"][3]
    assert found["4"][0] == B and "count must be at most 4" in found["4"][4]
    assert found["x.ndim <= 5"][0] == B and "x.ndim <= 5" in found["x.ndim <= 5"][4]


def test_it_says_when_no_call_differs(project):
    edit(project, "spread", "2 * width", "width + width")
    text = project.run("diff", BASE)
    assert "behavioural[shape]: spread, spread.out: the shape of `y` changed" in text
    assert "found no call that shows a difference" in text
    assert "breaking" not in text


def test_the_forms_of_a_report(project):
    edit(project, "pool", "[float32, float16]", "[float32]", "is too long", "is ``` <b>@long</b>")
    text = project.run("diff", BASE, status=1)
    assert text.startswith("specs/pool.yaml:6:3: breaking[dtype]: pool: `x` can no longer be `float16`\n    call: ")
    assert text.endswith(": 1 breaking, 1 compatible\n")
    github = project.run("diff", BASE, "--format", "github", status=1).splitlines()
    assert github[0].startswith("::error file=specs/pool.yaml,line=6,col=3,title=breaking::pool: `x` can")
    assert github[1].startswith("::notice ") and len(github) == 2
    markdown = project.run("diff", BASE, "--format", "markdown", status=1)
    assert "- **breaking** `pool`: `x` can no longer be `float16`\n  ```diff\n" in markdown
    assert re.search(r"  ````diff\n.*\n.*``` <b>@long</b>.*\n  ````\n", markdown)
