import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from opspec.host import vendor

PAGE = Path(__file__).parents[2] / "docs/tutorial-custom-kernel.md"


def test_the_tutorial_works_as_written(needs_device, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "OPSPEC_CACHE": str(vendor.cache_dir())}
    folder, printed = tmp_path, ""
    for language, mark, body in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", PAGE.read_text(), re.M | re.S):
        action, _, name = mark.partition("=")
        if action == "file":
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(body)
        elif action == "shows":
            assert (folder / name).read_text() == body
        elif action == "output":
            assert body in printed
        else:
            assert language == "sh"
            for words in map(shlex.split, body.splitlines()):
                if words[0] == "cd":
                    folder /= words[1]
                    continue
                done = subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True)
                printed = done.stdout
                assert done.returncode == 0, f"{words}\n{done.stdout}\n{done.stderr}"
    assert list((folder / "site/npu_ops").glob("*.so"))
    call = "import torch, npu_ops; print(torch.ops.npu_ops.scale_bias(torch.ones(1), None, 3.0).item())"
    installed = subprocess.run([sys.executable, "-c", call], cwd=folder / "site", capture_output=True, text=True)
    assert installed.stdout == "3.0\n", installed.stderr
