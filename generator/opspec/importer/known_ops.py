"""What is known of an op and a table does not say, read from the standard library's known_ops.toml."""

import functools
from typing import Literal, TypedDict

from opspec.importer.table import TableEntry
from opspec.importer.templates import rule
from opspec.lang import ir
from opspec.project import STANDARD
from opspec.runtime.backports import parse_toml
from opspec.spec.unparse.layout import Fields


class Facts(TypedDict, total=False):
    """All but the flags is spec text."""

    custom: bool
    inputs: dict[str, Fields]
    outputs: dict[str, dict[str, str]]
    where: list[str]
    examples: list[str]
    reference: str
    prepare: str
    canonical: str
    meta: bool


@functools.cache
def _known_ops() -> dict[str, Facts]:
    return parse_toml((STANDARD / "importing/known_ops.toml").read_text("utf-8"))


def facts_of(entry: TableEntry) -> Facts:
    if entry.function is not None:
        return Facts()  # a team's op only shares its name with op-plugin's
    facts = _known_ops().get(entry.schema.full_name, Facts())
    return facts if facts.get("custom", False) != entry.aten else Facts()


def known_rule(entry: TableEntry, position: int, key: Literal["shape", "dtype"]) -> ir.Expr | None:
    """ATen's own rule for an out= tensor."""
    template = facts_of(entry).get("outputs", {}).get(entry.schema.targets[position].name, {}).get(key)
    if template is None:
        return None
    return rule(template, **{argument.var.name: argument.var for argument in entry.schema.inputs})
