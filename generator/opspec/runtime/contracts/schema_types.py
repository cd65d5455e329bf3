"""The types of an op's arguments, as ATen's schemas write them. This is their one parser."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TypeVar

from ..backports import StrEnum

# Teams mark a mutation as `Tensor(a!)` or `Tensor!`, before or after the brackets and the question mark.
_MUTATION = re.compile(r"\([a-z]\w{0,9}!\)|!")
_TYPE = re.compile(r"(?P<base>\w+)(?:(?P<optional_items>\?)?(?P<list>\[(?P<length>\d{0,2})\]))?(?P<optional>\?)?")

_Parsed = TypeVar("_Parsed", bound="ArgumentType")


class BaseType(StrEnum):
    """The type of an argument, or of each item if it is a list."""

    TENSOR = "Tensor"
    SCALAR = "Scalar"
    INT = "int"
    SYM_INT = "SymInt"
    FLOAT = "float"
    BOOL = "bool"
    STR = "str"
    SCALAR_TYPE = "ScalarType"
    GENERATOR = "Generator"
    MEMORY_FORMAT = "MemoryFormat"
    LAYOUT = "Layout"
    DEVICE = "Device"


_ITEM_TYPES = (BaseType.TENSOR, BaseType.SCALAR, BaseType.INT, BaseType.SYM_INT, BaseType.FLOAT, BaseType.BOOL)


@dataclass(frozen=True)
class ArgumentType:
    """A type such as `Tensor?`, `int[2]` or `Tensor(a!)[]`."""

    base: BaseType
    is_list: bool = False
    length: int | None = None  # of a list, if the schema gives one
    optional: bool = False
    annotated: bool = False  # as mutated: Tensor(a!)
    optional_items: bool = False  # Tensor?[]

    @classmethod
    def parse(cls: type[_Parsed], text: str) -> _Parsed:
        """Raises a `ValueError`, with the cause, for a type that specs do not support."""
        plain, mutations = _MUTATION.subn("", text.replace(" ", ""), count=1)
        match = _TYPE.fullmatch(plain)
        if match is None or match["base"] not in tuple(BaseType):
            raise ValueError(f"`{text}` is not a schema type that specs support")
        parsed = cls(
            base=BaseType(match["base"]),
            is_list=bool(match["list"]),
            length=int(match["length"] or 0) or None,
            optional=bool(match["optional"]),
            annotated=mutations > 0,
            optional_items=bool(match["optional_items"]),
        )
        if fault := parsed._fault():
            raise ValueError(fault)
        return parsed

    def _fault(self) -> str | None:
        if self.annotated and self.base != BaseType.TENSOR:
            return "only a tensor can be marked as mutated"
        if self.base == BaseType.GENERATOR and not self.optional:
            return "a generator is optional: write `Generator?`"
        if not self.is_list:
            return None
        if self.base not in _ITEM_TYPES:
            return f"lists of `{self.base}` are not supported"
        if self.base == BaseType.BOOL and self.length not in (1, 2, 3, 4):
            return "ATen's bool lists have a length of 1 to 4, as in `bool[3]`"
        if self.base in (BaseType.TENSOR, BaseType.SCALAR) and self.length:
            return f"a list of this type has no length: write `{self.base}[]`"
        if self.optional_items and (self.base != BaseType.TENSOR or self.optional or self.annotated):
            return "the only list with optional items is `Tensor?[]`, which is not optional and not mutated"
        return None

    def spelled(self, alias: str = "") -> str:
        """The type's text. `alias` is the letter of a mutation annotation, if it is to have one."""
        text = str(self.base)
        if alias:
            text += f"({alias}!)"
        if self.optional_items:
            text += "?"
        if self.is_list:
            text += f"[{self.length or ''}]"
        if self.optional:
            text += "?"
        return text

    def __str__(self) -> str:
        return self.spelled()
