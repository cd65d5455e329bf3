"""The tutorials that start from `opspec import`, run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from opspec.host import vendor

ROOT = Path(__file__).parents[2]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def run(line, folder, **variables):
    variables = os.environ | {"PATH": PATH, "OPSPEC_CACHE": str(vendor.cache_dir()), "OPSPEC": str(ROOT)} | variables
    done = subprocess.run(["bash", "-c", line], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{line}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def follow(page, folder, **variables):
    """Does what each block of the page says. Gives the folder in which it ends."""
    printed = ""
    for language, mark, body in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S):
        action, _, name = mark.partition("=")
        if action == "file":
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(body)
        elif action == "shows":
            assert (folder / name).read_text() == body
        elif action == "output":
            assert body in printed
        else:
            assert language == "sh"
            for line in body.splitlines():
                if line.startswith("cd "):
                    folder /= line.removeprefix("cd ")
                else:
                    printed = run(line, folder, **variables)
    return folder


def test_from_a_kernels_header_to_an_installed_extension(needs_device, tmp_path):
    folder = follow("docs/tutorial-custom-kernel.md", tmp_path)
    assert list((folder / "site/npu_ops").glob("*.so"))
    call = "import torch, npu_ops; print(torch.ops.npu_ops.scale_bias(torch.ones(1), None, 3.0).item())"
    assert run(f"python -c '{call}'", folder / "site") == "3.0\n"


def test_from_a_hand_written_extension_to_generated_ops(needs_device, tmp_path):
    site = tmp_path / "site"
    project = follow("docs/tutorial-own-extension.md", tmp_path, PIP_TARGET=str(site), PYTHONPATH=str(site))
    assert [path.parent.name for path in site.rglob("*.so")] == ["rowops"]
    # Outside the project there is only the wheel. The generated package comes first, and so loads the library.
    check = (
        "import torch, rowops_generated, rowops;"
        'print(*(torch._C._dispatch_has_kernel_for_dispatch_key(name, "PrivateUse1") for name in'
        ' ("_C_rows::row_quant", "_C_rows::row_affine", "rowops_generated::row_affine")))'
    )
    assert run(f"opspec sim -- python -c '{check}'", site) == "True True True\n"

    unchanged = run('opspec build --adapters "$OPSPEC/examples/own_extension/csrc"', project).splitlines()[-1]
    both = f'import torch, torch_npu; torch.ops.load_library("{unchanged}"); import rowops_generated'
    error = run(f"! opspec sim -- python -c '{both}' 2>&1", project)
    assert re.search(r"_C_rows::row_quant: .*binding.cpp:6 and at .*binding.cpp:15. .*delete the `def`", error), error
