"""Argument types as ATen's schemas write them, and the type that each has in a rule."""

from __future__ import annotations

import functools

from opspec.lang import types
from opspec.lang.types import Type
from opspec.runtime.contracts.schema_types import ArgumentType, BaseType

BASES = {
    BaseType.TENSOR: types.TENSOR,
    BaseType.SCALAR: types.SCALAR,
    BaseType.INT: types.INT,
    BaseType.SYM_INT: types.INT,
    BaseType.FLOAT: types.FLOAT,
    BaseType.BOOL: types.BOOL,
    BaseType.STR: types.STR,
    BaseType.SCALAR_TYPE: types.DTYPE,
    BaseType.GENERATOR: types.GENERATOR,
    BaseType.MEMORY_FORMAT: types.MEMORY_FORMAT,
    BaseType.LAYOUT: types.LAYOUT,
    BaseType.DEVICE: types.DEVICE,
}


class SchemaType(ArgumentType):
    """The type of an input or an output."""

    @functools.cached_property
    def rule_type(self) -> Type:
        item = BASES[self.base].or_none if self.optional_items else BASES[self.base]
        required = types.list_of(item) if self.is_list else item
        return required.or_none if self.optional else required
