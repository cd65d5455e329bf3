"""The compile tier varies every size, names one that tracing makes constant, and says what it could not do."""

import os
import re

import pytest

SPEC = """\
op: {name}
inputs: {{x: {{shape: {shape}, dtype: [float32]}}{inputs}}}
outputs: {{y: {{like: x}}}}
op_api: {{steps: y.zero_()}}
{rest}
"""
# Counting up to a size needs its value.
COUNTS = "checks: [{{require: 'len(range({})) >= 0'}}]\nreference: y = x * 2"
OPS = {
    "last_constant": ("[N, H]", "", COUNTS.format("H")),
    "batch_constant": ("[...batch, H]", "", COUNTS.format("batch[1]") + "\nwhere: [x.ndim == 3]"),
    "input_constant": ("[N]", ", k: {type: SymInt, min: 0}", COUNTS.format("k")),
    "listed": ("[N, H, D]", "", "where: ['H in [4, 8]', D == 3]\nreference: y = x * 2"),
    "tied": ("[N, H]", "", "where: [H == 2 * N]\nreference: y = x * 2"),
    "branching": (
        "[N]",
        "",
        "reference: y = x * 2\nbackward: {x: 'grad_y * 2 if x.shape[0] < 5 else grad_y + grad_y'}",
    ),
    "no_reference": ("[N]", "", ""),
}


@pytest.fixture
def report(workspace):
    for name, (shape, inputs, rest) in OPS.items():
        workspace.write(f"specs/{name}.yaml", SPEC.format(name=name, shape=shape, inputs=inputs, rest=rest))
    return workspace.finish("test", "-v", "--tier", "compile", status=1, env=os.environ | {"CXX": "no-such-compiler"})


def test_constant_sizes_are_named_and_others_are_no_alarm(report):
    constant = dict(re.findall(r"error\[recompile\]: (\w+): tracing makes (.*) constant", report))
    assert constant == {"last_constant": "H", "batch_constant": "batch[1]", "input_constant": "k"}, report
    assert re.search(r"listed +ok .* varied N, H; could not vary D\n", report)
    assert re.search(r"tied +ok .* varied N, H\n", report)
    assert re.search(r"branching +ok \(forward, backward", report)
    assert "warning[not-compiled]: no_reference: the compile tier compiled nothing" in report
    assert "FAILED: 3 errors in 7 ops; nothing was compiled for 1 overload" in report
