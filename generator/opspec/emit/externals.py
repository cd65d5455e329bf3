"""Copies of the project's own C++ for external functions, so that generated/ builds by itself."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from opspec.diagnostics import Findings, Report, Source, Span, fault
from opspec.emit.summary import ExternalFiles
from opspec.runtime.extension.project import EXTERNAL_FOLDER
from opspec.spec.model.op import Op
from opspec.spec.read.sources import read_source

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n\0]{1,1000})"', re.MULTILINE)
# A project may lie in a checkout that has these, and the build has its own.
_VENDOR_FOLDERS = ("op_plugin/", "torch_npu/", "third_party/acl/")
MOST_FILES = 1000


def files_of(op: Op) -> list[ExternalFiles]:
    externals = [function.external for function in op.functions.values() if function.external]
    return [ExternalFiles((each.header, *each.sources), each.simulate_with_model, each.span) for each in externals]


def copies(root: Path, declared: Iterable[ExternalFiles]) -> dict[str, str]:
    """The named files and the project's headers that they include, by their paths under generated/."""
    copier = _Copier(root)
    for external in declared:
        for name in external.files:
            copier.add(name, external.span)
    if copier.report:
        raise Findings(copier.report)
    return copier.texts


def included_paths(source: Source) -> list[str]:
    """Where in the project the headers that a file includes may be."""
    return [path for include in _INCLUDE.finditer(source.text) for path in _places(source, include[1])]


def _places(source: Source, written: str) -> tuple[str, ...]:
    """Beside the file, and from the project's folder. A header of the system or the vendor has neither."""
    if written.startswith(("/", *_VENDOR_FOLDERS)):
        return ()
    return posixpath.normpath(posixpath.join(posixpath.dirname(source.path), written)), posixpath.normpath(written)


class _Copier:
    def __init__(self, root: Path) -> None:
        self.texts: dict[str, str] = {}
        self.report = Report()
        self._root = root.resolve()
        self._seen: set[str] = set()

    def add(self, name: str, span: Span) -> None:
        """`span` is where the file is asked for."""
        pending = [(name, span)]
        for name, span in pending:
            if name in self._seen:
                continue
            self._seen.add(name)
            with self.report:
                source = read_source(self._located(name, span), name)
                self.texts[EXTERNAL_FOLDER + name] = self._with_includes_moved(source, pending)

    def _located(self, name: str, span: Span) -> Path:
        if len(self._seen) > MOST_FILES:
            raise fault(
                "limit", f"external functions have more than {MOST_FILES} files", span, "build them as a library"
            )
        path = Path(os.path.realpath(self._root / name))
        if name.startswith("../") or not path.is_relative_to(self._root):
            raise fault("bad-path", f"{name} leads out of the project", span, "copy the file into the project")
        # A hidden file may hold secrets, and the copy would be committed.
        if any(part.startswith(".") for part in path.relative_to(self._root).parts):
            raise fault("bad-path", f"{name} leads to a hidden file", span, "move the file")
        if not os.path.isfile(path):
            raise fault(
                "unreadable", f"the project has no file {name}", span, "write its path from the project's folder"
            )
        return path

    def _with_includes_moved(self, source: Source, pending: list[tuple[str, Span]]) -> str:
        """An include that starts from the project's folder starts from that of the copies instead."""

        def moved(include: re.Match[str]) -> str:
            written, span = include[1], Span(source, *include.span(1))
            places = _places(source, written)
            if not places:
                return include[0]
            beside, from_root = places
            if os.path.lexists(self._root / beside):
                pending.append((beside, span))
            elif os.path.lexists(self._root / from_root):
                pending.append((from_root, span))
                return include[0].replace(f'"{written}"', f'"{EXTERNAL_FOLDER}{from_root}"')
            return include[0]

        return _INCLUDE.sub(moved, source.text)
