"""Every node points at the text that it was written as."""

import pytest

from opspec.diagnostics import Source
from opspec.lang import ir
from opspec.lower.admission import admission, overlap_checks
from opspec.lower.backends import form_statements
from opspec.spec.check.project import check_sources
from tests.conftest import SAMPLES

SPECS = SAMPLES.parents[1] / "specs"

SPEC = """
op: scale
inputs:
  x: {shape: [N, H]}
  bias: Tensor?
  mode: {type: str = a, values: {a: 0, b: 1}}
  count: int? = None
checks:
  - require: %s
    message: 第 {x.ndim + 1} 维
outputs:
  y: {like: x}
op_api:
  steps: |
    %s
"""


def check(rule="N > 0", steps=("aclnnScale(x, y)",)):
    return check_sources([Source("scale.yaml", SPEC % (rule, "\n    ".join(steps)))])


def form(**parts):
    checked = check(**parts)
    assert checked.findings == []
    return checked.ops["scale"].overloads[0].forms[0]


def texts(roots):
    return [node.span.source.text[node.span.start : node.span.end] for node in ir.walk(roots)]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("x.shape[0] > -1", ["x.shape[0] > -1", "x.shape[0]", "-1", "x", "0"]),
        ("'not  (N == H)'", ["not  (N == H)", "N == H", "N", "H"]),
        ("bias is None or jit", ["bias is None or jit", "bias is None", "jit", "bias"]),
        ("N in [1, 2]", ["N in [1, 2]", "N"]),
        ("soc in A2 and cann >= '8.5.0'", ["soc in A2 and cann >= '8.5.0'", "soc in A2", "cann >= '8.5.0'"]),
        ("N < 0.5", ["N < 0.5", "N", "0.5", "N"]),  # the conversion to a float stands where its operand does
        (
            "(N != 1 if '维' == '度' else true)",
            ["N != 1 if '维' == '度' else true", "'维' == '度'", "N != 1", "true", "'维'", "'度'", "N", "1"],
        ),
        (">\n      N >\n      H", ["N >\n      H", "N", "H"]),
    ],
)
def test_an_expression_has_the_span_of_its_text(rule, expected):
    assert texts([form(rule=rule).checks[-1].rule.expr]) == expected


@pytest.mark.parametrize(("rule", "origin"), [("mode.number", "mode"), ("value_or(count, 1)", "count")])
def test_what_the_checker_writes_out_points_at_what_it_stands_for(rule, origin):
    found = texts([form(rule=f"{rule} > 0").checks[-1].rule.expr.args[0]])
    assert found[0] == rule
    assert set(found) - {"1"} == {rule, origin}


def test_a_value_in_a_message_has_its_span():
    _, value, _ = form().checks[-1].message
    assert texts([value]) == ["x.ndim + 1", "x.ndim", "1", "x"]


def test_a_statement_has_the_span_of_its_text():
    steps = ["total = 0", "for size in x.shape:", "    total += size", 'require(total > 0, f"维 {total - 1}")']
    body = form(steps=[*steps, "aclnnScale(x, y)"]).op_api.steps
    found = dict(zip(texts(body), ir.walk(body), strict=True))
    assert isinstance(found["total = 0"], ir.Assign)
    assert isinstance(found["for size in x.shape:\n        total += size"], ir.For)
    assert isinstance(found[steps[-1]], ir.Require)
    assert found["total - 1"].builtin.name == "-"
    assert isinstance(found["aclnnScale(x, y)"], ir.Launch)


def test_no_node_lacks_a_span_after_checking_or_lowering():
    paths = [*SAMPLES.glob("*.yaml"), *SPECS.rglob("*.yaml")]
    checked = check_sources(
        [Source(str(path), path.read_text()) for path in paths if not path.is_relative_to(SPECS / "std")]
    )
    roots = []
    for op in checked.ops.values():
        for overload, form in op.forms():
            roots += [*overload.roots(), *(gradient.value for gradient in overload.backward)]
            roots += [*admission(overload, form), *overlap_checks(overload, form), *form_statements(op, overload, form)]
    nodes = ir.walk_through_calls(roots)
    assert len(nodes) > 5000
    assert [node for node in nodes if node.span is None] == []


@pytest.mark.parametrize("use", ["require(n > 0, 'no')", "if n > 0:\n        warn('no')"])
def test_a_local_that_one_branch_assigns_is_named_as_such(use):
    [finding] = check(steps=["if N > 0:", "    n = 1", use, "aclnnScale(x, y)"]).findings
    assert finding.message == "`n` is not assigned on every path to here"
    assert finding.span.source.text[finding.span.start :].startswith("n > 0")
