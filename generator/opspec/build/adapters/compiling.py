"""Compiles and links the chosen sources. Each product is named after what it is made from:

<cache>/adapters/<source and headers>.o
<cache>/adapters/<all the objects>.so, and beside it in a .txt file what the build had to do without
"""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opspec.build import stubs
from opspec.build.adapters import complaints, stand_ins
from opspec.build.adapters.sources import Chosen, Installed, Tree, Unit
from opspec.build.extension import show_progress, toolchain
from opspec.errors import UserError
from opspec.host.cache import cache_dir, writable
from opspec.runtime.extension.build import UNUSED_SECONDS
from opspec.runtime.extension.project import BuildError, digest, digest_files, write_files
from opspec.runtime.extension.steps import BuildStep, Progress, StepFailed, Workspace, workspace
from opspec.runtime.extension.toolchain import Toolchain
from opspec.sim import launch
from opspec.target.env import Env

# The library is only compared with, so it is compiled as quickly and as leniently as can be.
_CODE_FLAGS = ("-O0", "-pipe", "-fPIC", "-fvisibility=hidden", "-fpermissive", "-w", "-fmax-errors=3")
_LIBRARIES = ("torch_npu", "torch_python", "torch_cpu", "c10", "ascendcl", "gomp", "dl")
_SEARCHED_FOLDERS = re.compile(r"#include <\.\.\.> search starts here:\n(.*?)End of search list", re.DOTALL)


@dataclass(frozen=True)
class Built:
    library: Path
    notes: list[str]  # the sources that were left out, and the functions that are stubs


def build(
    paths: Sequence[Path],
    *,
    include_folders: Sequence[Path] = (),
    defines: Sequence[str] = (),
    progress: Progress = show_progress,
) -> Built:
    """The library of the adapters among `paths`, which are sources or folders."""
    tools = toolchain()
    hccl = tools.torch_npu / "include/third_party/hccl/inc"
    header_flags = [*tools.header_flags(), f"-isystem{hccl}", f"-idirafter{stand_ins.SHIPPED}"]
    installed = Installed(every=_searched_folders(tools, header_flags), standard=_searched_folders(tools, []))
    chosen = Tree(paths, include_folders, installed).choose()
    complaints.check_choice(chosen, paths)
    if not any(define.startswith("TORCH_EXTENSION_NAME=") for define in defines):
        defines = [*defines, "TORCH_EXTENSION_NAME=adapters"]  # as torch's own build of an extension defines it
    builder = _Builder(
        tools=tools,
        store=writable(cache_dir() / "adapters"),
        header_flags=[*(f"-I{folder.resolve()}" for folder in include_folders), *header_flags],
        code_flags=[*_CODE_FLAGS, *(f"-D{define}" for define in defines)],
        progress=progress,
    )
    try:
        return builder.library_of(chosen)
    except BuildError as error:
        raise UserError(error.reason, error.fix) from None
    except OSError as error:
        fix = "check that it is writable and has 1 GB free"
        raise UserError(f"the build in {builder.store} failed: {error}", fix) from None


def _searched_folders(tools: Toolchain, flags: list[str]) -> list[Path]:
    command = [tools.compiler, *flags, "-E", "-v", "-xc++", os.devnull]
    printed = subprocess.run(command, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True).stderr
    return [Path(line.strip()) for found in _SEARCHED_FOLDERS.findall(printed) for line in found.splitlines()]


@dataclass(frozen=True, kw_only=True)
class _Builder:
    tools: Toolchain
    store: Path
    header_flags: list[str]
    code_flags: list[str]
    progress: Progress

    def library_of(self, chosen: Chosen) -> Built:
        simulator = launch.environment(Env())
        units = [*chosen.adapters, *chosen.helpers]
        shipped = {
            str(path.relative_to(stand_ins.SHIPPED)): path.read_bytes() for path in stand_ins.SHIPPED.rglob("*.h")
        }
        recipe = digest(self.tools.identity(), digest_files(shipped), *self.code_flags)
        keys = {unit.source: digest(recipe, self._content_of(unit)) for unit in units}
        stand_in = Path(simulator["OPSPEC_SIM_LIBRARY"]).parent
        linking: list[str | bytes] = [Path(__file__).read_bytes(), stubs.SOURCE.read_bytes(), stand_in.name]
        library = self.store / f"{digest(*keys.values(), str(len(chosen.adapters)), *linking)}.so"
        notes = library.with_suffix(".txt")
        with workspace(library, self.progress) as work:
            if not (library.exists() and notes.exists()):
                failures = self._compile(units, keys, work)
                left_out = complaints.left_out(chosen, failures)
                objects = {source: self.store / f"{key}.o" for source, key in keys.items() if source not in failures}
                link = self._link(chosen, objects, stand_in, work)
                missing = stubs.missing_symbols(work.folder / "library.so", self.tools, simulator)
                if missing:
                    compile_stubs = stubs.compile_command(self.tools, missing, work.folder)
                    compile_stubs += ["-DINSIDE_LIBRARY", "-fvisibility=hidden", "-c", "-o", "stubs.o"]
                    _run_link([compile_stubs, [*link, "stubs.o"]], objects, work)
                notes.write_text("\0".join([*left_out, *complaints.stubbed(missing.values())]), encoding="utf-8")
                (work.folder / "library.so").rename(library)
        self._forget_unused({library.stem, *keys.values()})
        return Built(library, [note for note in notes.read_text(encoding="utf-8").split("\0") if note])

    def _content_of(self, unit: Unit) -> str:
        """The same for a copy of the sources in another folder."""
        parts = [file.content for file in unit.files.values()]
        if unit.has_computed_include:
            preprocess = [*self._compiler(unit), "-E", "-P", "-MG", "-M", str(unit.source)]
            listed = subprocess.run(preprocess, capture_output=True, text=True, errors="replace").stdout
            paths = (Path(word.replace("\\ ", " ")) for word in re.findall(r"(?:\\ |\S)+", listed))
            parts += [path.read_bytes() for path in paths if path.is_file()]
        return digest(*parts, digest_files(stand_ins.headers_for(unit)))

    def _compiler(self, unit: Unit) -> list[str]:
        found = (f"-I{folder}" for folder in unit.folders)
        return [self.tools.compiler, *self.header_flags, *found, *self.code_flags]

    def _compile(self, units: list[Unit], keys: dict[Path, str], work: Workspace) -> dict[Path, str]:
        """What the compiler printed, for each source that it refused."""
        pending = {keys[unit.source]: unit for unit in units if not (self.store / f"{keys[unit.source]}.o").exists()}
        steps = []
        for key, unit in pending.items():
            write_files(work.folder / key, stand_ins.headers_for(unit))
            command = [*self._compiler(unit), f"-idirafter{key}", "-c", str(unit.source), "-o", f"{key}.o"]
            logged = ["sh", "-c", '"$@" 2>"$0"', f"{key}.log", *command]
            description = re.sub(r"[^\w.+-]", "_", unit.source.name)
            steps.append(BuildStep(description, [logged, ["mv", f"{key}.o", str(self.store)]]))
        if not steps:
            return {}
        self.progress(f"Compiling {len(steps)} of {len(units)} sources")
        try:
            work.run(steps, self.progress)
        except StepFailed as failed:
            logs = {key: work.folder / f"{key}.log" for key in pending if not (self.store / f"{key}.o").exists()}
            printed = {key: log.read_text(errors="replace") if log.exists() else "" for key, log in logs.items()}
            return {source: printed[key] or str(failed) for source, key in keys.items() if key in printed}
        return {}

    def _link(self, chosen: Chosen, objects: dict[Path, Path], stand_in: Path, work: Workspace) -> list[str]:
        """Links library.so, with whatever it lacks left undefined, and gives the command."""
        adapters, helpers = (
            [str(path) for path in dict.fromkeys(objects[unit.source] for unit in units if unit.source in objects)]
            for units in (chosen.adapters, chosen.helpers)
        )
        folders = (self.tools.torch_npu / "lib", self.tools.torch / "lib", stand_in)
        link = [self.tools.compiler, "-shared", "-fuse-ld=bfd", "-o", "library.so", *adapters, "helpers.a"]
        link += ["-Wl,--no-as-needed", *(f"-L{folder}" for folder in folders), *(f"-l{name}" for name in _LIBRARIES)]
        _run_link([["ar", "qcs", "helpers.a", *helpers], link], objects, work)
        return link

    def _forget_unused(self, used: set[str]) -> None:
        oldest = time.time() - UNUSED_SECONDS
        for product in self.store.iterdir():
            if product.stem in used:
                product.touch()
            elif product.suffix != ".work" and product.stat().st_mtime < oldest:
                product.unlink(missing_ok=True)


def _run_link(commands: list[list[str]], objects: dict[Path, Path], work: Workspace) -> None:
    try:
        work.run([BuildStep("link", commands)], lambda _: None)
    except StepFailed as failed:
        raise complaints.link_error(str(failed), objects) from None
