"""Runs op-plugin's generator on a checkout's tables, and PyTorch's on its derivatives, in a scratch folder."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from opspec.host.interpreter import module_arguments
from opspec.landing.tree import DERIVATIVES, TABLE
from opspec.runtime.extension.toolchain import Toolchain

_ATEN = "torchgen/packaged/ATen/native"


class Refused(Exception):
    """What a generator said of a table."""


def run_vendor_generator(tools: Toolchain, root: Path, folder: Path) -> None:
    """As gencode.sh does. The C++ goes into `folder`/op_plugin, and the release's tables into `folder`."""
    (folder / "op_plugin/ops/opapi").mkdir(parents=True)
    deprecated = root / "op_plugin/config/deprecated.yaml"
    # Copies, because torchnpugen refuses a file that another user owns.
    (folder / "deprecated.yaml").write_bytes(deprecated.read_bytes() if deprecated.is_file() else b"deprecated:\n")
    (folder / "table.yaml").write_bytes((root / TABLE).read_bytes())
    release = [f"--version={tools.version}"]
    stages = {
        "gen_op_plugin_functions": [*release, "--source_yaml=table.yaml", "--output_dir=."],
        "gen_op_backend": [
            *release,
            "--source_yaml=op_plugin_functions.yaml",
            "--deprecate_yaml=deprecated.yaml",
            "--output_dir=op_plugin",
        ],
        "struct.gen_struct_opapi": [
            "--native_yaml=op_plugin_functions.yaml",
            "--struct_yaml=table.yaml",
            "--output_dir=op_plugin/ops/opapi",
        ],
    }
    if (root / DERIVATIVES).is_file():
        (folder / "formulas.yaml").write_bytes((root / DERIVATIVES).read_bytes())
        stages["gen_derivatives"] = [*release, "--source_yaml=formulas.yaml", "--output_dir=."]
    # It looks for its templates under the current folder.
    own = root / "torchnpugen"
    (folder / "torchnpugen").symlink_to(own if own.is_dir() else tools.torch_npu.parent / "torchnpugen")
    for stage, arguments in stages.items():
        _python(f"torchnpugen.{stage}", ["-m", f"torchnpugen.{stage}", *arguments], tools, folder)


def run_autograd_generator(tools: Toolchain, folder: Path) -> int:
    """On the custom ops' derivatives that `run_vendor_generator` has left. Gives their number.

    Landing never changes those of ATen's ops, and torch_npu's build patches ATen's schemas for some of them.
    """
    if not (folder / "derivatives.yaml").is_file():
        return 0
    aten = tools.torch.parent / _ATEN
    own = tools.torch_npu / "csrc/aten/npu_native_functions.yaml"  # some derivatives are of torch_npu's own ops
    tables = [yaml.safe_load(path.read_bytes()) for path in (own, folder / "op_plugin_functions.yaml")]
    by_name = {_name(each["func"]): each for table in tables for each in table["custom"]}
    entries = [{key: each[key] for key in ("func", "tags", "dispatch") if key in each} for each in by_name.values()]
    for entry in entries:
        if not any(key.startswith("Composite") for key in entry.get("dispatch", ())):
            entry.pop("dispatch", None)  # PyTorch knows none of torch_npu's own keys
    custom = yaml.dump(entries, width=10_000) if entries else ""
    (folder / "native.yaml").write_text((aten / "native_functions.yaml").read_text("utf-8") + custom, "utf-8")
    formulas = yaml.safe_load((folder / "derivatives.yaml").read_bytes())
    (folder / "custom.yaml").write_text(
        yaml.dump([each for each in formulas if _name(each["name"]) in by_name], sort_keys=False)
    )
    arguments = module_arguments("opspec.landing.autograd_generator")
    arguments += ["custom.yaml", "native.yaml", str(aten / "tags.yaml"), "autograd"]
    return int(_python("PyTorch's autograd generator", arguments, tools, folder))


def _name(schema: str) -> str:
    return schema.partition("(")[0]


def _python(name: str, arguments: list[str], tools: Toolchain, folder: Path) -> str:
    variables = {
        **os.environ,
        "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
        "PYTORCH_VERSION": tools.version,
        "PYTHONUTF8": "1",
    }
    variables.pop("ACLNN_EXTENSION_SWITCH", None)
    command = [sys.executable, "-B", *arguments]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, errors="replace")
    if done.returncode:
        complaint = re.split(r'  File ".*\n(?:    .*\n)*', done.stderr)[-1].strip()  # what follows the traceback
        raise Refused(f"{name} refuses the tables: {complaint}")
    return done.stdout
