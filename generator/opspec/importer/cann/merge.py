"""Joins what the sources say of a kernel. Where they differ, whatever one of them allows is allowed."""

import statistics
from collections.abc import Sequence

from opspec.importer.cann.dtypes import dtype_limits
from opspec.importer.cann.statements import Column, Slot, Statement, from_origin
from opspec.importer.cann.support import merged_support
from opspec.importer.cann.writes import merged_roles
from opspec.importer.failure import Untranslatable
from opspec.kernel_table.facts import KernelFacts, Origin, Topic
from opspec.kernel_table.names import plain_name
from opspec.lang import types
from opspec.runtime.contracts.kernel import Param
from opspec.spec.model.kernel import NULLABLE, PARAM_TYPES, CType

_DECLARING = (Origin.HEADER, Origin.CODE, Origin.PAGE)  # in the order of their authority
_WHOLE_NUMBERS = {c_type for c_type, rule_type in PARAM_TYPES.items() if rule_type == types.INT} | {
    CType.BOOL,
    CType.DTYPE,
}


def merge(statements: Sequence[Statement], neighbours: Sequence[Statement]) -> KernelFacts:
    """`neighbours` are the definitions in the kernel's folder, which may have other names."""
    base = _prototype(statements)
    others = [*statements, *(each for each in neighbours if each.kernel != base.kernel)]
    columns: list[Column] = [[] for _ in base.slots]
    for statement in others:
        for index, slot in _aligned(statement, base):
            columns[index].append((statement.origin, slot))
    roles, role_origins = merged_roles(base, columns)
    params = []
    for slot, column, role, name in zip(base.slots, columns, roles, _distinct(base.slots), strict=True):
        c_type = slot.type if base.origin is not Origin.LAUNCH else _launched_type(column)
        if c_type is CType.INT32 and {each.type for origin, each in column if origin is Origin.LAUNCH} == {CType.DTYPE}:
            c_type = CType.DTYPE  # aclDataType has 32 bits
        if c_type is None:
            raise Untranslatable(f"the type of `{slot.name}` is not known")
        nullable = c_type in NULLABLE and (name.endswith("Optional") or any(each.nullable for _, each in column))
        params.append(Param(name, c_type.value, role, nullable))
    support = merged_support(statements, neighbours)
    limits, dtype_origins = dtype_limits(params, columns, support.socs, support.unknown)
    sources = {
        Topic.PROTOTYPE: (base.origin,),
        Topic.ROLES: role_origins,
        Topic.SOCS: support.origins,
        Topic.DTYPES: dtype_origins,
    }
    known = {topic: origins for topic, origins in sources.items() if origins}
    return KernelFacts(base.kernel, tuple(params), support.socs, support.unknown, limits, known)


def _prototype(statements: Sequence[Statement]) -> Statement:
    """CANN's declaration, unless no launch fits it: the adapters are then written for a newer kernel."""
    launches = from_origin(statements, Origin.LAUNCH)
    declared = [each for origin in _DECLARING for each in from_origin(statements, origin) if each.slots]
    # A definition gives the prototype only of a kernel that is generated from it, which a launch confirms.
    candidates = [*declared, *from_origin(statements, Origin.DEFINITION)] if launches else declared
    for candidate in candidates:
        if not launches or any(_agree(candidate, launch) for launch in launches):
            return candidate
    if not launches:
        problems = [each.problem for each in statements if each.problem]
        raise Untranslatable(problems[0] if problems else "no source has a prototype that a launch can pass")
    count = statistics.mode(len(launch.slots) for launch in launches)
    return next(launch for launch in launches if len(launch.slots) == count)


def _agree(declared: Statement, other: Statement) -> bool:
    """A double that is passed for a float is a fault of the adapter, and no sign of another prototype."""
    if len(declared.slots) != len(other.slots):
        return False
    return all(
        own.type and (can_pass(passed, own.type) or {passed.type, own.type} == {CType.FLOAT, CType.DOUBLE})
        for own, passed in zip(declared.slots, other.slots, strict=True)
    )


def can_pass(passed: Slot, wanted: CType) -> bool:
    """Whether the kernel gets the value. Whole numbers of any width travel alike, but a float is not a double."""
    if passed.type is None or passed.type is wanted:
        return True
    return wanted in NULLABLE if passed.is_null else {passed.type, wanted} <= _WHOLE_NUMBERS


def _aligned(statement: Statement, base: Statement) -> list[tuple[int, Slot]]:
    """Each slot with its position in the prototype: by its place if the two are alike, or else by its name."""
    if statement is base or (statement.kernel == base.kernel and _agree(base, statement)):
        return list(enumerate(statement.slots))
    positions = {plain_name(slot.name): index for index, slot in enumerate(base.slots)}
    named = [(positions[plain_name(slot.name)], slot) for slot in statement.slots if plain_name(slot.name) in positions]
    # What was a number in an older kernel says nothing of the tensor that has taken its name.
    return [
        (index, slot) for index, slot in named if slot.type is None or slot.is_tensor or not base.slots[index].is_tensor
    ]


def _launched_type(column: Column) -> CType | None:
    """CANN's attributes are 64 bits wide, whatever the adapter keeps them in."""
    passed = [slot for origin, slot in column if origin is Origin.LAUNCH and slot.type]
    c_type = min(passed, key=lambda slot: slot.is_null).type if passed else None
    return CType.INT64 if c_type is CType.INT32 else c_type


def _distinct(slots: Sequence[Slot]) -> list[str]:
    names: list[str] = []
    for position, slot in enumerate(slots):
        names.append(f"{slot.name}_{position}" if slot.name in names else slot.name)
    return names
