"""What is known of an op and a table does not say, read from the standard library's known_ops.toml."""

import functools
import tomllib
from typing import Literal, TypedDict

from opspec.importer.recipes import Recipe
from opspec.importer.templates import rule
from opspec.lang import ir
from opspec.project import STANDARD
from opspec.spec.unparse.layout import Fields


class Facts(TypedDict, total=False):
    """All but `custom` is spec text."""

    custom: bool
    inputs: dict[str, Fields]
    outputs: dict[str, dict[str, str]]
    where: list[str]
    examples: list[str]
    reference: str
    prepare: str


@functools.cache
def _known_ops() -> dict[str, Facts]:
    return tomllib.loads((STANDARD / "importing/known_ops.toml").read_text("utf-8"))


def facts_of(recipe: Recipe) -> Facts:
    facts = _known_ops().get(recipe.entry.schema.full_name, Facts())
    is_custom = not recipe.entry.aten
    return facts if facts.get("custom", False) == is_custom else Facts()


def known_rule(recipe: Recipe, position: int, key: Literal["shape", "dtype"]) -> ir.Expr | None:
    """ATen's own rule for an out= tensor."""
    if not recipe.results:
        return None
    template = facts_of(recipe).get("outputs", {}).get(recipe.results[position].name, {}).get(key)
    if template is None:
        return None
    return rule(template, **{argument.name: argument.var for argument in recipe.entry.schema.inputs})
