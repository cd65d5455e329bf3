"""Joins what the sources say of a kernel. Where they differ, whatever one of them allows is allowed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opspec.importer.cann.dtypes import dtype_limits
from opspec.importer.cann.statements import Slot, Statement
from opspec.importer.failure import Untranslatable
from opspec.importer.headers import plain_name
from opspec.kernel_table.facts import KernelFacts, Origin, Topic
from opspec.runtime.contracts.kernel import Param
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import NULLABLE, CType
from opspec.target.socs import FAMILIES

_DECLARING = (Origin.HEADER, Origin.CODE, Origin.PAGE)  # in the order of their authority
_NEWEST_FAMILY = list(FAMILIES)[-1]
Column = list[tuple[Origin, Slot]]  # what each source says of one parameter


@dataclass(frozen=True)
class Support:
    socs: tuple[str, ...] | None
    unknown: tuple[str, ...] = ()
    origins: tuple[Origin, ...] = ()


def merge(statements: Sequence[Statement], neighbours: Sequence[Statement]) -> KernelFacts:
    """`neighbours` are the definitions in the kernel's folder, which may have other names."""
    base = _prototype(statements)
    others = [*statements, *(each for each in neighbours if each.kernel != base.kernel)]
    columns: list[Column] = [[] for _ in base.slots]
    for statement in others:
        for index, slot in _aligned(statement, base):
            columns[index].append((statement.origin, slot))
    roles, role_origins = _roles(base, columns)
    params = []
    for slot, column, role, name in zip(base.slots, columns, roles, _distinct(base.slots), strict=True):
        c_type = slot.type if base.origin is not Origin.LAUNCH else _launched_type(column)
        if c_type is None:
            raise Untranslatable(f"the type of `{slot.name}` is not known")
        nullable = c_type in NULLABLE and (name.endswith("Optional") or any(each.nullable for _, each in column))
        params.append(Param(name, c_type.value, role, nullable))
    support = _support(statements, neighbours)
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
    """CANN's declaration, unless every adapter passes another number of arguments: that is a newer kernel's."""
    launches = _from(statements, Origin.LAUNCH)
    counts = {len(launch.slots) for launch in launches}
    declared = [each for origin in _DECLARING for each in _from(statements, origin) if each.slots]
    fitting = [each for each in declared if len(each.slots) in counts or not launches]
    # A definition gives the prototype only of a kernel that is generated from it, which a launch confirms.
    for definition in _from(statements, Origin.DEFINITION):
        if any(_agree(definition, launch) for launch in launches):
            fitting.append(definition)
    candidates = fitting or sorted(launches, key=lambda launch: -len(launch.slots))
    if not candidates:
        raise Untranslatable("no source has a prototype that a launch can pass")
    return candidates[0]


def _agree(definition: Statement, launch: Statement) -> bool:
    if len(definition.slots) != len(launch.slots):
        return False
    return all(
        own.type and can_pass(passed.type, own.type) for own, passed in zip(definition.slots, launch.slots, strict=True)
    )


def can_pass(passed: CType | None, wanted: CType) -> bool:
    """Whether the kernel gets the value. Whole numbers of any width travel alike, but a float is not a double."""
    whole = (CType.BOOL, CType.INT8, CType.UINT8, CType.INT32, CType.UINT32, CType.INT64, CType.UINT64, CType.DTYPE)
    return passed is None or passed is wanted or (passed in whole and wanted in whole)


def _from(statements: Iterable[Statement], origin: Origin) -> list[Statement]:
    return [statement for statement in statements if statement.origin is origin]


def _aligned(statement: Statement, base: Statement) -> list[tuple[int, Slot]]:
    """Each slot with its position in the prototype: by its place if the two are alike, or else by its name."""
    is_same_kernel = statement.kernel == base.kernel and len(statement.slots) == len(base.slots)
    if is_same_kernel and (statement.origin is not Origin.DEFINITION or _agree(statement, base)):
        return list(enumerate(statement.slots))
    positions = {plain_name(slot.name): index for index, slot in enumerate(base.slots)}
    return [(positions[plain_name(slot.name)], slot) for slot in statement.slots if plain_name(slot.name) in positions]


def _launched_type(column: Column) -> CType | None:
    """CANN's attributes are 64 bits wide, whatever the adapter keeps them in."""
    c_type = next((slot.type for origin, slot in column if origin is Origin.LAUNCH and slot.type), None)
    return CType.INT64 if c_type is CType.INT32 else c_type


def _distinct(slots: Sequence[Slot]) -> list[str]:
    names: list[str] = []
    for position, slot in enumerate(slots):
        names.append(f"{slot.name}_{position}" if slot.name in names else slot.name)
    return names


def _roles(base: Statement, columns: Sequence[Column]) -> tuple[list[Role], tuple[Origin, ...]]:
    roles, origins = [], set()
    for slot, column in zip(base.slots, columns, strict=True):
        said = {origin: each.role for origin, each in reversed(column) if each.role}
        role, origin = _role(slot, said, base.origin) if slot.is_tensor else (Role.IN, None)
        roles.append(role)
        origins.add(origin)
    tensors = [index for index, slot in enumerate(base.slots) if slot.is_tensor]
    if base.kernel.startswith("aclnnInplace") and tensors and Role.INOUT not in roles:
        roles[tensors[0]] = Role.INOUT
    return roles, tuple(origin for origin in Origin if origin in origins)


def _role(slot: Slot, said: dict[Origin, Role], base: Origin) -> tuple[Role, Origin]:
    """Pages and code both call some outputs inputs, so a tensor is written if either says so."""
    if slot.name.removesuffix("Optional").endswith("Ref"):
        return Role.INOUT, base
    stated = [origin for origin in (Origin.PAGE, Origin.CODE) if origin in said]
    for origin in stated:
        if said[origin] is not Role.IN:
            return said[origin], origin
    if len(stated) == 2:
        return Role.IN, Origin.PAGE
    if said.get(Origin.LAUNCH) is said.get(Origin.HEADER) is Role.OUT:
        return Role.OUT, Origin.LAUNCH
    origin = next((origin for origin in (*stated, base, Origin.HEADER, Origin.LAUNCH) if origin in said), base)
    return said.get(origin, Role.IN), origin


def _support(statements: Sequence[Statement], neighbours: Sequence[Statement]) -> Support:
    """A page lists every family, unless it is older than the newest. A definition lists only what is open source."""
    paged = {family: runs for page in _from(statements, Origin.PAGE) for family, runs in page.socs.items()}
    defined = {family for each in _from(statements, Origin.DEFINITION) for family in each.socs}
    defined |= {family for each in neighbours for family in each.socs if family not in paged}
    coded = {family for each in _from(statements, Origin.CODE) for family in each.socs}
    certain = defined | {family for family, runs in paged.items() if runs}
    if not certain:
        return Support(None)
    possible = set(coded)
    if "Ascend910A" in certain & coded:
        possible.add("Ascend310P")  # code gives it the 910A's dtypes by default
    if "A2" in certain:
        possible.add("A3")  # the same architecture
    if _NEWEST_FAMILY not in paged:
        possible.add(_NEWEST_FAMILY)
    if not paged and coded:
        possible.update(FAMILIES)
    origins = {Origin.PAGE: paged, Origin.DEFINITION: defined}
    return Support(
        socs=tuple(family for family in FAMILIES if family in certain | possible),
        unknown=tuple(family for family in FAMILIES if family in possible - certain),
        origins=tuple(origin for origin, families in origins.items() if families),
    )
