"""Argument types as ATen's schemas write them, and the type that each has in a rule."""

from __future__ import annotations

from opspec.lang import types
from opspec.lang.types import Type
from opspec.runtime.contracts.schema_types import ArgumentType

BASES = {
    "Tensor": types.TENSOR,
    "Scalar": types.SCALAR,
    "int": types.INT,
    "SymInt": types.INT,
    "float": types.FLOAT,
    "bool": types.BOOL,
    "str": types.STR,
    "ScalarType": types.DTYPE,
}


class SchemaType(ArgumentType):
    @property
    def rule_type(self) -> Type:
        item = BASES[self.base]
        return Type("list", item.kind, self.optional) if self.is_list else Type(item.kind, "", self.optional)
