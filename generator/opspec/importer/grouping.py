"""Sorts an op's entries into overloads: each has at most one functional, one out= and one in-place entry."""

from collections.abc import Sequence

from opspec.importer.failure import Untranslatable
from opspec.importer.known_ops import known_rule
from opspec.importer.lifting import Lifted, Outline
from opspec.importer.results import Result
from opspec.importer.signatures import Schema
from opspec.lang import ir
from opspec.runtime.contracts.kinds import FormKind


def group(forms: Sequence[Lifted]) -> list[list[Lifted]]:
    """The entries of each overload, in the order of `FormKind`."""
    if len({form.entry.aten for form in forms}) > 1:
        raise Untranslatable("the op has entries in both the `official` and the `custom` section, and a spec is in one")
    groups: list[list[Lifted]] = []
    for form in sorted(forms, key=lambda each: list(FormKind).index(each.kind)):
        for members in groups:
            if _can_join(members, form):
                members.append(form)
                break
        else:
            groups.append([form])
    return groups


def _can_join(members: Sequence[Lifted], form: Lifted) -> bool:
    main = members[0]
    if Outline.ATEN in (main.outline, form.outline):
        is_alike = form.schema.inputs == main.schema.inputs and len(form.results) == len(main.results)
        return main.outline is form.outline and is_alike and len(members) == 1 and form.kind is not main.kind
    return has_room(members, form.schema) and _has_same_shapes(form, main)


def result_shape(form: Lifted, position: int) -> ir.Expr | None:
    result = form.results[position]
    return (
        result.shape if result.is_sized or form.kind is not FormKind.OUT else known_rule(form.entry, position, "shape")
    )


def writes_buffers(form: Lifted) -> bool:
    """Whether nothing says what shape an out= tensor has, so that it is an input which the op writes to."""
    if form.kind is not FormKind.OUT:
        return False
    if any(target.type.is_list for target in form.targets):
        return True
    return form.outline is not Outline.ATEN and any(
        not result.is_sized and result_shape(form, position) is None for position, result in enumerate(form.results)
    )


def has_room(members: Sequence[Lifted], schema: Schema) -> bool:
    """Whether the overload could have a form with this schema."""
    main = members[0]
    if any(member.kind is schema.kind for member in members) or writes_buffers(main):
        return False
    count = len(schema.returns) or (1 if schema.kind is FormKind.INPLACE else 0)
    if schema.inputs != main.schema.inputs or count != len(main.results):
        return False
    return all(_can_be_shared(result, main, position, schema) for position, result in enumerate(main.results))


def _can_be_shared(result: Result, main: Lifted, position: int, schema: Schema) -> bool:
    if main.kind is FormKind.FUNCTIONAL and (not result.is_described or result.present_if is not None):
        return False
    if result.each is not None:
        return schema.kind is FormKind.INPLACE and result.each[1] == schema.arguments[0].var
    return result_shape(main, position) is not None and not any(each.type.is_list for each in schema.targets)


def _has_same_shapes(form: Lifted, main: Lifted) -> bool:
    for position, own in enumerate(form.results):
        other = result_shape(main, position)
        if own.is_sized and (
            own.shape is None or other is None or form.closer.in_full(own.shape) != main.closer.in_full(other)
        ):
            return False
    return form.mutated - {each.name for each in form.targets} == main.mutated - {each.name for each in main.targets}
