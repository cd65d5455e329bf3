"""Each fault gives one finding, under its rule, at the text that causes it."""

import json

import pytest

SPEC = "specs/scale.yaml"
LAUNCH = "aclnnScale(x, bias, factor, y)"

# The rule; what is replaced; by what, with `§` where the finding must point; and words of the finding.
FAULTS = [
    ("unknown-key", "outputs:", "§outpts:", "did you mean `outputs`"),
    ("unknown-key", "{shape: x.shape,", "{§shap: x.shape,", "did you mean `shape`"),
    ("unknown-key", "factor: float = 2.0", "factor: {type: float = 2.0, §shape: [1]}", "has no `shape`"),
    ("duplicate-key", "acl_op: hand_written", "acl_op: hand_written\n§doc: Again.", "first given on line 2"),
    ("missing-key", "outputs:", "differences: [{what: [§any], reason: All differs.}]\noutputs:", "needs a `when`"),
    ("missing-key", "y: {shape: x.shape, dtype: x.dtype}", "§y: {shape: x.shape}", "needs a `dtype`"),
    ("bad-value", "acl_op: hand_written", "acl_op: §by_hand", "hand_written"),
    ("format-version", "op: scale", "op: scale\nformat: §2", "upgrade"),
    ("unknown-name", "shape: x.shape", "shape: §xx.shape", "did you mean `x`"),
    ("unknown-name", "shape: x.shape", 'shape: "x.shape[:1] + §bais.shape"', "did you mean `bias`"),
    ("unknown-name", "shape: x.shape", "shape: §x.sizes()", "`.shape`"),
    ("unknown-name", "shape: x.shape", "shape: §dubled(x.shape)", "did you mean `doubled`"),
    ("unknown-name", "width > 4", "§x.size(-1) > 4", "`x.shape[-1]`"),
    ("unknown-name", "x * factor if", "x * §width if", "not to torch code"),
    ("unknown-name", "reference: |", "backward:\n  x: §scale_backward(grad_y)\nreference: |", "`ops.scale_backward`"),
    (
        "bad-value",
        "dtype: x.dtype}\n\nop_api",
        "dtype: x.dtype, differentiable: false}\nbackward:\n  §x: grad_y\nop_api",
        "`y`",
    ),
    ("unknown-name", "reference: |", "backward:\n  x: grad_y * §width\nreference: |", "not saved"),
    ("bad-type", "{shape: x.shape,", "{type: §Tensr, shape: x.shape,", "did you mean `Tensor`"),
    ("type", "width > 4", "not §x.shape", "len(items) > 0"),
    ("type", "width > 4", "§width == int8", "torch_code"),
    ("syntax", LAUNCH, "aclnnScale(§*[x], bias, factor, y)", "pass the list itself"),
    ("bad-value", "acl_op: hand_written", "acl_op: §aclop.Scale(x, out=y)", "under `steps:`"),
    ("unknown-name", "is {factor}", "是 {§fctor}", "did you mean `factor`"),
    (
        "unknown-name",
        LAUNCH,
        "if is_wide:\n        n = 1.0\n    aclnnScale(x, bias, §n, y)",
        "not assigned on every path",
    ),
    ("unknown-name", LAUNCH, "y = §ops.scal(x)", "did you mean `scale`"),
    ("unknown-name", "x * factor if", "x * §facter if", "did you mean `factor`"),
    ("unknown-dtype", "[float32, float16]", "[float32, §flaot16]", "did you mean `float16`"),
    ("unknown-dtype", "x.shape, dtype: x.dtype", "x.shape, dtype: §float23", "did you mean `float32`"),
    ("unknown-soc", "width > 4", "soc in §Ascend901", "did you mean"),
    ("unknown-soc", "width > 4", "soc in §Ascend910B", "write `A2`"),
    ("unknown-soc", "width > 4", "soc >= §A2", "soc in A2"),
    ("type", "shape: x.shape", "shape: §x.ndim", "expected list[int], but this is int"),
    ("type", "width > 4", "§x.shape + 1 == x.shape", "`+` cannot take list[int], int"),
    ("type", "factor != 0 and", "§width and", "n != 0"),
    ("type", "x.shape, dtype: x.dtype", "x.shape, dtype: §x.dtype if is_wide else 1", "one branch"),
    ("unguarded-optional", "shape: x.shape", "shape: §bias.shape", "is not None"),
    ("unguarded-optional", "width > 4", "bias is None and §bias.ndim > 1", "may be None"),
    ("unwritten-output", LAUNCH, f"§if is_wide:\n        {LAUNCH}", "no step of `op_api` writes `y`"),
    ("unwritten-output", LAUNCH, f"if is_wide:\n        §return\n    {LAUNCH}", "return empty"),
    ("unwritten-output", LAUNCH, "§aclnnOther(x)", "writes `y`"),
    ("unwritten-output", "reference: |\n  y =", "reference: §|\n  z =", "never assigns `y`"),
    ("bad-launch", LAUNCH, "§aclnnScale(x, factor, y)", "takes 4 arguments, but is given 3"),
    ("bad-launch", LAUNCH, "aclnnScale(x, bias, §is_wide, y)", "takes double for `factor`"),
    ("bad-launch", LAUNCH, "aclnnScale(x, bias, §c_float(factor), y)", "takes double"),
    ("bad-launch", LAUNCH, "aclnnScale(§y, bias, factor, x)", "has a slot named `y`"),
    ("bad-launch", LAUNCH, "aclnnScale(x, bias, factor, §why=y)", "no parameter `why`"),
    ("bad-launch", LAUNCH, "aclnnScale(x=x, factor=factor, y=§x)", "writes to the input `x`"),
    ("bad-launch", LAUNCH, "aclnnOther(x, y)\n    §aclnnOther(x, factor, y)", "is launched with"),
    ("bad-value", LAUNCH, "y = §x.view(x.shape)", "memory of the input"),
    ("unused-value", LAUNCH, f"§spare = x.ndim\n    {LAUNCH}", "never used"),
    ("unreachable", LAUNCH, f"{LAUNCH}\n    return\n    §y.zero_()", "never reached"),
    ("unknown-backend", "fallback: acl_op", "fallback: §cpu", "no backend `cpu`"),
    (
        "unknown-backend",
        f"acl_op\n  steps: |\n    {LAUNCH}\nacl_op: hand_written",
        f"§acl_op\n  steps: {LAUNCH}",
        "hand_written",
    ),
    (
        "cycle",
        "is_wide: width > 4",
        "is_wide: §a > 4\n  a: b\n  b: 1 if is_wide else 0",
        "is_wide -> a -> b -> is_wide",
    ),
    ("bad-name", "  factor: float = 2.0", "  factor: float = 2.0\n  §default: int = 1", "C++ reserves it"),
    ("bad-name", "  factor: float = 2.0", "  factor: float = 2.0\n  §lambda: int = 1", "Python keyword"),
    ("bad-name", "op: scale", "op: §../../scale", "cannot be a name"),
    ("bad-name", LAUNCH, f"§x = x.contiguous()\n    {LAUNCH}", "cannot be assigned"),
    ("bad-type", "factor: float", "factor: §double", "did you mean `float`"),
    ("bad-default", "= 2.0", '= §"two"', "not a default for float"),
    ("bad-default", "= 2.0", "= §None", "`float?`"),
    ("bad-default", "  factor: float = 2.0", "  §factor: float", "follows an input with one"),
    ("syntax", "x * factor if", "x * §* factor if", "invalid syntax"),
    ("syntax", "  y = x * factor if", "  §return x * factor if", "assign the outputs by name"),
    ("syntax", "width > 4", "width > 4 &§& width < 9", "`and`"),
    ("syntax", "width > 4", "§width ** 2 > 4", "does not have this"),
    ("syntax", "is {factor}", "is §{factor", "`{{`"),
    ("syntax", LAUNCH, "aclnnScale(x§，bias, factor, y)", "full-width"),
    ("yaml-syntax", "  factor: float", "§\tfactor: float", "tab"),
    ("yaml-syntax", "  factor: float", "  factor§：float", "full-width"),
    ("yaml-syntax", "shape: x.shape", "shape: §[x.shape[1], 2]", 'quote it: "[x.shape[1], 2]"'),
    ("yaml-syntax", "is_wide: width > 4", "is_wide: §[x.shape[1]]", 'quote it: "[x.shape[1]]"'),
    ("yaml-syntax", "is_wide: width > 4", "is_wide: §[*x.shape, 1]", 'quote it: "[*x.shape, 1]"'),
    ("yaml-syntax", "x.shape, dtype: x.dtype", "x.shape, dtype: §promote(x.dtype, half)", '"promote(x.dtype, half)"'),
]


def errors(workspace):
    found = json.loads(workspace.run("check", "--format", "json", status=1))
    return [finding for finding in found if finding["severity"] == "error"]


@pytest.mark.parametrize(("rule", "old", "new", "words"), FAULTS, ids=[f"{n}-{f[0]}" for n, f in enumerate(FAULTS)])
def test_a_fault_is_reported_once_where_it_stands(workspace, rule, old, new, words):
    workspace.add_samples("scale", "library")
    workspace.edit(SPEC, old, new)
    before = (workspace.root / SPEC).read_text().partition("§")[0]
    workspace.edit(SPEC, "§", "")
    [finding] = errors(workspace)
    assert finding["rule"] == rule
    assert (finding["file"], finding["line"]) == (SPEC, before.count("\n") + 1)
    assert finding["column"] == len(before.rpartition("\n")[2]) + 1
    assert words in f"{finding['message']} {finding['help']}"
    assert finding["help"]


def test_the_samples_have_no_fault(workspace):
    workspace.add_samples()
    assert "checked 3 ops: 0 errors" in workspace.run("check")


def test_every_fault_comes_in_one_run(workspace):
    workspace.add_samples()
    workspace.write("specs/again.yml", (workspace.root / SPEC).read_text())
    workspace.edit("specs/again.yml", "float16]", "float17]")
    workspace.edit("specs/again.yml", "shape: x.shape", "shape: z.shape")
    workspace.edit("specs/again.yml", "x * factor if", "x * if")
    workspace.edit("specs/again.yml", "factor, y)", "y)")
    workspace.edit("specs/library.yaml", "size = shape[axis]\n", "size = shape\n")
    found = [(finding["file"], finding["rule"]) for finding in errors(workspace)]
    assert found == [
        ("specs/again.yml", "unknown-dtype"),
        ("specs/again.yml", "unknown-name"),
        ("specs/again.yml", "bad-launch"),
        ("specs/again.yml", "syntax"),
        ("specs/library.yaml", "type"),
        (SPEC, "duplicate-op"),
    ]


def test_the_text_shows_the_line_and_marks_the_place(workspace):
    workspace.add_samples("scale", "library")
    workspace.edit(SPEC, "shape: x.shape", "shape: xx.shape")
    assert workspace.run("check", status=1).splitlines()[:4] == [
        "specs/scale.yaml:16:14: error[unknown-name]: no input or value is named `xx`",
        "   16 |   y: {shape: xx.shape, dtype: x.dtype}",
        "      |              ^^",
        "   help: did you mean `x`?",
    ]
    annotation = workspace.run("check", "--format", "github", status=1)
    assert annotation.startswith("::error file=specs/scale.yaml,line=16,col=14,title=unknown-name::no input")
    assert annotation.count("\n") == 1


def test_a_backward_may_not_rely_on_requires_grad(workspace):
    workspace.add_samples()
    workspace.edit(SPEC, "width > 4", "x.requires_grad")
    workspace.edit("specs/shift.yaml", "self: grad_result", "self: ops.scale(grad_result)")
    [finding] = errors(workspace)
    assert "false inside a compiled graph" in finding["message"]


def test_two_ops_must_agree_on_an_undeclared_kernel(workspace):
    workspace.add_samples("scale")
    workspace.write("specs/other.yaml", (workspace.root / SPEC).read_text().replace("op: scale", "op: other"))
    workspace.run("generate")
    workspace.edit("specs/other.yaml", "factor, y)", "c_float(factor), y)")
    assert "is launched with" in workspace.run("generate", status=1)


def test_an_op_cannot_take_the_name_of_anothers_variant(workspace):
    workspace.add_samples()
    workspace.run("generate")
    workspace.write("specs/other.yaml", (workspace.root / SPEC).read_text().replace("op: scale", "op: shift_"))
    assert "`shift_` is defined twice" in workspace.run("generate", status=1)
