"""Joins a build's objects into one that can be linked into any library without a clash.

It exports only the functions that the package calls, and takes torch_npu's functions from torch_npu alone.
"""

from collections.abc import Sequence
from pathlib import Path

from .project import digest, write_files
from .steps import BuildStep, Workspace
from .toolchain import Toolchain

_IMPORTS = Path(__file__).with_name("embedding") / "imports.cpp"


def recipe() -> str:
    """Changes with the way in which the object is made."""
    return digest(Path(__file__).read_bytes(), _IMPORTS.read_bytes())


def join_objects(toolchain: Toolchain, inputs: Sequence[str], exports: Sequence[str], work: Workspace) -> Path:
    """`inputs` are nm's and the linker's arguments, relative to the workspace."""
    needed = _symbols(work, "U", "--undefined-only", *inputs)
    offered = _symbols(work, "T", "--dynamic", "--defined-only", str(toolchain.torch_npu / "lib" / "libtorch_npu.so"))
    own = _symbols(work, "T", "--defined-only", *inputs)
    imports = "".join(f"OPSPEC_IMPORT({name})\n" for name in sorted((needed - own) & offered))
    write_files(work.folder, {"imports.inc": imports.encode(), "imports.cpp": _IMPORTS.read_bytes()})

    # Without its groups, an inline function cannot be merged with the host's function of the same name.
    join = [toolchain.compiler, "-r", "-nostdlib", "-fuse-ld=bfd", "-Wl,--force-group-allocation,--gc-sections"]
    commands = [
        [toolchain.compiler, *toolchain.code_flags(), "-c", "imports.cpp", "-o", "imports.o"],
        [*join, *(f"-Wl,--require-defined={name}" for name in exports), *inputs, "imports.o", "-o", "joined.o"],
        ["objcopy", *(f"--keep-global-symbol={name}" for name in exports), "joined.o"],
    ]
    work.run([BuildStep("link", commands)], lambda _: None)
    return work.folder / "joined.o"


def _symbols(work: Workspace, kind: str, *arguments: str) -> set[str]:
    """The names that nm lists with this letter."""
    listing = work.run([BuildStep("symbols", [["nm", "--portability", *arguments]])], lambda _: None)
    rows = (line.split() for line in listing.splitlines())
    return {row[0] for row in rows if row[1:2] == [kind]}
