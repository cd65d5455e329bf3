"""Rules keep sizes symbolic: one trace gives what plain ints give, and refuses what they refuse, for all sizes."""

import json
import re
import shutil
from pathlib import Path

import opspec.std

HERE = Path(__file__).parent
SIZES = [
    *("ceil(N / 4)", "floor(N / 4)", "int(N * 0.75)", "int(float(N) + 0.5)", "int(sqrt(N))", "abs(N - M)"),
    *("min(N, 2)", "max(N, M, 3)", "min([N, M])", "int(max(N * 0.5, 2.0))", "ceil_div(N, 4)", "ceil_div(N, M + 1)"),
    *("prod([N, M])", "sum([N, M])", "sorted([N, 4, M])[1]", "N % 3", "(N - M) % 4", "x.numel()", "int(N > 3)"),
    *("N if N < 4 else 4", "M if N <= M else N", "N // 2 if N % 2 == 0 else N + 1", "1 if N in [2, 4, M] else 2"),
    *("5 if x.shape == w.shape else 7", "3 if x.shape == [M, 2] else 4", "2 if N not in w.shape else 3"),
    *(
        "int(any(n > 4 for n in [N, M]))",
        "int(N / 2 > 1.25)",
        'int(N < float("inf"))',
        "x.narrow(0, 0, N // 2).shape[0]",
    ),
    *("round_up(N, 4)", "trunc_div(N - 5, 2) + 3", "trunc_mod(N - M, 3) + 3", "kept_tokens(N, M)"),
    "N * acl_itemsize(float16)",
    *("compressed_length([N, N + M], 3, 2)", "local_experts(N, 1, 2, 0)", "received_tokens(N, 2, M, 1, 2, 0)"),
    *("packed_token_size(N, 3)", "pooled_size(N + 3, 3, 1, 2, 1, False)", "pooled_size(N + 3, 2, 1, 2, 1, True)"),
    *(
        "N << 2",
        "N >> 1",
        "N & 3",
        "N | 1",
        "N ^ M",
        "{2: 5, 4: 6}.get(N, M)",
        "{4: 1, 6: 2}[N]",
        "int(N in {2: 0, 3: 0})",
    ),
    *("x.stride(0) + N", "strides_for([2, N, M], contiguous_format)[0]", "int(x.is_dense())", "x.dense_strides()[0]"),
]
SHAPES = [
    *("broadcast([N], [M])", "broadcast([N, 3], [3])", "broadcast([N, 1], [1, M])", "broadcast([N], [6])"),
    *("broadcast([N, M], [N, M])", "broadcast_optional([N], w)", "[int(broadcastable([N], [M]))]"),
    *("reduce_shape([N, M], [0], True)", "reduce_shape([N, M], [-1], False)", "halved([N, M], 0)"),
    *("stacked_shape([x, x], 1)", "repeated_shape([N], [2, M])", "statistics_shape([N, M], 1)"),
    *("gathered_shape([N, M], [M])", "diag_shape([N], -1)", "diag_shape([N, M], 1)", "batch_shape([N, 2, 3], [3, M])"),
    *("pairwise_shape([N, M, 3], [N, 2, 3])", "leading_shape([N, M, 4], 1)", "resized_shape([N, 2, 4], [M], 1)"),
    *("padded_shape([2, N], [1, M], 1)", "folded_shape([N, M], [4, 4], [1, 2])", 'token_axes([N, M], "BSND")'),
    *('attended_shape([N, M, 2], "TND", 8)', 'selected_attention_shape([N, 2, 8], [2, 2, M], 4, 2, "BSH")'),
    *("token_scales_shape(N, M, 4)", "x.view([-1, 1]).shape", "(x + x).shape", "cat([x, w], 0).shape"),
]
DOMAINS = [
    *("where: ['N % 2 == 0 or M > 4']", "where: ['N in [4, 6]']", "where: ['not (N < M and M < 6)']"),
    *("checks: [{require: 'all(n > 2 for n in [N, M])'}]", "checks: [{require: x.shape != w.shape}]"),
]
OPERANDS = ["{shape: [N]}", "{broadcasts_to: x.shape}", "{shape: '[N - 2]'}"]
SIZES_IN_A_GRADIENT = """\
op: mean_of_sum
inputs: {a: {shape: [N, H], dtype: [float32]}, b: {shape: [H], dtype: [float32]}}
outputs: {y: {shape: [H], dtype: float32}}
op_api: {steps: y.zero_()}
backward:
  a: (1 - grad_y).expand(broadcast(a.shape, [1, 1])) * (1 / sqrt(max(a.shape[0], 1)))
  b: grad_y
"""


def spec(name, shape="[N]", domain="", w="{shape: [M]}"):
    return (
        f"op: {name}\ninputs: {{x: {{shape: [N]}}, w: {w}}}\n{domain}\n"
        f"outputs: {{y: {{shape: '{shape}', dtype: x.dtype}}}}\nop_api: {{steps: y.zero_()}}\n"
    )


def test_one_trace_serves_every_size(workspace):
    cases = [{"shape": f"[{size}]"} for size in SIZES] + [{"shape": shape} for shape in SHAPES]
    cases += [{"domain": domain} for domain in DOMAINS] + [{"w": w} for w in OPERANDS]
    rules = {}
    for number, case in enumerate(cases):
        workspace.write(f"specs/r{number}.yaml", spec(f"r{number}", **case))
        (rules[f"r{number}"],) = case.values()
    workspace.run("generate")
    program = f"import sys; sys.argv[1:] = [{json.dumps(rules)!r}]; {run('trace_rules.py')}"
    assert json.loads(workspace.python(program)) == {}


def run(name):
    return f"import runpy; runpy.run_path({str(HERE / name)!r})"


def test_the_catalogue_and_its_gradients_trace_with_an_unbacked_leading_size(workspace):
    shutil.copytree(
        HERE.parents[1] / "specs", workspace.root / "specs", ignore=shutil.ignore_patterns("std"), dirs_exist_ok=True
    )
    workspace.write("specs/mean_of_sum.yaml", SIZES_IN_A_GRADIENT)
    workspace.run("generate")
    found = json.loads(workspace.python(run("trace_catalogue.py")))
    assert found["faults"] == {}
    assert found["traced"] > 60


def test_every_standard_function_of_sizes_is_traced():
    folder = Path(opspec.std.__file__).parent / "functions"
    text = "".join(path.read_text() for path in folder.glob("*.yaml"))
    names = set(re.findall(r"def (\w+)\(.*\) -> (?:int|list\[int\]):", text))
    assert "broadcast" in names
    assert names <= set(re.findall(r"\w+", " ".join(SIZES + SHAPES)))
