"""The functions of numbers.h give the same values when a compiler builds them and when they are imported."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from opspec.host import vendor

HERE = Path(__file__).parent
NUMBERS = (HERE / "numbers.h").read_text()
NAMES = re.findall(r"^double ((?:case|maybe)_\w+)", NUMBERS, re.MULTILINE)
CALLS = list(itertools.product((-7, -3, 0, 1, 2, 5), repeat=2))
ENTRY = "- func: npu_NAME(Tensor x, int a, int b) -> Tensor\n  op_api: all_version\n"
ADAPTER = """
at::Tensor npu_NAME(const at::Tensor& x, int64_t a, int64_t b)
{
    at::Tensor out = npu_preparation::apply_tensor_without_format(x);
    at::Scalar factor = NAME(a, b);
    EXEC_NPU_CMD(aclnnMuls, x, factor, out);
    return out;
}
"""
PLANS = """
import json, sys
import npu_ops
from npu_ops.runtime.contracts.tensor import Tensor

def factor(op, a, b):
    plan = op.contract.plan(npu_ops.Env(), Tensor([1], "float32"), a, b)
    return str(plan.error) if plan.error else plan.launches[0].args["other"]

calls = json.loads(sys.argv[1])
# An entry that is not translated has a spec too, whose backend is hand-written.
translated = {name: op for name, op in npu_ops.OPS.items() if op.contract.kernels}
print(json.dumps({name: [factor(op, *call) for call in calls] for name, op in translated.items()}))
"""


def for_each(template):
    return "".join(template.replace("NAME", name) for name in NAMES)


@pytest.fixture(scope="module")
def compiled(needs_device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbers")
    printing = for_each('std::printf("%a ", NAME(a, b));\n')
    main = f'int main() {{ long a, b; while (std::scanf("%ld %ld", &a, &b) == 2) {{ {printing} }} }}'
    (folder / "main.cpp").write_text(f"#include <cstdio>\n{NUMBERS}\n{main}")
    subprocess.run([vendor.compiler(), "-std=c++17", "-w", "main.cpp", "-o", "main"], cwd=folder, check=True)
    given = " ".join(f"{a} {b}" for a, b in CALLS)
    words = subprocess.run([folder / "main"], input=given, capture_output=True, text=True, check=True).stdout.split()
    return {name: [float.fromhex(word) for word in words[index :: len(NAMES)]] for index, name in enumerate(NAMES)}


@pytest.fixture(scope="module")
def imported(new_project):
    project = new_project()
    sources = {"utils/Numbers.h": NUMBERS, "ops/opapi/Numbers.cpp": f"namespace op_api {{{for_each(ADAPTER)}}}"}
    report = project.import_cpp(for_each(ENTRY), sources)
    assert project.run("generate").exit_code == 0
    command = [sys.executable, "-B", "-c", PLANS, json.dumps(CALLS)]
    done = subprocess.run(command, cwd=project.root / "generated", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return report, json.loads(done.stdout)


@pytest.mark.parametrize("name", NAMES)
def test_a_function_means_what_the_compiler_takes_it_to_mean(name, compiled, imported):
    report, values = imported
    if f"npu_{name}" in values:
        assert dict(zip(CALLS, values[f"npu_{name}"], strict=True)) == dict(zip(CALLS, compiled[name], strict=True))
    else:
        (refusal,) = report.about(f"npu_{name}")
        assert name.startswith("maybe_"), refusal
        assert refusal["file"].endswith(("Numbers.h", "Numbers.cpp")), refusal
