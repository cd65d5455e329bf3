"""Finds what a team's library needs and the simulator lacks, such as its device kernels, and compiles stubs for it."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from opspec.errors import Unavailable, UserError
from opspec.runtime.extension.toolchain import Toolchain

SOURCE = Path(__file__).with_suffix(".cpp")
_DEPENDENCY = re.compile(r"^\t(\S+) => (?:not found|(.+) \(0x\w+\))$", re.MULTILINE)
_MISSING_SYMBOL = re.compile(r"^undefined symbol: ([\w.$]+)(?:, version \S+)?\t\((.*)\)$", re.MULTILINE | re.ASCII)
_OF_PYTHON = ("Py", "_Py")  # The interpreter supplies these.


def dependencies(library: Path, tools: Toolchain, simulator: Mapping[str, str]) -> dict[str, Path | None]:
    """Each library that it needs, and where a process with the `simulator`'s variables finds that."""
    found = _DEPENDENCY.findall(_trace(library, [], tools, simulator))
    return {name: Path(path) if path else None for name, path in found}


def missing_symbols(library: Path, tools: Toolchain, simulator: Mapping[str, str]) -> dict[str, str]:
    """Those of the library and of its own dependencies, each with its name in C++."""
    symbols = {
        symbol
        for symbol, user in _MISSING_SYMBOL.findall(_trace(library, ["-r"], tools, simulator))
        if not symbol.startswith(_OF_PYTHON) and not {tools.torch, tools.torch_npu} & {*Path(user).parents}
    }
    names = _run(["c++filt"], text="\n".join(sorted(symbols))).stdout.splitlines()
    return dict(zip(sorted(symbols), names, strict=True))


def symbols(library: Path, which: str) -> list[str]:
    """`which` is an option of nm's."""
    return [line.split()[-1] for line in _run(["nm", "-D", which, str(library)]).stdout.splitlines()]


def _trace(library: Path, options: list[str], tools: Toolchain, simulator: Mapping[str, str]) -> str:
    folders = [simulator.get("LD_LIBRARY_PATH", ""), str(tools.torch / "lib"), str(tools.torch_npu / "lib")]
    variables = {**simulator, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)), "LC_ALL": "C"}
    done = _run(["ldd", *options, str(library)], variables=variables)
    if done.returncode:
        raise UserError(
            f"{library} is not a shared library for this machine ({os.uname().machine})",
            "name the extension's .so file, or compile its sources with `opspec build --adapters FOLDER`",
        )
    return done.stdout + done.stderr


def without_parameters(name: str) -> str:
    return name.replace("(anonymous namespace)::", "").partition("(")[0]


def compile_command(tools: Toolchain, symbols: Mapping[str, str], folder: Path) -> list[str]:
    """The start of a command, to be run in `folder`, that compiles a stub for each symbol."""
    lines = (
        f'STUB({number}, "{symbol}", {json.dumps(without_parameters(name))})\n'
        for number, (symbol, name) in enumerate(symbols.items())
    )
    (folder / "stubs.inc").write_text("".join(lines))
    return [tools.compiler, "-fPIC", "-w", "-I.", str(SOURCE)]


def _run(
    command: list[str], *, variables: Mapping[str, str] | None = None, text: str = ""
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, env=variables, input=text, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise Unavailable(f"`{command[0]}` was not found", "install binutils and glibc's tools") from None
