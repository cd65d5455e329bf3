"""`examples` are read by the parser that the tests use, and a fault is shown at its place."""

import pytest

from opspec.analysis.example_calls import bad_examples
from opspec.diagnostics import Source
from opspec.spec.check.project import check_sources

SPEC = """\
op: f
inputs:
  x: Tensor
  scale: Tensor? = None
  mode: str = a
  n: int = 1
outputs:
  y: {like: x}
op_api:
  steps: aclnnF(x, scale, mode, n, y)
examples:
  - %s
"""


def faults(example, more=""):
    """Each finding's severity, its rule and the text that it points at."""
    text = SPEC % example + more
    checked = check_sources([Source("f.yaml", text)])
    findings = [*checked.findings, *(finding for op in checked.ops.values() for finding in bad_examples(op))]
    return [(each.severity, each.rule, text[each.span.start : each.span.end]) for each in findings]


@pytest.mark.parametrize(
    ("example", "marked"),
    [
        ("x=f99[2, nope]", "f99[2, nope]"),
        ("x=f32[], scale=cpu(f32[ ]), n=1.5", "1.5"),
        ("x=f16[2], mode='中文[]', n=f32[]", "f32[]"),
        ("x=f16[2],\n    n=True", "True"),
        ("f16[2], x=f16[3]", "x=f16[3]"),
        ("f16[2], None, 'a', 1, 22", "22"),
        ("n=2", "n=2"),
    ],
)
def test_a_value_that_the_tests_could_not_read_is_a_warning(example, marked):
    assert faults(example) == [("warning", "bad-example", marked)]


def test_bad_syntax_and_unknown_names_are_errors():
    assert faults("x=f32[], m=1") == [("error", "unknown-name", "m=1")]
    assert faults("x=f32[]， n=1") == [("error", "syntax", "，")]


def test_an_example_may_name_the_targets_of_the_out_form():
    variants = "out: true\ninplace: true\n"
    assert (
        faults("x=f16[2]", variants) == faults("x=f16[2], y=x", variants) == faults("f16[2], y=f16[0]", variants) == []
    )
    assert faults("x=f16[2], y=3", variants) == [("warning", "bad-example", "3")]
    assert faults("x=f16[2], y=f16[2]") == [("error", "unknown-name", "y=f16[2]")]


def test_a_shared_example_must_fit_each_overload():
    overloads = "overloads:\n  default: {}\n  named: {inputs: {n: Scalar = 1}, op_api: hand_written}\n"
    assert faults("x=f16[2], n=2", overloads) == []
    assert faults("x=f16[2], n=2.5", overloads) == [("warning", "bad-example", "2.5")]


def test_a_stored_spec_with_a_bad_value_still_generates(workspace):
    workspace.write("specs/f.yaml", SPEC % "x=f99[2, nope]")
    workspace.run("generate")
    assert "specs/f.yaml:12:7: warning[bad-example]" in workspace.run("check")
