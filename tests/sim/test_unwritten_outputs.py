import subprocess
import sys
from pathlib import Path

from opspec.driver import pipeline
from opspec.project import Project

ROOT = Path(__file__).parents[2]
PROGRAM = """
import sys, pathlib, torch, npu_ops
from opspec.sim import kernels

table = kernels.load(pathlib.Path(sys.argv[1]))
x, gamma = torch.rand(2, 16), torch.ones(16)
for name in ("aclnnAddLayerNorm", "AddLayerNorm"):
    args = dict.fromkeys(param.name for param in table[name].params)
    args |= {"x1": x, "x2": x, "gamma": gamma, "beta": gamma, "epsilon": 1e-5, "additional_output": False}
    for soc in (npu_ops.Soc.Ascend910B1, npu_ops.Soc.Ascend310P3):
        results = table[name].model(npu_ops.Env(soc), **args)
        print(*sorted(output for output, value in results.items() if value is not None))
"""


def test_add_layer_norm_leaves_its_statistics_unwritten_on_the_310p():
    table = pipeline.simulator_kernels(Project.open(ROOT))
    command = [sys.executable, "-B", "-c", PROGRAM, str(table)]
    done = subprocess.run(command, cwd=ROOT / "generated", capture_output=True, text=True)
    assert done.stdout.splitlines() == ["mean rstd y", "y"] * 2, done.stderr
