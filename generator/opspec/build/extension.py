"""Build the stand-alone extension into the cache. The logic is the one that generated/ carries for pip."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from opspec.errors import Unavailable, UserError
from opspec.host import vendor
from opspec.host.cache import cache_dir, writable
from opspec.runtime.extension.build import build as build_library
from opspec.runtime.extension.project import BuildError, ExtensionSources
from opspec.runtime.extension.toolchain import Toolchain


def show_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def toolchain(*, sanitize: bool = False, simulated: bool = True) -> Toolchain:
    try:
        return Toolchain(vendor.compiler(), vendor.torch_folder(), vendor.locate() / "torch_npu", sanitize, simulated)
    except BuildError as error:
        raise Unavailable(error.reason, error.fix) from None


def build(
    generated: Path,
    *,
    ops: Sequence[str] | None = None,
    sanitize: bool = False,
    simulated: bool = True,
    progress: Callable[[str], None] = show_progress,
) -> Path:
    """The path of the library that has `ops` (or all) and the ops that they need.

    One that is `simulated` has the models of the external functions that ask for that, and so is not for a real NPU.
    """
    if sanitize:
        _runtime("libasan.so")
    cache = writable(cache_dir() / "extension")
    try:
        tools = toolchain(sanitize=sanitize, simulated=simulated)
        return build_library(ExtensionSources(generated), tools, cache, ops, progress)
    except BuildError as error:
        raise UserError(error.reason, error.fix) from None


def sanitizer_environment() -> dict[str, str]:
    """What a Python process needs in order to load a library built with `sanitize`."""
    return {
        # The sanitizer wraps `throw` as it starts, when Python has not loaded the C++ runtime yet.
        "LD_PRELOAD": f"{_runtime('libasan.so')}:{_runtime('libstdc++.so')}",
        # Python and torch leave memory to the end of the process on purpose.
        # A test's call frees far less than this quarantine. Each forked child would spend seconds filling the default.
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=1:quarantine_size_mb=32",
    }


def _runtime(name: str) -> Path:
    answer = subprocess.run([vendor.compiler(), f"-print-file-name={name}"], capture_output=True, text=True).stdout
    path = Path(answer.strip())
    if not path.is_absolute():
        raise Unavailable(
            f"the compiler has no {name}", "run `sudo apt-get install g++` (or `sudo dnf install libasan`)"
        )
    return path.resolve()
