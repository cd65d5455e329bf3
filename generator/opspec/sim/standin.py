"""Builds the native stand-in for the CANN libraries into the cache."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from locket import lock_file

from opspec.errors import Unavailable
from opspec.host import vendor
from opspec.host.cache import cache_dir, writable
from opspec.kernel_table import lookup
from opspec.sim import prototypes
from opspec.target.socs import FAMILIES

SOURCES = Path(__file__).parent / "native"
LIBRARY = "libopspec_sim.so"
LOADER = "libopspec_loader.so"  # an empty library that needs the stand-in under each of its aliases

# Every library that torch_npu loads is a link to the one stand-in.
ALIASES = ("ascendcl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph", "hccl", "nnopbase", "opapi")


def build(torch_npu: Path, declarations: bytes) -> Path:
    """The stand-in, with the symbols of every aclnn kernel that the package `torch_npu` or `declarations` names."""
    declared = {name.decode().removesuffix("GetWorkspaceSize") for name in re.findall(rb"\baclnn\w+", declarations)}
    kernels = "".join(f"KERNEL({name})\n" for name in sorted(_vendor_kernels(torch_npu) | declared))
    sources = [path.read_text() for path in (Path(__file__), *sorted(SOURCES.iterdir()))]
    return _cached("standin", [kernels, *sources], lambda folder: _compile(folder, kernels)) / LIBRARY


def shipped_prototypes() -> Path:
    """A folder with what the stand-in needs of the table of kernels, so that a simulated process need not parse it."""

    def write(folder: Path) -> None:
        found = list(filter(None, map(lookup.find, lookup.names())))
        (folder / prototypes.ALL).write_bytes(prototypes.declarations({facts.name: facts.params for facts in found}))
        for family in FAMILIES:
            lacking = (facts.name for facts in found if facts.socs is not None and family not in facts.socs)
            (folder / family).write_text("\n".join(lacking))

    files = [Path(prototypes.__file__), *lookup.default_table().paths]
    lookup.names()  # which says so if a table cannot be read
    key = [path.read_text("utf-8", "replace") for path in files]
    return _cached("prototypes", key, write)


def _vendor_kernels(torch_npu: Path) -> set[str]:
    """The aclnn kernels that torch_npu's library looks for by name."""
    binary = torch_npu / "lib" / "libtorch_npu.so"

    def scan(folder: Path) -> None:
        names = re.findall(rb"(acl(?:nn|[A-Z])\w+)GetWorkspaceSize\0", binary.read_bytes())
        (folder / "names").write_bytes(b"\n".join(names))

    key = [str(binary), str(binary.stat().st_size), str(binary.stat().st_mtime_ns)]
    return set((_cached("kernels", key, scan) / "names").read_text().split())


def _cached(kind: str, key: list[str], make: Callable[[Path], None]) -> Path:
    """The cache's folder for this key. `make` fills it once, and it appears whole or not at all."""
    digest = hashlib.sha256("\0".join([os.uname().machine, *key]).encode()).hexdigest()[:16]
    target = cache_dir() / "sim" / f"{kind}-{digest}"
    if not os.path.isdir(target):
        writable(target.parent)
        with lock_file(f"{target}.lock"), tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            if not target.is_dir():
                partial = Path(scratch, "partial")
                partial.mkdir()
                make(partial)
                partial.rename(target)
    return target


def _compile(folder: Path, kernels: str) -> None:
    (folder / "kernels.inc").write_text(kernels)
    # One translation unit, because parsing the standard headers is most of the time.
    (folder / "all.cpp").write_text("".join(f'#include "{path.name}"\n' for path in sorted(SOURCES.glob("*.cpp"))))
    # Without builtins, memcpy and strlen stay calls that AddressSanitizer can intercept.
    flags = ["-fPIC", "-pthread", "-fvisibility=hidden", "-fno-builtin", "-I.", f"-I{SOURCES}"]
    _run_compiler(folder, [*flags, "-c", "-x", "c", str(SOURCES / "entries.c"), "-o", "entries.o"])
    _run_compiler(folder, [*flags, "-shared", "-std=c++17", "-O1", "all.cpp", "entries.o", "-o", LIBRARY])
    for alias in ALIASES:
        (folder / f"lib{alias}.so").symlink_to(LIBRARY)
    needed = ["-L.", "-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN", *(f"-l{alias}" for alias in ALIASES)]
    _run_compiler(folder, ["-shared", "-x", "c", os.devnull, *needed, "-o", LOADER])
    # torch_npu looks for these when it is imported.
    for part in ("compiler", "opp", "runtime"):
        (folder / part).mkdir()


def _run_compiler(folder: Path, arguments: list[str]) -> None:
    done = subprocess.run([vendor.compiler(), *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Unavailable(
            f"could not compile the simulator's stand-in for CANN:\n{done.stderr.strip()}",
            "set CXX to the path of g++ 10 or newer",
        )
