"""The types of rule values."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple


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
    FORMAT = "format"
    SOC = "soc"
    NONE = "None"
    LIST = "list"
    VOID = "nothing"
    # The rest exist only as arguments of a launch.
    WRAPPED = "wrapped tensor"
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

    def __str__(self) -> str:
        name = f"list[{self.item}]" if self.item else str(self.kind)
        return f"{name} | None" if self.optional and self.kind is not Kind.NONE else name

    @property
    def required(self) -> Type:
        return Type(self.kind, self.item) if self.optional and self.kind is not Kind.NONE else self

    @property
    def or_none(self) -> Type:
        return Type(self.kind, self.item, optional=True)

    @property
    def is_list(self) -> bool:
        return self.kind is Kind.LIST

    @property
    def item_type(self) -> Type:
        """The type of a list's items."""
        assert self.item is not None, self
        return Type(self.item)


def list_of(item: Type) -> Type:
    return Type(Kind.LIST, item.kind)


INT = Type(Kind.INT)
FLOAT = Type(Kind.FLOAT)
BOOL = Type(Kind.BOOL)
STR = Type(Kind.STR)
DTYPE = Type(Kind.DTYPE)
ACL_DTYPE = Type(Kind.ACL_DTYPE)
SCALAR = Type(Kind.SCALAR)
TENSOR = Type(Kind.TENSOR)
FORMAT = Type(Kind.FORMAT)
SOC = Type(Kind.SOC)
NONE = Type(Kind.NONE, optional=True)
INTS = list_of(INT)
FLOATS = list_of(FLOAT)
BOOLS = list_of(BOOL)
TENSORS = list_of(TENSOR)
DTYPES = list_of(DTYPE)
EMPTY_LIST = Type(Kind.LIST)
VOID = Type(Kind.VOID)
WRAPPED = Type(Kind.WRAPPED)
HOST = Type(Kind.HOST)

# The numbers that a launch passes as a narrower C type, by the name of the built-in that makes them.
C_TYPES: dict[str, str] = {
    Kind.C_FLOAT: "float",
    Kind.C_INT8: "int8_t",
    Kind.C_INT32: "int32_t",
    Kind.C_UINT64: "uint64_t",
}

# The types that a name can have, as annotations spell them.
NAMED = {str(t): t for t in (INT, FLOAT, BOOL, STR, DTYPE, ACL_DTYPE, SCALAR, TENSOR, INTS, FLOATS, BOOLS, TENSORS)}
