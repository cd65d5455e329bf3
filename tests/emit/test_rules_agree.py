import ast
import os
import random
import runpy
import sys
from pathlib import Path

HERE = Path(__file__).parent
RULES = runpy.run_path(str(HERE / "random_rules.py"))
COUNT = 240


def test_random_rules_give_the_same_results_and_errors_in_cpp_and_python(workspace, needs_device):
    rng = random.Random(int(os.environ.get("OPSPEC_FUZZ_SEED", 2027)))
    inputs = RULES["INPUTS"]
    params, args = ", ".join(f"{name}: {kind}" for name, kind in inputs.items()), ", ".join(inputs)
    functions, steps = [], []
    for number in range(COUNT):
        kind = rng.choice([*RULES["LEAVES"], "int", "int", "bool", "list[int]"])
        rule = RULES["rule"](rng, kind, rng.randint(1, 4))
        functions.append(f"  def rule{number}({params}) -> {kind}:\n      return {rule}\n")
        steps.append(f'    require(which != {number}, f"={{rule{number}({args})}}")\n')
    schema = {name: kind.replace("list[int]", "int[]").replace(" | None", "?") for name, kind in inputs.items()}
    listed = "".join(f"  {name}: {kind}\n" for name, kind in (schema | {"which": "int"}).items())
    workspace.write("specs/rules.yaml", "functions: |\n" + "".join(functions))
    workspace.write(
        "specs/probe.yaml",
        f"op: probe\ninputs:\n{listed}outputs:\n  y: {{like: x}}\nop_api:\n  steps: |\n{''.join(steps)}    y.zero_()\n",
    )
    output = workspace.finish("sim", "--", sys.executable, str(HERE / "compare_rules.py"), str(COUNT))
    assert "differs:" not in output
    totals = ast.literal_eval(next(line for line in output.splitlines() if line.startswith("{")))
    assert totals["values"] > 6 * COUNT
    assert totals["errors"] > COUNT / 2
    assert totals.get("reordered", 0) < totals["errors"] / 10
