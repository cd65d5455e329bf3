"""Works out all that a landing changes, without touching the checkout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opspec.emit.cpp import layout
from opspec.emit.cpp.files import CppFiles
from opspec.emit.render import Renderer
from opspec.errors import UserError
from opspec.landing import adapters, support, symbols
from opspec.landing.derivatives import Derivatives
from opspec.landing.metas.merge import merge_metas
from opspec.landing.older_torch import with_dtypes_by_number
from opspec.landing.removal import Removal, remove_functions
from opspec.landing.selection import Landing, select
from opspec.landing.style import Style
from opspec.landing.table_merge import merge_entries
from opspec.landing.tree import DERIVATIVES, TABLE, Edits, Tree
from opspec.landing.yaml_entries import Document
from opspec.project import Project
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.extension.project import EXTERNAL_FOLDER
from opspec.spec.model.op import Op


@dataclass(frozen=True)
class Plan:
    tree: Tree  # the checkout as it is
    edits: Edits  # only what differs from it
    landings: list[Landing]
    refused: dict[str, str]  # by op, why it stays as it is
    removal: Removal
    notes: list[str]


def make_plan(root: Path, project: Project, ops: Mapping[str, Op], names: Sequence[str]) -> Plan:
    """`ops` are all the project's, and `names` those that are asked for."""
    tree = Tree.read(root)
    derivatives = Document(DERIVATIVES, tree.files[DERIVATIVES]) if DERIVATIVES in tree.files else None
    selection = select(tree, derivatives, ops, names)
    landings = selection.landings
    style = Style(root, tree)
    settings = replace(project.settings, header="") if style.licence else project.settings
    renderer = Renderer(settings, project.overrides)

    edits = _table_edits(tree, derivatives, landings)
    merged = tree.after(edits)
    removal = remove_functions(tree, merged.table, landings)
    sources, functions = _adapters(tree, CppFiles(renderer), landings, removal, layout.stems(ops))
    copies, stubs = support.external_files(project.root, (landing.op for landing in landings))
    needed = support.support_files(merged.after(removal.edits), renderer, sources | stubs, functions | copies)
    generated = {path: text for path, text in needed.items() if text and not path.startswith(EXTERNAL_FOLDER)}
    cpp = removal.edits | needed | style.applied(sources | stubs | generated)
    cpp = {path: text for path, text in cpp.items() if text != tree.files.get(path)}
    _require_sound(tree, merged.after(cpp))

    edits |= cpp | merge_metas(tree, renderer, landings)
    return Plan(tree, dict(sorted(edits.items())), landings, selection.refused, removal, style.notes)


def _table_edits(tree: Tree, derivatives: Document | None, landings: Sequence[Landing]) -> Edits:
    for landing in landings:
        merge_entries(tree.table, landing)
    texts = {TABLE: tree.table.document.text()}
    if derivatives:
        formulas = Derivatives(tree, derivatives, landings)
        for landing in landings:
            formulas.merge(landing)
        texts[DERIVATIVES] = derivatives.text()
    elif any(overload.backward for landing in landings if not landing.op.aten for overload in landing.op.overloads):
        raise UserError(
            f"the checkout has no {DERIVATIVES} for the gradients", "use a branch of op-plugin that has one"
        )
    return {path: text for path, text in texts.items() if text != tree.files[path]}


def _adapters(
    tree: Tree, files: CppFiles, landings: Sequence[Landing], removal: Removal, stems: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The sources and the shared functions' headers, by path."""
    emitted = dict(zip(landings, adapters.emit(tree, files, landings), strict=True))
    wanted = [(landing.op.name, route) for landing, each in emitted.items() for route in each.sources]
    paths = adapters.choose_paths(tree, removal, wanted, stems)
    sources: dict[str, str] = {}
    headers: dict[str, str] = {}
    for landing, each in emitted.items():
        headers |= each.headers
        for route in Route:
            if route in each.sources:
                sources[paths[landing.op.name, route]] = with_dtypes_by_number(each.sources[route])
                landing.notes.append(f"{route}: {paths[landing.op.name, route]}")
            if any(
                one.function and one.function.routes[route] and route not in one.routes for one in landing.placements
            ):
                landing.notes.append(f"{route}: what the spec does not generate stays as it is")
    return sources, {path: with_dtypes_by_number(text) for path, text in headers.items()}


def _require_sound(before: Tree, after: Tree) -> None:
    problems = [problem.words(after.table.known) for problem in symbols.new_problems(before, after)]
    problems += [cause for path, cause in after.unreadable.items() if path not in before.unreadable]
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise UserError(f"nothing was written, because the checkout would not link:{listed}", "leave those ops out")
