"""Decides which ops land. One brings along the ops that it calls and the checkout lacks, and stays out if they must."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from opspec.landing import older_torch
from opspec.landing.cpp_items import WORD, Kind
from opspec.landing.matching import CannotLand, Placement, callable_for, place
from opspec.landing.releases import NO_RELEASES, Releases
from opspec.landing.symbols import sites_in
from opspec.landing.table import schema_of
from opspec.landing.tree import Tree
from opspec.landing.yaml_entries import Document, Entry
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Op


@dataclass(eq=False)
class Landing:
    """One op that lands."""

    op: Op
    placements: list[Placement] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # the ops that must land with it
    gradient_releases: dict[str, Releases] = field(default_factory=dict)  # by overload, where its formulas can compile
    notes: list[str] = field(default_factory=list)  # what the plan says of it


@dataclass(frozen=True)
class Selection:
    landings: list[Landing]
    refused: dict[str, str]  # by op, the reason


def select(tree: Tree, derivatives: Document | None, ops: Mapping[str, Op], names: Sequence[str]) -> Selection:
    selector = _Selector(tree, ops, names)
    while True:
        landings = selector.landings()
        conflicts = dict(_inherited_from(tree, landings)) | dict(_breaking_callers(tree, derivatives, landings))
        if not conflicts:
            return Selection(landings, {name: selector.refused[name] for name in names if name in selector.refused})
        selector.refuse(conflicts)


class _Selector:
    def __init__(self, tree: Tree, ops: Mapping[str, Op], names: Sequence[str]) -> None:
        self.refused: dict[str, str] = {}
        self._tree = tree
        self._sites = sites_in(tree)
        self._ops = ops
        self._names = dict.fromkeys(names)
        self._landings: dict[str, Landing] = {}

    def refuse(self, reasons: Mapping[str, str]) -> None:
        self.refused |= reasons
        self._landings.clear()

    def landings(self) -> list[Landing]:
        found: dict[str, Landing] = {}
        pending = list(self._names)
        for name in pending:
            if name not in found and (landing := self._landing(name)):
                found[name] = landing
                pending += landing.needs
        return [found[name] for name in sorted(found)]

    def _landing(self, name: str) -> Landing | None:
        if name not in self._landings and name not in self.refused:
            try:
                self._landings[name] = self._placed(self._ops[name])
            except CannotLand as error:
                self.refused[name] = str(error)
        return self._landings.get(name)

    def _placed(self, op: Op) -> Landing:
        landing = Landing(op)
        for overload, form in op.forms():
            roots = [root for backend in form.backends.values() for root in backend.roots()]
            limit = self._where_callable(landing, roots)
            landing.placements.append(place(self._tree, self._sites, op, overload, form, limit))
        for overload in op.overloads if not op.aten else ():
            formulas = [gradient.value for gradient in overload.backward]
            landing.gradient_releases[overload.name] = self._where_callable(landing, formulas)
        return landing

    def _where_callable(self, landing: Landing, roots: Iterable[ir.Node]) -> Releases:
        nodes = ir.walk_through_calls(roots)
        releases = older_torch.with_aten_functions(nodes, self._tree.table.known)
        for node in nodes:
            if isinstance(node, ir.OpCall) and node.op != landing.op.name:
                releases &= self._where_defined(landing, node)
        return releases

    def _where_defined(self, landing: Landing, call: ir.OpCall) -> Releases:
        callee = self._ops[call.op]
        if callee.aten and call.route is None:
            return self._tree.table.known
        _, form = callee.find(call.form)
        releases = callable_for(self._tree, self._sites, form, call.route)
        if releases and call.op not in self._names:
            return releases
        if landed := self._landing(call.op):
            landing.needs.append(call.op)
            placement = next(each for each in landed.placements if each.form.name == call.form)
            return releases | (placement.routes.get(call.route, NO_RELEASES) if call.route else placement.releases)
        if not releases:
            raise CannotLand(f"it calls {call.form}, which cannot land: {self.refused[call.op]}")
        return releases


def _inherited_from(tree: Tree, landings: Sequence[Landing]) -> Iterator[tuple[str, str]]:
    """A `gen_opapi` cannot go while another entry's `structured_inherit` names it."""
    taken = {each.function: each.routes.get(Route.OP_API, NO_RELEASES) for one in landings for each in one.placements}
    for landing in landings:
        for placement in landing.placements:
            releases = placement.routes.get(Route.OP_API, NO_RELEASES)
            for heir in tree.table.heirs.get(placement.form.name, ()):
                if (heir.routes[Route.OP_API] & releases) - taken.get(heir, NO_RELEASES):
                    reason = f"{heir.schema.name} inherits the `gen_opapi` of {placement.form.name}, and does not land"
                    yield landing.op.name, reason


def _breaking_callers(
    tree: Tree, derivatives: Document | None, landings: Sequence[Landing]
) -> Iterator[tuple[str, str]]:
    """New parameters must not break the hand-written C++ or formulas that stay."""
    placements = [each for landing in landings for each in landing.placements]
    replaced = {(route, each.old_signature) for each in placements for route in each.routes}
    rewritten = {each.form.name for each in placements if each.overload.backward}
    for landing in landings:
        for placement in landing.placements:
            if not placement.breaks_callers:
                continue
            name = placement.old_signature.name
            users = [
                tree.place(path, item.start)
                for path in sorted(tree.files_naming.get(name, ()))
                if not path.endswith(".yaml") and placement.signature != placement.old_signature
                for item in tree.items(path)
                if name in item.mentions and item.kind is Kind.FUNCTION
                if (item.namespace, item.signature) not in replaced
            ]
            for entry in derivatives.entries("backward") if derivatives else ():
                if placement.form.op in words_of(entry) and schema_of(entry, "name").name not in rewritten:
                    users.append(entry.place)
            if users:
                yield (
                    landing.op.name,
                    f"the spec changes the parameters of {placement.form.name}, which {users[0]} uses",
                )


def words_of(entry: Entry) -> set[str]:
    """The names in a derivative's schema and formulas."""
    return {word for key in entry.values for word in WORD.findall(entry.text(key))}
