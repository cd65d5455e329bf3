"""The model keeps a backend's steps as they were written, and lowering adds the rest."""

import pytest

from opspec.diagnostics import Source
from opspec.lang import ir
from opspec.lower.backends import own_statements, statements
from opspec.runtime.contracts.kinds import Route
from opspec.spec.check.project import check_sources

SPEC = """\
op: f
inputs:
  x: {shape: [N]}
  n: int
outputs:
  y: {like: x}
out: true
inplace: true
acl_op: hand_written
op_api:
  fallback: {to: acl_op, also_when: n == 7}
  steps: |
    %s
"""
KERNELS = "kernels:\n  aclnnF: {params: 'x, out y'}\n"


def checked(*steps, spec=SPEC):
    sources = [Source("f.yaml", spec % "\n    ".join(steps)), Source("kernels.yaml", KERNELS)]
    return check_sources(sources).or_raise().ops["f"]


def outline(block):
    """The statements' classes, with the blocks of those that have some."""
    parts = []
    for node in block:
        if isinstance(node, ir.If):
            parts.append(f"If({outline(node.then)} | {outline(node.otherwise)})")
        elif isinstance(node, ir.For):
            parts.append(f"For({outline(node.body)})")
        else:
            parts.append(type(node).__name__)
    return " ".join(parts)


def test_each_form_has_the_written_steps_and_its_own_lowering():
    op = checked("y = x.clone()")
    assert [outline(form.op_api.steps) for _, form in op.forms()] == ["Assign", "Assign", "Assign"]
    assert [outline(own_statements(op, *pair, Route.OP_API)) for pair in op.forms()] == [
        "Assign Finish",
        "Resize Effect Finish",
        "Effect Finish",
    ]


def test_the_fallback_comes_first():
    op = checked("aclnnF(x, y)")
    lowered = statements(op, *op.find("f"), Route.OP_API)
    assert outline(lowered) == "FallBack If(Require FallBack | ) Allocate Launch Finish"
    assert statements(op, *op.find("f"), Route.ACL_OP) == ()


def test_a_backend_is_lowered_once():
    op = checked("aclnnF(x, y)")
    assert own_statements(op, *op.find("f"), Route.OP_API) is own_statements(op, *op.find("f"), Route.OP_API)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            ["if n > 0:", "    y = x.clone()", "else:", "    aclnnF(x, y)"],
            "If(Assign | Allocate Launch) Finish",
        ),
        (["if n == 0:", "    return empty", "y = x.clone()"], "If(Allocate Finish | ) Assign Finish"),
        (["if n > 0:", "    y = x.clone()", "aclnnF(x, y)"], "If(Assign | Allocate) Launch Finish"),
        (["for i in range(n):", "    y = x.clone()"], "Allocate For(Assign) Finish"),
        (
            ["for i in range(n):", "    if i > 2:", "        return empty", "y = x.clone()"],
            "For(If(Allocate Finish | )) Assign Finish",
        ),
        (
            ["if n > 0:", "    aclnnF(x, y)", "    return", "else:", "    return empty"],
            "Allocate If(Launch Finish | Finish)",
        ),
    ],
)
def test_an_output_is_allocated_on_the_paths_that_need_it(steps, expected):
    op = checked(*steps)
    assert outline(own_statements(op, *op.find("f"), Route.OP_API)) == expected
