"""op-plugin's real table. corpus.py verifies all of it; this verifies a sample that has each of its features."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

corpus = runpy.run_path(str(Path(__file__).with_name("corpus.py")))
SAMPLE = [
    *("_softmax", "abs", "acos", "amax", "cdist", "ceil", "clamp", "conv_tbc", "cumprod", "fill_diagonal", "lerp"),
    *("logical_and", "reflection_pad2d", "searchsorted", "stack", "trunc"),
    *("npu_add_rms_norm", "npu_gelu", "npu_gelu_backward", "npu_group_quant", "npu_moe_token_permute"),
    *("npu_nsa_compress", "npu_hans_encode"),
]


def test_the_table_imports_and_passes_check(project, upstream):
    result = project.run("import", upstream)
    assert result.output.splitlines()[-1] == "imported 405 of 405 entries"
    assert project.run("check").exit_code == 0
    assert project.run("generate").exit_code == 0


@pytest.fixture(scope="module")
def verified(upstream, needs_device, tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    _, verdicts, status = corpus["run"](root, upstream, SAMPLE, ["A2"])
    return root, verdicts, status


def test_a_sample_matches_the_vendors_binary(verified):
    _, verdicts, status = verified
    assert len(verdicts) > 2 * len(SAMPLE)
    assert {name for name, verdict in verdicts.items() if verdict["status"] != "verified"} == set()
    assert status == 0


def test_a_fault_in_a_spec_with_declared_differences_still_fails(verified, tmp_path):
    shutil.copytree(verified[0] / "specs", tmp_path / "specs")
    spec = tmp_path / "specs/ceil.yaml"
    assert "2.13.0 wheel" in spec.read_text()
    spec.write_text(spec.read_text().replace("aclnnCeil(self, out)", "aclnnFloor(self, out)"))
    done = corpus["opspec"](tmp_path, "verify", "ceil", "--soc=A2")
    assert done.returncode == 1 and "`extra aclnnFloor`" in done.stdout + done.stderr


def test_ordinary_pytorch_code_runs_over_imported_kernels(verified):
    program = Path(__file__).with_name("inputs") / "ordinary.py"
    done = corpus["opspec"](verified[0], "sim", "--", sys.executable, program)
    assert done.returncode == 0, done.stderr
