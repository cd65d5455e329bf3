"""The symbol check: each function that the table dispatches to has one definition, for each torch release."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from opspec.landing.cpp_items import Kind
from opspec.landing.releases import NO_RELEASES, Releases, as_words
from opspec.landing.tree import Symbol, Tree
from opspec.runtime.contracts.kinds import Route


class Site(NamedTuple):
    """Where a function is defined."""

    place: str
    releases: Releases
    is_certain: bool = True  # False under an `#if` that tests something other than the release


class Problem(NamedTuple):
    subject: str
    fault: str  # such as "has no definition"
    releases: Releases
    places: tuple[str, ...] = ()

    def words(self, known: Releases) -> str:
        where = f" ({', '.join(self.places)})" if self.places else ""
        return f"{self.subject} {self.fault} for {as_words(self.releases, known)}{where}"


Sites = Mapping[Symbol, Sequence[Site]]


def required(tree: Tree) -> dict[Symbol, Releases]:
    """The functions that the dispatcher calls, which op-plugin generates from the table."""
    symbols: dict[Symbol, Releases] = defaultdict(frozenset)
    for function in tree.table.functions:
        if "impl_name" in function.entry.values:
            continue
        for signature, releases in function.signatures().items():
            for route, routed in function.routes.items():
                symbol = Symbol(route, signature)
                if releases & routed and (symbol in tree.definitions or not function.is_delegated):
                    symbols[symbol] |= releases & routed
    return dict(symbols)


def sites_in(tree: Tree) -> dict[Symbol, list[Site]]:
    """Every definition in the sources, and those that op-plugin generates for `gen_opapi`."""
    sites = defaultdict(list)
    for symbol, definitions in tree.definitions.items():
        sites[symbol] = [Site(path, item.releases, item.is_certain) for path, item in definitions]
    for function in tree.table.functions:
        if function.is_generated:
            for signature, releases in function.signatures().items():
                site = Site(function.entry.place, releases & function.routes[Route.OP_API])
                sites[Symbol(Route.OP_API, signature)].append(site)
    return dict(sites)


def defined_for(sites: Sequence[Site]) -> Releases:
    return NO_RELEASES.union(*(site.releases for site in sites))


def miscounted(tree: Tree, sites: Sites) -> Iterator[Problem]:
    """The declared functions that have no definition, or more than one."""
    for symbol, releases in required(tree).items():
        missing = releases - defined_for(sites.get(symbol, ()))
        if missing and not tree.hidden_in(symbol.signature.name):
            yield Problem(str(symbol), "has no definition", missing)
    for symbol, its_sites in sites.items():
        if symbol.namespace in tuple(Route) and symbol.signature in tree.table.declared:
            seen = twice = NO_RELEASES
            for site in its_sites:
                if site.is_certain:
                    twice |= seen & site.releases
                    seen |= site.releases
            if twice:
                places = tuple(site.place for site in its_sites if site.releases & twice)
                yield Problem(str(symbol), "is defined more than once", twice, places)


def lost(before: Tree, after: Tree) -> Iterator[Problem]:
    """The routes that the table no longer has, and the functions that are gone though a file still declares them."""
    for name, functions in before.table.by_name.items():
        for route in Route:
            had = NO_RELEASES.union(*(function.routes[route] for function in functions))
            has = NO_RELEASES.union(*(function.routes[route] for function in after.table.by_name.get(name, ())))
            if gone := (had - has) & after.table.known:
                yield Problem(name, f"has lost its {route} route", gone)
    adapters = {signature.name for signature in before.table.declared}
    defined = {(symbol.namespace, symbol.signature.name) for symbol in after.definitions}
    for symbol, definitions in before.definitions.items():
        name = symbol.signature.name
        if name in adapters or (symbol.namespace, name) in defined:
            continue
        if users := sorted(path for path in after.files_naming.get(name, ()) if _declares(after, path, symbol)):
            releases = NO_RELEASES.union(*(item.releases for _, item in definitions))
            yield Problem(str(symbol), "is still declared, but has lost its definition", releases, tuple(users))


def _declares(tree: Tree, path: str, symbol: Symbol) -> bool:
    items = [] if path.endswith(".yaml") else tree.items(path)
    return any(item.kind is Kind.PROTOTYPE and (item.namespace, item.signature) == symbol for item in items)


def new_problems(before: Tree, after: Tree, sites: Sites | None = None) -> list[Problem]:
    """What is wrong afterwards and was not before. `sites` are those of `after`, if its sources do not give them."""
    old = {(each.subject, each.fault): each.releases for each in miscounted(before, sites_in(before))}
    problems = [*miscounted(after, sites or sites_in(after)), *lost(before, after)]
    return [each for each in problems if each.releases - old.get((each.subject, each.fault), NO_RELEASES)]
