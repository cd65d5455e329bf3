import ast
import os
import random
import runpy
import sys
import textwrap
from pathlib import Path

HERE = Path(__file__).parent
RULES = runpy.run_path(str(HERE / "random_rules.py"))
COUNT = 240


def test_random_rules_give_the_same_results_and_errors_in_cpp_and_python(workspace, needs_device):
    rng = random.Random(int(os.environ.get("OPSPEC_FUZZ_SEED", 2027)))
    inputs = RULES["INPUTS"]
    params, args = ", ".join(f"{name}: {kind}" for name, kind in inputs.items()), ", ".join(inputs)
    functions, steps = [], []
    # Each form comes once at the top of a rule, where its value shows.
    forms = [(kind, form) for kind in RULES["LEAVES"] for form in RULES["FORMS"][kind] + RULES["RARER_FORMS"][kind]]
    assert len(forms) < COUNT - 60
    for number in range(COUNT):
        if number < len(forms):
            kind, form = forms[number]
            rule = RULES["filled"](rng, form, rng.randint(1, 2))
        else:
            kind = rng.choice([*RULES["LEAVES"], "int", "int", "bool", "list[int]"])
            rule = RULES["rule"](rng, kind, rng.randint(3, 4))
        functions.append(f"  def rule{number}({params}) -> {kind}:\n      return {rule}\n")
        steps.append(f'    require(which != {number}, f"={{rule{number}({args})}}")\n')
    schema = {name: kind.replace("list[int]", "int[]").replace(" | None", "?") for name, kind in inputs.items()}
    listed = "".join(f"  {name}: {kind}\n" for name, kind in (schema | {"which": "int"}).items())
    workspace.write("specs/rules.yaml", "functions: |\n" + textwrap.indent(RULES["LIBRARY"], "  ") + "".join(functions))
    workspace.write(
        "specs/probe.yaml",
        f"op: probe\ninputs:\n{listed}outputs:\n  y: {{like: x}}\nop_api:\n  steps: |\n{''.join(steps)}    y.zero_()\n",
    )
    output = workspace.finish("sim", "--", sys.executable, str(HERE / "compare_rules.py"), str(COUNT))
    assert "differs:" not in output
    totals = ast.literal_eval(next(line for line in output.splitlines() if line.startswith("{")))
    assert totals["values"] > 6 * COUNT
    assert totals["errors"] > COUNT / 2
    assert totals["values"] + totals["errors"] == 12 * COUNT


EDGES = """\
op: edge
inputs: {x: Tensor, which: int, a: int, b: int}
outputs: {y: {like: x}}
op_api:
  steps: |
    require(which != 0, f"{a + b}")
    require(which != 1, f"{a - b}")
    require(which != 2, f"{a * b}")
    require(which != 3, f"{abs(a)} {-a}")
    require(which != 4, f"{prod([a, b, b])} {sum([a, b])}")
    require(which != 5, f"{len([*range(a), *range(b)])}")
    if which == 6:
        items = range(a)
        for i in range(b):
            items.append(i)
        require(False, f"{len(items)}")
    require(which != 7, f"{len(x.chunk(a, 0))}")
    require(which != 8, f"{[7] * a}")
    require(which != 9, f"{range(a, b, 5)}")
    require(which != 10, f"{a % b} {ceil_div(a, b)}")
    y.zero_()
"""
FLIPPED = """\
op: flipped
inputs: {x: Tensor, n: Scalar}
outputs:
  less: {shape: x.shape, dtype: "result_type(x, n)"}
  over: {shape: x.shape, dtype: "floating_dtype(result_type(x, n))"}
op_api:
  steps: |
    less = n - x
    over = n / x
backward:
  x: (0 - grad_less) - grad_over * (n / (x * x))
"""


def test_cpp_and_python_agree_at_the_limits_and_on_a_number_before_a_tensor(workspace, needs_device):
    workspace.write("specs/edge.yaml", EDGES)
    workspace.write("specs/flipped.yaml", FLIPPED)
    output = workspace.finish("sim", "--", sys.executable, str(HERE / "compare_limits.py"))
    found = ast.literal_eval(next(line for line in output.splitlines() if line.startswith("{")))
    top, no = 2**63 - 1, "refused"
    expected = [top, no, no, -top - 1, no, 2**62, no, f"{top} {top}", no, no, f"{2**62} {3 * 2**20}"]
    expected += [65536, no, 65536, no, 65536, no, no, f"{[7] * 64} and 2 more", [top - 2], f"1 {-(2**63 // 3)}"]
    assert found["device"] == found["contract"] == list(map(str, expected))
    assert found["gradient"] == [-5, -2, -1.25]
