"""What `generate` does to the files on disk."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from opspec.driver import generation, memo
from opspec.write import changes

ADAPTER = "generated/op_plugin/ops/opapi/ScaleKernelNpuOpApi.cpp"
MANIFEST = "generated/.opspec-manifest.json"
SPEC = "specs/scale.yaml"


@pytest.fixture
def generated(workspace):
    workspace.add_samples()
    workspace.run("generate")
    return workspace


def from_scratch(workspace, new_workspace):
    """What the same project gives with nothing remembered."""
    fresh = new_workspace("fresh")
    shutil.copytree(workspace.root, fresh.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("generated"))
    fresh.finish("generate", env=os.environ | {"PYTHONHASHSEED": "7"})
    return fresh.generated()


def test_only_what_changes_is_written(generated):
    def stamps():
        return {path: path.stat().st_ino for path in (generated.root / "generated").rglob("*") if path.is_file()}

    before = stamps()
    assert "up to date" in generated.run("generate")
    assert stamps() == before
    generated.edit(SPEC, "y = x * factor if", "y = factor * x if")
    generated.run("generate")
    changed = {path.relative_to(generated.root).as_posix() for path, stamp in stamps().items() if stamp != before[path]}
    assert "generated/npu_ops/ops/scale.py" in changed
    assert not any(name.endswith(".cpp") or "shift" in name for name in changed)


def test_a_fault_anywhere_stops_all_writing(generated):
    before = generated.generated()
    generated.edit(SPEC, "2.0", "3.0")
    generated.edit("specs/every_type.yaml", "x.numel()", "x.numl()")
    assert "numl" in generated.run("generate", status=1)
    assert generated.generated() == before


def test_check_reports_drift_and_writes_nothing(generated):
    before = generated.generated()
    generated.edit(SPEC, "the factor is", "bad factor")
    assert ADAPTER in generated.run("generate", "--check", status=1)
    assert generated.generated() == before


def test_orphans_go_and_a_users_files_stay(generated):
    generated.write("generated/op_plugin/ops/aclops/Mine.cpp", "mine")
    (generated.root / "specs/shift.yaml").unlink()
    generated.run("generate")
    assert not [name for name in generated.generated() if "shift" in name.lower()]
    assert generated.generated()["op_plugin/ops/aclops/Mine.cpp"] == b"mine"


@pytest.mark.parametrize("orphaned", [False, True])
def test_a_hand_edit_survives_unless_forced(generated, orphaned):
    generated.write(ADAPTER, "// my fix")
    for name in ("scale", "shift") if orphaned else ():
        (generated.root / f"specs/{name}.yaml").unlink()
    assert "edited by hand" in generated.run("generate", status=1)
    assert (generated.root / ADAPTER).read_text() == "// my fix"
    generated.run("generate", "--force")
    assert (generated.root / ADAPTER).exists() != orphaned
    generated.run("generate", "--check")


def test_a_file_that_it_did_not_write_is_not_replaced(workspace):
    workspace.add_samples("scale")
    workspace.write(ADAPTER, "// mine")
    assert "did not write it" in workspace.run("generate", status=1)
    assert list(workspace.generated().values()) == [b"// mine"]


def test_a_checkout_with_crlf_is_no_hand_edit(generated):
    for name, data in generated.generated().items():
        generated.write(f"generated/{name}", data.replace(b"\n", b"\r\n"))
    generated.run("generate", "--check")


def test_only_cpp_leaves_the_rest_alone(generated):
    generated.edit(SPEC, "the factor is", "bad factor")
    before = generated.generated()
    generated.run("generate", "--only", "cpp")
    changed = [name for name, data in generated.generated().items() if before.pop(name) != data]
    assert (changed, before) == ([".opspec-manifest.json", ADAPTER.removeprefix("generated/")], {})
    generated.run("generate")


@pytest.mark.parametrize("entry", ["../precious", "/precious", "docs/../../precious", "..\\precious"])
def test_the_manifest_cannot_reach_outside(generated, entry):
    precious = generated.write("precious", "keep")
    stored = json.loads((generated.root / MANIFEST).read_text())
    stored["files"][entry] = "0"
    generated.write(MANIFEST, json.dumps(stored))
    assert "not a path inside" in generated.run("generate", "--force", status=1)
    assert precious.read_text() == "keep"


def test_a_link_cannot_lead_outside(workspace, tmp_path):
    workspace.add_samples("scale")
    (tmp_path / "outside").mkdir()
    (workspace.root / "generated").mkdir()
    (workspace.root / "generated/npu_ops").symlink_to(tmp_path / "outside")
    assert "symbolic link" in workspace.run("generate", "--force", status=1)
    assert not list((tmp_path / "outside").iterdir())


def test_a_damaged_manifest_is_named(generated):
    generated.write(MANIFEST, "<<<<<<< HEAD\n")
    assert "is damaged" in generated.run("generate", status=1)


KILL_MIDWAY = """
import itertools, os, signal, sys
from opspec.cli.main import main
replace, calls = os.replace, itertools.count()
os.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == int(sys.argv[1]) else replace(*paths)
main(["generate"])
"""


@pytest.mark.parametrize("after", [0, 1, 3])
def test_the_run_after_a_killed_one_needs_no_force(generated, new_workspace, after):
    generated.edit(SPEC, "factor", "gain")
    generated.edit("specs/shift.yaml", "factor", "gain")
    generated.edit("specs/library.yaml", "double factor", "double gain")
    assert subprocess.run([sys.executable, "-c", KILL_MIDWAY, str(after)], cwd=generated.root).returncode == -9
    generated.edit(SPEC, "the gain is", "bad gain")
    generated.run("generate")
    assert generated.generated() == from_scratch(generated, new_workspace)


def test_the_run_after_a_full_disk_needs_no_force(workspace, new_workspace):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    workspace.add_samples()
    workspace.run("generate")
    shutil.rmtree(workspace.root / "generated")
    output = workspace.finish("generate", status=1, preexec_fn=small_disk)
    assert "cannot write" in output
    assert "Traceback" not in output
    workspace.run("generate")
    assert workspace.generated() == from_scratch(workspace, new_workspace)


def test_runs_at_once_all_succeed(workspace, new_workspace):
    workspace.add_samples()
    runs = [workspace.start("generate") for _ in range(3)]
    assert [(run.communicate()[0].count("Traceback"), run.returncode) for run in runs] == [(0, 0)] * 3
    assert workspace.generated() == from_scratch(workspace, new_workspace)


def override(workspace):
    workspace.write("mine/op_plugin/source.cpp.j2", '// first\n{% include "builtin/op_plugin/source.cpp.j2" %}')
    workspace.write("pyproject.toml", '[tool.opspec]\ntemplates = "mine"\n')
    workspace.run("generate")


EDITS = {
    "a spec": lambda w: w.edit(SPEC, "the factor is", "bad factor"),
    "a callee's default": lambda w: w.edit(SPEC, "  factor: float = 2.0", "  factor: float = 2.0\n  more: int = 4"),
    "a shared rule": lambda w: w.edit("specs/library.yaml", "* 2", "* 3"),
    "a prototype": lambda w: w.edit("specs/library.yaml", "double factor", "float factor"),
    "a new library": lambda w: w.write("specs/k.yaml", "kernels: {Add: {params: 'a, b, out c', named_slots: true}}"),
    "a deleted library": lambda w: (
        w.write("specs/k.yaml", "kernels: {Add: {params: 'a, b, out c', named_slots: true}}"),
        w.run("generate"),
        (w.root / "specs/k.yaml").unlink(),
        w.edit(SPEC, "the factor is", "bad factor"),
    ),
    "a setting": lambda w: w.write("pyproject.toml", '[tool.opspec]\npackage = "my_ops"\nheader = "Mine"\n'),
    "a template": lambda w: (override(w), w.edit("mine/op_plugin/source.cpp.j2", "first", "second")),
    "an op whose files would clash": lambda w: w.write(
        "specs/b.yaml", (w.root / SPEC).read_text().replace("op: ", "op: _", 1)
    ),
    "a deleted output": lambda w: ((w.root / ADAPTER).unlink(), w.edit("specs/every_type.yaml", "1e-3", "1e-4")),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_what_is_remembered_is_never_stale(generated, new_workspace, edit):
    before = generated.generated()
    edit(generated)
    generated.run("generate")
    assert before != generated.generated() == from_scratch(generated, new_workspace)


def function(name, body):
    return f"functions: |\n  def {name}(n: int) -> int:\n      return {body}\n"


@pytest.fixture
def layered(workspace):
    """`f` calls `outer`, which calls `inner`. `g` calls `other`. Each has a file of its own."""
    for name, body in {"inner": "n + 1", "outer": "inner(n) * 2", "other": "n * 3", "unused": "inner(n)"}.items():
        workspace.write(f"specs/functions/{name}.yaml", function(name, body))
    for op, called in {"f": "outer", "g": "other"}.items():
        output = f"{{y: {{shape: '[{called}(x.ndim)]', dtype: x.dtype}}}}"
        workspace.write(
            f"specs/{op}.yaml", f"op: {op}\ninputs: {{x: Tensor}}\noutputs: {output}\nop_api: hand_written\n"
        )
    workspace.run("generate")
    return workspace


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("f.yaml", "x.ndim", "x.numel()", {"f", "outer", "inner"}),
        ("functions/inner.yaml", "n + 1", "n + 2", {"f", "outer", "inner", "unused"}),
        ("functions/other.yaml", "n * 3", "outer(n)", {"g", "other", "outer", "inner"}),
    ],
)
def test_an_edit_reads_only_what_it_reaches(layered, new_workspace, monkeypatch, path, old, new, expected):
    read, decode = set(), generation.decode
    monkeypatch.setattr(generation, "decode", lambda data, path: read.add(Path(path).stem) or decode(data, path))
    layered.edit(f"specs/{path}", old, new)
    layered.run("generate")
    assert read == expected
    assert layered.generated() == from_scratch(layered, new_workspace)


def test_a_fault_that_an_edit_causes_in_another_library_is_found(layered):
    layered.write("specs/functions/outer.yaml", function("outer", "n"))
    layered.run("generate")
    layered.edit("specs/functions/inner.yaml", "n: int", "n: int, m: int")
    assert "specs/functions/unused.yaml" in layered.run("generate", status=1)


def test_a_library_that_is_not_read_still_hides_the_standard_one(layered, new_workspace):
    own = "functions: |\n  def real_dtype(source: dtype) -> dtype:\n      return int8\n"
    layered.write("specs/functions/own.yaml", own)
    layered.run("generate")
    # Both are in one file of the standard library's, which the first makes it read.
    layered.edit("specs/g.yaml", "x.dtype", "'promote(floating_dtype(x.dtype), real_dtype(x.dtype))'")
    layered.run("generate")
    assert layered.generated() == from_scratch(layered, new_workspace)


def test_a_hand_edit_that_keeps_the_size_and_the_time_is_noticed(generated, monkeypatch):
    monkeypatch.setattr(changes, "_SETTLED_AFTER_NS", 0)
    generated.run("generate")
    path = generated.root / ADAPTER
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock has moved on
        path.write_bytes(path.read_bytes().replace(b"factor", b"FACTOR"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "edited by hand" in generated.run("generate", status=1)


def test_a_change_to_opspec_itself_is_noticed(generated, tmp_path):
    package = tmp_path / "installed" / "opspec"
    for source, name in (
        (os.path.dirname(memo.opspec.__file__), ""),
        (memo.TEMPLATES, "templates"),
        (memo.STANDARD, "std"),
    ):
        shutil.copytree(source, package / name)
    variables = os.environ | {"PYTHONPATH": str(package.parent)}
    assert "up to date" in generated.finish("generate", env=variables)
    render = package / "emit/render.py"
    render.write_text(render.read_text().replace("Generated by opspec from", "Made from"))
    generated.finish("generate", env=variables)
    assert "Made from" in (generated.root / ADAPTER).read_text()


def test_checking_and_generating_never_load_torch_so_its_version_cannot_matter(workspace):
    workspace.add_samples()
    for command in ("check", "generate"):
        imports = workspace.finish(command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert "opspec.spec.check" in imports
        assert not [line for line in imports.splitlines() if line.split("|")[-1].strip() == "torch"]


@pytest.mark.parametrize(
    "template",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ lipsum.__globals__.os.system('touch ran') }}",
        "{% if %}",
        "{% include '../secret' %}",
    ],
)
def test_an_override_runs_in_the_sandbox(generated, template):
    override(generated)
    generated.write("secret", "")
    generated.write("mine/op_plugin/source.cpp.j2", f"\n{template}")
    assert "source.cpp.j2:2: the template fails" in generated.run("generate", status=1)
    assert not (generated.root / "ran").exists()


def test_a_line_that_only_looks_like_an_ops_name_does_not_mislead(workspace, new_workspace):
    spec = "inputs: {x: Tensor}\noutputs: {y: {like: x}}\nop_api: hand_written\n"
    workspace.write("specs/f.yaml", f'doc: "text\nop: other\n"\n"op": f\n{spec}')
    workspace.write("specs/other.yaml", f"op: other  # a comment\n{spec}")
    workspace.write("specs/library.yaml", 'kernels:\n  aclnnMine: {params: "x, out y", doc: "text\nop: g\n"}\n')
    workspace.run("generate")
    assert {"docs/f.md", "docs/other.md"} <= workspace.generated().keys()
    workspace.write("specs/other.yaml", f"op: f\n{spec}")
    assert "error[duplicate-op]" in workspace.run("generate", status=1)


def test_a_fault_in_a_library_that_no_op_uses_stops_the_first_run(workspace):
    workspace.add_samples()
    workspace.write("specs/unused.yaml", function("unused", "m"))
    assert "specs/unused.yaml:3" in workspace.run("generate", status=1)
