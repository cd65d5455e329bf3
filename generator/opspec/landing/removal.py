"""Takes the functions that specs replace out of the checkout's C++."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from opspec.emit.cpp.needs import INTERFACES
from opspec.landing import pruning
from opspec.landing.cpp_items import Item, Kind
from opspec.landing.releases import NO_RELEASES, Releases, as_condition, as_words
from opspec.landing.selection import Landing
from opspec.landing.table import Table
from opspec.landing.text import newline_of
from opspec.landing.tree import Edits, Symbol, Tree
from opspec.runtime.contracts.kinds import Route


@dataclass(frozen=True)
class _Replaced:
    landing: Landing
    route: Route
    releases: Releases


@dataclass
class Removal:
    edits: Edits = field(default_factory=dict)
    # The files that go, each with the op and route of every function that it had.
    emptied: dict[str, set[tuple[str, Route]]] = field(default_factory=dict)
    helpers: dict[str, list[str]] = field(default_factory=dict)  # by file, those that went
    functions: dict[str, list[str]] = field(default_factory=dict)


def remove_functions(tree: Tree, merged: Table, landings: Sequence[Landing]) -> Removal:
    """`merged` is the table as it will be."""
    by_file: dict[str, dict[Item, _Replaced]] = defaultdict(dict)
    for landing in landings:
        for placement in landing.placements:
            for route, releases in placement.routes.items():
                for signature in {placement.old_signature, placement.signature}:
                    for path, item in tree.definitions.get(Symbol(route, signature), ()):
                        if item.releases & releases:
                            by_file[path][item] = _Replaced(landing, route, releases)
    removal = Removal()
    for path in sorted(by_file):
        _File(tree, merged, path, by_file[path]).remove(removal)
    return removal


class _File:
    def __init__(self, tree: Tree, merged: Table, path: str, replaced: dict[Item, _Replaced]) -> None:
        self._tree = tree
        self._table = merged
        self._path = path
        self._text = tree.files[path]
        self._items = tree.items(path)
        self._replaced = replaced
        # A macro that pastes tokens can name a helper without spelling it.
        self._pastes = any("##" in item.text and "#define" in item.text for item in self._items)

    def remove(self, removal: Removal) -> None:
        guarded = self._still_needed()
        functions = [item for item in self._replaced if item not in guarded]
        helpers = pruning.unused_after(self._items, set(functions), self._is_private_helper)
        removed = {*functions, *helpers}
        removal.functions[self._path] = [item.signature.name for item in functions if item.signature]
        named = (item for item in self._items if item in helpers and item.kind is not Kind.USING)
        removal.helpers[self._path] = list(dict.fromkeys(item.names[0] for item in named))
        if pruning.is_hollow(self._items, removed):
            removal.edits[self._path] = None
            removal.emptied[self._path] = {(each.landing.op.name, each.route) for each in self._replaced.values()}
            return
        rewritten = {item: self._under_guard(item) for item in guarded} | self._with_interfaces(removed, guarded)
        removal.edits[self._path] = pruning.without(self._text, self._items, removed, rewritten)

    def _still_needed(self) -> list[Item]:
        """The old functions that serve releases which the spec does not: by the table, or for this file's code."""
        leftovers = {replace(item, releases=item.releases - by.releases): item for item, by in self._replaced.items()}
        declared = [each for each in leftovers if each.releases & self._declared_for(each)]
        others = [item for item in self._items if item not in self._replaced and not self._is_private_helper(item)]
        helpers = [item for item in self._items if item not in self._replaced and self._is_private_helper(item)]
        needed = {*declared, *pruning.reached([*others, *declared], [*helpers, *leftovers])}
        return [item for leftover, item in leftovers.items() if leftover in needed and leftover.releases]

    def _declared_for(self, item: Item) -> Releases:
        return self._table.declared.get(item.signature, NO_RELEASES) if item.signature else NO_RELEASES

    def _under_guard(self, item: Item) -> str:
        by, known, newline = self._replaced[item], self._table.known, newline_of(self._text)
        kept = as_words(item.releases - by.releases, known)
        by.landing.notes.append(f"{by.route}: the old function stays in {self._path} for {kept}")
        before = "" if self._text[: item.start].endswith("\n") else newline
        text = item.text if item.text.endswith("\n") else item.text + newline
        return f"{before}#if !{as_condition(by.releases, known)}{newline}{text}#endif{newline}"

    def _is_private_helper(self, item: Item) -> bool:
        """Whether nothing outside this file can be using it."""
        if self._pastes or not self._path.endswith((".cpp", ".cc", ".cxx")) or item in self._replaced:
            return False
        if item.is_local:
            return True
        if self._declared_for(item) or not item.names:
            return False
        elsewhere = self._tree.files_naming.get(item.names[0], set()) - {self._path}
        return all(self._has_its_own(path, item.names[0]) for path in elsewhere)

    def _has_its_own(self, path: str, name: str) -> bool:
        if not path.endswith(".cpp"):
            return False
        same = [item for item in self._tree.items(path) if name in item.names]
        return bool(same) and not any(item.kind is Kind.PROTOTYPE or "extern" in item.mentions for item in same)

    def _with_interfaces(self, removed: set[Item], guarded: list[Item]) -> dict[Item, str]:
        """Code that called a function above it now needs the header that declares it. So does a version guard."""
        mentioned = {name for item in self._items if item not in removed for name in item.mentions}
        headers = {INTERFACES[by.route] for item, by in self._replaced.items() if mentioned.intersection(item.names)}
        if guarded and not re.search(r"VERSION_BETWEEN|/OpAdapter\.h|/op_api_common\.h", self._text):
            headers.add("op_plugin/utils/Version.h")
        lines = [
            f'#include "{header}"{newline_of(self._text)}' for header in sorted(headers) if header not in self._text
        ]
        first = next(item for item in self._items if item.kind is not Kind.COMMENT)
        return {first: "".join(lines) + first.text} if lines and first not in self._replaced else {}
