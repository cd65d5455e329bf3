"""Wrong specs whose own test cases never show the fault. All share one project and one run."""

import pytest

from opspec.driver.testing import verify
from opspec.project import Project
from opspec.target.socs import Soc

# Each is a file of the catalogue, a text in it, and what replaces that.
FAULTS = [
    ("npu_deep_norm.yaml", "float = 0.3", "float = 3.0"),
    ("npu_deep_norm.yaml", "gamma, mean, rstd, alpha)", "gamma, rstd, mean, alpha)"),
    ("npu_deep_norm.yaml", "acl_op:\n  formats: x\n", "acl_op:\n  formats: ND\n"),
    ("npu_geglu.yaml", "backward:\n  self:", "# backward:\n#   self:"),
    ("npu_geglu.yaml", "activate_left", "left"),
    ("npu_geglu.yaml", "type: int = 1,", "type: SymInt = 1,"),
    ("_npu_moe_token_unpermute.yaml", 'probs is not None or cann < "9.1.0" or soc in Ascend950', "rows > 0"),
    ("npu_moe_gating_top_k_softmax.yaml", "require: 0 <= k <= x.shape[-1]", "require: 0 <= k"),
    ("npu_moe_gating_top_k_softmax.yaml", "  k: {", "keyword_inputs:\n  k: {"),
    ("kernels/rotary_embedding.yaml", "    uncached: true\n", ""),
]
WRONG = ["npu_deep_norm", "npu_geglu", "_npu_moe_token_unpermute", "npu_moe_gating_top_k_softmax"]
WRONG += ["npu_apply_rotary_pos_emb", "renorm", "sub"]
RIGHT = ["npu_rms_norm", "npu_deep_norm_backward", "npu_add_layer_norm"]


@pytest.fixture(scope="module")
def report(needs_device, make_project):
    root = make_project("unseen", catalogue=[*WRONG, *RIGHT])
    for name, old, new in FAULTS:
        path = root / "specs" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    return verify(Project.open(root), [*WRONG, *RIGHT, "no_counterpart"], [Soc.Ascend910B1], verbose=True)


def row(report, op):
    return " ".join(next(line for line in report.lines if line.startswith(f"  {op} ")).split()[1:])


@pytest.mark.parametrize(
    ("op", "difference", "shown"),
    [
        ("npu_deep_norm", "argument alpha default", "ours: 3.0\n  vendor: 0.3"),
        ("npu_deep_norm", "backward aclnnDeepNormGrad mean identity", "vendor: mean"),
        ("npu_deep_norm", "output y format", "vendor: N"),
        ("npu_geglu", "argument left name", "vendor: activate_left"),
        ("npu_geglu", "argument approximate type", "ours: SymInt\n  vendor: int"),
        ("npu_geglu", "missing gradient of self", ""),
        ("_npu_moe_token_unpermute", "output permuted_tokens_for_backward presence", "CANN 9.2.0"),
        ("npu_moe_gating_top_k_softmax", "only vendor raises", "outside the spec's domain"),
        ("npu_moe_gating_top_k_softmax", "argument k keyword", "ours: keyword-only"),
        ("npu_apply_rotary_pos_emb", "aclnnApplyRotaryPosEmbV2 caching", "ours: cached\n  vendor: uncached"),
        ("renorm", "aclnnRenorm dim value", "dim=-"),
        ("sub.Tensor", "only ours raises", "is a Python number"),
        ("sub.Tensor", "extra aclnnSub", "without aclnnSubs"),
    ],
)
def test_the_fault_is_found(report, op, difference, shown):
    (message,) = [f.message for f in report.findings if f.message.startswith(f"{op}: `{difference}`")][:1]
    assert shown in message
    assert row(report, op).startswith("not verified")


def test_a_renamed_argument_differs_in_its_name_alone(report):
    assert "raises" not in row(report, "npu_geglu")


def test_a_right_op_is_verified_with_its_backward(report):
    assert row(report, "npu_rms_norm").startswith("verified") and "backward pass" in row(report, "npu_rms_norm")


def test_the_vendors_meta_faults_are_found_and_fail_nothing(report):
    text = "\n".join(report.lines)
    assert "npu_deep_norm_backward: the meta has the wrong dtype for dgamma" in text
    assert "npu_add_layer_norm: aclnnAddLayerNorm refuses the launch" in text
    assert all(row(report, op).startswith("verified") for op in RIGHT)


def test_a_named_op_that_is_not_verified_is_an_error(report):
    (finding,) = [finding for finding in report.findings if finding.rule == "not-verified"]
    assert (finding.severity, finding.message) == ("error", "no_counterpart is not verified: torch_npu has no such op")
