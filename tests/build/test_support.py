"""The library on the real torch_npu."""

import subprocess
import sys
from pathlib import Path

import pytest

from opspec.build import vendor
from opspec.build.extension import build, sanitizer_environment
from opspec.sim.launch import environment
from opspec.templates.package.contracts._env import Env, Soc

HIDDEN = frozenset({"aclnnAbs"})
CHECKS = ["-m", "pytest", "-q", "-pno:cacheprovider", "--noconftest", str(Path(__file__).with_name("on_device.py"))]
START = "import torch, probe_ops; ops = torch.ops.probe_ops; x = torch.ones(1).npu(); "


def simulate(project, library, *arguments, env=None, kernels=None, **variables):
    variables = environment(env or Env(), kernels=kernels or project / "probe_ops/kernels.py") | variables
    variables |= {"PROBE_OPS_LIBRARY": str(library or ""), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=variables, cwd=project.parent, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    ("env", "queue"),
    [
        (Env(Soc.Ascend910B4_1, jit=True, cann="8.3.RC1"), "2"),
        (Env(Soc.Ascend310P3, missing=HIDDEN, cann="8.5.0"), "0"),
        (Env(Soc.Ascend950, missing=HIDDEN), "1"),
    ],
    ids=["A2", "310P", "950"],
)
def test_the_support_layer_behaves_as_the_vendors(project, env, queue):
    done = simulate(project, build(project), *CHECKS, env=env, TASK_QUEUE_ENABLE=queue)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_sanitizer_finds_nothing_in_the_support_layer_but_does_find_a_fault(project):
    checks = f"import pytest; assert not pytest.main({CHECKS[2:]}); print('passed', flush=True); "
    then_overflow = checks + START + "ops.pick(x, 3, [1, 2, 3])"
    library = build(project, sanitize=True)
    done = simulate(project, library, "-c", then_overflow, TASK_QUEUE_ENABLE="1", **sanitizer_environment())
    assert done.stdout.endswith("passed\n"), done.stdout + done.stderr
    assert "heap-buffer-overflow" in done.stderr
    assert "extension/ops/ask.cpp" in done.stderr


def test_the_library_exports_only_what_the_package_calls(project):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", build(project)], text=True)
    assert [line.split()[-1] for line in listing.splitlines()] == ["opspec_load", "opspec_options_changed"]


def test_an_edited_header_reaches_its_op_although_an_older_copy_is_linked(project):
    build(project)
    header = project / "op_plugin/utils/opspec/answer.h"
    header.with_name("old.h").write_text(header.read_text())
    probe = project / "op_plugin/ops/opapi/ProbeKernelNpuOpApi.cpp"
    probe.write_text(probe.read_text().replace("answer.h", "old.h"))
    build(project, ops=["probe"])
    header.write_text(header.read_text().replace("42", "43"))
    build(project, ops=["ask"])
    both = "print(ops.answer(x), ops.probe(x, None, [x], 1, [], None, [True, True], '', None, 0.0, None)[2])"
    done = simulate(project, build(project), "-c", START + both)
    assert done.stdout == "43 42\n", done.stderr


def test_pip_installs_a_package_that_finds_its_library(project, tmp_path):
    target = tmp_path / "site"
    before = sorted(project.rglob("*"))
    variables = {"OPSPEC_CACHE": str(vendor.cache_dir()), "PYTHONDONTWRITEBYTECODE": "1"}
    pip = [
        "-m",
        "pip",
        "install",
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
        f"--target={target}",
        str(project),
    ]
    done = simulate(project, None, *pip, **variables)
    assert done.returncode == 0, done.stderr
    assert sorted(project.rglob("*")) == before
    done = simulate(project, None, "-c", START + "print(ops.answer(x))", kernels=target / "probe_ops/kernels.py")
    assert done.stdout == "42\n", done.stderr


def test_loading_explains_a_missing_broken_or_mismatched_library(project):
    script = Path(__file__).with_name("bad_libraries.py")
    done = simulate(project, None, str(script), str(build(project)))
    assert done.returncode == 0, done.stderr
