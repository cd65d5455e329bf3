import re
import subprocess
import sys

from opspec.sim.coverage.pages import read_page

PRODUCTS = "| <term>Atlas A2 训练系列产品</term> | {a2} |\n| <term>Atlas 推理系列产品</term> | √ |\n"
EXAMPLES = {
    "works": ">>> x = torch.ones(2,\n    3).npu()\n>>> x + 1\ntensor([2.])",
    "on_the_second_soc": 'assert torch.npu.get_device_name() == "Ascend310P3"',
    "fails_late": "torch.ones(2).npu()[torch.tensor([5]).npu()]",
    "crashes": "import os\nos.abort()",
    "collective": "def main():\n    dist.init_process_group()",
    "compiled": "import torchair",
}


def write_page(checkout, name, example, a2="√"):
    path = checkout / "docs/zh/custom_APIs/torch_npu" / f"（beta）torch_npu-{name}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    text = f"{PRODUCTS.format(a2=a2)}## 函数原型\n```python\nf(a) -> b\n```\n## 调用示例\n```python\n{example}\n```\n"
    path.write_text(text, encoding="utf-8")
    return path


def test_a_page_gives_its_families_and_its_code_without_output(tmp_path):
    example = "  import torch\n  print(x)\n\n  # 执行上述代码的输出类似如下\n  tensor([1, ..., 2)"
    page = read_page(write_page(tmp_path, "op", example, a2="x"))
    assert (page.name, page.families, page.examples) == ("op", ("Ascend310P",), ("import torch\nprint(x)\n\n",))


def test_the_report_tells_each_kind_of_op_apart(needs_device, tmp_path):
    for name, example in EXAMPLES.items():
        write_page(tmp_path, name, example)
    # In turn: right, the tanh form, refused in one memory format, a view, a fallback, and random.
    ops = "sin,nn.functional.gelu,half,view,special.bessel_j0,rand_like"
    options = ["--op", ops, "--dtype", "FP32", "--samples", "0", "--page", "*"]
    done = subprocess.run(
        [sys.executable, "-m", "opspec", "coverage", tmp_path, *options], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    report = " ".join(done.stdout.split())
    for words in (
        "forward and backward: 1 of 3 (33.3%); 2 (66.7%) match on every sample but those that torch_npu refuses",
        "1 more fall back to the CPU 1 more launch no kernel 1 more give random",
        "the results differ after aclnnGelu nn.functional.gelu",
        "examples run: 2 of 4 (50.0%) 1 more need several devices 1 more have no example",
        "the process died of SIGABRT crashes",
    ):
        assert words in report, done.stdout
    assert re.search(r"the model of aclnnIndex failed .* fails_late", report)
