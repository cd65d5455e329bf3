"""Joins what the sources say of the tensors that a kernel writes."""

from collections.abc import Sequence

from opspec.importer.cann.statements import Column, Slot, Statement
from opspec.kernel_table.facts import Origin
from opspec.runtime.contracts.kinds import Role


def merged_roles(base: Statement, columns: Sequence[Column]) -> tuple[list[Role], tuple[Origin, ...]]:
    """A role for each parameter, and the sources that settled them."""
    roles, origins = [], set()
    for slot, column in zip(base.slots, columns, strict=True):
        role = Role.IN
        if slot.is_tensor:
            role, origin = _role(slot, column, base.origin)
            origins.add(origin)
        roles.append(role)
    tensors = [index for index, slot in enumerate(base.slots) if slot.is_tensor]
    if base.kernel.startswith("aclnnInplace") and tensors and Role.INOUT not in roles:
        roles[tensors[0]] = Role.INOUT
    return roles, tuple(origin for origin in Origin if origin in origins)


def _role(slot: Slot, column: Column, base: Origin) -> tuple[Role, Origin]:
    said = {origin: each.role for origin, each in reversed(column) if each.role}
    launched = {each.role for origin, each in column if origin is Origin.LAUNCH}
    if slot.name.removesuffix("Optional").endswith("Ref"):
        return Role.INOUT, base
    if base is Origin.LAUNCH and Role.INOUT in launched:
        return Role.INOUT, Origin.LAUNCH
    if said.get(Origin.CODE) is said.get(Origin.HEADER) is Role.IN and launched == {Role.IN}:
        return Role.IN, Origin.CODE
    # Pages and code both call some outputs inputs, so a tensor is written if either says so.
    stated = [origin for origin in (Origin.PAGE, Origin.CODE) if origin in said]
    for origin in stated:
        if said[origin] is not Role.IN:
            return said[origin], origin
    if said.get(Origin.HEADER) is Role.OUT and any(each.is_running_statistic for _, each in column):
        return Role.INOUT, Origin.HEADER
    if Origin.CODE not in said and launched == {Role.INOUT}:
        return Role.INOUT, Origin.LAUNCH
    if len(stated) < 2 and said.get(Origin.LAUNCH) is said.get(Origin.HEADER) is Role.OUT:
        return Role.OUT, Origin.LAUNCH
    origin = next((origin for origin in (*stated, base, Origin.HEADER, Origin.LAUNCH) if origin in said), base)
    return said.get(origin, Role.IN), origin
