"""The CPU tier finds a domain that is one step narrower or wider than a complete kernel."""

import json
import subprocess
import sys

import pytest

KERNELS = """
kernels:
  aclnnBlend:
    params: x, Tensor[] parts, shift?, int64_t k, double rate, bool flip, out y
    complete: true
    requires:
      - x.dtype in [float32, uint16] and x.shape[0] <= 70000 and 1 <= len(parts) <= 12
      - 0 <= k <= min(x.shape[0], 300) and rate >= 0 and all(part.dtype == float32 for part in parts)
      - shift is None or shift.dtype == float32
    model: y = x.float()
"""
EXACT = """
inputs:
  x: {shape: [N], dtype: [float32, uint16]}
  parts: {type: "Tensor[]", shape: [2], dtype: float32}
  shift: {type: "Tensor?", shape: [2], dtype: [float32, float16]}
  k: {type: int, min: 0, max: "min(N, 300)"}
  rate: {type: float, min: 0}
  mode: {type: int, values: [0, 1]}
where: [N <= 70000, 1 <= len(parts) <= 12]
outputs: {y: {shape: [N], dtype: float32}}
op_api:
  steps: aclnnBlend(x, parts, None if shift is None else shift.to(float32), k, rate, mode == 1, y)
"""
CHANGES = {
    "rare_dtype": ("too-strict", "[float32, uint16]", "[float32]"),
    "huge_size": ("too-strict", "N <= 70000", "N < 70000"),
    "long_list": ("too-strict", "<= 12", "< 12"),
    "short_list": ("too-strict", "where: [", "where: ['parts[1].ndim == 1', "),
    "count_on_a_long_axis": ("too-strict", "min(N, 300)", "min(N, 299)"),
    "float_bound": ("too-strict", "float, min: 0", "float, min: 1"),
    "must_be_present": ("too-strict", "where: [", "where: [shift is not None, "),
    "must_be_absent": ("too-strict", "where: [", "where: [shift is None, "),
    "size_too_wide": ("refused", "N <= 70000", "N <= 70001"),
    "list_too_wide": ("refused", "<= 12", "<= 13"),
    "count_too_wide": ("refused", "min(N, 300)", "min(N, 301)"),
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    root = tmp_path_factory.mktemp("narrowness")
    (root / "specs").mkdir()
    (root / "specs/kernels.yaml").write_text(KERNELS)
    specs = {"exact": EXACT} | {name: EXACT.replace(old, new) for name, (_, old, new) in CHANGES.items()}
    for name, text in specs.items():
        (root / f"specs/{name}.yaml").write_text(f"op: {name}{text}")
    command = [sys.executable, "-m", "opspec", "test", "--tier", "cpu", "--soc", "A2", "--format", "json"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    found = [each for each in json.loads(done.stdout) if each["rule"] in ("too-strict", "refused")]
    return {name: {each["rule"] for each in found if each["message"].startswith(f"{name}:")} for name in specs}


@pytest.mark.parametrize("name", CHANGES)
def test_a_domain_that_is_off_by_one_step_fails(errors, name):
    assert errors[name] == {CHANGES[name][0]}


def test_a_cast_and_a_list_of_modes_raise_no_alarm(errors):
    assert errors["exact"] == set()
