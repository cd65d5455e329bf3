"""Brings an op's formulas in derivatives.yaml up to date. No input loses a gradient that it had."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import yaml

from opspec.emit.cpp.tables import derivative_entries, yaml_scalar
from opspec.errors import UserError
from opspec.landing.matching import Placement
from opspec.landing.older_torch import with_dtypes_by_number
from opspec.landing.releases import Releases, as_yaml
from opspec.landing.selection import Landing, words_of
from opspec.landing.signatures import parse_schema, split_list
from opspec.landing.table import schema_of
from opspec.landing.tree import Tree
from opspec.landing.yaml_entries import Document, Entry

_DIFFERENTIABILITY = "output_differentiability"
_NO_GRADIENT = "non_differentiable"
_REGISTERED = re.compile(r'\.impl\(\s*"(?:npu::)?([\w.]+)"')


class Derivatives:
    def __init__(self, tree: Tree, document: Document, landings: Sequence[Landing]) -> None:
        self._document = document
        self._incompatible = {each.form.op for one in landings for each in one.placements if each.breaks_callers}
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in document.entries("backward"):
            self._by_name[schema_of(entry, "name").name].append(entry)
        # The ops whose Autograd kernel is registered in C++, which one made from a formula would collide with.
        self._registered = {
            name
            for path in tree.cpp_paths
            if "TORCH_LIBRARY_IMPL" in tree.files[path]
            for item in tree.items(path)
            if any(word.startswith("Autograd") for word in item.mentions)
            for name in _REGISTERED.findall(item.text)
        }

    def merge(self, landing: Landing) -> None:
        wanted = {parse_schema(_value(entry["name"])).name: entry for entry in derivative_entries(landing.op)}
        for placement in landing.placements:
            name = placement.form.name
            releases = placement.releases & self._document.known
            entries = [entry for entry in self._by_name.get(name, ()) if entry.releases("version") & releases]
            values = {key: with_dtypes_by_number(value) for key, value in wanted.get(name, {}).items()}
            values = {key: value for key, value in values.items() if key not in ("name", "version")}
            if values and (obstacle := self._obstacle(landing, placement, entries, values)):
                self._require_unaffected(entries, obstacle)
                landing.notes.append(f"derivatives: leaves {name} alone, since {obstacle}")
                values = {}
            if values and releases and not entries:
                version = as_yaml(releases, self._document.known)
                self._document.append(
                    "backward", {"name": yaml_scalar(placement.schema_text), **values, "version": version}
                )
                landing.notes.append(f"derivatives: adds {name}")
            for entry in entries:
                if self._update(entry, placement, releases, values):
                    landing.notes.append(f"derivatives: updates {name}")

    def _require_unaffected(self, entries: list[Entry], obstacle: str) -> None:
        """The ops were chosen on the understanding that the specs' formulas would replace these."""
        for entry in entries:
            if names := self._incompatible & words_of(entry):
                message = f"{entry.place} uses the old parameters of {min(names)}, and must stay, since {obstacle}"
                raise UserError(message, "put that right, or give the spec the table's parameters")

    def _obstacle(self, landing: Landing, placement: Placement, entries: list[Entry], values: dict[str, str]) -> str:
        if any(re.search(r"\b(?:opspec|op_rules)::", value) for value in values.values()):
            return "its formula needs helpers that PyTorch's generated code cannot see"
        if placement.releases - landing.gradient_releases[placement.overload.name]:
            return "some torch releases lack what its formula calls"
        dispatch = placement.function.entry.inner("dispatch") if placement.function else {}
        has_kernel = placement.form.name in self._registered or any("Autograd" in key for key in dispatch)
        if has_kernel and not entries:
            return "the checkout registers its own Autograd kernel"
        if any("dispatch" in entry.values for entry in entries):
            return "its entry has formulas by dispatch key"
        given = {name for key in values for name in split_list(key)}
        for entry in entries:
            formulas = [key for key in _input_keys(entry, placement) if entry.text(key) != _NO_GRADIENT]
            if dropped := sorted({name for key in formulas for name in split_list(key)} - given):
                return f"the spec has no gradient for {', '.join(dropped)}, and the checkout does"
        return ""

    def _update(self, entry: Entry, placement: Placement, releases: Releases, values: dict[str, str]) -> bool:
        """Whether anything changed."""
        changes = {key: value for key, value in values.items() if _value(value) != _value_in(entry, key)}
        given = {name for key in values for name in split_list(key)}
        stale = [key for key in _input_keys(entry, placement) if key not in values and given & set(split_list(key))]
        if not (changes or stale or placement.changes_schema):
            return False
        draft = self._document.edit(entry)
        if older := entry.releases("version") - releases:
            self._document.copy(entry).set("version", as_yaml(older, self._document.known))
            draft.set("version", as_yaml(entry.releases("version") & releases, self._document.known))
        if placement.changes_schema:
            draft.set("name", yaml_scalar(placement.schema_text))
        for key in stale:
            if rest := [name for name in split_list(key) if name not in given and entry.text(key) == _NO_GRADIENT]:
                draft.set(", ".join(rest), _NO_GRADIENT, replacing=key)
            else:
                draft.drop(key)
        for key, value in changes.items():
            first = [other for other in entry.values if other != "name"]
            draft.insert(key, value, before=first if key == _DIFFERENTIABILITY else ["version"])
        return True


def _input_keys(entry: Entry, placement: Placement) -> list[str]:
    """The others are settings, and the formulas of forward mode."""
    inputs = {param.name for param in schema_of(entry, "name").params} | {each.name for each in placement.form.params}
    return [key for key in entry.values if key not in ("name", "version") and inputs.issuperset(split_list(key))]


def _value(written: str) -> str:
    """What a value means, in one spelling."""
    return str(yaml.safe_load(written))


def _value_in(entry: Entry, key: str) -> str | None:
    node = entry.values.get(key)
    return None if node is None else _value(yaml.serialize(node))
