"""Which releases of torch the extension builds with, and where it finds their headers."""

import subprocess
from pathlib import Path

import pytest

from opspec.host import vendor
from opspec.runtime import extension
from opspec.runtime.extension.project import BuildError
from opspec.runtime.extension.toolchain import SUPPORTED_TORCH, Toolchain


def toolchain(folder, torch, torch_npu):
    for name, version in (("torch", torch), ("torch_npu", torch_npu)):
        (folder / name).mkdir(parents=True)
        (folder / name / "version.py").write_text(f"__version__ = {version!r}\n")
    return Toolchain("g++", folder / "torch", folder / "torch_npu")


@pytest.mark.parametrize("version", ["2.1.0", "2.6.0", "2.11.0", "2.15.0", "3.7.0"])
def test_an_unsupported_torch_is_refused(tmp_path, version):
    with pytest.raises(BuildError, match=rf"torch {version} is not supported: these ops build with torch 2.7, 2.9, "):
        toolchain(tmp_path, version, version)


def test_a_torch_npu_for_another_torch_is_refused(tmp_path):
    with pytest.raises(BuildError, match=r"torch_npu 2.9.0.post9 does not match torch 2.10.0\+cpu"):
        toolchain(tmp_path, "2.10.0+cpu", "2.9.0.post9")


def test_the_headers_of_condas_torch_are_outside_its_package(tmp_path):
    tools = toolchain(tmp_path / "lib/site-packages", "2.10.0", "2.10.0.post4")
    (tools.torch / "lib").mkdir()
    (tools.torch / "lib/libc10.so").symlink_to("../../../libc10.so")
    assert f"-isystem{tmp_path}/include" in tools.header_flags()


def test_the_header_refuses_what_the_toolchain_refuses(needs_device):
    source = Path(extension.__file__).with_name("support") / "compat.h"
    without_includes = "".join(line for line in source.read_text().splitlines(True) if not line.startswith("#include"))
    accepted = []
    for minor in range(1, 17):
        command = [vendor.compiler(), "-E", "-xc++", "-DTORCH_VERSION_MAJOR=2", f"-DTORCH_VERSION_MINOR={minor}", "-"]
        done = subprocess.run(command, input=without_includes, capture_output=True, text=True)
        if not done.returncode:
            accepted.append(f"2.{minor}")
    assert tuple(accepted) == SUPPORTED_TORCH
