"""What `import`, `new`, `init` and the other writers do to a user's files."""

import os
import resource
import signal

import pytest

from opspec.errors import UserError
from opspec.write.files import write_together

HEADER = """aclnnStatus aclnnFooGetWorkspaceSize(const aclTensor *x, aclTensor *out, uint64_t *workspaceSize,
    aclOpExecutor **executor);"""
TABLE = """\
all_version: [v2.1, v2.13]
custom:
  - func: foo(Tensor x) -> Tensor
    op_api: all_version
    gen_opapi:
      out: {size: x, dtype: x}
      exec: aclnnFoo
"""
OTHER_OP = "op: bar\ninputs: {x: Tensor}\noutputs: {y: {like: x}}\nop_api: {steps: 'aclnnAbs(x, y)'}\n"
LIBRARY = "kernels:\n  aclnnMine: {params: 'x, out y'}\n"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def disk_of(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


@pytest.fixture
def project(workspace):
    workspace.write("foo.h", HEADER)
    workspace.write("table.yaml", TABLE)
    return workspace


# 180 bytes are room for the first file of each command that writes several, but not for the rest.
@pytest.mark.parametrize("command", ["import foo.h --force", "new fresh", "init sub/folder"])
def test_a_full_disk_changes_nothing(project, command):
    project.write("specs/foo.yaml", OTHER_OP.replace("bar", "foo"))
    before = contents(project.root)
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    output = project.finish(*command.split(), status=1, preexec_fn=disk_of(180), env=variables)
    assert output.startswith("error: cannot write ") and "File too large" in output
    assert contents(project.root) == before


@pytest.mark.parametrize("name", ["folder", "file/below", "link/below", "../outside"])
def test_one_file_that_cannot_be_written_stops_all(tmp_path, name):
    root = tmp_path / "root"
    (root / "folder").mkdir(parents=True)
    (root / "file").write_text("old")
    (root / "link").symlink_to(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(UserError):
        write_together(root, {"file": b"new", "new/file": b"new", name: b"new"})
    assert contents(tmp_path) == before


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (tmp_path / "file").touch(0o600)
    write_together(tmp_path, {"file": b"new"})
    assert ((tmp_path / "file").read_text(), (tmp_path / "file").stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("source", "path", "text"),
    [
        ("foo.h", "specs/foo.yaml", LIBRARY),
        ("foo.h", "specs/foo.yaml", OTHER_OP),
        ("foo.h", "specs/foo.yaml", LIBRARY + "  ["),
        ("foo.h", "specs/kernels/aclnnFoo.yaml", OTHER_OP),
        ("foo.h", "specs/kernels/aclnnFoo.yaml", LIBRARY + "  aclnnFoo: {params: 'a, out b'}\n"),
        ("foo.h", "specs/all.yaml", "kernels: {aclnnFoo: {params: 'a, out b'}}\nfunctions: 'def f() -> int: return 1'"),
        ("table.yaml", "specs/foo.yaml", LIBRARY),
        ("table.yaml", "specs/foo.yaml", OTHER_OP),
    ],
)
def test_force_replaces_nothing_but_the_same_op_or_kernel(project, source, path, text):
    project.write(path, text)
    before = contents(project.root)
    output = project.run("import", source, "--force", status=1)
    assert f"{path} holds " in output and "--force" not in project.run("import", source, status=1)
    assert contents(project.root) == before


@pytest.mark.parametrize("source", ["foo.h", "table.yaml"])
def test_a_spec_is_found_by_its_op_and_not_by_its_files_name(project, source):
    library = project.write("specs/kernels/foo.yaml", LIBRARY)
    spec = project.write("specs/old/renamed.yml", OTHER_OP.replace("bar", "foo"))
    assert "specs/old/renamed.yml exists, and differs" in project.run("import", source, status=1)
    project.run("import", source, "--force")
    assert library.read_text() == LIBRARY and "aclnnFoo(" in spec.read_text()


@pytest.mark.parametrize("link", ["specs/kernels", "specs/foo.yaml", "specs"])
def test_nothing_is_written_through_a_link(project, tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "foo.yaml").write_text(OTHER_OP.replace("bar", "foo") if link == "specs/foo.yaml" else LIBRARY)
    if link == "specs":
        (project.root / "specs").rmdir()
        (outside / "foo.yaml").unlink()
    (project.root / link).symlink_to(outside / "foo.yaml" if link.endswith(".yaml") else outside)
    before = contents(tmp_path)
    assert "symbolic link" in project.run("import", "foo.h", "--force", status=1)
    if link == "specs":
        assert "symbolic link" in project.run("new", "fresh", status=1)
        assert "symbolic link" in project.run("init", status=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("path", ["specs/bar.yaml", "pyproject.toml"])
def test_a_trace_does_not_replace_the_projects_files(project, path):
    project.write("specs/bar.yaml", OTHER_OP)
    project.write("pyproject.toml", "# ours")
    before = contents(project.root)
    assert "the trace would replace" in project.run("sim", "--trace-file", path, "--", "true", status=1)
    assert contents(project.root) == before


def test_generating_needs_no_cache_and_building_names_it(project, monkeypatch):
    project.write("specs/bar.yaml", OTHER_OP)
    cache = project.write("a file", "") / "cache"
    monkeypatch.setenv("OPSPEC_CACHE", str(cache))
    project.run("check")
    project.run("generate")
    assert "up to date" in project.run("generate", "--check")
    for command in (["build"], ["sim", "--", "true"]):
        output = project.run(*command, status=1)
        assert f"cannot write to the cache in {cache}" in output and "set OPSPEC_CACHE" in output
