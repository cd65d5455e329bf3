"""op-plugin's real table. corpus.py verifies all of it; this verifies a sample that has each of its features."""

import runpy
import sys
from pathlib import Path

import pytest

corpus = runpy.run_path(str(Path(__file__).with_name("corpus.py")))
SAMPLE = [
    *("_softmax", "abs", "acos", "amax", "cdist", "ceil", "clamp", "conv_tbc", "cumprod", "fill_diagonal", "lerp"),
    *("logical_and", "reflection_pad2d", "searchsorted", "stack", "triangular_solve", "trunc"),
    *("npu_add_rms_norm", "npu_gelu", "npu_gelu_backward", "npu_group_quant", "npu_moe_token_permute"),
    *("npu_nsa_compress", "npu_hans_encode"),
]


def test_the_table_imports_and_passes_check(project, upstream):
    result = project.run("import", upstream)
    assert result.output.splitlines()[-1] == "imported 403 of 405 entries"
    assert project.run("check").exit_code == 0
    assert project.run("generate").exit_code == 0


@pytest.fixture(scope="module")
def verified(upstream, needs_device, tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    return root, *corpus["run"](root, upstream, SAMPLE, ["A2"])


def test_a_sample_matches_the_vendors_binary(verified):
    _, statuses, explained = verified
    assert explained and len(statuses) > 2 * len(SAMPLE)
    assert {name: status for name, status in statuses.items() if status != "verified"} == {}


def test_ordinary_pytorch_code_runs_over_imported_kernels(verified):
    program = Path(__file__).with_name("inputs") / "ordinary.py"
    done = corpus["opspec"](verified[0], "sim", "--", sys.executable, program)
    assert done.returncode == 0, done.stdout
