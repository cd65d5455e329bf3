"""`opspec verify --against`, on the example extension and more ops that are written in other ways."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opspec.build.adapters.compiling import build
from opspec.driver import simulation
from opspec.driver.testing import verify
from opspec.errors import UserError
from opspec.host import vendor
from opspec.project import Project
from opspec.target.env import Env
from opspec.target.socs import Soc

SAMPLE = Path(__file__).with_name("their_extension")
EXAMPLE = Path(__file__).parents[2] / "examples" / "own_extension"
A2 = (Soc.Ascend910B1,)


@pytest.fixture(scope="module")
def library(needs_device):
    return build([EXAMPLE / "csrc", SAMPLE / "csrc"]).library


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("a team's project")
    shutil.copytree(SAMPLE / "specs", root / "specs")
    (root / "pyproject.toml").write_text('[tool.opspec]\nnamespace = "_C_rows"\n')
    return Project.open(root)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return tmp_path_factory.mktemp("report") / "bugs.md"


@pytest.fixture(scope="module")
def report(project, library, page):
    return verify(project, (), A2, library=library, fakes=[str(SAMPLE / "fakes.py")], bugs_file=page, verbose=True)


def row(report, op):
    return " ".join(next(line for line in report.lines if line.startswith(f"  {op} ")).split()[1:])


def differences(report, op):
    return [re.findall("`(.+?)`", each.message)[0] for each in report.findings if each.message.startswith(f"{op}: `")]


@pytest.mark.parametrize("op", ["row_quant", "row_shift", "row_halve"])
def test_a_right_spec_is_verified_in_whichever_namespace_their_op_is(report, op):
    assert row(report, op).startswith("verified")


def test_a_planted_fault_is_caught_in_the_op_of_the_same_namespace_and_name(report):
    assert differences(report, "row_affine") == ["aclnnRowAffine scale value"]
    assert report.failed


def test_a_kernel_that_only_their_op_launches_is_seen(report):
    assert {"extra aclnnRowTurn", "missing aclnnRowTurnV2"} <= {*differences(report, "row_turn")}


def test_a_difference_is_declared_by_the_name_that_is_printed(report):
    assert "differ as declared" in row(report, "row_shift")


def test_what_cannot_be_compared_says_why(report):
    assert row(report, "row_absent") == "not in the library"
    assert row(report, "row_fill").startswith("not verified")
    assert row(report, "row_fill").endswith("theirs calls aclrtlaunch_row_fill, which the library lacks")
    assert "  other_rows::row_unspecified" in report.lines


def test_wrong_metas_are_reported_with_a_minimal_call(report):
    text = "\n".join(line.strip() for line in report.lines)
    in_cpp = "the adapter gives int8[1, 1]\nthe meta gives float16[1, 1]\ncall: x=float16[1, 1]\n"
    in_python = "the adapter gives float32[1]\nthe meta gives float32[0]\ncall: x=float32[1]\n"
    assert f"row_quant: the meta has the wrong dtype for y\n{in_cpp}" in text
    assert f"row_halve: the meta has the wrong shape for y\n{in_python}" in text
    assert "row_shift: the meta is missing" in text
    assert "row_affine: the meta" not in text


def test_their_library_is_not_called_the_vendors(report, page):
    shown = [*report.lines, *report.summary, *(each.message for each in report.findings)]
    assert not re.findall("vendor|torch_npu", "\n".join(shown))
    assert "vendor" not in page.read_text()


def test_the_scripts_of_the_report_show_the_bugs(report, page, project, library):
    scripts = re.findall(r"wrong \w+ for y\n.*?```python\n(.*?)```", page.read_text(), re.DOTALL)
    first, second = scripts
    both = first + second[second.index("for device") :]  # A library loads once.
    variables = simulation.environment(project.root, Env(), values=False)
    printed = subprocess.run([sys.executable, "-c", both], env=variables, capture_output=True, text=True)
    assert printed.stdout.splitlines() == [
        "npu torch.float32 torch.Size([1])",
        "meta torch.float32 torch.Size([0])",
        "npu torch.int8 torch.Size([1, 1])",
        "meta torch.float16 torch.Size([1, 1])",
    ], printed.stderr


def linked_with_cann(library, folder, *flags):
    """A library that needs the sample, and one of CANN's that this machine lacks."""
    compiler = [vendor.compiler(), "-shared", "-fPIC", "-Wl,--no-as-needed", f"-L{folder}"]
    subprocess.run([*compiler, "-xc", "/dev/null", "-o", folder / "libruntime.so"], check=True)
    sources = [library, "-lruntime", "-xc", SAMPLE / "linked_with_cann.c"]
    subprocess.run([*compiler, *flags, *sources, "-o", folder / "theirs.so"], check=True)
    (folder / "libruntime.so").unlink()
    return folder / "theirs.so"


def test_a_library_that_was_built_beside_cann_runs_on_each_soc(project, library, tmp_path):
    report = verify(
        project,
        ["row_quant", "row_absent"],
        (*A2, Soc.Ascend310P3),
        library=linked_with_cann(library, tmp_path),
        verbose=True,
    )
    assert [each.message for each in report.findings if each.is_error] == [
        "row_absent is not verified: the library has no such op"
    ]
    assert any(line.endswith("which were not found: libruntime.so") for line in report.lines)
    assert "with launches on 310P A2" in row(report, "row_quant")


@pytest.mark.parametrize(
    ("flag", "words"),
    [("-DABORT", "theirs.so failed: the process died of SIGABRT"), ("-DOLD_TORCH", "another torch.*`c10::gone`")],
)
def test_a_library_that_cannot_load(project, library, tmp_path, flag, words):
    with pytest.raises(UserError, match=words):
        verify(project, ["row_quant"], A2, library=linked_with_cann(library, tmp_path, flag))


def test_a_file_that_is_no_library(project, needs_device):
    with pytest.raises(UserError, match=r"fakes\.py is not a shared library"):
        verify(project, (), A2, library=SAMPLE / "fakes.py")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--against", "specs"], '"$(opspec build --adapters specs)"'),
        (["--against", ""], "that has failed"),
        (["--against", "gone.so"], "gone.so does not exist"),
        (["--fakes", "fakes.py"], "goes with --against"),
    ],
)
def test_wrong_usage(workspace, args, words):
    assert words in workspace.run("verify", *args, status=2)
