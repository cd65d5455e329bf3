"""The generated ops inside a project's own library. The tutorial's test does the same with setuptools."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opspec.host import vendor
from opspec.sim.launch import environment
from opspec.target.env import Env

CALLS = """
import torch, probe_ops
ops, x = torch.ops.probe_ops, torch.tensor([-2.0]).npu()
print(ops.abs(x).item(), ops.has_kernel(x, "aclnnAbs"), ops.answer(x))
"""


@pytest.fixture
def generated(project):
    """In a folder whose name make can take."""
    return project.rename(project.with_name("generated ops"))


def name_library(generated, module):
    table = generated / "extension/ops.json"
    table.write_text(json.dumps(json.loads(table.read_text()) | {"library": module}))
    with (generated / "probe_ops/runtime/settings.py").open("a") as settings:
        settings.write(f'LIBRARY = "{module}"\n')


def run(generated, *command, status=0):
    variables = environment(Env(), kernels=generated / "probe_ops/kernels.py")
    variables["OPSPEC_CACHE"] = str(vendor.cache_dir())
    variables["PYTHONPATH"] += f":{generated.parent / 'build/site'}"
    done = subprocess.run(command, env=variables, cwd=generated.parent, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def test_cmake_links_the_ops_into_a_library_whose_own_functions_have_the_same_names(generated):
    assert shutil.which("cmake"), "this test needs CMake"
    source = Path(__file__).with_name("host")
    configure = ["cmake", "-S", source, "-B", "build", f"-DGENERATED={generated}", f"-DPYTHON={sys.executable}"]
    assert "[tool.opspec]" in run(generated, *configure, status=1)
    name_library(generated, "team._C")
    run(generated, *configure)
    run(generated, "cmake", "--build", "build")
    library = generated.parent / "build/site/team/_C.so"
    library.with_name("__init__.py").write_text("raise AssertionError('the package must not import its host')")
    linked_at = library.stat().st_mtime_ns
    run(generated, "cmake", "--build", "build")
    assert library.stat().st_mtime_ns == linked_at

    header = generated / "op_plugin/utils/opspec/answer.h"
    header.write_text(header.read_text().replace("42", "43"))
    run(generated, "cmake", "--build", "build")
    assert run(generated, sys.executable, "-c", CALLS) == "2.0 True 43\n"


def test_setuptools_names_an_extension_that_is_not_the_projects_library(generated):
    name_library(generated, "team._C")
    generated.with_name("setup.py").write_text(
        f"import sys; sys.path.insert(0, {str(generated)!r})\n"
        "from extension.embedding import with_generated_ops\n"
        "from setuptools import Extension, setup\n"
        "from setuptools.command.build_ext import build_ext\n"
        "commands = {'build_ext': with_generated_ops(build_ext)}\n"
        "setup(packages=[], ext_modules=[Extension('team.C', [])], cmdclass=commands)"
    )
    assert "is `team._C`, but setup.py builds team.C" in run(
        generated, sys.executable, "setup.py", "build_ext", status=1
    )
