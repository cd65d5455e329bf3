"""Chooses which of a team's C++ files to compile, and finds the headers that each includes.

It reads `#include` lines and ignores `#if`, so a source may seem to need more than it does.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from opspec.errors import UserError

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx")
# What a build leaves behind has copies of the sources, and tests have their own `main` and their own fake headers.
_SKIPPED_FOLDERS = ("build", "build_out", "CMakeFiles", "site-packages", "test", "tests")
_GENERATED = ".opspec-manifest.json"  # marks a folder of opspec's own output
_OF_OTHERS = {"third_party", "3rdparty"}  # Their headers are used, and their sources are not.
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_COMPUTED_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
_TESTED_INCLUDE = re.compile(r'__has_include\s*\(\s*["<]([^">\n]+)')
_TORCH_HEADER = re.compile(r"(torch|torch_npu|ATen|c10|op_plugin)/|npu_cpp_extension\.h")


@dataclass(frozen=True)
class File:
    path: Path
    content: bytes
    code: str  # without comments

    def includes(self) -> Iterator[tuple[str, bool]]:
        """Each header's name, and whether it is in quotes."""
        for quoted, angled in _INCLUDE.findall(self.code):
            yield quoted or angled, bool(quoted)


@dataclass
class Unit:
    """A source, and all of the team's files that it includes."""

    source: Path
    files: dict[Path, File] = field(default_factory=dict)  # in the order in which they are first included
    folders: list[Path] = field(default_factory=list)  # where headers were found that no `-I` leads to, and so need one
    missing: list[str] = field(default_factory=list)  # the headers that are nowhere
    rivals: dict[str, list[Path]] = field(default_factory=dict)  # headers that several folders have, equally near
    uses_torch: bool = False

    def mentions(self, pattern: re.Pattern[str]) -> list[str]:
        return [found for file in self.files.values() for found in pattern.findall(file.code)]

    @property
    def has_computed_include(self) -> bool:
        """Whether a macro names a header, so that `files` may lack some."""
        return bool(self.mentions(_COMPUTED_INCLUDE))


@dataclass(frozen=True)
class Chosen:
    adapters: list[Unit]  # those that were named, and those that use torch
    helpers: list[Unit]  # plain C++ that shares a header with those, and is linked only if they call it


@dataclass(frozen=True)
class Installed:
    """The folders of the headers that are not the team's."""

    every: Sequence[Path]
    standard: Sequence[Path]  # those that the compiler has without being told


class Tree:
    """The files under the paths that the user named."""

    def __init__(self, paths: Sequence[Path], include_folders: Sequence[Path], installed: Installed) -> None:
        paths = [path.resolve() for path in paths]
        self._named = [path for path in paths if not path.is_dir()]
        in_folders = {file: path for path in paths if path.is_dir() for file in _files_under(path)}
        self._in_folders = [
            file for file, root in in_folders.items() if not _OF_OTHERS & {*file.relative_to(root).parts}
        ]
        self._include_folders = [folder.resolve() for folder in include_folders]
        self._installed = installed
        self._read: dict[Path, File] = {}
        self._by_name: defaultdict[str, set[Path]] = defaultdict(set)
        beside_named = (file for folder in {path.parent for path in self._named} for file in _files_under(folder))
        for file in (*in_folders, *beside_named):
            self._by_name[file.name].add(file)

    def choose(self) -> Chosen:
        for path in self._named:
            if path.suffix not in SOURCE_SUFFIXES:
                raise UserError(f"{path} is not a C++ source", f"name a folder, or {', '.join(SOURCE_SUFFIXES)} files")
        sources = [*self._named, *(file for file in self._in_folders if file.suffix in SOURCE_SUFFIXES)]
        units = [self._unit(source) for source in dict.fromkeys(source.resolve() for source in sources)]
        adapters = [unit for unit in units if unit.uses_torch or unit.source in self._named]
        included = {path for unit in adapters for path in unit.files if path != unit.source}
        adapters = [unit for unit in adapters if unit.source not in included]

        # Device code is never among these, since it lacks the headers of Ascend C.
        plain = [unit for unit in units if not (unit.uses_torch or unit.missing or unit.source in self._named)]
        helpers: list[Unit] = []
        while sharing := [unit for unit in plain if unit.source not in included and included & unit.files.keys()]:
            helpers += sharing
            included.update(path for unit in sharing for path in unit.files)
        return Chosen(adapters, helpers)

    def _unit(self, source: Path) -> Unit:
        """A folder that is found late may also have a header that was taken from elsewhere, so it then starts again."""
        folders: list[Path] = []
        rivals: dict[str, list[Path]] = {}
        while (unit := self._scanned(Unit(source, folders=list(folders), rivals=rivals))).folders != folders:
            folders = unit.folders
        return unit

    def _scanned(self, unit: Unit) -> Unit:
        pending = [unit.source]
        while pending:
            path = pending.pop()
            if path in unit.files:
                continue
            file = unit.files[path] = self._file(path)
            headers = (self._find(name, file, is_quoted, unit) for name, is_quoted in file.includes())
            pending += reversed([header.resolve() for header in headers if header])
        # Code that asks whether it has a header can do without it.
        optional = unit.mentions(_TESTED_INCLUDE)
        unit.missing = [name for name in dict.fromkeys(unit.missing) if name not in optional]
        return unit

    def _file(self, path: Path) -> File:
        if path not in self._read:
            try:
                content = path.read_bytes()
            except OSError as error:
                raise UserError(f"cannot read {path}: {error.strerror}") from None
            text = content.decode("utf-8-sig", "replace")
            self._read[path] = File(path, content, _COMMENT_OR_STRING.sub(lambda found: found[1] or " ", text))
        return self._read[path]

    def _find(self, name: str, includer: File, is_quoted: bool, unit: Unit) -> Path | None:
        """The team's file of this name, looked for in the compiler's order. None for any other header."""
        beside = [includer.path.parent] if is_quoted else []
        if header := _first_in([*beside, *self._include_folders, *unit.folders], name):
            return header
        is_installed = _first_in(self._installed.every, name) is not None
        # torch_npu and Python have headers under names as common as ops.h.
        is_coincidence = is_installed and "/" not in name and not _first_in(self._installed.standard, name)
        nearest = self._nearest_folders(name, includer.path) if is_coincidence or not is_installed else []
        if not nearest:
            if is_installed:
                unit.uses_torch |= _TORCH_HEADER.match(name) is not None
            else:
                unit.missing.append(name)
            return None
        if len({self._file(folder / name).content for folder in nearest}) > 1:
            unit.rivals[name] = nearest
        unit.folders.append(nearest[0])
        return nearest[0] / name

    def _nearest_folders(self, name: str, includer: Path) -> list[Path]:
        """Of the folders that have the header, those that are fewest levels above the includer, and then below."""
        parts = PurePosixPath(name).parts
        files = self._by_name.get(PurePosixPath(name).name, ())
        folders = sorted(file.parents[len(parts) - 1] for file in files if file.parts[-len(parts) :] == parts)

        def distance(folder: Path) -> tuple[int, int]:
            shared = len(Path(os.path.commonpath([folder, includer])).parts)
            return len(includer.parts) - shared, len(folder.parts) - shared

        least = min(map(distance, folders), default=None)
        return [folder for folder in folders if distance(folder) == least]


def _first_in(folders: Sequence[Path], name: str) -> Path | None:
    return next((folder / name for folder in folders if os.path.isfile(os.path.join(folder, name))), None)


def _is_skipped(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS or os.path.exists(folder / _GENERATED)


def _files_under(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not _is_skipped(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names) if os.path.isfile(os.path.join(folder, name)))
