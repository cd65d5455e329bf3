"""Joins what the sources say of the tensors that a kernel writes."""

import itertools
from collections.abc import Sequence

from opspec.importer.cann.statements import Column, Slot, Statement
from opspec.kernel_table.facts import Origin
from opspec.runtime.contracts.kinds import Role


def merged_roles(base: Statement, columns: Sequence[Column]) -> tuple[list[Role], tuple[Origin, ...]]:
    """A role for each parameter, and the sources that settled them."""
    has_momentum = any(slot.name == "momentum" for slot in base.slots)
    roles, origins = [], set()
    for slot, column in zip(base.slots, columns, strict=True):
        if not slot.is_tensor:
            roles.append(Role.IN)
            continue
        role, origin = _role(slot, column, base.origin)
        if role is Role.IN and any(each.is_copied_to for _, each in column):
            role, origin = Role.INOUT, Origin.CODE
        elif role is Role.IN and has_momentum and any(each.is_running_statistic for _, each in column):
            role, origin = Role.INOUT, Origin.PAGE
        roles.append(role)
        origins.add(origin)
    tensors = [index for index, slot in enumerate(base.slots) if slot.is_tensor]
    if base.kernel.startswith("aclnnInplace") and tensors and Role.INOUT not in roles:
        roles[tensors[0]] = Role.INOUT
    return roles, tuple(origin for origin in Origin if origin in origins)


def _role(slot: Slot, column: Column, base: Origin) -> tuple[Role, Origin]:
    said = {origin: each.role for origin, each in reversed(column) if each.role}
    launched = {each.role for origin, each in column if origin is Origin.LAUNCH}
    stated: list[Origin] = [origin for origin in (Origin.PAGE, Origin.CODE) if origin in said]
    if len(stated) == 2 and launched == {said[Origin.PAGE]} == {said[Origin.CODE]}:
        return said[Origin.PAGE], Origin.PAGE
    if slot.name.removesuffix("Optional").endswith("Ref"):
        return Role.INOUT, base
    if base is Origin.LAUNCH and Role.INOUT in launched:
        return Role.INOUT, Origin.LAUNCH
    if said.get(Origin.CODE) is said.get(Origin.HEADER) is Role.IN and launched == {Role.IN}:
        return Role.IN, Origin.CODE
    # Pages and code both call some outputs inputs, so a tensor is written if either says so.
    for role, origin in itertools.product((Role.INOUT, Role.OUT), stated):
        if said[origin] is role:
            return role, origin
    if Origin.CODE not in said and Role.INOUT in launched:
        return Role.INOUT, Origin.LAUNCH
    if len(stated) < 2 and said.get(Origin.LAUNCH) is said.get(Origin.HEADER) is Role.OUT:
        return Role.OUT, Origin.LAUNCH
    best = next((each for each in (*stated, base, Origin.HEADER, Origin.LAUNCH) if each in said), base)
    return said.get(best, Role.IN), best
