"""Custom kernel libraries, found through ASCEND_CUSTOM_OPP_PATH and ASCEND_OPP_PATH."""

import subprocess
import sys
from pathlib import Path

from opspec.build.extension import build
from opspec.host import vendor
from opspec.sim.launch import environment
from opspec.target.env import Env

HERE = Path(__file__).parent


def test_custom_kernels_are_found_when_an_op_is_first_called(project, tmp_path):
    for name, flags in {"first": [], "second": [], "half": ["-DWITHOUT_PLAN"], "broken": []}.items():
        library = tmp_path / "vendors" / name / "op_api/lib/libcust_opapi.so"
        library.parent.mkdir(parents=True)
        compiler = [vendor.compiler(), "-xc", "-shared", "-fPIC", f'-DLABEL="{name}"', *flags]
        subprocess.run([*compiler, HERE / "labelled_kernel.c", "-o", library], check=True)
        if name == "broken":
            library.write_text("not a library")
    variables = environment(Env(missing=frozenset({"aclnnProbe"})), kernels=project / "probe_ops/kernels.py")
    variables |= {"PROBE_OPS_LIBRARY": str(build(project)), "TASK_QUEUE_ENABLE": "0"}
    command = [sys.executable, HERE / "kernel_search.py"]
    done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert done.stdout.endswith("passed\n"), done.stdout + done.stderr
