"""Which files are a project's specs."""

import os

import pytest

from opspec.project import Project

SPEC = "op: {}\ninputs: {{x: Tensor}}\noutputs: {{y: {{like: x}}}}\nop_api: {{steps: 'aclnnAbs(x, y)'}}\n"


def test_a_linked_folder_is_checked_generated_and_watched(workspace, tmp_path):
    shared = tmp_path / "shared/deeper/f.yaml"
    shared.parent.mkdir(parents=True)
    shared.write_text(SPEC.format("f"))
    (workspace.root / "specs/common").symlink_to(tmp_path / "shared")
    workspace.run("generate")
    assert b"from specs/common/deeper/f.yaml" in workspace.generated()["npu_ops/ops/f.py"]
    shared.write_text(SPEC.format("g"))
    workspace.run("generate")
    assert {"docs/f.md", "docs/g.md"} & workspace.generated().keys() == {"docs/g.md"}
    shared.write_text(SPEC.format("g") + "bogus: 1")
    assert "specs/common/deeper/f.yaml:5:1: error" in workspace.run("check", status=1)


def test_a_file_counts_once_under_its_plainest_path(workspace):
    workspace.write("specs/real/f.yaml", SPEC.format("f"))
    links = {"a.yaml": "real/f.yaml", "again": "real", "real/up": "..", "real/here": ".", ".#f.yaml": "nowhere"}
    for name, target in links.items():
        (workspace.root / "specs" / name).symlink_to(target)
    assert list(Project.open(workspace.root).spec_files()) == ["specs/real/f.yaml"]


@pytest.mark.parametrize(
    ("name", "target", "cause"),
    [
        ("gone", "../nowhere", "the link cannot be followed: No such file"),
        ("gone.yaml", "nowhere.yaml", "the link cannot be followed: No such file"),
        ("loop", "loop", "the link cannot be followed: Too many levels"),
        ("up", "..", "it leads to a folder that holds the whole project"),
        ("pipe.yaml", "../pipe", "it is not a plain file"),
    ],
)
@pytest.mark.parametrize("command", ["check", "generate"])
def test_what_cannot_be_read_is_an_error(workspace, command, name, target, cause):
    os.mkfifo(workspace.root / "pipe")
    (workspace.root / "specs" / name).symlink_to(target)
    assert f"cannot read specs from specs/{name}: {cause}" in workspace.run(command, status=1)


def test_a_folder_that_may_not_be_listed_is_an_error(workspace, monkeypatch):
    def scandir(folder):
        if str(folder).endswith("private"):  # permissions would not stop a test that runs as root
            raise PermissionError(13, "Permission denied")
        return real(folder)

    workspace.write("specs/private/f.yaml", SPEC.format("f"))
    real = os.scandir
    monkeypatch.setattr(os, "scandir", scandir)
    assert "specs/private: Permission denied" in workspace.run("check", status=1)
