import json
import re
from pathlib import Path

import pytest

from opspec.analysis.lints import NAMES

SOUND = """\
op: f
inputs:
  x: {shape: [rows, columns], dtype: [float32, float16]}
  n: int = 1
  mode: {type: str = a, values: {a: 0, b: 1}}
outputs:
  y: {like: x}
op_api:
  steps: aclnnF(x, n, mode.number, y)
reference: y = x * n
oracle: y = n * x
"""
LIBRARY = """\
functions: |
  def is_new() -> bool:
      return soc >= Ascend910B1
kernels:
  aclnnNarrow: {params: "x, int64_t n, int64_t kind, out y", socs: [A2, A3, Ascend950]}
"""
STEPS = "op_api:\n  steps: aclnnF(x, n, mode.number, y)\n"
NARROW = STEPS.replace("aclnnF", "aclnnNarrow")
ACLOP = "acl_op:\n  steps: aclop.F(x, out=y, n=n, mode=mode)\n"


def checks(*rules):
    return STEPS, STEPS + "checks:\n" + "".join(f"  - require: {rule}\n" for rule in rules)


def falling_back(rule, steps=STEPS):
    return STEPS, f'{steps}  fallback: {{to: acl_op, also_when: "{rule}"}}\n{ACLOP}'


SUSPECT = [
    ("kernel-mismatch", "aclnnF(x, n, mode.number, y)", "aclnnTan(x, n, mode.number, y)"),
    ("cann-rank", *checks("cann >= '9.1.RC1'")),
    ("soc-order", *checks("soc >= Ascend910B1")),
    ("soc-order", *checks("n > 0 or not (soc <= Ascend310P7)")),
    ("soc-order", *checks("is_new()")),
    ("soc-order", *falling_back("soc < Ascend910B1")),
    ("soc-order", "aclnnF(x, n,", "aclnnF(x, n if soc >= Ascend910B1 else 0,"),
    ("unsupported-kernel", STEPS, NARROW),
    ("unsupported-kernel", *falling_back("soc in [Ascend910A, Ascend310P]", NARROW)),
    ("no-route", STEPS, ACLOP),
    ("no-route", STEPS, "acl_op: hand_written\n"),
    ("no-route", *falling_back("soc not in A2")),
    ("fallback-without-aclop", *falling_back("n > 3")),
    ("fallback-without-aclop", *falling_back("x.dtype == float16 or soc in Ascend310P")),
    ("no-fallback", STEPS, STEPS + ACLOP),
    ("no-fallback", STEPS, STEPS + "acl_op: hand_written\n"),
    ("unused-input", "aclnnF(x, n,", "aclnnF(x, 1,"),
    ("unused-input", "mode.number", "0"),
    ("never-true", *checks("'False'")),
    ("never-true", *checks("n > 3 and n < 4")),
    ("never-true", *checks("n > 3", "n < 2")),
    ("never-true", *checks("x.numel() < 0")),
    ("never-true", *checks("x.ndim == 3")),
    ("never-true", *checks("x.dtype == int32")),
    ("never-true", *checks("mode != 'a' and mode != 'b'")),
    ("never-true", *checks("rows != rows")),
    ("never-true", *checks("soc in A2 and soc in A3")),
    ("maybe-unwritten", "{like: x}", "{like: x, written_if: n > 0}"),
    ("maybe-unwritten", "{like: x}", "{like: x, present_if: n > 0, absent: scalar}"),
    ("no-reference", "reference: y = x * n\n", ""),
    ("no-oracle", "oracle: y = n * x\n", ""),
    ("no-oracle", "y = n * x", "y = (x*n)"),
    ("no-oracle", "y = n * x", "y = reference.f(x, n)"),
]
HARMLESS = [
    checks("soc in [A2, A3, Ascend950]"),
    checks("Ascend910B1 <= soc < Ascend310B1 or soc > Ascend310B4"),
    checks("soc < Ascend950"),
    checks("soc not in Ascend310B", "soc >= Ascend910B1"),
    checks("n > 3 and n < 5"),
    checks("n < 0 or n > 3", "n != 4"),
    checks("x.ndim == 2 and x.dtype != float32 and mode != 'a'"),
    falling_back("soc in [Ascend910A, Ascend310P, Ascend310B]", NARROW),
    falling_back("n > 3 and soc not in Ascend950"),
    (STEPS, falling_back("n > 3")[1] + "where:\n  - soc not in Ascend950\n"),
    (STEPS, f"{STEPS}  fallback: acl_op\n{ACLOP}"),
    (STEPS, f"op_api: hand_written\n{ACLOP}"),
    (STEPS, NARROW + "where:\n  - soc in [A2, A3]\n"),
    (STEPS, ACLOP + "checks:\n  - require: soc not in Ascend950\n"),
    (STEPS, STEPS.replace("x, n,", "x, 1,") + "unsupported: [n]\n"),
    (STEPS, STEPS.replace("x, n,", "x, m,") + "let: {m: n + 1}\n"),
    (STEPS, "op_api: hand_written\n"),
    ("{like: x}", "{like: x, present_if: n > 0}"),
    ("reference: y = x * n\noracle: y = n * x\n", "aten: true\nreference: aten\n"),
]


def findings(workspace, text, status=0):
    workspace.write("specs/library.yaml", LIBRARY)
    workspace.write("specs/f.yaml", text)
    found = json.loads(workspace.run("check", "--format", "json", status=status))
    return [(finding["severity"], finding["rule"]) for finding in found]


@pytest.mark.parametrize(("rule", "old", "new"), SUSPECT)
def test_a_suspect_contract_is_warned_of_unless_waived(workspace, rule, old, new):
    text = SOUND.replace(old, new)
    assert findings(workspace, text) == [("warning", rule)]
    workspace.run("check", "--strict", status=1)
    assert findings(workspace, f"{text}waive: {{{rule}: It is meant.}}\n") == []


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_a_harmless_contract_is_not(workspace, old, new):
    assert old in SOUND
    assert findings(workspace, SOUND.replace(old, new)) == []


@pytest.mark.parametrize(
    ("waiver", "status", "finding"),
    [
        ("no-orcle: Why not.", 1, ("error", "bad-waiver")),
        ("no-oracle: ' '", 1, ("error", "bad-waiver")),
        ("no-oracle: Why not.", 0, ("warning", "unused-waiver")),
    ],
)
def test_waivers_are_checked(workspace, waiver, status, finding):
    assert findings(workspace, f"{SOUND}waive:\n  {waiver}\n", status) == [finding]


def test_a_warning_names_the_place_and_the_socs(workspace):
    findings(workspace, SOUND.replace(STEPS, NARROW))
    assert workspace.run("check").startswith(
        "specs/f.yaml:8:1: warning[unsupported-kernel]: aclnnNarrow does not run on Ascend910A, Ascend310P, Ascend310B,"
    )


@pytest.mark.parametrize(
    "misspelt",
    [
        STEPS.replace("aclnnF", "aclnnFF"),
        f"{STEPS}  fallback: {{to: acl_op, when_missing: [aclnnFF]}}\n{ACLOP}",
        STEPS.replace("x, n,", "x, n if has_kernel(aclnnFF) else 0,"),
    ],
)
def test_a_kernel_that_no_header_has_is_warned_of(workspace, misspelt):
    prototype = "aclnnStatus aclnn{}GetWorkspaceSize(const aclTensor *x, int64_t n, int64_t kind, aclTensor *out, {});"
    tail = "uint64_t *workspaceSize, aclOpExecutor **executor"
    workspace.write("cann/f.h", f"{prototype.format('F', tail)}\n#if 0\n{prototype.format('FF', tail)}\n#endif\n")
    workspace.write("include/narrow.h", prototype.format("Narrow", tail))
    (workspace.root / "include/aclnnop").symlink_to("../cann")
    assert findings(workspace, SOUND) == []
    workspace.run("check", "--strict", "--headers", "include")
    assert findings(workspace, SOUND.replace(STEPS, misspelt)) == []
    output = workspace.run("check", "--strict", "--headers", "include", status=1)
    assert "warning[unknown-kernel]: no header and no library declares `aclnnFF`" in output
    assert "write `aclnnF`" in output
    assert findings(workspace, SOUND.replace(STEPS, misspelt) + "waive: {unknown-kernel: It is ours.}\n") == []
    workspace.run("check", "--strict", "--headers", "include")


def test_every_rule_is_tested_and_documented():
    page = (
        (Path(__file__).parents[2] / "docs/reviewing.md").read_text().partition("## Warnings")[2].partition("\n## ")[0]
    )
    assert (
        set(NAMES)
        == {"unknown-kernel", *(rule for rule, *_ in SUSPECT)}
        == set(re.findall(r"^\| `([a-z-]+)`", page, re.MULTILINE))
    )
