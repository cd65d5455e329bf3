"""The generated adapters as this checkout needs them, and the files that they go into."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from opspec.emit.cpp.files import SOURCE_PATHS, CppFiles
from opspec.host.cores import map_on_cores
from opspec.landing import cpp_items, pruning
from opspec.landing.matching import Placement
from opspec.landing.releases import as_condition, as_versions, between
from opspec.landing.removal import Removal
from opspec.landing.selection import Landing
from opspec.landing.tree import Symbol, Tree
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import NEWEST, OLDEST, Form, Op

_OPS_WORTH_A_PROCESS = 12


class Emitted(NamedTuple):
    sources: dict[Route, str]
    headers: dict[str, str]  # those of the shared functions, by path


def emit(tree: Tree, files: CppFiles, landings: Sequence[Landing]) -> list[Emitted]:
    def one(landing: Landing) -> Emitted:
        sources = {}
        for route in Route:
            if source := files.source(_as_landed(tree, landing, route), route):
                sources[route] = _for_this_table(tree, landing, route, source)
        return Emitted(sources, files.function_headers(landing.op) if sources else {})

    return map_on_cores(one, landings, _OPS_WORTH_A_PROCESS, "Landing")


def _as_landed(tree: Tree, landing: Landing, route: Route) -> Op:
    """The op, with each form held to the releases that it lands for."""
    releases = {each.form.name: each.routes.get(route) for each in landing.placements}

    def held(form: Form) -> Form:
        own = releases[form.name]
        return replace(form, versions=as_versions(own, tree.table.known)) if own else form

    overloads = [replace(overload, forms=tuple(map(held, overload.forms))) for overload in landing.op.overloads]
    return replace(landing.op, overloads=tuple(overloads))


def _for_this_table(tree: Tree, landing: Landing, route: Route, source: str) -> str:
    known = tree.table.known
    if by_reference := {each.signature for each in landing.placements if _takes_list_refs(tree, each)}:
        items = cpp_items.scan(source, known)
        rewritten = {item: _with_list_refs(item.text) for item in items if item.signature in by_reference}
        source = pruning.without(source, items, (), rewritten)
    if min(known) < OLDEST:
        guard = as_condition(between(OLDEST, NEWEST, known), known)
        source = source.replace("\nnamespace ", f"\n#if {guard}\nnamespace ", 1) + "#endif\n"
    return source


def _takes_list_refs(tree: Tree, placement: Placement) -> bool:
    """op-plugin declares the tensor lists of ATen's structured ops, and of a few others, as at::ITensorListRef."""
    # The routes are declared alike, and the spec may generate one that the checkout does not have yet.
    old = [each for route in Route for each in tree.definitions.get(Symbol(route, placement.old_signature), ())]
    heads = [cpp_items.code_of(item.text).partition("{")[0] for _, item in old]
    return bool(placement.function and placement.function.is_structured) or "ITensorListRef" in "".join(heads)


def _with_list_refs(definition: str) -> str:
    head, _, body = definition.partition("\n{\n")
    parameter = re.compile(r"(?:\[\[maybe_unused\]\] )?(?<!<)at::TensorList (\w+)")
    lines = [
        f"    const std::vector<at::Tensor> {name}_items_({name}_ref_.begin(), {name}_ref_.end());\n"
        f"    [[maybe_unused]] at::TensorList {name} = {name}_items_;\n"
        for name in parameter.findall(head)
    ]
    return "".join([parameter.sub(r"const at::ITensorListRef& \1_ref_", head), "\n{\n", *lines, body])


def choose_paths(
    tree: Tree, removal: Removal, wanted: Sequence[tuple[str, Route]], stems: Mapping[str, str]
) -> dict[tuple[str, Route], str]:
    """For each op and route. It keeps the file that it had to itself, so that git follows its history."""
    paths: dict[tuple[str, Route], str] = {}
    for path, owners in removal.emptied.items():
        if len(owners) == 1:
            (owner,) = owners
            if path.rpartition("/")[0] == SOURCE_PATHS[owner[1]].rpartition("/")[0]:
                paths.setdefault(owner, path)
    # Letter case does not tell files apart on macOS and Windows.
    taken = {path.lower() for path in tree.files if path not in removal.emptied} | set(map(str.lower, paths.values()))
    spelling = {path.lower(): path for path in removal.emptied}
    for name, route in wanted:
        if (name, route) not in paths:
            path = next(each for each in _candidates(stems[name], route) if each.lower() not in taken)
            paths[name, route] = spelling.get(path.lower(), path)
            taken.add(path.lower())
    return paths


def _candidates(stem: str, route: Route) -> Iterator[str]:
    for suffix in itertools.chain(["", "Spec"], (f"Spec{number}" for number in itertools.count(2))):
        yield SOURCE_PATHS[route].format(stem=stem + suffix)
