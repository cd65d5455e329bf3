"""What compiled ops do with the caller's memory, with calls outside their domain, and with each type of argument."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opspec.build.extension import build
from opspec.build.intree import compile_in_tree
from opspec.errors import UserError
from opspec.host import vendor

CALLS = Path(__file__).with_name("calls")
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider"]


@pytest.fixture
def forms(workspace, needs_device):
    """A project with an op for each type of input and result."""
    shutil.copytree(CALLS / "forms", workspace.root, dirs_exist_ok=True)
    return workspace


def test_calls_on_the_device(workspace, needs_device):
    shutil.copytree(CALLS, workspace.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("forms"))
    assert " passed" in workspace.finish("sim", "--soc", "A2", "--", *PYTEST, "on_device.py")


def test_every_form_eagerly_and_compiled(forms, tmp_path):
    kernels = tmp_path / "op_api/lib/libcust_opapi.so"
    kernels.parent.mkdir(parents=True)
    source = forms.root / "roomy_kernel.c"
    subprocess.run([vendor.compiler(), "-xc", "-shared", "-fPIC", source, "-o", kernels], check=True)
    # Inductor's cache knows nothing of changes to a fake.
    command = ["env", f"ASCEND_CUSTOM_OPP_PATH={tmp_path}", f"TORCHINDUCTOR_CACHE_DIR={tmp_path / 'inductor'}", *PYTEST]
    assert " passed" in forms.finish("sim", "--soc", "A2", "--", *command, "eager.py", "compiled.py")


def test_every_form_compiles_in_tree(forms):
    forms.run("generate")
    assert compile_in_tree(forms.root / "generated") == []


def test_a_build_for_a_real_device_links_every_external_function(forms, monkeypatch):
    forms.run("generate")
    generated = forms.root / "generated"
    with pytest.raises(UserError, match="undefined reference to `team_launch'"):
        build(generated, ops=["ticket_too"], simulated=False)
    monkeypatch.setenv("LDFLAGS", "-Wl,--ignore-unresolved-symbol=team_launch")
    assert b"team_launch" in build(generated, ops=["ticket_too"], simulated=False).read_bytes()

    forms.edit("csrc/detail/step.h", "= 10;", "= ten;")
    forms.run("generate")
    with pytest.raises(UserError, match=r"(?m)^csrc/detail/step.h:3:\d+: error: 'ten'"):
        build(generated, ops=["ticket_too"], simulated=False)
