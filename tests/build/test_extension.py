"""What is rebuilt, and builds that go wrong. These use the real cache, for its precompiled header."""

import os
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from opspec.build.extension import build
from opspec.errors import UserError

PROBE = "op_plugin/ops/opapi/ProbeKernelNpuOpApi.cpp"
BUILD = "import sys, pathlib, opspec.build.extension as e; print(e.build(pathlib.Path(sys.argv[1]), ops=['abs']))"


def edit(path, text=""):
    path.write_text(f"{path.read_text()}{text}// {uuid.uuid4()}\n")


def compiled(project, **options):
    lines = []
    return build(project, progress=lines.append, **options), lines


def start_build(project):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", BUILD, project], text=True, start_new_session=True, **pipes)


def test_a_copy_elsewhere_compiles_nothing_and_leaves_the_folder_alone(project, tmp_path):
    files = sorted(project.rglob("*"))
    library = build(project)
    assert compiled(shutil.copytree(project, tmp_path / "copy")) == (library, [])
    assert sorted(project.rglob("*")) == files


def test_an_edit_compiles_one_op_and_undoing_it_compiles_none(project):
    first = build(project)
    original = (project / PROBE).read_text()
    edit(project / PROBE)
    second, lines = compiled(project)
    assert lines == ["Compiling 1 of 3 ops", "[1/1] probe"]
    assert second != first
    (project / PROBE).write_text(original)
    assert compiled(project) == (first, [])


def test_a_subset_has_what_it_needs_and_ignores_the_rest(project):
    build(project)
    edit(project / "extension/ops/ask.cpp", "not C++")
    content = build(project, ops=["probe"]).read_bytes()
    assert b"abs.aclnn" in content
    assert b"cann_at_least" not in content
    with pytest.raises(UserError, match="no op named `prob`"):
        build(project, ops=["prob"])


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("namespace op_api { void f() { std::string s; EXEC_NPU_CMD(aclnnF, s); } }", "has no aclnn form"),
        (None, "undefined reference to `op_api::probe"),
    ],
    ids=["compiler", "linker"],
)
def test_an_error_is_reported_against_the_spec(project, fault, said):
    build(project)
    if fault:
        edit(project / PROBE, fault)
    else:
        (project / PROBE).write_text("")
    with pytest.raises(UserError) as caught:
        build(project)
    assert caught.value.reason.startswith("specs/probe.yaml: ")
    assert "specs/abs.yaml" not in caught.value.reason
    assert said in caught.value.reason


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("{", "", "cannot be read"), ('"op_plugin/', '"../', "outside the folder"), ('"ask"', '"a;b"', "op named")],
)
def test_a_damaged_table_is_explained(project, old, new, said):
    table = project / "extension/ops.json"
    table.write_text(table.read_text().replace(old, new))
    with pytest.raises(UserError, match=said):
        build(project)


def test_after_a_kill_two_builds_at_once_both_succeed_and_one_compiles(project):
    build(project)
    edit(project / "extension/ops/abs.cpp")
    with start_build(project) as killed:
        assert killed.stderr.readline() == "Compiling 1 of 1 ops\n"
        with pytest.raises(subprocess.TimeoutExpired):
            killed.wait(0.3)
        os.killpg(killed.pid, signal.SIGKILL)
    builds = [start_build(project), start_build(project)]
    (first, first_said), (second, second_said) = (each.communicate() for each in builds)
    assert [each.returncode for each in builds] == [0, 0], first_said + second_said
    assert first == second
    assert (first_said + second_said).count("Compiling") <= 1
    assert b"opspec_load" in Path(first.strip()).read_bytes()


def test_a_build_that_cannot_write_says_so_and_the_next_succeeds(project):
    build(project)
    edit(project / "extension/ops/abs.cpp")
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)); {BUILD}"
    done = subprocess.run([sys.executable, "-B", "-c", limited, project], capture_output=True, text=True)
    assert "UserError: the extension in" in done.stderr
    assert compiled(project, ops=["abs"])[1] == ["Compiling 1 of 1 ops", "[1/1] abs"]
