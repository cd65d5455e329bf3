"""What users stored with a released opspec opens in this one. The release's own catalogue stands for it."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASES = {"first": "fe10b00", "second": "3ce03eb"}


def git(*args):
    return subprocess.run(["git", *args], cwd=ROOT, capture_output=True, check=True).stdout


@pytest.fixture(params=RELEASES.values(), ids=RELEASES)
def release(request):
    try:
        git("cat-file", "-e", f"{request.param}^{{commit}}")
    except (subprocess.CalledProcessError, FileNotFoundError):
        pytest.skip(f"this copy lacks the commit {request.param}; clone the whole history")
    return request.param


@pytest.fixture
def stored(workspace, release):
    archive = git("archive", release, "specs", "generated", ":!specs/std")
    subprocess.run(["tar", "-x"], cwd=workspace.root, input=archive, check=True)
    return workspace


def test_a_stored_project_regenerates_unforced_into_what_its_specs_give_afresh(stored, new_workspace):
    specs = {path: path.read_bytes() for path in stored.root.glob("specs/**/*.yaml")}
    fresh = new_workspace("fresh")
    for path, content in specs.items():
        fresh.write(path.relative_to(stored.root), content)

    assert "checked 25 ops: 0 errors" in stored.run("check")
    stored.run("generate")
    fresh.run("generate")

    assert stored.generated() == fresh.generated()
    assert all(path.read_bytes() == content for path, content in specs.items())
    assert stored.run("diff", str(fresh.root)).endswith(": none\n")


def test_a_stored_manifest_still_protects_a_file_that_was_edited_by_hand(stored):
    stored.edit("generated/npu_ops/ops/add.py", "import torch", "import torch  # mine")
    assert "generated/npu_ops/ops/add.py:1:1: error[conflict]" in stored.run("generate", status=1)


def test_the_names_that_the_releases_docs_show_still_work(stored):
    stored.run("generate")
    program = """
import torch, npu_ops
from npu_ops import ContractError, Env, Soc, register_vendor_fakes, set_env
from npu_ops.contracts._tensor import Tensor
from opspec.build.intree import compile_in_tree
from opspec.sim import session
from opspec.sim.launch import environment

with npu_ops.using_env(Env(soc=Soc.Ascend950)):
    y, _ = torch.ops.npu_ops.npu_rms_norm(torch.full((2, 8), 3.0), torch.ones(8))
op = npu_ops.OPS["npu_rms_norm"]
plan = op.contract.plan(Env(jit=True), Tensor((2, 8), "float16"), Tensor((8,), "float16"))
print(round(y[0, 0].item(), 3), plan.outputs[1].shape, plan.route, plan.why, plan.launches, plan.error)
print(op.overload, callable(op.reference), Env(Soc.Ascend310P3, False, frozenset(), "8.5.0", (2, 13)).cann)
"""
    assert stored.python(program).splitlines() == [
        "1.0 (2, 1) acl_op JIT compilation is on [] None",
        "npu_ops.npu_rms_norm.default True 8.5.0",
    ]


def test_an_override_of_each_released_template_is_still_used(stored, release):
    listed = git("ls-tree", "-r", "--name-only", release, "templates").decode().split()
    # The site and the simulator's table of kernels have never taken overrides.
    names = [path.removeprefix("templates/") for path in listed if path.endswith(".j2")]
    names = [name for name in names if not name.startswith(("site/", "simulator"))]
    for name in names:
        stored.write(f"mine/{name}", f'{{% include "builtin/{name}" %}}OVERRIDDEN {json.dumps(name)}\n')
    stored.write("pyproject.toml", '[tool.opspec]\ntemplates = "mine"\n')
    stored.run("generate")
    output = b"".join(stored.generated().values()).decode()
    assert len(names) > 10
    assert [name for name in names if f"OVERRIDDEN {json.dumps(name)}" not in output] == []
