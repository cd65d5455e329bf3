"""Makes what a team's built extension needs in order to load on the simulator, even if it was linked with CANN."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from opspec.build import stubs
from opspec.build.extension import toolchain
from opspec.errors import UserError

# A loader that asks for this must get the simulator's kernels, and not those on the library's run path.
_CUSTOM_KERNELS = "libcust_opapi.so"
_OF_TORCH = re.compile(r"(?:(?:typeinfo|typeinfo name|vtable|VTT) for |\S+ )?(?:at|c10|caffe2|torch)::")
_LIBRARY_OF_TORCH = re.compile(r"lib(?:torch|c10|python3)")
_REBUILD = "compile its sources for this torch with `opspec build --adapters FOLDER`"


@dataclass(frozen=True)
class Loadable:
    module: str  # its name in Python, if it is an extension module
    stand_ins: tuple[Path, ...]
    not_found: tuple[str, ...]  # the libraries that it needs, and that this machine lacks
    stubs: Path | None
    linked_kernels: frozenset[str]


def kernels_named_in(library: Path) -> bytes:
    """The aclnn kernels that the library may look for."""
    try:
        contents = [path.read_bytes() for path in _with_its_parts(library)]
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
    return b" ".join(name for content in contents for name in re.findall(rb"(aclnn\w+)GetWorkspaceSize\0", content))


def _with_its_parts(library: Path) -> list[Path]:
    """An extension may keep its adapters in another library of its own, which then needs torch too."""
    tools = toolchain()
    needed = stubs.dependencies(library, tools, os.environ)
    others = [path for name, path in needed.items() if path and not _LIBRARY_OF_TORCH.match(name)]
    return [library, *(path for path in others if b"libc10.so\0" in path.read_bytes())]


def prepare(library: Path, simulator: Mapping[str, str], root: Path) -> Loadable:
    """Writes stand-ins for CANN's libraries, and for any other that is not to be found.

    The empty folder `root` gets the layout of an installed package of custom kernels.
    """
    folder = root / "op_api" / "lib"
    folder.mkdir(parents=True)
    tools = toolchain()
    kernels = Path(simulator["OPSPEC_SIM_LIBRARY"]).parent
    needed = stubs.dependencies(library, tools, simulator)
    replaced = [name for name, path in needed.items() if path is None or _is_of_installed_cann(path, kernels)]
    if foreign := [name for name in replaced if _LIBRARY_OF_TORCH.match(name)]:
        raise UserError(f"{library} needs {foreign[0]}, so it was built for another torch or Python", _REBUILD)

    # The loader takes a library that is loaded already for any other of the same name.
    names = list(dict.fromkeys([_CUSTOM_KERNELS, *(Path(name).name for name in replaced)]))
    for name in names:
        empty = [tools.compiler, "-xc", os.devnull, f"-L{kernels}", "-Wl,--no-as-needed", "-lopapi"]
        _make(name, empty, folder)
    preloaded = {"LD_PRELOAD": " ".join(names), "LD_LIBRARY_PATH": f"{folder}:{simulator['LD_LIBRARY_PATH']}"}
    missing = stubs.missing_symbols(library, tools, {**simulator, **preloaded})
    if foreign := [name for name in missing.values() if _OF_TORCH.match(name)]:
        lacking = stubs.without_parameters(foreign[0])
        raise UserError(f"{library} was built for another torch: this one has no such `{lacking}`", _REBUILD)
    stub_library = (
        _make("libopspec_stubs.so", stubs.compile_command(tools, missing, folder), folder) if missing else None
    )

    imported = (name for path in _with_its_parts(library) for name in stubs.symbols(path, "--undefined-only"))
    return Loadable(
        module=_module_name(library),
        stand_ins=tuple(filter(None, [*(folder / name for name in names), stub_library])),
        not_found=tuple(name for name, path in needed.items() if path is None),
        stubs=stub_library,
        linked_kernels=frozenset(name for name in imported if name.startswith("aclnn")),
    )


def _is_of_installed_cann(library: Path, stand_in: Path) -> bool:
    """Its real runtime would be handed the simulator's streams and memory."""
    return library.with_name("libascendcl.so").exists() and library.parent.resolve() != stand_in.resolve()


def _module_name(library: Path) -> str:
    """A library may hold several modules. Python would import the one that its file is named after."""
    exported = stubs.symbols(library, "--defined-only")
    modules = [name.removeprefix("PyInit_") for name in exported if name.startswith("PyInit_")]
    stem = library.name.partition(".")[0]
    return stem if stem in modules else next(iter(modules), "")


def _make(name: str, command: list[str], folder: Path) -> Path:
    linking = ["-shared", "-Xlinker", f"-soname={name}", "-o", f"./{name}"]
    done = subprocess.run([*command, *linking], cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UserError(f"could not compile a stand-in for {name}:\n{done.stderr.strip()}")
    return folder / name
