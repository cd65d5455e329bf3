"""The files of a checkout that landing reads, as they are on disk, at a revision, or after a landing."""

from __future__ import annotations

import functools
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from opspec.errors import UserError
from opspec.landing import cpp_items
from opspec.landing.cpp_items import WORD, Item, Kind, Unreadable
from opspec.landing.signatures import Signature
from opspec.landing.table import Table
from opspec.landing.text import decoded
from opspec.runtime.extension.project import EXTERNAL_FOLDER

TABLE = "op_plugin/config/op_plugin_functions.yaml"
DERIVATIVES = "op_plugin/config/derivatives.yaml"
META_FOLDER = "op_plugin/python/meta/"
CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".h", ".hpp")
# What a build leaves among the sources.
_BUILT = re.compile(r"op_plugin/(?:\w*Interface\w*\.(?:h|cpp)|ops/opapi/StructKernelNpuOpApi\w*\.cpp)")

Edits = dict[str, str | None]  # the new text of files, or None for one that goes


class Symbol(NamedTuple):
    namespace: str
    signature: Signature

    def __str__(self) -> str:
        return f"{self.namespace}::{self.signature}"


class Definition(NamedTuple):
    path: str
    item: Item


def is_read(path: str) -> bool:
    if not path.startswith("op_plugin/") or path.startswith("op_plugin/third_party/") or _BUILT.fullmatch(path):
        return False
    if path.startswith(META_FOLDER):
        return path.endswith(".py")
    return path in (TABLE, DERIVATIVES) or path.startswith(EXTERNAL_FOLDER) or path.endswith(CPP_SUFFIXES)


class Tree:
    """Texts by their paths from the checkout's folder."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self.files = files
        self.unreadable: dict[str, str] = {}  # by path, the place and the cause
        self._items: dict[str, list[Item]] = {}

    @staticmethod
    def read(root: Path) -> Tree:
        if not (root / TABLE).is_file():
            raise UserError(f"{root} is not an op-plugin checkout: it has no {TABLE}", "name the checkout's top folder")
        files = {}
        for folder, _, names in os.walk(root / "op_plugin"):
            prefix = Path(folder).relative_to(root).as_posix()
            for path in (f"{prefix}/{name}" for name in names):
                if is_read(path):
                    files[path] = decoded((root / path).read_bytes())
        return Tree(dict(sorted(files.items())))

    def after(self, edits: Edits) -> Tree:
        tree = Tree({path: text for path, text in {**self.files, **edits}.items() if text is not None})
        tree._items = {path: items for path, items in self._items.items() if path not in edits}
        tree.unreadable = {path: cause for path, cause in self.unreadable.items() if path not in edits}
        if TABLE not in edits:
            tree.table = self.table
        return tree

    @functools.cached_property
    def table(self) -> Table:
        return Table(TABLE, self.files[TABLE])

    @functools.cached_property
    def cpp_paths(self) -> list[str]:
        return [path for path in self.files if path.endswith(CPP_SUFFIXES)]

    def items(self, path: str) -> list[Item]:
        """None at all for a file that cannot be read, which is noted in `unreadable`."""
        if path not in self._items:
            try:
                self._items[path] = cpp_items.scan(self.files[path], self.table.known)
            except Unreadable as error:
                self._items[path] = []
                self.unreadable[path] = f"{self.place(path, error.offset)}: {error}"
        return self._items[path]

    def place(self, path: str, offset: int) -> str:
        line = self.files[path].count("\n", 0, offset) + 1
        return f"{path}:{line}"

    @functools.cached_property
    def definitions(self) -> dict[Symbol, list[Definition]]:
        """The functions that other files can link to."""
        found = defaultdict(list)
        for path in self.cpp_paths:
            for item in self.items(path):
                if item.kind is Kind.FUNCTION and item.signature and not item.is_local:
                    found[Symbol(item.namespace, item.signature)].append(Definition(path, item))
        return dict(found)

    @functools.cached_property
    def files_naming(self) -> dict[str, set[str]]:
        """For each name, the C++ files and tables whose code has it."""
        index = defaultdict(set)
        for path, text in self.files.items():
            if not path.endswith(".py"):
                for name in set(WORD.findall(cpp_items.code_of(text) if path.endswith(CPP_SUFFIXES) else text)):
                    index[name].add(path)
        return dict(index)

    def hidden_in(self, name: str) -> str | None:
        """Why a function of this name may have a definition that `definitions` lacks."""
        if not self.definitions or not self.unreadable:  # looking for the definitions reads every file
            return None
        paths = self.files_naming.get(name, set()) & self.unreadable.keys()
        return self.unreadable[min(paths)] if paths else None
