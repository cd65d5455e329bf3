"""`opspec test` fails what is wrong, and nothing else. Each case is an op in one project, so one run meets them all."""

import json
import subprocess
import sys

import pytest

TWICE = "reference: y = 2 * x\noracle: y = x + x\n"
HALVE = (
    "outputs: {y: {like: x}}\nop_api: {steps: 'aclnnHalve(x, count, y)'}\nreference: y = x / 2\noracle: y = x * 0.5\n"
)


def twice(steps, more="", x="{shape: [N, H], dtype: [float32]}"):
    body = "".join(f"    {line}\n" for line in steps.split("\n"))
    return f"inputs: {{x: {x}}}\noutputs: {{y: {{like: x}}}}\n{more}\nop_api:\n  steps: |\n{body}{TWICE}"


def halve(dtypes="float32, float16", most=8, rules="where: [x.ndim <= 4]"):
    return f"inputs:\n  x: {{dtype: [{dtypes}]}}\n  count: {{type: int, min: 0, max: {most}}}\n{rules}\n{HALVE}"


WRONG = {
    "tiny_sign": (
        "values",
        """
inputs: {x: {dtype: [float32, bfloat16]}}
outputs: {y: {like: x}}
op_api: {steps: 'aclnnMuls(x, -1e-12, y)'}
reference: y = 1e-12 * x
""",
    ),
    "tiny_gradient": (
        "gradient",
        """
inputs: {x: {dtype: [float32]}}
outputs: {y: {like: x}}
op_api: {steps: 'aclnnMuls(x, 1e-9, y)'}
reference: y = 1e-9 * x
backward: {x: grad_y * 2e-9}
""",
    ),
    "one_output_nan": (
        "no-values",
        """
inputs: {x: {dtype: [float32]}}
outputs: {y: {like: x}, z: {like: x}}
op_api: {steps: 'aclnnLogSum(x, y, z)'}
reference: y, z = 2 * x, (-x.abs() - 1).log()
""",
    ),
    "loose_tolerance": ("no-values", twice("aclnnMuls(x, 3.0, y)", "tolerance: {rtol: 0, atol: 1000}")),
    "always_raises": ("never-runs", twice("require(x.ndim > 100, 'no')\naclnnMuls(x, 2.0, y)")),
    "step_divides": ("step", twice("aclnnMuls(x, 2.0 * (x.numel() // N) / H, y)")),
    "step_indexes": ("step", twice("aclnnMuls(x, 2.0 + 0 * x.shape[1], y)", x="{dtype: [float32]}")),
    "rule_divides": ("step", twice("aclnnMuls(x, 2.0, y)").replace("{like: x}", "{like: x, shape: '[N, N * H // N]'}")),
    "empty_broadcast": (
        "reference",
        """
inputs:
  a: {shape: [A], dtype: [float32]}
  b: {shape: [B], dtype: [float32]}
where: [A == B or A == 1 or B == 1]
outputs: {y: {shape: '[max(A, B)]', dtype: float32}}
op_api: {steps: 'aclnnPair(a, b, y)'}
reference: y = a + b
""",
    ),
    "wrong_at_a_limit": ("values", twice("aclnnMuls(x, 2.0 if H != 777 else 3.0, y)")),
    "too_wide": ("refused", halve(rules="where: [x.ndim <= 5]")),
    "lacks_a_dtype": ("too-strict", halve(dtypes="float32")),
    "lacks_a_rank": ("too-strict", halve(rules="where: [x.ndim < 4]")),
    "lacks_a_count": ("too-strict", halve(most=7)),
    "strict_check": ("too-strict", halve(rules="where: [x.ndim <= 4]\nchecks: [{require: count != 1}]")),
}
RIGHT = {
    "exact": halve(),
    "leaves_out_a_mode": halve(rules="where: [x.ndim <= 4]\nunsupported: [{when: count == 1, message: not yet}]"),
    "refuses_on_purpose": twice("require(H > 0, 'empty')\naclnnMuls(x, 2.0 * H / H, y)"),
    "cancels": """
inputs: {x: {shape: [N, H], dtype: [float32, float16]}}
where: [H > 0]
outputs: {y: {shape: [N], dtype: x.dtype}}
op_api: {steps: 'aclnnCentre(x, y)'}
reference: y = (x - x.mean(-1, keepdim=True)).sum(-1)
oracle: y = torch.zeros(len(x))
""",
    "float8": """
inputs: {x: {dtype: [float8_e4m3fn, float8_e5m2, float8_e8m0fnu]}}
outputs: {y: {shape: x.shape, dtype: float32}, same: {like: x}}
op_api: {steps: 'aclnnWiden(x, y, same)'}
reference: y, same = x.float(), x
oracle: y, same = x.double(), x
""",
    "absent_table": """
inputs:
  index: {shape: [N], dtype: int64, min: 0, max: E - 1}
  table: {type: 'Tensor?', shape: [E], dtype: float32}
outputs: {y: {shape: [N], dtype: float32}}
op_api: {steps: 'aclnnLookUp(index, table, y)'}
reference: y = index.float() if table is None else table[index]
oracle: y = index + 0.0 if table is None else table.gather(0, index)
""",
}


def opspec_test(root, *args):
    return subprocess.run([sys.executable, "-m", "opspec", "test", *args], cwd=root, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(needs_device, make_project):
    root = make_project("strictness")
    for name, text in (RIGHT | {name: text for name, (_, text) in WRONG.items()}).items():
        (root / f"specs/{name}.yaml").write_text(f"op: {name}\n{text}")
    return root


@pytest.fixture(scope="module")
def findings(project):
    done = opspec_test(project, "--soc", "A2", "--soc", "950", "--format", "json")
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("op", WRONG)
def test_a_wrong_op_fails(findings, op):
    errors = {each["rule"] for each in findings if each["message"].startswith(f"{op}:") and each["severity"] == "error"}
    assert WRONG[op][0] in errors


@pytest.mark.parametrize("op", RIGHT)
def test_a_right_op_raises_no_alarm(findings, op):
    assert [each for each in findings if each["message"].startswith(f"{op}:")] == []


def test_a_launch_that_no_call_reaches_fails(make_project):
    root = make_project("strictness")
    steps = "if H % 2 == 2:\n    aclnnAbs(x, y)\nelse:\n    aclnnMuls(x, 2.0, y)"
    (root / "specs/dead.yaml").write_text(f"op: dead\n{twice(steps)}")
    done = opspec_test(root, "--tier", "cpu")
    assert done.returncode == 1
    assert "error[never-runs]: dead: on no SoC does a call work that launches aclnnAbs" in done.stdout


def scaled(factor="{type: float = 2.0}", second="{like: x}", more=""):
    return f"""
inputs:
  x: {{shape: [N], dtype: [float32]}}
  factor: {factor}
outputs: {{y: {{like: x}}, z: {second}}}
op_api: {{steps: "aclnnMuls(x, factor, y)\\naclnnMuls(x, factor, z)"}}
reference: y, z = x * factor, x * factor
{more}
"""


SOFTPLUS = """
aten: true
inputs: {self: {shape: [N], dtype: [float32]}, beta: Scalar = 1, threshold: Scalar = 21}
outputs: {y: {like: self}}
op_api: {steps: 'aclnnSoftplus(self, beta, threshold, y)'}
"""


def test_a_default_an_example_or_an_output_that_no_call_can_use_fails(make_project):
    root = make_project("strictness")
    specs = {
        "bad_default": scaled(factor="{type: float = 2.0, min: 3}"),
        "bad_example": scaled(more="examples: ['x=f16[4]']"),
        "never_written": scaled(second="{like: x, written_if: N < 0}"),
        "softplus": SOFTPLUS,
        "checked_default": scaled(factor="{type: float = 2.0, min: 3}", more="checks: [{require: factor != 2.0}]"),
        "checked_example": scaled(more="checks: [{require: x.ndim == 1}]\nexamples: ['x=f32[4, 4]']"),
        "unused_output": scaled(second="{like: x, written_if: false}"),
    }
    for name, text in specs.items():
        (root / f"specs/{name}.yaml").write_text(f"op: {name}\n{text}")
    findings = json.loads(opspec_test(root, "--tier", "cpu", "--format", "json").stdout)
    errors = {(each["message"].partition(":")[0], each["rule"]) for each in findings if each["severity"] == "error"}
    assert errors == {
        ("bad_default", "default"),
        ("bad_example", "spec"),
        ("never_written", "no-values"),
        ("softplus", "default"),
    }


def test_a_case_that_the_harness_cannot_set_up_is_not_blamed_on_the_op(make_project):
    root = make_project("strictness")
    (root / "specs/plain.yaml").write_text(f"op: plain\n{twice('aclnnMuls(x, 2.0, y)')}")
    subprocess.run([sys.executable, "-m", "opspec", "generate"], cwd=root, check=True, capture_output=True)
    program = """
import sys
sys.path[:0] = ["tests", "."]
from npu_ops.testing.harness import tiers
from npu_ops.testing.harness.common import tensors
from npu_ops.testing.harness.results import Outcome
from test_plain import FORMS

lay_out = tensors._laid_out
def without_views(sample, tensor, device):
    if sample.layout:
        raise RuntimeError("no kernel copies a view")
    return lay_out(sample, tensor, device)
tensors._laid_out = without_views
(result,) = tiers.on_cpu(FORMS, [tiers.Soc.Ascend910B1])
counts = result.counts
print(result.failures, counts[Outcome.MATCHED_ORACLE] > 0, counts[Outcome.NOT_JUDGED] > 0, result.warnings[0].message)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=root / "generated", capture_output=True, text=True)
    assert done.stdout.startswith("[] True True plain: a case was not judged, because the harness could not put x")
