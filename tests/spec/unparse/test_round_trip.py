"""Checking what is printed gives an equal model, and the same C++."""

import os
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from opspec.cli.main import main
from opspec.diagnostics import Source
from opspec.spec.check.project import check_sources, standard_sources
from opspec.spec.unparse.libraries import KernelDraft, library_text
from opspec.spec.unparse.model import op_text

ROOT = Path(__file__).parents[3]
UPSTREAM = ROOT.parent / "shared/upstream/op_plugin_functions.yaml"
PROJECTS = [
    "specs",
    "tests/samples",
    "tests/emit/calls/specs",
    "tests/emit/calls/forms/specs",
    "tests/review/project/specs",
    "tests/review/forms/specs",
    "tests/build/autograd/specs",
    "tests/testing/specs/unseen",
    "tests/spec/unparse/varied",
]


def sources_in(folder):
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*.yaml"))}
    return [Source(f"specs/{name}", path.read_text("utf-8")) for name, path in paths.items() if name.parts[0] != "std"]


def library_of(checked):
    catalog = checked.catalog
    kernels = [catalog.kernel(name) for name in catalog.kernels.own]
    return kernels, [catalog.function(name) for name in catalog.functions.own]


def printed(checked):
    sources = [Source(op.span.source.path, op_text(op)) for op in checked.ops.values()]
    kernels, functions = library_of(checked)
    if kernels or functions:
        sources.append(Source("specs/library.yaml", library_text([KernelDraft(each) for each in kernels], functions)))
    return sources


def generated_cpp(sources, root, monkeypatch):
    for source in sources:
        (root / source.path).parent.mkdir(parents=True, exist_ok=True)
        (root / source.path).write_text(source.text, "utf-8")
    monkeypatch.chdir(root)
    result = CliRunner().invoke(main, ["generate"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    files = [path for path in (root / "generated/op_plugin").rglob("*") if path.is_file()]
    assert any(path.suffix == ".cpp" for path in files)
    # A comprehension that launches is printed as a loop, which then tests its list's length.
    return {path.relative_to(root): re.sub(r".*check_length.*\n", "", path.read_text("utf-8")) for path in files}


def assert_round_trip(sources):
    first = check_sources(sources).or_raise()
    rewritten = printed(first)
    second = check_sources(rewritten).or_raise()
    assert second.ops.keys() == first.ops.keys()
    assert [op_text(op) for name, op in first.ops.items() if second.ops[name] != op] == []
    assert library_of(second) == library_of(first)
    assert printed(second) == rewritten
    return rewritten


@pytest.mark.parametrize("project", PROJECTS)
def test_a_project_reads_back_equal_and_gives_the_same_cpp(project, tmp_path, monkeypatch):
    sources = sources_in(ROOT / project)
    rewritten = assert_round_trip(sources)
    for name in ("csrc", "../csrc"):
        if (ROOT / project / name).is_dir():
            for side in ("before", "after"):
                shutil.copytree(ROOT / project / name, os.path.normpath(tmp_path / side / "specs" / name))
    before = generated_cpp(sources, tmp_path / "before", monkeypatch)
    after = generated_cpp(rewritten, tmp_path / "after", monkeypatch)
    assert after.keys() == before.keys()
    for path, text in before.items():
        assert after[path] == text, path


def test_the_standard_library_reads_back_equal():
    (library,) = assert_round_trip(standard_sources())
    assert "def broadcast(" in library.text and "RealDiv:" in library.text


@pytest.mark.skipif(not UPSTREAM.is_file(), reason="op-plugin's table is not in ../shared/upstream")
def test_the_imported_table_reads_back_equal_and_gives_the_same_cpp(tmp_path, monkeypatch):
    (tmp_path / "specs").mkdir()
    monkeypatch.chdir(tmp_path)
    CliRunner().invoke(main, ["import", str(UPSTREAM)], catch_exceptions=False)
    sources = sources_in(tmp_path / "specs")
    assert len(sources) > 200
    rewritten = assert_round_trip(sources)
    assert generated_cpp(rewritten, tmp_path / "after", monkeypatch) == generated_cpp(sources, tmp_path, monkeypatch)


def test_a_spec_is_printed_from_its_meaning():
    written = """
        op_api: {steps: "aclnnF( x,(n+1),y )"}
        outputs: {y: {dtype: half, shape: "[n,2]"}}
        inputs: {x: {type: Tensor}, n: int=3}
        op: f
    """
    (op,) = check_sources([Source("f.yaml", written)]).or_raise().ops.values()
    assert op_text(op).splitlines() == [
        "op: f",
        "inputs:",
        "  x: Tensor",
        "  n: int = 3",
        "outputs:",
        "  y: {shape: [n, 2], dtype: float16}",
        "op_api:",
        "  steps: aclnnF(x, n + 1, y)",
    ]
