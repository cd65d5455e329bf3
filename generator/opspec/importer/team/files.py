"""Reads a team's tree, and indexes the C++ that its adapters can see."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from opspec.diagnostics import Report, Source
from opspec.importer.cpp.library import RELEASE
from opspec.importer.cpp.sources import MAX_BYTES, Definition, File, Function, Home, Index, Program, distance
from opspec.importer.failure import Untranslatable
from opspec.importer.header_check import files_under
from opspec.importer.headers import read_code
from opspec.importer.preprocessor import with_macros
from opspec.importer.syntax import text

CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".h", ".hh", ".hpp", ".inc", ".asc")
CHOOSE_MACROS = "say which macros the build defines with -D NAME and -U NAME"
# What is built, fetched or tested, and not written by the team for its extension.
_SKIPPED = re.compile(r"\..*|build|build_out|third_?party|3rdparty|site-packages|tests?", re.IGNORECASE)
_USES_TORCH = re.compile(r"\b(?:at|c10|torch)::|TORCH_LIBRARY|using\s+namespace\s+(?:at|c10|torch)\b")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)

Macros = Mapping[str, str | None]  # those that the build defines, and with None those that it does not
_Found = TypeVar("_Found", bound=Definition)


class Tree:
    def __init__(self, folder: Path, macros: Macros, report: Report, leaving_out: Path) -> None:
        """`leaving_out` holds the project's generated C++, which may lie inside the tree."""
        self.macros = {"TORCH_VERSION_MAJOR": str(RELEASE[0]), "TORCH_VERSION_MINOR": str(RELEASE[1]), **macros}
        self.sources: dict[Path, Source] = {}
        self._by_name: dict[str, list[Path]] = {}
        for path in files_under(folder, _SKIPPED):
            if path.suffix.lower() in (*CPP_SUFFIXES, ".json") and not path.resolve().is_relative_to(leaving_out):
                with report:
                    self.sources[Path(os.path.normpath(path))] = read_code(path, MAX_BYTES)
        for path in self.sources:
            self._by_name.setdefault(path.name, []).append(path)
        self._included: dict[Path, list[Path]] = {}
        self._units: dict[File, set[int]] = {}  # the translation units that each file is part of
        self.code: dict[File, str] = {}  # of the files that adapters can see, with the conditions that `macros` decide
        self.program = Program(*(_TreeIndex(self._can_see) for _ in range(4)))
        self._index(report)

    def _index(self, report: Report) -> None:
        cpp = (path for path in self.sources if path.suffix.lower() in CPP_SUFFIXES)
        units = [self._with_includes(path) for path in cpp if _USES_TORCH.search(self.sources[path].text)]
        files = {path: File(self.sources[path]) for unit in units for path in unit}
        for number, unit in enumerate(units):
            for path in unit:
                self._units.setdefault(files[path], set()).add(number)
        for file in files.values():
            with report:
                self.code[file] = with_macros(file.source, self.macros)
                self.program.add_file(file, self.code[file])

    def _with_includes(self, start: Path) -> list[Path]:
        found, seen = [start], {start}
        for path in found:
            if path not in self._included:
                names = _INCLUDE.findall(self.sources[path].text)
                self._included[path] = [each for name in names for each in self._resolved(name, path)]
            found += [each for each in dict.fromkeys(self._included[path]) if each not in seen]
            seen.update(self._included[path])
        return found

    def _resolved(self, name: str, includer: Path) -> list[Path]:
        """The build's include folders are not known, so the nearest files with that path stand for it."""
        beside = Path(os.path.normpath(includer.parent / name))
        if beside in self.sources:
            return [beside]
        parts = tuple(part for part in Path(name).parts if part != "..")
        alike = [path for path in self._by_name.get(Path(name).name, ()) if path.parts[-len(parts) :] == parts]
        return _nearest(alike, lambda path: -len(set(path.parents) & set(includer.parents)))

    def _can_see(self, viewer: File, file: File) -> bool:
        """Whether the two are compiled together."""
        return viewer in self._units and not self._units[viewer].isdisjoint(self._units[file])


_Item = TypeVar("_Item")


def _nearest(items: Sequence[_Item], how_far: Callable[[_Item], int | tuple[bool, ...]]) -> list[_Item]:
    least = min(map(how_far, items), default=0)
    return [item for item in items if how_far(item) == least]


class _TreeIndex(Index[_Found]):
    """Follows includes, and refuses a name whose meaning only the build decides."""

    def __init__(self, can_see: Callable[[File, File], bool]) -> None:
        super().__init__()
        self._can_see = can_see

    def visible(self, name: str, scope: str, viewer: Home) -> list[_Found]:
        def is_included(definition: Definition) -> bool:
            return self._can_see(viewer.file, definition.home.file)

        def how_far(definition: Definition) -> tuple[bool, ...]:
            return not is_included(definition), *distance(definition.home, viewer)

        found = [
            each
            for each in self.named(name)
            if RELEASE in each.home.releases
            and (not scope or scope in each.home.namespaces)
            and (is_included(each) or (isinstance(each, Function) and each.home.is_shared))
        ]
        by_signature: dict[object, list[_Found]] = {}
        for each in found:
            if not isinstance(each, Function) or each.body is not None:
                by_signature.setdefault(_signature(each), []).append(each)
        for rivals in by_signature.values():
            _refuse_rivals(_nearest(rivals, how_far))
        return sorted(found, key=how_far)


def _signature(definition: Definition) -> object:
    if isinstance(definition, Function):
        return tuple(parameter.type for parameter in definition.parameters), definition.type_parameters
    return None


def _refuse_rivals(definitions: Iterable[Definition]) -> None:
    first, *others = definitions
    for other in others:
        if text(other.node).split() != text(first.node).split():
            places = " and at ".join(str(each.home.file.span(each.node)) for each in (first, other))
            advice = f"; {CHOOSE_MACROS}" if other.home.file is first.home.file else ""
            raise Untranslatable(f"`{first.name}` is defined in two ways, at {places}{advice}")
