"""The types of rule values."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opspec.runtime.backports import StrEnum


class Kind(StrEnum):
    """What a value is, by the word that annotations and messages have for it."""

    INT = "int"
    FLOAT = "float"
    BOOL = "bool"
    STR = "str"
    DTYPE = "dtype"
    ACL_DTYPE = "acl_dtype"
    SCALAR = "Scalar"
    TENSOR = "Tensor"
    GENERATOR = "Generator"
    MEMORY_FORMAT = "MemoryFormat"
    LAYOUT = "Layout"
    DEVICE = "Device"
    FORMAT = "format"
    SOC = "soc"
    NONE = "None"
    LIST = "list"
    TUPLE = "tuple"  # the results of a function
    VOID = "nothing"
    # The rest exist only as arguments of a launch.
    WRAPPED = "wrapped tensor"
    WRAPPED_LIST = "wrapped list of tensors"
    HOST = "host input"
    C_FLOAT = "c_float"
    C_INT8 = "c_int8"
    C_INT32 = "c_int32"
    C_UINT64 = "c_uint64"


class Type(NamedTuple):
    """Not a dataclass, because the checker compares types more often than it does anything else."""

    kind: Kind
    item: Kind | None = None  # of a list; None for `[]`, which fits any list
    optional: bool = False
    optional_items: bool = False  # of a list of tensors
    members: tuple[Type, ...] = ()  # of a tuple

    def __str__(self) -> str:
        name = str(self.kind)
        if self.item:
            name = f"list[{self.item_type}]"
        elif self.members:
            name = f"tuple[{', '.join(map(str, self.members))}]"
        return f"{name} | None" if self.optional and self.kind is not Kind.NONE else name

    @property
    def required(self) -> Type:
        return self._with_optional(False) if self.optional and self.kind is not Kind.NONE else self

    @property
    def or_none(self) -> Type:
        return self._with_optional(True)

    @functools.cache  # noqa: B019  There are few types.
    def _with_optional(self, optional: bool) -> Type:
        return self._replace(optional=optional)

    @property
    def is_list(self) -> bool:
        return self.kind is Kind.LIST

    @property
    def item_type(self) -> Type:
        """The type of a list's items."""
        assert self.item is not None, self
        return Type(self.item, optional=self.optional_items)

    @property
    def holds_tensors(self) -> bool:
        if self.members:
            return any(member.holds_tensors for member in self.members)
        return self.kind in (Kind.TENSOR, Kind.WRAPPED, Kind.WRAPPED_LIST) or self.item is Kind.TENSOR


def list_of(item: Type) -> Type:
    return Type(Kind.LIST, item.kind, optional_items=item.optional)


def tuple_of(members: Iterable[Type]) -> Type:
    return Type(Kind.TUPLE, members=tuple(members))


def of_results(results: Sequence[Type]) -> Type:
    """The type of a call that has these results."""
    if not results:
        return VOID
    return results[0] if len(results) == 1 else tuple_of(results)


INT = Type(Kind.INT)
FLOAT = Type(Kind.FLOAT)
BOOL = Type(Kind.BOOL)
STR = Type(Kind.STR)
DTYPE = Type(Kind.DTYPE)
ACL_DTYPE = Type(Kind.ACL_DTYPE)
SCALAR = Type(Kind.SCALAR)
TENSOR = Type(Kind.TENSOR)
GENERATOR = Type(Kind.GENERATOR)
MEMORY_FORMAT = Type(Kind.MEMORY_FORMAT)
LAYOUT = Type(Kind.LAYOUT)
DEVICE = Type(Kind.DEVICE)
FORMAT = Type(Kind.FORMAT)
SOC = Type(Kind.SOC)
NONE = Type(Kind.NONE, optional=True)
INTS = list_of(INT)
FLOATS = list_of(FLOAT)
BOOLS = list_of(BOOL)
TENSORS = list_of(TENSOR)
OPTIONAL_TENSORS = list_of(TENSOR.or_none)
SCALARS = list_of(SCALAR)
DTYPES = list_of(DTYPE)
EMPTY_LIST = Type(Kind.LIST)
VOID = Type(Kind.VOID)
WRAPPED = Type(Kind.WRAPPED)
WRAPPED_LIST = Type(Kind.WRAPPED_LIST)
HOST = Type(Kind.HOST)

# The numbers that a launch passes as a narrower C type, by the name of the built-in that makes them.
C_TYPES: dict[str, str] = {
    Kind.C_FLOAT: "float",
    Kind.C_INT8: "int8_t",
    Kind.C_INT32: "int32_t",
    Kind.C_UINT64: "uint64_t",
}

# The types that a name can have, as annotations spell them.
_SINGLE = (INT, FLOAT, BOOL, STR, DTYPE, ACL_DTYPE, SCALAR, TENSOR, FORMAT, GENERATOR, MEMORY_FORMAT, LAYOUT, DEVICE)
LISTS = (INTS, FLOATS, BOOLS, TENSORS, OPTIONAL_TENSORS, SCALARS)
NAMED = {str(named): named for named in (*_SINGLE, *LISTS)}
