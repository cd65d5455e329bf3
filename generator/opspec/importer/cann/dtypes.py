"""Joins what the sources say of a kernel's dtypes. A family takes whatever one source gives it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from opspec.importer.cann.statements import Column, Slot
from opspec.kernel_table.facts import Origin
from opspec.runtime.contracts.dtype_limits import DtypeLimit
from opspec.runtime.contracts.kernel import Param
from opspec.target.dtypes import ACL_DTYPES
from opspec.target.socs import FAMILIES

# Their cores have no bfloat16. They take it only where a page or a definition says so of them in particular.
_WITHOUT_BFLOAT16 = ("Ascend910A", "Ascend310P")
# Code has lists for a few families, and gives the others that of an older one.
_OLDER = {"Ascend310P": "Ascend910A", "Ascend310B": "Ascend910A", "A2": "Ascend910A", "A3": "A2", "Ascend950": "A3"}
# Adapters pass these dtypes in tensors of another, which the kernels reinterpret.
_CARRIERS = {"uint64": "int64", "int4": "int32", "float4_e2m1": "uint8", "float4_e1m2": "uint8"}


def dtype_limits(
    params: Sequence[Param],
    columns: Sequence[Column],
    socs: Sequence[str] | None,
    unknown_socs: Collection[str],
) -> tuple[tuple[DtypeLimit, ...], tuple[Origin, ...]]:
    """A limit for each set of tensors that take the same dtypes, and the sources of them."""
    limits: list[DtypeLimit] = []
    origins: set[Origin] = set()
    for param, column in zip(params, columns, strict=True):
        listing = [(origin, slot) for origin, slot in column if slot.dtypes or slot.dtypes_on]
        if param.type not in ("Tensor", "Tensor[]") or not listing:
            continue
        limit = _limit(column, list(FAMILIES) if socs is None else socs, unknown_socs)
        if limit.allowed is None and not limit.lacking:
            continue
        origins.update(origin for origin, _ in listing)
        for index, other in enumerate(limits):
            if (other.allowed, other.lacking) == (limit.allowed, limit.lacking):
                limits[index] = replace(other, params=(*other.params, param.name))
                break
        else:
            limits.append(replace(limit, params=(param.name,)))
    return tuple(limits), tuple(origin for origin in Origin if origin in origins)


def _limit(column: Column, socs: Sequence[str], unknown_socs: Collection[str]) -> DtypeLimit:
    taken = {family: _taken(column, family) for family in socs}
    anywhere = set().union(*taken.values())
    is_closed = bool(anywhere) and _is_closed(column)
    lacking = {}
    for family in socs:
        missing = anywhere - taken[family]
        if family in _WITHOUT_BFLOAT16 and any("bfloat16" in slot.dtypes for _, slot in column):
            missing |= {"bfloat16"} - taken[family]
        if family in unknown_socs or not is_closed:
            missing &= {"bfloat16"} if family in _WITHOUT_BFLOAT16 else set()
        if missing:
            lacking[family] = _in_order(missing)
    return DtypeLimit((), _in_order(anywhere) if is_closed else None, lacking)


def _taken(column: Column, family: str) -> set[str]:
    own: set[str] = set()
    general: set[str] = set()
    absent = {"bfloat16"} if family in _WITHOUT_BFLOAT16 else set()
    # Code may call other ops than the one that is defined.
    has_code = any(origin is Origin.CODE for origin, _ in column)
    denying = [slot for origin, slot in column if not (has_code and origin is Origin.DEFINITION)]
    denied = {dtype for slot in denying for dtype in slot.lacking.get(family, ())}
    for origin, slot in column:
        general |= slot.dtypes
        if origin is Origin.CODE:
            denied -= slot.dtypes  # the code checks every family against this list
        own |= _inherited(slot, family) - absent if origin is Origin.CODE else slot.dtypes_on.get(family, set())
    taken = own | (general - denied - absent)
    return taken | {_CARRIERS[dtype] for dtype in taken & _CARRIERS.keys()}


def _inherited(slot: Slot, family: str) -> set[str]:
    while family not in slot.dtypes_on and family in _OLDER:
        family = _OLDER[family]
    return slot.dtypes_on.get(family, set())


def _is_closed(column: Column) -> bool:
    """Whether some source lists all that the tensor takes."""
    if any(origin is Origin.LAUNCH and slot.is_open for origin, slot in column):
        return False  # the adapter names a dtype at run time, for packed or new ones that the sources may predate
    code = [slot for origin, slot in column if origin is Origin.CODE]
    if any((slot.dtypes or slot.dtypes_on) and not slot.is_open for slot in code):
        return True
    if any(slot.is_unchecked for slot in code):
        return False  # it is cast, or must match another: pages list too few dtypes for those
    pages = [slot for origin, slot in column if origin is Origin.PAGE and slot.dtypes]
    if pages:
        return not any(slot.is_open for slot in pages)  # one that is converted is limited only by what it becomes
    # Code may cast a tensor before the defined op gets it.
    return not code and any(origin is Origin.DEFINITION and not slot.is_open for origin, slot in column)


def _in_order(dtypes: Collection[str]) -> tuple[str, ...]:
    return tuple(dtype for dtype in ACL_DTYPES if dtype in dtypes)
