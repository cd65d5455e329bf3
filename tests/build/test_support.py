"""The library on the real torch_npu."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from opspec.build.extension import build, sanitizer_environment
from opspec.host import vendor
from opspec.sim.launch import environment
from opspec.target.env import Env
from opspec.target.socs import Soc

HIDDEN = frozenset({"aclnnAbs"})
CHECKS = ["-m", "pytest", "-q", "-pno:cacheprovider", "--noconftest", str(Path(__file__).with_name("on_device.py"))]
START = "import torch, probe_ops; ops = torch.ops.probe_ops; x = torch.ones(1).npu(); "


def simulate(project, library, *arguments, env=None, kernels=None, **variables):
    variables = environment(env or Env(), kernels=kernels or project / "probe_ops/kernels.py") | variables
    variables |= {"PROBE_OPS_LIBRARY": str(library or ""), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=variables, cwd=project.parent, capture_output=True, text=True, timeout=300)


def install_kernels(folder, source):
    """Builds the C file as the custom kernels that ASCEND_CUSTOM_OPP_PATH=folder names."""
    custom = folder / "op_api/lib/libcust_opapi.so"
    custom.parent.mkdir(parents=True)
    command = [vendor.compiler(), "-xc", "-shared", "-fPIC", Path(__file__).with_name(source), "-o", custom]
    subprocess.run(command, check=True)


@pytest.mark.parametrize(
    ("env", "queue"),
    [
        (Env(Soc.Ascend910B4_1, jit=True, cann="8.3.RC1"), "2"),
        (Env(Soc.Ascend310P3, missing=HIDDEN, cann="8.5.0.alpha002"), "0"),
        (Env(Soc.Ascend950, missing=HIDDEN, cann="9.1.0-beta.2"), "1"),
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


@pytest.mark.parametrize("queue", ["0", "1"])
def test_a_kernel_that_fails_while_running_raises(project, queue):
    crash = "ops.probe(x, None, [x], 1, [], None, [True, True], 'crash', None, 0.0, None)[0].cpu()"
    done = simulate(project, build(project), "-c", START + crash, TASK_QUEUE_ENABLE=queue)
    assert done.returncode == 1
    assert re.search(r"(?s)RuntimeError: .*aclnnProbe", done.stderr)


def test_workspaces_and_the_executor_cache_are_used_as_the_vendor_uses_them(project, tmp_path):
    install_kernels(tmp_path, "cann_hooks.c")
    calls = "y = torch.ones(2).npu()\nfor f in (ops.abs, torch.abs): print(flush=True); f(x); f(x); f(y)"
    variables = {"ASCEND_CUSTOM_OPP_PATH": str(tmp_path), "TASK_QUEUE_ENABLE": "0"}
    done = simulate(project, build(project), "-c", START + calls, **variables)
    ours, theirs = (line.split() for line in done.stdout.splitlines()[-2:])
    assert ours == theirs, done.stderr
    assert [word for word in ours if "-" not in word] == ["miss", "plan", "run", "hit", "run", "miss", "plan", "run"]


@pytest.mark.parametrize(("soc", "queue"), [(Soc.Ascend910B1, "0"), (Soc.Ascend950, "1")], ids=["A2", "950"])
def test_a_failed_kernel_raises_what_the_vendor_raises(project, tmp_path, soc, queue):
    install_kernels(tmp_path, "failing_kernel.c")
    script = str(Path(__file__).with_name("failures.py"))
    variables = {"ASCEND_CUSTOM_OPP_PATH": str(tmp_path), "TASK_QUEUE_ENABLE": queue}
    done = simulate(project, build(project), script, env=Env(soc), **variables)
    assert done.stdout.endswith("passed\n"), done.stdout + done.stderr


def test_the_library_exports_only_what_the_package_calls(project):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", build(project)], text=True)
    assert [line.split()[-1] for line in listing.splitlines()] == [
        "opspec_bind",
        "opspec_guard_domains",
        "opspec_has_kernel",
        "opspec_load",
        "opspec_options_changed",
    ]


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
