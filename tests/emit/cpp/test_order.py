"""The C++ meets a call's errors in Python's order, and pays for that only where the order shows."""

import json
import sys
from pathlib import Path

import pytest

LIBRARY = """\
functions: |
  def positive(n: int) -> int:
      require(n > 0, f"{n} is not positive")
      return n

  def largest(p: int, q: int, r: int) -> int:
      return max(p, q, r)
"""
CALLEE = """\
op: callee
inputs: {x: Tensor, p: int, mask: "bool[2]", r: int}
outputs: {y: {like: x}}
op_api: {steps: y.zero_()}
"""
# Three parts that each raise in their own way, for a = 9, b = 0 and c = -1.
PARTS = {"xs[a]": "index", "(1 // b)": "value", "positive(c)": "-1 is not positive"}
ORDERS = [tuple(PARTS), tuple(reversed(PARTS))]
# Each evaluates P, then Q, then R.
PLACES = [
    'require(P + Q < R, "no")',
    'require(largest(P, Q, R) > 0, "no")',
    'require(False, f"{P} {Q} {R}")',
    'require(len(P * [Q + R]) > 0, "no")',
    'require(P in [Q, *xs[R:]], "no")',
    'require(which >= 0 and (which < 0 or P - Q < R), "no")',
    'require((0 if which < 0 else P * Q) < R, "no")',
    'require(sum([Q + R + i for i in range(P)]) > 0, "no")',
    'require(all(R > 0 for i in xs if P + Q > 0), "no")',
    'require(any(P + Q < R for i in xs), "no")',
    'if which < 0:\n    warn("never")\nelif P + Q < R:\n    warn("never")',
    "y.copy_(x.narrow(P - 1, Q, R))",
    "z = ops.callee(x, P, [Q > 0, True], R)\ny.copy_(z)",
    "aclnnWide(x, c_int8(300), P, c_int32(Q), [R], y)",
    'aclnnText(x, ("a" if P > 0 else None), Q, R, y)',
    "aclop.Mixed(x, host([300], int8), host([P], int32), out=y, first=Q, second=R)",
]


def filled(text, order):
    parts = dict(zip("PQR", order, strict=True))
    return "".join(parts.get(char, char) for char in text)


def test_the_first_fault_is_the_one_that_is_raised(workspace, needs_device):
    cases = [(place, order) for place in PLACES for order in ORDERS]
    steps = []
    for which, (place, order) in enumerate(cases):
        steps += [f"if which == {which}:", *(f"    {line}" for line in filled(place, order).splitlines())]
    allocation = len(cases)
    cases.append(("the allocation", ORDERS[0]))
    spec = {
        "op": "ordered",
        "inputs": {"x": "Tensor", "which": "int", "xs": "int[]", "a": "int", "b": "int", "c": "int"},
        "outputs": {
            "y": {
                "shape": filled(f"[abs(P + Q)] if which == {allocation} else x.shape", ORDERS[0]),
                "dtype": filled(f"float16 if which == {allocation} and R > 0 else x.dtype", ORDERS[0]),
            }
        },
        "op_api": {"steps": "\n".join([*steps, "y.zero_()"])},
    }
    workspace.write("specs/library.yaml", LIBRARY)
    workspace.write("specs/callee.yaml", CALLEE)
    workspace.write("specs/ordered.yaml", json.dumps(spec))
    script = Path(__file__).parent / "first_errors.py"
    output = workspace.finish("sim", "--", sys.executable, str(script), str(len(cases)))
    rows = json.loads(next(line for line in output.splitlines() if line.startswith("[[")))
    assert len(rows) == 7 * len(cases)
    for which, a, b, c, compiled, contract in rows:
        place, order = cases[which]
        fails = dict(zip(PARTS, (a == 9, b == 0, c == -1), strict=True))
        expected = next(PARTS[part] for part in order if fails[part])
        assert (compiled, contract) == (expected, expected), (filled(place, order), a, b, c)


def adapter(workspace, steps, inputs=None, outputs=None):
    spec = {
        "op": "plain",
        "inputs": inputs or {"x": "Tensor", "w": "Tensor", "n": "int"},
        "outputs": outputs or {"y": {"like": "x"}},
        "op_api": {"steps": "\n".join([*steps, "y.zero_()"])},
    }
    workspace.write("specs/plain.yaml", json.dumps(spec))
    workspace.run("generate", "--only", "cpp")
    return workspace.generated()["op_plugin/ops/opapi/PlainKernelNpuOpApi.cpp"].decode()


def test_a_part_that_must_come_first_gets_a_name(workspace):
    code = adapter(workspace, ['require(x.shape[1] == 8 // n, "no")'])
    assert "int64_t x_size = x.size(1);\n    TORCH_CHECK(x_size == opspec::floor_div(8, n)," in code


@pytest.mark.parametrize(
    "steps",
    [
        ['require(x.shape[1] == w.shape[0] // 2, "no")'],
        ['require(x.ndim in [2, 3], "no")', 'require(x.shape[1] == 8 // n, "no")'],
        ['require(x.shape[-2] > 0, "no")', 'require(x.shape[1] == 8 // n, "no")'],
        ['require(n <= 0 or x.shape[1] == 8 // n, "no")'],
        ['require(len([x.shape[1], 8 // n]) == 2, "no")'],
    ],
)
def test_nothing_is_named_where_the_order_cannot_show(workspace, steps):
    assert "x_size" not in adapter(workspace, steps)


@pytest.mark.parametrize(
    "steps",
    [
        ['require(x.ndim >= 1, "no")', 'require(x.shape[1] == 8 // n, "no")'],
        ["if w.ndim == 0:", '    require(x.ndim == 2, "no")', 'require(x.shape[1] == 8 // n, "no")'],
        ["m = n", 'require(m > 0, "no")', "m = m - 1", 'require(x.shape[1] == 8 // m, "no")'],
    ],
)
def test_a_check_that_does_not_cover_the_part_is_not_relied_on(workspace, steps):
    assert "int64_t x_size = x.size(1);" in adapter(workspace, steps)


def test_a_shape_comes_before_a_device_that_is_read_from_a_list(workspace):
    code = adapter(workspace, [], {"xs": "Tensor[]", "n": "int"}, {"y": {"shape": "[8 // n]", "dtype": "float32"}})
    assert code.index("at::DimVector y_shape = {opspec::floor_div(8, n)};") < code.index("opspec::item(xs, 0)")
