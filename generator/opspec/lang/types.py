"""The types of rule values."""

from __future__ import annotations

from typing import NamedTuple


class Type(NamedTuple):
    kind: str
    item: str = ""  # a list's item kind; "" for `[]`, which fits any list
    optional: bool = False

    def __str__(self) -> str:
        name = f"list[{self.item}]" if self.item else self.kind
        return f"{name} | None" if self.optional and self.kind != "None" else name

    @property
    def required(self) -> Type:
        return Type(self.kind, self.item) if self.optional and self.kind != "None" else self

    @property
    def or_none(self) -> Type:
        return Type(self.kind, self.item, True)


INT = Type("int")
FLOAT = Type("float")
BOOL = Type("bool")
STR = Type("str")
DTYPE = Type("dtype")
ACL_DTYPE = Type("acl_dtype")
SCALAR = Type("Scalar")
TENSOR = Type("Tensor")
FORMAT = Type("format")
SOC = Type("soc")
NONE = Type("None", optional=True)
INTS = Type("list", "int")
FLOATS = Type("list", "float")
BOOLS = Type("list", "bool")
TENSORS = Type("list", "Tensor")
EMPTY_LIST = Type("list")
VOID = Type("nothing")

# These exist only as arguments of a launch.
WRAPPED = Type("wrapped tensor")
HOST = Type("host input")
C_TYPES = {"c_float": "float", "c_int8": "int8_t", "c_int32": "int32_t", "c_uint64": "uint64_t"}

# The types that a name can have, as annotations spell them.
NAMED = {str(t): t for t in (INT, FLOAT, BOOL, STR, DTYPE, ACL_DTYPE, SCALAR, TENSOR, INTS, FLOATS, BOOLS, TENSORS)}
