"""The copies of a project's own C++ in generated/."""

import pytest

COPIES = "op_plugin/utils/opspec/external/"
LIBRARY = """
functions: |
  @external("team::twice", header="csrc/twice.h", sources=["csrc/twice.cpp"])
  def twice(size: int) -> int:
      return 2 * size
"""
OP = """
op: stretch
inputs:
  x: Tensor
outputs:
  y: {shape: ["twice(x.numel())"], dtype: x.dtype}
op_api:
  steps: y.zero_()
"""


@pytest.fixture
def project(workspace):
    workspace.write("specs/library.yaml", LIBRARY)
    workspace.write("specs/stretch.yaml", OP)
    workspace.write("csrc/twice.h", '#include "../common/two.h"\n#include "acl/acl.h"\n')
    workspace.write("csrc/twice.cpp", '\ufeff#include "csrc/twice.h"\r\n// 两倍\r\n')
    workspace.write("common/two.h", '#include "two.h"\n')
    workspace.write("csrc/unused.h", "")
    return workspace


def copies(project):
    files = project.generated()
    return {name.removeprefix(COPIES): data.decode() for name, data in files.items() if name.startswith(COPIES)}


def test_the_copies_follow_includes_and_edits(project):
    project.run("generate")
    assert copies(project) == {
        "common/two.h": '#include "two.h"\n',
        "csrc/twice.cpp": f'#include "{COPIES}csrc/twice.h"\n// 两倍\n',
        "csrc/twice.h": '#include "../common/two.h"\n#include "acl/acl.h"\n',
    }
    project.write("common/two.h", "// edited\n")
    assert f"{COPIES}common/two.h" in project.run("generate", "--check", status=1)
    project.run("generate")
    assert copies(project)["common/two.h"] == "// edited\n"
    project.write("csrc/twice.h", "")
    project.run("generate")
    assert sorted(copies(project)) == ["csrc/twice.cpp", "csrc/twice.h"]


def link(project, name, target):
    target.write_text("secret")
    (project.root / name).unlink()
    (project.root / name).symlink_to(target)


@pytest.mark.parametrize(
    ("spoil", "place", "words"),
    [
        (lambda p: (p.root / "csrc/twice.cpp").unlink(), "specs/library.yaml:3:4", "has no file csrc/twice.cpp"),
        (
            lambda p: link(p, "csrc/twice.h", p.root.parent / "x.h"),
            "specs/library.yaml:3:4",
            "leads out of the project",
        ),
        (lambda p: link(p, "common/two.h", p.root.parent / "x.h"), "csrc/twice.h:1:11", "leads out of the project"),
        (lambda p: link(p, "common/two.h", p.root / ".env"), "csrc/twice.h:1:11", "leads to a hidden file"),
        (lambda p: p.write("common/two.h", "\n// 两".encode("gbk")), "common/two.h:2:4", "is not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_copied_is_an_error_at_its_place(project, spoil, place, words):
    project.run("generate")
    before = project.generated()
    spoil(project)
    for command in ("check", "generate"):
        assert any(
            line.startswith(f"{place}: error") and words in line for line in project.run(command, status=1).split("\n")
        )
    assert project.generated() == before
