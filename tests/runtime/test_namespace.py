"""Generated ops in a namespace that is not the package's name, beside hand-written ops and another package's."""

import subprocess
import sys

import pytest

TWICE = """
op: twice
inputs: {x: Tensor}
outputs: {y: {like: x}}
reference: y = 2 * x
op_api: {steps: "aclnnMuls(x, 2, y)"}
"""

SHARING = """
import os, pytest, torch

by_hand = torch.library.Library("_C_team", "DEF")
by_hand.define("kept(Tensor x) -> Tensor")
by_hand.impl("kept", torch.neg, "CPU")
import first, second

x = torch.ones(1, requires_grad=True)
y = torch.ops._C_team.twice(torch.ops._C_team.doubled(x))
y.backward()
assert (y.item(), x.grad.item(), torch.ops._C_team.kept(torch.ones(1)).item()) == (4, 4, -1)
assert not hasattr(torch.ops.first, "twice")

with pytest.raises(RuntimeError, match="generated package first. Delete the op's hand-written `def`"):
    by_hand.define("twice(Tensor x) -> Tensor")
with pytest.raises(RuntimeError, match="_C_team::twice: the package first has defined it. Delete its spec"):
    import again
by_hand.impl("forgotten", torch.neg, "CPU")
with pytest.raises(RuntimeError, match=r"_C_team::forgotten: .* at <string>:\\d+. .*delete the `def` and `impl` lines"):
    import leftover

os.environ["ASIDE_NAMESPACE"] = "elsewhere"
import aside
torch.ops.elsewhere.twice(x).backward()
assert x.grad.item() == 6
torch.library.Library("elsewhere", "DEF").define("later(Tensor x) -> Tensor")

# Only `kept_grad` has moved, so the hand-written `kept` stays. The generated one's gradient finds the op that it calls.
import partly
torch.ops.partly.kept(x).backward()
assert (x.grad.item(), torch.ops._C_team.kept(x).item(), torch.ops._C_team.kept_grad(x).item()) == (8, -1, 2)
"""


def test_ops_share_a_namespace_and_a_second_definition_says_what_to_delete(new_workspace):
    ops = {"first": "twice", "second": "doubled", "again": "twice", "leftover": "forgotten", "aside": "twice"}
    ops["partly"] = "kept"
    folders = []
    for package, op in ops.items():
        project = new_workspace(package)
        moved = 'moved = ["kept_grad"]' if package == "partly" else ""
        project.write("pyproject.toml", f'[tool.opspec]\npackage = "{package}"\nnamespace = "_C_team"\n{moved}')
        project.write(f"specs/{op}.yaml", TWICE.replace("twice", op) + f"backward: {{x: ops.{op}_grad(grad_y)}}")
        project.write(f"specs/{op}_grad.yaml", TWICE.replace("twice", f"{op}_grad"))
        project.run("generate")
        folders.append(str(project.root / "generated"))
    assert "torch.ops._C_team" in (project.root / "generated/docs/README.md").read_text()
    for op, namespace in (("kept", "partly"), ("kept_grad", "_C_team")):
        assert f"torch.ops.{namespace}" in (project.root / f"generated/docs/{op}.md").read_text()
        assert f"torch.ops.{namespace}" in project.run("show", op)
    script = f"import sys; sys.path += {folders}\n{SHARING}"
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["aten", "load_library", "_", "a::b", "torch.ops.mine", "class", "__x", "算子"])
def test_a_name_that_cannot_be_a_namespace_is_refused(workspace, name):
    workspace.write("pyproject.toml", f'[tool.opspec]\nnamespace = "{name}"\n')
    assert f"pyproject.toml: `{name}` cannot be the namespace" in workspace.run("check", status=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('namespace = "_C"\nmoved = ["twise"]', "did you mean `twice`?"),
        ('namespace = "_C"\nmoved = "twice"', "must be a list of names"),
        ('moved = ["twice"]', "needs a `namespace`"),
        ('library = "build/team.so"', "cannot be the library"),
    ],
)
def test_a_bad_list_of_moved_ops_or_a_bad_library_is_refused(workspace, settings, message):
    workspace.write("specs/twice.yaml", TWICE)
    workspace.write("pyproject.toml", f"[tool.opspec]\n{settings}\n")
    assert message in workspace.run("check", status=1)
    assert message in workspace.run("generate", status=1)


def test_the_cpu_tier_does_not_load_the_projects_own_library(workspace, monkeypatch):
    workspace.write("specs/twice.yaml", TWICE)
    workspace.write("pyproject.toml", '[tool.opspec]\nlibrary = "team._C"\n')
    workspace.write("installed/team/_C.so", "out of date")
    workspace.write("installed/torch_npu.py", "raise ImportError('there is no CANN')")
    monkeypatch.setenv("PYTHONPATH", str(workspace.root / "installed"))
    workspace.finish("test", "--tier", "cpu", "--soc", "A2")


def test_init_writes_the_names_that_it_is_given(workspace):
    workspace.run("init", "--package", "team_ops", "--namespace", "_C_team")
    workspace.run("generate")
    assert b'NAMESPACE = "_C_team"' in workspace.generated()["team_ops/runtime/settings.py"]


def test_init_does_not_drop_a_name_when_the_settings_file_exists(workspace):
    workspace.write("pyproject.toml", '[project]\nname = "team"\n')
    assert 'namespace = "_C_team"' in workspace.run("init", "--namespace", "_C_team", status=1)
    assert not list((workspace.root / "specs").iterdir())
    workspace.write("pyproject.toml", '[tool.opspec]\nnamespace = "_C_team"\n')
    workspace.run("init", "--namespace", "_C_team")
