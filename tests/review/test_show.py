import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

CALL = "x=f16[3, 8], weight=f16[8]"
BY_HAND = "hand-written, so its kernels are not known"
UNKNOWN = "(not known to run here)"


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_list_has_each_form_and_family(project):
    assert rows(project.run("show"))[:5] == [
        "op Ascend910A Ascend310P A2 Ascend310B A3 Ascend950",
        "pool aclop? aclop? aclnn never aclnn aclnn",
        *(f"{form}{' aclnn?' * 6}" for form in ("spread", "spread.out", "twice")),
    ]
    assert rows(project.run("show", "--soc", "310p"))[:2] == ["op Ascend310P3", "pool aclop?"]


def test_a_contract_has_every_part(project):
    difference = "differences: [{what: output y dtype, route: acl_op, reason: Ours is right.}]\n"
    project.edit("specs/pool.yaml", "backward:", f"{difference}backward:")
    project.edit("specs/pool.yaml", "pooled, dtype: x.dtype", "pooled, dtype: x.dtype, written_if: count > 1")
    shown = rows(project.run("show", "pool"))
    for line in [
        'pool(Tensor x, Tensor weight, Tensor? bias=None, int count=2, str mode="mean", bool keep=True) -> (Tensor, Tensor)',  # noqa: E501
        "x Tensor [...batch, width] float32, float16",
        "count int = 2 at least 1; at most 8",
        "x.ndim <= 6",
        "pooled halved(x.shape)",
        "y pooled x.dtype written only if count > 1",
        "total [width] float32 None unless keep",
        "width < 4096 the last axis is too long, at {width}",
        "x ops.spread(grad_y)",
        "weight, bias no gradient",
        "output y dtype on acl_op Ours is right.",
        f"Ascend910A, Ascend310P always aclop {BY_HAND}",
        f"A2, A3 JIT is on, or an input has an internal format aclop {BY_HAND}",
        f"CANN lacks aclnnPool aclop {BY_HAND}",
        "otherwise aclnn aclnnPool",
        "Ascend310B always error the spec refuses this SoC",
        "CANN lacks aclnnPool error this SoC has no aclop",
        "halved(shape) The shape with its last axis halved.",
    ]:
        assert line in shown


def test_routes_follow_gates_through_values_locals_and_functions(workspace):
    workspace.write("specs/library.yaml", "functions: |\n  def is_new() -> bool:\n      return soc in Ascend950\n")
    workspace.write(
        "specs/f.yaml",
        """\
op: f
inputs: {x: Tensor}
let: {odd: soc == Ascend310P1}
outputs: {y: {like: x}}
op_api:
  internal_formats: true
  steps: |
    require(not odd, "no")
    recent = is_new()
    if x.numel() == 0:
        return empty
    if recent and has_kernel(aclnnNew):
        aclnnNew(x, y)
    else:
        aclnnOld(x, y)
""",
    )
    shown = rows(workspace.run("show", "f"))
    assert "Ascend310P1 always error a step refuses the call" in shown
    assert f"Ascend950 always aclnn aclnnNew if x.numel() != 0 and has_kernel(aclnnNew) {UNKNOWN}" in shown
    assert any(line.startswith("Ascend910A, Ascend310P2, ") and "aclnnOld if x.numel() != 0" in line for line in shown)
    assert "f aclnn? aclnn?/never aclnn? aclnn? aclnn? aclnn?" in rows(workspace.run("show"))


def test_a_call_gives_outputs_route_and_launches(project):
    assert rows(project.run("show", "pool", "--call", f"{CALL}, mode='sum', keep=False")) == [
        "call: pool(x=float16[3, 8], weight=float16[8], mode='sum', keep=False)",
        "on: Ascend910B1",
        "outputs: y = float16[3, 4]",
        "total = None",
        "route: aclnn: the default route",
        "launches: aclnnPool(input=(x * weight): float16[3, 8], offset=None, n=2, kind=1, result=y: float16[3, 4], sums=None)",  # noqa: E501
    ]


@pytest.mark.parametrize(
    ("words", "status", "line"),
    [
        (("pool", CALL, "--soc", "310P"), 0, "route: aclop (hand-written): soc in [Ascend910A, Ascend310P]"),
        (("pool", CALL, "--jit"), 0, "route: aclop (hand-written): JIT compilation is on"),
        (("pool", CALL, "--hide", "aclnnPool"), 0, "route: aclop (hand-written): aclnnPool is missing"),
        (("pool", CALL, "--hide", "aclnnPool", "--soc", "950"), 1, "error: no route: aclnnPool is missing, and"),
        (("pool", "f16[5000], f16[5000]"), 1, "error: a check fails: the last axis is too long, at 5000"),
        (("pool", "f16[8], f32[8]"), 1, "error: outside the domain: weight must be float16, but is float32"),
        (("twice", "f32[4]"), 0, "launches: aclnnSpread(x: float32[4], y: float32[8])"),
        (("twice", "f32[4]"), 0, "unknown: whether aclnnSpread runs on Ascend910B1"),
        (("spread", "f32[4], y=f32[0]"), 0, "call: spread.out("),
        (("spread.out", "f32[4]"), 1, "error: --call: spread.out needs `y`"),
        (("pool", "x=f16[8"), 1, "error: --call: cannot read the call"),
        (("pool", CALL, "--soc", "910B"), 2, "Error: Invalid value for --soc: write A2"),
        (("pol", ""), 1, "help: did you mean `pool`?"),
        (("pool", CALL, "--soc", "H100"), 2, "Error: Invalid value for --soc: no SoC or family is named 'H100'"),
    ],
)
def test_a_call_says_why(project, words, status, line):
    shown = rows(project.run("show", words[0], "--call", *words[1:], status=status))
    assert any(each.startswith(line) for each in shown), shown


def test_a_faulty_spec_hides_only_its_own_op(project):
    project.edit("specs/twice.yaml", "halved", "halve")
    assert "Outputs" in project.run("show", "pool")
    assert "did you mean `halved`" in project.run("show", "twice", status=1)


def test_control_characters_do_not_reach_the_terminal(project):
    project.edit("specs/pool.yaml", "doc: Averages pairs along the last axis.", r'doc: "a\e[2Jb"')
    project.edit("specs/pool.yaml", "message: edge chips lack this op", r'message: "a\e[2Jb"')
    for text in (project.run("show", "pool"), project.run("show", "pool", "--call", CALL, "--soc", "310B", status=1)):
        assert "a [2Jb" in text and "\x1b" not in text


def test_pages_are_generated_and_keep_text_as_text(project):
    project.edit("specs/pool.yaml", "Averages pairs", "<img src=x> *a* | [b](c)")
    project.edit("specs/pool.yaml", "sum: 1", "'`|': 1")
    project.run("generate")
    page, index = (project.generated()[f"docs/{name}.md"].decode() for name in ("pool", "README"))
    escaped = r"\<img src=x\> \*a\* \| \[b\](c) along the last axis."
    assert f"\n{escaped}\n" in page
    assert "| one of `mean`, `` `\\| `` |" in page
    assert "|  | otherwise | aclnn | `aclnnPool` |" in page
    assert f"| [pool](pool.md) | aclop? | aclop? | aclnn | never | aclnn | aclnn | {escaped} |" in index


def test_reading_a_spec_runs_nothing_and_imports_no_torch(project, tmp_path):
    mark = tmp_path / "ran"
    write = f"open({str(mark)!r}, 'w').close()"
    shutil.copytree(project.root, tmp_path / "before")
    project.edit("specs/pool.yaml", "  product = x * weight", f"  {write}\n  product = x * weight")
    project.edit("specs/pool.yaml", "backward:", f"prepare: |\n  {write}\nbackward:")
    project.edit("specs/pool.yaml", "max: 8", "max: 9")
    project.edit("specs/library.yaml", "      sums =", f"      {write}\n      sums =")
    # An override becomes generated code, which `show` and `diff` must not run either.
    project.write("pyproject.toml", '[tool.opspec]\ntemplates = "overrides"\n')
    project.write("overrides/package/contract.py.j2", f'{write}\n{{% include "builtin/package/contract.py.j2" %}}')
    variables = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    for words in (
        ["check"],
        ["generate"],
        ["show", "pool", "--call", CALL],
        ["show", "--site", "site"],
        ["diff", str(tmp_path / "before")],
    ):
        imported = [line.rpartition("|")[2].strip() for line in project.finish(*words, env=variables).splitlines()]
        assert "yaml" in imported and "torch" not in imported
        assert not mark.exists(), words


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("opspec sh", ["show"]), ("opspec show ", ["pool", "spread", "twice"]), ("opspec test --soc a2", ["A2"])],
)
def test_the_shell_completes(project, typed, offered):
    variables = {"_OPSPEC_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    program = Path(sys.executable).with_name("opspec")
    done = subprocess.run([program], cwd=project.root, env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout.split() == [f"plain,{word}" for word in offered], done.stderr


def test_the_pre_commit_hooks_catch_faults_and_drift(project):
    hooks = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    check, drift = (hook["entry"].split()[1:] for hook in hooks)
    assert not any(hook["pass_filenames"] for hook in hooks)
    project.run(*check)
    project.run(*drift, status=1)
    project.run("generate")
    project.run(*drift)
    project.edit("specs/twice.yaml", "halved", "halve")
    project.run(*check, status=1)


def test_definitions_that_each_use_the_last_twice_take_no_time(workspace):
    levels = range(1, 41)
    functions = "".join(f"  def f{n}() -> bool:\n      return f{n - 1}() and f{n - 1}()\n" for n in levels)
    workspace.write("specs/library.yaml", f"functions: |\n  def f0() -> bool:\n      return soc in A2\n{functions}")
    values = "".join(f"  v{n}: v{n - 1} and v{n - 1}\n" for n in levels)
    head = "inputs: {x: Tensor}\noutputs: {y: {like: x}}\nop_api:\n  steps: |\n"
    checks = "checks:\n  - require: v40 and int(f40()) == 1\n"
    workspace.write("specs/g0.yaml", f"op: g0\n{head}    aclnnG(x, y)\nlet:\n  v0: f40()\n{values}{checks}")
    for n in levels:
        workspace.write(f"specs/g{n}.yaml", f"op: g{n}\n{head}    t = ops.g{n - 1}(x)\n    y = ops.g{n - 1}(t)\n")
    assert "g40 never never aclnn? never never never" in rows(workspace.run("show"))
    assert "0 errors" in workspace.run("check")
    assert workspace.run("diff", ".").endswith(": none\n")


def test_a_call_is_answered_as_far_as_the_steps_can_be_followed_without_torch(workspace):
    shutil.copytree(Path(__file__).with_name("forms"), workspace.root, dirs_exist_ok=True)
    text = workspace.finish("show", "gram", "--call", "f32[2, 3]")
    assert "launches: aclnnStretch(" in text
    assert "unknown:  what follows, since only torch can say what aten.t gives" in text
    assert "outside the domain" in workspace.run("show", "gram", "--call", "f32[2]", status=1)
    assert "y = float32[up to 6]" in workspace.run("show", "kept", "--call", "f32[2, 3], int64[]")
    assert "with strides [1, 2]" in workspace.run("show", "signs", "--call", "transposed(f32[2, 3]), 2")


def test_the_page_and_the_site_state_the_rarer_forms(workspace):
    shutil.copytree(Path(__file__).with_name("forms"), workspace.root, dirs_exist_ok=True)
    workspace.run("generate")
    workspace.run("show", "--site", "site")
    expected = {
        "kept": ["depends on values", "error code VALUE", "to report a size", "team::seed_for", "symint"],
        "each": ["a list with an item for each", "has the length, shapes and dtypes of"],
        "signs": [
            "under autocast",
            "may be a Python number",
            "as the steps make it",
            "has the strides",
            "aclnnStretch",
        ],
    }
    for op, phrases in expected.items():
        [site_page] = workspace.root.glob(f"site/**/{op}.html")
        for page in (site_page, workspace.root / f"generated/docs/{op}.md"):
            assert [phrase for phrase in phrases if phrase not in page.read_text("utf-8")] == [], page


def test_steps_that_hand_the_call_over_take_the_aclop_route(workspace):
    steps = "if soc in Ascend310P or (soc in A2 and x.ndim > 2):\n  return acl_op\naclnnHanded(x, y)"
    spec = {"op": "f", "inputs": {"x": "Tensor"}, "outputs": {"y": {"like": "x"}}}
    workspace.write("specs/f.yaml", yaml.safe_dump(spec | {"op_api": {"steps": steps}, "acl_op": "hand_written"}))
    assert rows(workspace.run("show"))[1] == "f aclnn? aclop? aclnn?/aclop? aclnn? aclnn? aclnn?"


def test_an_ops_relations_are_found_through_libraries_and_by_name(workspace):
    spec = "op: {}\ninputs: {{x: Tensor}}\noutputs: {{y: {{like: x}}}}\nop_api: {{steps: '{}'}}\n"
    for op in ("warp_forward", "warp_backward", "unrelated"):
        workspace.write(f"specs/{op}.yaml", spec.format(op, "aclnnAbs(x, y)"))
    workspace.write("specs/caller.yaml", spec.format("caller", "y = outer(x)"))
    for name, body in {"outer": "inner(x)", "inner": "op_api.warp_forward(x)"}.items():
        workspace.write(
            f"specs/{name}.yaml", f"functions: |\n  def {name}(x: Tensor) -> Tensor:\n      return {body}\n"
        )
    shown = workspace.run("show", "warp_forward")
    assert "caller" in shown and "warp_backward" in shown and "unrelated" not in shown
    assert "warp_forward" in workspace.run("show", "warp_backward")
