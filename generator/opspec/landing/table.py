"""The functions that a checkout's op table declares."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from opspec.errors import UserError
from opspec.landing.releases import NO_RELEASES, Releases
from opspec.landing.signatures import Schema, Signature, declared_signature, parse_schema
from opspec.landing.yaml_entries import Document, Entry
from opspec.runtime.contracts.kinds import Route

_DECLARING_SECTIONS = ("official", "custom", "quant")
RELEASE_KEYS = ("acl_op", "op_api", "sparse")  # an entry exists in the releases that any of these has


@dataclass(frozen=True, eq=False)
class Function:
    """An entry of the table."""

    entry: Entry
    schema: Schema
    releases: Releases
    routes: dict[Route, Releases]
    symint: Releases  # those in which it takes symbolic ints

    def signature(self, *, symint: bool, schema: Schema | None = None) -> Signature:
        """Its C++ function, or the one that it would have with another schema."""
        const_targets = self.entry.text("use_const_ref_for_mutable_tensors").lower() == "true"
        return declared_signature(schema or self.schema, symint=symint, const_targets=const_targets)

    def signatures(self) -> dict[Signature, Releases]:
        both = {True: self.symint, False: self.releases - self.symint}
        return {self.signature(symint=symint): releases for symint, releases in both.items() if releases}

    @property
    def is_delegated(self) -> bool:
        """Whether ATen's structured kernel serves it through its out= variant, so that it may have no function."""
        return "structured_delegate" in self.entry.values

    @property
    def is_structured(self) -> bool:
        return self.is_delegated or self.entry.text("structured").lower() == "true"

    @property
    def is_generated(self) -> bool:
        """Whether op-plugin's own generator writes its op_api function."""
        return "gen_opapi" in self.entry.values


class Table:
    def __init__(self, path: str, text: str) -> None:
        self.document = Document(path, text)
        self.known = self.document.known
        self.symint: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.document.entries("symint"):
            self.symint[schema_of(entry, "func").name].append(entry)
        self.functions = [self._function(each) for name in _DECLARING_SECTIONS for each in self.document.entries(name)]
        self.by_name: dict[str, list[Function]] = defaultdict(list)
        self.heirs: dict[str, list[Function]] = defaultdict(list)  # by the name that their `structured_inherit` has
        self.declared: dict[Signature, Releases] = defaultdict(frozenset)
        for function in self.functions:
            self.by_name[function.schema.name].append(function)
            if source := function.entry.inner("gen_opapi").get("structured_inherit"):
                self.heirs[source].append(function)
            for signature, releases in function.signatures().items():
                self.declared[signature] |= releases

    def _function(self, entry: Entry) -> Function:
        schema = schema_of(entry, "func")
        symint = NO_RELEASES.union(*map(releases_of, self.symint.get(schema.name, ())))
        routes = {route: entry.releases(route) for route in Route}
        return Function(entry, schema, releases_of(entry), routes, symint & releases_of(entry))


def releases_of(entry: Entry) -> Releases:
    return NO_RELEASES.union(*map(entry.releases, RELEASE_KEYS))


def schema_of(entry: Entry, key: str) -> Schema:
    try:
        return parse_schema(entry.text(key))
    except ValueError as error:
        raise UserError(f"{entry.place}: in `{key}`, {error}", "fix the table") from None
