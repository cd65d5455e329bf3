"""Each input of a result is changed, and the ops that it can reach must run again, and no others."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache, partial

import pytest

from opspec.driver import memo, pipeline
from opspec.driver.testing import select
from opspec.host import vendor
from opspec.project import Project
from opspec.target.socs import Soc
from opspec.testing.harness.against import Against
from opspec.testing.harness.results import Result, Tier
from opspec.testing.runner.job import Answer, Job, Place
from opspec.testing.runner.memory import Memory

ALL = {"alone", "borrower", "callee", "caller", "checked", "flip", "whole", "wrapper"}
# As if `alone` reached code of the vendor's that launches another op's kernel.
USED_KERNELS = {"flip": {"aclnnFlipSign"}, "alone": {"aclnnMuls", "aclnnWhole"}}
HELPERS = {
    "helpers/__init__.py": "from signs import SIGN\n\n\ndef negated(x):\n    return SIGN * x\n",
    "signs.py": "SIGN = -1\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture(scope="module")
def shared_root(make_project):
    """The tests edit one project in turn, since generating it is most of their time."""
    root = make_project("remembered")
    write(root / "python", HELPERS)
    write(root / "machine", {f"{name}/version.py": "__version__ = '2.13.0'\n" for name in ("torch", "torch_npu")})
    write(root / "machine", {"g++": "#!/bin/sh\necho version 12 >&2\n", "torch/lib/libc10.so": "", "table": ""})
    (root / "machine/g++").chmod(0o755)
    return root


@pytest.fixture
def root(shared_root, monkeypatch):
    machine = shared_root / "machine"
    monkeypatch.setattr(vendor, "torch_folder", lambda: machine / "torch")
    monkeypatch.setattr(vendor, "locate", lambda: machine)
    monkeypatch.setenv("CXX", str(machine / "g++"))
    monkeypatch.setenv("PYTHONPATH", str(shared_root / "python"))
    monkeypatch.setenv("OPSPEC_KERNEL_TABLE", str(machine / "table"))
    for name in ("CPPFLAGS", "LDFLAGS"):
        monkeypatch.delenv(name, raising=False)
    run(shared_root)
    return shared_root


def run(root, *, tier=Tier.DEVICE, place=Place.SIM, soc=Soc.Ascend910B1, sanitize=False, fresh=False, **more):
    """The ops that had to be run. Each gets a made-up result, and the others must have theirs."""
    failed, meanwhile = more.pop("failed", ()), more.pop("meanwhile", lambda: None)
    project = Project.open(root)
    selection = select(project, [], [soc])
    memory = Memory(selection, cache(partial(pipeline.simulator_kernels, project)), fresh=fresh)
    recalled = memory.recall(Job(selection, (tier,), **more), place, sanitize=sanitize)
    ops = recalled.remaining.selection.ops if recalled.remaining else ()
    used = USED_KERNELS if place is Place.SIM else {}
    recalled.answer = Answer({tier: [Result(op, op, used_kernels=used.get(op, set())) for op in ops]})
    meanwhile()
    memory.keep(failed)
    shown = {result.op: result.is_remembered for result in recalled.whole_answer().results[tier]}
    assert shown == {op: op not in ops for op in selection.ops}
    return set(ops)


def test_nothing_runs_again_in_another_terminal(root, monkeypatch):
    monkeypatch.setenv("SSH_TTY", "/dev/pts/9")
    assert run(root) == set()


@pytest.mark.parametrize(
    ("file", "old", "new", "ops"),
    [
        ("specs/alone.yaml", "op: alone", "# A comment.\nop: alone", set()),
        ("specs/alone.yaml", "-1.0", "-2.0", {"alone"}),
        ("specs/callee.yaml", "y = -x", "y = x.neg()", {"callee", "caller", "borrower", "flip"}),
        ("specs/whole.yaml", "y = -x", "y = x.neg()", {"whole", "alone"}),
        ("specs/library.yaml", "1000", "999", {"checked"}),
        ("specs/library.yaml", "* 1.0", "* 2.0", {"flip"}),
        ("specs/library.yaml", "[A2]", "[A2, A3]", {"flip"}),
        ("specs/library.yaml", "kernels:", "kernels:\n  aclnnMulsV9: {params: 'x, out y'}", ALL),
        ("specs/limit.h", "8", "9", {"wrapper"}),
        ("python/helpers/__init__.py", "SIGN * x", "x * SIGN", {"flip"}),
        ("python/signs.py", "-1", "-2", {"flip"}),
        ("machine/torch/version.py", "2.13.0", "2.13.1", ALL),
        ("machine/torch/lib/libc10.so", "", "rebuilt", ALL),
        ("machine/torch_npu/version.py", "2.13.0", "2.13.0.post1", ALL),
        ("machine/g++", "12", "13", ALL),
        ("machine/table", "", "# Another table of kernels.", ALL),
    ],
)
def test_an_edit_runs_what_it_can_reach(root, file, old, new, ops):
    edit(root / file, old, new)
    assert run(root) == ops


@pytest.mark.parametrize(
    ("file", "ops"),
    [
        ("generated/tests/signs.py", {"flip"}),
        ("python/helpers/more.py", {"flip"}),
        ("python/unrelated.py", set()),
        ("python/sitecustomize.py", ALL),
        ("python/numpy-9.dist-info/RECORD", ALL),
    ],
)
def test_a_new_file_runs_what_it_can_reach(root, file, ops):
    write(root, {file: ""})
    assert run(root) == ops


def test_another_opspec_python_or_variable_runs_everything(root, monkeypatch):
    write(root, {"own/opspec/sim/models.py": ""})
    monkeypatch.setattr(memo.opspec, "__file__", str(root / "own/opspec/__init__.py"))
    assert run(root) == ALL
    monkeypatch.setattr(sys, "executable", str(root / "machine/g++"))
    assert run(root) == ALL
    monkeypatch.setenv("INF_NAN_MODE_ENABLE", "0")
    assert run(root) == ALL


@pytest.mark.parametrize(
    "options",
    [
        {"tier": Tier.COMPILE},
        {"tier": Tier.COMPILE, "place": Place.CPU},
        {"soc": Soc.Ascend910B2},
        {"sanitize": True},
        {"shrinks_bugs": True},
    ],
)
def test_another_kind_of_run_has_results_of_its_own(root, options):
    assert (run(root, **options), run(root, **options), run(root)) == (ALL, set(), set())


def test_the_library_of_against_and_its_fakes_count(root):
    shutil.copy(shutil.which("true"), root / "theirs.so")
    write(root, {"fakes.py": "import signs\n"})
    against = Against(library=root / "theirs.so", namespace="team", custom_kernels=root)
    with_fakes = replace(against, fakes=(str(root / "fakes.py"),))
    assert (run(root, against=against), run(root, against=against)) == (ALL, set())
    with (root / "theirs.so").open("ab") as library:
        library.write(b"rebuilt")
    assert (run(root, against=against), run(root, against=with_fakes), run(root, against=with_fakes)) == (
        ALL,
        ALL,
        set(),
    )
    edit(root / "python/signs.py", "SIGN", "MORE = 0\nSIGN")
    assert run(root, against=with_fakes) == ALL


def test_a_failure_is_not_remembered_and_ends_an_earlier_pass(root):
    assert run(root, fresh=True, failed={"alone"}) == ALL
    assert run(root) == {"alone"}


def test_nothing_on_an_npu_is_remembered(root):
    assert (run(root, place=Place.NPU), run(root, place=Place.NPU)) == (ALL, ALL)


def test_nothing_is_remembered_if_a_file_was_saved_during_the_run(root):
    def save_and_undo():
        edit(root / "python/signs.py", "SIGN", "OTHER")
        edit(root / "python/signs.py", "OTHER", "SIGN")

    edit(root / "python/signs.py", "SIGN", "# Edited.\nSIGN")
    assert (run(root, meanwhile=save_and_undo), run(root), run(root)) == ({"flip"}, {"flip"}, set())


def test_a_damaged_result_is_run_again(root):
    for path in (memo.cache_folder(Project.open(root)) / "results").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert run(root) == ALL


def test_external_cpp_with_the_users_flags_is_never_remembered(root, monkeypatch):
    monkeypatch.setenv("CPPFLAGS", "-I/opt/team/include")
    assert (run(root), run(root)) == (ALL, {"wrapper"})


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("python/signs.py", "SIGN", "import os\nSIGN"),
        ("specs/flip.yaml", "y = negated(x)", "y = negated(x) + torch.load('offsets.pt')"),
        ("specs/library.yaml", "reference.callee(x)", "reference.callee(x) * float(open('factor').read())"),
    ],
)
def test_an_op_whose_python_can_read_anything_is_never_remembered(root, file, old, new):
    edit(root / file, old, new)
    outcomes = (run(root), run(root))
    edit(root / file, new, old)
    assert outcomes == ({"flip"}, {"flip"})


def test_an_override_of_a_python_template_ends_all_remembering(root):
    files = {"pyproject.toml": "[tool.opspec]\ntemplates = 'own'\n", "own/package/ops.py.j2": "import mine\n"}
    write(root, files)
    outcomes = (run(root), run(root))
    (root / "pyproject.toml").unlink()
    assert outcomes == (ALL, ALL)


def test_the_command_shows_what_it_remembers_and_fails_once_a_model_is_wrong(needs_device, make_project):
    root = make_project("remembered")
    write(root / "python", HELPERS)
    # Only the simulator can tell that the op launches this kernel.
    edit(root / "specs/alone.yaml", "aclnnMuls(x, -1.0, y)", "y = aten.neg(x)")
    edit(root / "specs/library.yaml", "kernels:", "kernels:\n  aclnnNeg: {params: 'self, out out', model: out = -self}")

    def test(*options):
        command = [sys.executable, "-m", "opspec", "test", "alone", "flip", "--soc", "A2", "--tier", "device", *options]
        variables = os.environ | {"PYTHONPATH": str(root / "python")}
        done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
        return done.returncode, " ".join(done.stdout.split())

    status, first = test()
    assert status == 0 and "remembered" not in first, first
    status, second = test()
    assert status == 0 and "Results of 2 unchanged ops are remembered" in second
    assert second.replace(" (remembered)", "").partition("Results of")[0] == first.partition("`-v`")[0]
    edit(root / "specs/library.yaml", "out = -self", "out = self + 1")
    status, third = test()
    assert status == 1 and "alone FAILED values" in third and "flip passed (remembered)" in third, third
