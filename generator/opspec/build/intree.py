"""Check that generated/op_plugin compiles as it would inside op-plugin: on the wheel's own headers, and no others."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from opspec.build.extension import toolchain
from opspec.errors import UserError
from opspec.runtime.extension.steps import BuildStep, StepFailed, batches, workspace
from opspec.runtime.extension.toolchain import Toolchain

TABLE = "op_plugin/config/op_plugin_functions.yaml"
NOT_IN_WHEEL = Path(__file__).with_name("include")  # stands in for the headers of op-plugin's that the wheel lacks
BATCH_LIMIT = 250
DIAGNOSTIC = re.compile(r"^\S[^:\n]*:\d+:\d+: (?:warning|error|fatal error): .*", re.MULTILINE)


def compile_in_tree(generated: Path) -> list[str]:
    """The errors, and the warnings under -Wall -Wextra, as `file:line:col: text` with files relative to `generated`.

    The vendor's headers count as system headers, which silences their own warnings. The sources are compiled in
    batches, so one that relies on another's `#include` passes. A function that the interface headers do not declare
    gets a warning too, since op-plugin would never call it.
    """
    tools = toolchain()
    generated = generated.absolute()
    sources = sorted(path.relative_to(generated) for path in generated.glob("op_plugin/ops/**/*.cpp"))
    if not sources:
        raise UserError(f"{generated} has no C++ under op_plugin/ops", "run `opspec generate`")
    with tempfile.TemporaryDirectory() as scratch, workspace(Path(scratch, "intree"), lambda _: None) as work:
        if failure := write_interfaces(tools, generated / TABLE, work.folder / "interfaces/op_plugin"):
            return [f"{TABLE}: error: torchnpugen refuses the table: {failure}"]
        (work.folder / "op_plugin").symlink_to(generated / "op_plugin")
        flags = [*tools.header_flags(), "-I.", "-isysteminterfaces", f"-idirafter{NOT_IN_WHEEL}"]
        flags += [*tools.external_flags(), "-Wall", "-Wextra", "-Wmissing-declarations", "-fsyntax-only"]
        steps = []
        for number, batch in enumerate(batches(sources, BATCH_LIMIT)):
            unit = f"batch{number}.cpp"
            (work.folder / unit).write_text("".join(f'#include "{source}"\n' for source in batch))
            steps.append(BuildStep(unit, [[tools.compiler, *flags, unit]]))
        try:
            return _diagnostics(work.run(steps, lambda _: None))
        except StepFailed as failed:
            found = _diagnostics(str(failed))
            return found if any("error: " in line for line in found) else [*found, str(failed)]


def _diagnostics(output: str) -> list[str]:
    return sorted({line.removeprefix("./") for line in DIAGNOSTIC.findall(output)})


def write_interfaces(tools: Toolchain, table: Path, folder: Path) -> str | None:
    """Runs the vendor's generator for OpApiInterface.h and AclOpsInterface.h, and returns its complaint, if any."""
    folder.mkdir(parents=True)
    (folder / "deprecated.yaml").write_text("deprecated:\n")
    # A copy, because torchnpugen refuses a file that another user owns.
    try:
        (folder / "table.yaml").write_bytes(table.read_bytes())
    except OSError as error:
        raise UserError(f"cannot read {table}: {error.strerror}", "run `opspec generate`") from None
    variables = {
        **os.environ,
        "PYTHONPATH": str(tools.torch_npu.parent),
        "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
        "PYTORCH_VERSION": tools.version,
        "ACLNN_EXTENSION_SWITCH": "TRUE",
        "ACLNN_EXTENSION_PATH": str(folder),
    }
    stages = {
        "gen_op_plugin_functions": ["--source_yaml=table.yaml"],
        "gen_op_backend": ["--source_yaml=op_plugin_functions.yaml", "--deprecate_yaml=deprecated.yaml"],
    }
    for stage, arguments in stages.items():
        command = [sys.executable, "-m", f"torchnpugen.{stage}", f"--version={tools.version}", "--output_dir=."]
        done = subprocess.run([*command, *arguments], cwd=folder, env=variables, capture_output=True, text=True)
        if done.returncode:
            # What follows the last frame of the traceback.
            return re.split(r'  File ".*\n(?:    .*\n)*', done.stderr)[-1].strip()
    return None
