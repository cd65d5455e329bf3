import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from opspec.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_and_refuses_wrong_usage(workspace, name):
    assert name in workspace.run("--help")
    assert f"{name} [OPTIONS]" in workspace.run(name, "--help")
    assert "No such option" in workspace.run(name, "--no-such-option", status=2)


def test_outside_a_project_the_message_says_what_to_do(workspace):
    (workspace.root / "specs").rmdir()
    assert "opspec init" in workspace.run("generate", status=1)


def test_init_changes_no_file_of_the_users(workspace):
    workspace.write("pyproject.toml", "[project]\nname = 'mine'\n")
    workspace.run("init")
    assert (workspace.root / "pyproject.toml").read_text() == "[project]\nname = 'mine'\n"
    assert "0 errors, 0 warnings" in workspace.run("check")
    assert "already holds files" in workspace.run("init", status=1)


@pytest.mark.parametrize("schema", [[], ["--schema", "my_op(Tensor x, int[] dims, *, float eps=1e-5) -> Tensor"]])
def test_a_new_op_passes_check_and_is_never_overwritten(workspace, schema):
    workspace.run("new", "my_op", *schema)
    assert "1 op: 0 errors" in workspace.run("check")
    (workspace.root / "specs/my_op.yaml").rename(workspace.root / "specs/moved.yml")
    assert "specs/moved.yml already exists" in workspace.run("new", "my_op", status=1)
    assert "cannot be an op's name" in workspace.run("new", "../escape", status=1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("pakage = 'a'", "did you mean `package`"),
        ("package = '../a'", "cannot be"),
        ("package = 'torch'", "taken"),
        ("templates = '..'", "inside the project"),
        ("package =", "line 2"),
    ],
)
def test_a_bad_setting_is_named(workspace, settings, words):
    workspace.write("pyproject.toml", f"[tool.opspec]\n{settings}\n")
    assert words in workspace.run("generate", status=1)


def test_generate_reports_faults_as_json_when_asked(workspace):
    workspace.write("specs/a.yaml", "op: [")
    assert [finding["rule"] for finding in json.loads(workspace.run("generate", "--format", "json", status=1))] == [
        "yaml-syntax"
    ]


def test_sim_runs_everyday_torch_on_the_standard_kernels(workspace, needs_device):
    output = workspace.finish("sim", "--", sys.executable, str(ROOT / "tests/sim/programs/everyday.py"))
    assert output.count("all equal") == 11


def test_sim_takes_its_settings_and_passes_on_the_exit_status(workspace, needs_device):
    workspace.add_samples("shift", "scale", "library")
    code = "import torch, npu_ops; x = torch.ones(2).npu(); print(torch.ops.npu_ops.shift(x, x).cpu()); exit(7)"
    options = ["--soc", "a3", "--hide", "aclnnAdd", "--trace-format", "json", "--trace-file", "trace"]
    assert "tensor([2., 2.])" in workspace.finish("sim", *options, "--", sys.executable, "-c", code, status=7)
    assert [json.loads(line)["kernel"] for line in (workspace.root / "trace").read_text().splitlines()] == ["Add"]
    assert "Ascend910B1 (A2)" in workspace.run("sim", "--soc", "911", "--", "true", status=2)


def test_the_tutorial_works_as_written(workspace, needs_device):
    page = (ROOT / "docs/tutorial.md").read_text()
    (workspace.root / "specs").rmdir()
    script = [f"export PATH='{Path(sys.executable).parent}':$PATH"]
    for path, language, code in re.findall(r"(?:`([\w/.]+)`:\n\n)?```(\w+)\n(.*?)```", page, re.DOTALL):
        if path or language == "sh":
            script.append(f"cat > {path} <<'END'\n{code}END" if path else code)
    done = subprocess.run(["bash", "-euc", "\n".join(script)], cwd=workspace.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "aclnnAddRmsScale" in done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_starts_and_tests_a_project(tmp_path, source):
    def call(*command, cwd=tmp_path):
        done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    copy = tmp_path / "checkout"
    for name in ("generator", "templates", "specs"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    if source == "git":
        for words in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -qm copy"):
            call("git", *words.split(), cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    else:
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", copy)
        [requirement] = tmp_path.glob("*.whl")
    # The new environment borrows this one's torch, but not its opspec, which only a .pth file there brings in.
    call(sys.executable, "-m", "venv", "--without-pip", "env")
    python = tmp_path / "env/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(copy)
    assert str(packages) in call(python, "-c", "import opspec.templates as t; print(t.__file__)")
    call(tmp_path / "env/bin/opspec", "init", "demo")
    assert "passed: 1 op" in call(tmp_path / "env/bin/opspec", "test", cwd=tmp_path / "demo")
