import json
import os
import shutil
import subprocess

import pytest

NARROWER = ("specs/pool.yaml", "[float32, float16]", "[float32]")


def git(folder, *args):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    variables = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.run(["git", *identity, *args], cwd=folder, env=variables, check=True, capture_output=True).stdout


def commit(folder):
    git(folder, "init", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "A version")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("top", [".", ".."], ids=["at the top", "in a subfolder"])
def test_a_revision_is_read_without_touching_anything(project, top):
    (project.root / "specs/twice.yaml").rename(project.write("specs/更多 ops/twice.yaml", ""))
    project.write("pyproject.toml", '[tool.opspec]\npackage = "mine"\n')
    commit(project.root / top)
    assert project.run("diff", "HEAD") == "contract changes since HEAD: none\n"
    project.edit(*NARROWER)
    before = contents(project.root / top)
    assert project.run("diff", "main", status=1).endswith(": 1 breaking\n")
    assert contents(project.root / top) == before


def test_a_linked_spec_is_followed(project):
    (project.root / "specs/twice.yaml").rename(project.root / "twice.txt")
    (project.root / "specs/twice.yaml").symlink_to("../twice.txt")
    commit(project.root)
    assert project.run("diff", "HEAD").endswith(": none\n")


@pytest.mark.parametrize("link", ["specs/common", "specs"])
def test_a_linked_folder_is_read_as_the_revision_had_it(project, link):
    common = project.root.parent / "common"
    (project.root / "specs").rename(common)
    (common / "again").symlink_to(".")
    (project.root / link).parent.mkdir(exist_ok=True)
    (project.root / link).symlink_to(os.path.relpath(common, (project.root / link).parent))
    commit(project.root.parent)
    assert project.run("diff", "HEAD").endswith(": none\n")
    project.edit("../common/pool.yaml", *NARROWER[1:])
    assert project.run("diff", "HEAD", status=1).endswith(": 1 breaking\n")


@pytest.mark.parametrize(("target", "cause"), [("../../common", "outside the repository"), ("../new", "No such file")])
def test_a_link_to_what_the_revision_lacks_is_an_error(project, target, cause):
    (project.root / "specs/common").symlink_to(target)
    (project.root / "specs" / target).mkdir()
    commit(project.root)
    assert cause in project.run("diff", "HEAD", status=1)


def test_a_submodule_among_the_specs_is_an_error(project):
    commit(project.write("specs/theirs/notes.txt", "").parent)
    commit(project.root)
    assert "theirs is a submodule" in project.run("diff", "HEAD", status=1)


@pytest.mark.parametrize("name", ["nowhere", "--output=planted", "", "HEAD:specs", "HEAD..HEAD", "^HEAD"])
def test_what_is_no_revision_is_an_error(project, name):
    commit(project.root)
    assert project.run("diff", "--", name, status=1).startswith(f"error: `{name}` is ")
    assert git(project.root, "status", "--porcelain") == b""


def test_a_folder_cannot_stand_in_for_a_revision(project):
    commit(project.root)
    project.edit(*NARROWER)
    shutil.copytree(project.root / "specs", project.root / "main/specs")
    project.run("diff", "main", status=1)
    assert project.run("diff", "./main").endswith(": none\n")


def test_a_revision_before_the_first_spec(project):
    git(project.root, "init")
    git(project.root, "commit", "--allow-empty", "-m", "Nothing yet")
    assert project.run("diff", "HEAD").endswith(": 3 compatible\n")


@pytest.mark.parametrize("fault", ["op: twice\ninputs: [", "op: twice\ninputs: {x: Tensr}"])
def test_faults_before_are_noted_and_faults_now_are_errors(project, fault):
    sound = (project.root / "specs/twice.yaml").read_text()
    project.write("specs/twice.yaml", fault)
    commit(project.root)
    assert "error[" in project.run("diff", "HEAD", status=1)
    project.write("specs/twice.yaml", sound)
    text = project.run("diff", "HEAD")
    assert "warning: the specs in HEAD have faults" in text
    assert "behavioural[op]: twice: its earlier spec has faults" in text


def test_the_standard_library_is_compared_where_it_is_part_of_the_repository(project):
    project.write("specs/std/__init__.py", "")
    (project.root / "specs/library.yaml").rename(project.root / "specs/std/library.yaml")
    commit(project.root)
    project.edit("specs/std/library.yaml", "// 2", "// 4")
    found = json.loads(project.run("diff", "HEAD", "--format", "json", status=1))
    assert {change["op"] for change in found} == {"pool", "twice"}
