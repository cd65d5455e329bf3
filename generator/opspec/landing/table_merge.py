"""Brings an op's entries in the op table up to date. What a spec does not speak of stays as it is."""

from __future__ import annotations

from opspec.emit.cpp.tables import takes_cpu_scalars, yaml_scalar
from opspec.landing.matching import Placement
from opspec.landing.releases import NO_RELEASES, Releases, as_words, as_yaml
from opspec.landing.selection import Landing
from opspec.landing.table import RELEASE_KEYS, Function, Table
from opspec.landing.yaml_entries import Document, Draft
from opspec.lang import ir
from opspec.lang.builtins import Feature
from opspec.lower.backends import reached_nodes
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.contracts.schema_types import BaseType

_INTERNAL_FORMATS = "internal_format_opapi"
_RANDOM_TAG = "nondeterministic_seeded"


def merge_entries(table: Table, landing: Landing) -> None:
    # torch_npu exposes an op by its name, whichever overload asks for it.
    is_new_op = all(placement.function is None for placement in landing.placements)
    for placement in landing.placements:
        if placement.function is None:
            _add(table.document, landing, placement, may_expose=is_new_op)
        else:
            _update(table, landing, placement, placement.function)


def _add(document: Document, landing: Landing, placement: Placement, *, may_expose: bool) -> None:
    form, releases = placement.form, as_yaml(placement.releases, document.known)
    values = {"func": yaml_scalar(placement.schema_text)} | {route.value: releases for route in sorted(form.backends)}
    if form.symint:
        document.append("symint", values)
    if form.exposed and may_expose:
        values["exposed"] = releases
    if form.op_api and form.op_api.internal_formats:
        values[_INTERNAL_FORMATS] = releases
    if takes_cpu_scalars(form) and not landing.op.aten:
        values["device_check"] = "NoCheck"
    if _needs_random_tag(landing, placement):
        values["tags"] = _RANDOM_TAG
    document.append("official" if landing.op.aten else "custom", values)
    landing.notes.append(f"table: adds {form.name}")


def _needs_random_tag(landing: Landing, placement: Placement) -> bool:
    """Without it, a compiler may merge two calls. PyTorch's generator insists on it wherever a schema looks random."""
    form = placement.form
    has_generator = any(param.type.base is BaseType.GENERATOR for param in form.params)
    names_dropout = any("dropout" in name for name in (form.name, *(param.name for param in form.params)))
    looks_random = has_generator or "rand" in form.name or (names_dropout and "backward" not in form.name)
    draws = ir.has_feature(reached_nodes(landing.op, placement.overload, form), Feature.RANDOM)
    return not landing.op.aten and (looks_random or draws)


def _update(table: Table, landing: Landing, placement: Placement, function: Function) -> None:
    document, entry, form = table.document, function.entry, placement.form
    notes = []
    own = {key: entry.releases(key) for key in RELEASE_KEYS}
    drops_recipe = function.is_generated and Route.OP_API in placement.routes
    older = function.releases - placement.releases
    if (placement.changes_schema and older) or (drops_recipe and own[Route.OP_API] & older):
        _narrow(document.copy(entry), own, older, document.known)
        own = _narrow(document.edit(entry), own, placement.releases, document.known)
        notes.append(f"keeps its old entry for {as_words(older, document.known)}")
    if drops_recipe:
        document.edit(entry).drop("gen_opapi")
        notes.append("loses `gen_opapi`")
    if placement.changes_schema:
        for each in (entry, *table.symint.get(form.name, ())):
            document.edit(each).set("func", yaml_scalar(placement.schema_text))
        if form.symint and not function.symint:
            releases = as_yaml(placement.releases, document.known)
            routes = {route.value: releases for route in sorted(form.backends)}
            document.append("symint", {"func": yaml_scalar(placement.schema_text), **routes})
        notes.append("takes the spec's schema")
        if _needs_random_tag(landing, placement) and "tags" not in entry.values:
            document.edit(entry).set("tags", _RANDOM_TAG)
    for route, served in sorted(placement.routes.items()):
        if served - own[route]:
            later = [key for key in entry.values if key not in ("func", Route.ACL_OP)]
            document.edit(entry).insert(route, as_yaml(own[route] | served, document.known), before=later)
            notes.append(f"gains {route} for {as_words(served - own[route], document.known)}")
    if form.op_api and Route.OP_API in placement.routes:
        notes += _set_internal_formats(document, function, placement.routes[Route.OP_API], form.op_api.internal_formats)
    if placement.routes and takes_cpu_scalars(form) and not landing.op.aten and "device_check" not in entry.values:
        document.edit(entry).insert("device_check", "NoCheck", before=["gen_opapi"])
        notes.append("gains `device_check: NoCheck`")
    landing.notes += [f"table: {form.name} {note}" for note in notes]


def _narrow(draft: Draft, own: dict[str, Releases], kept: Releases, known: Releases) -> dict[str, Releases]:
    for key, releases in own.items():
        if not releases & kept:
            draft.drop(key)
        elif releases - kept:
            draft.set(key, as_yaml(releases & kept, known))
    if not own[Route.OP_API] & kept:
        draft.drop("gen_opapi")
    return {key: releases & kept for key, releases in own.items()}


def _set_internal_formats(document: Document, function: Function, releases: Releases, is_wanted: bool) -> list[str]:
    """A spec has one answer for all its releases, so the table's stands wherever they agree on the newest."""
    now = function.entry.releases(_INTERNAL_FORMATS)
    if (max(releases) in now) == is_wanted:
        return []
    wanted = now | releases if is_wanted else now - releases
    draft = document.edit(function.entry)
    if wanted == NO_RELEASES:
        draft.drop(_INTERNAL_FORMATS)
    else:
        draft.set(_INTERNAL_FORMATS, as_yaml(wanted, document.known))
    return [f"{'gains' if is_wanted else 'loses'} `{_INTERNAL_FORMATS}`"]
