"""Sorts an op's entries into overloads: each has at most one functional, one out= and one in-place entry."""

from collections.abc import Sequence

from opspec.importer.failure import Untranslatable
from opspec.importer.known_ops import known_rule
from opspec.importer.recipes import Recipe
from opspec.lang import ir
from opspec.runtime.contracts.kinds import FormKind


def group(recipes: Sequence[Recipe]) -> list[list[Recipe]]:
    """The entries of each overload, in the order of `FormKind`."""
    if len({recipe.entry.aten for recipe in recipes}) > 1:
        raise Untranslatable("the op has entries in both the `official` and the `custom` section, and a spec is in one")
    groups: list[list[Recipe]] = []
    for recipe in sorted(recipes, key=lambda each: list(FormKind).index(each.kind)):
        for members in groups:
            if _belongs(recipe, members):
                members.append(recipe)
                break
        else:
            groups.append([recipe])
    return groups


def result_shape(recipe: Recipe, position: int) -> ir.Expr | None:
    return recipe.results[position].shape or known_rule(recipe, position, "shape")


def writes_buffers(recipe: Recipe) -> bool:
    """Whether nothing says what shape an out= tensor has, so that it is an input which the op writes to."""
    if recipe.kind is not FormKind.OUT:
        return False
    return any(result_shape(recipe, position) is None for position in range(len(recipe.results)))


def _belongs(recipe: Recipe, members: Sequence[Recipe]) -> bool:
    first = members[0]
    ours, theirs = recipe.entry.schema, first.entry.schema
    if any(member.kind is recipe.kind for member in members) or writes_buffers(first):
        return False
    if ours.inputs != theirs.inputs or len(ours.returns) != len(theirs.returns):
        return False
    if recipe.effects.values != first.effects.values:
        return False
    for own, other in zip(recipe.results, first.results, strict=False):
        if own.shape and other.shape and recipe.effects.inlined(own.shape) != first.effects.inlined(other.shape):
            return False
    return True
