"""Argument types as ATen's schemas write them."""

from __future__ import annotations

import re
from typing import NamedTuple

from opspec.lang import types
from opspec.lang.types import Type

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
_TYPE = re.compile(r"(\w+)(\([a-z]!\))?(\[(\d{0,2})\])?(\?)?")


class SchemaType(NamedTuple):
    base: str
    is_list: bool = False
    length: int | None = None
    optional: bool = False
    annotated: bool = False  # written as Tensor(a!)

    def spelled(self, alias: str = "") -> str:
        """`alias` is the letter of a mutation annotation."""
        brackets = f"[{self.length or ''}]" if self.is_list else ""
        return f"{self.base}{f'({alias}!)' if alias else ''}{brackets}{'?' if self.optional else ''}"

    def __str__(self) -> str:
        return self.spelled()

    @property
    def rule_type(self) -> Type:
        item = BASES[self.base]
        return Type("list", item.kind, self.optional) if self.is_list else Type(item.kind, "", self.optional)


def parse_type(text: str) -> SchemaType:
    """Raises ValueError with the cause."""
    match = _TYPE.fullmatch(text.replace(" ", ""))
    if match is None or match[1] not in BASES:
        raise ValueError(f"`{text}` is not a schema type that specs support")
    parsed = SchemaType(match[1], bool(match[3]), int(match[4] or 0) or None, bool(match[5]), bool(match[2]))
    if parsed.annotated and parsed.base != "Tensor":
        raise ValueError("only a tensor can be marked as mutated")
    if parsed.is_list and parsed.base in ("Scalar", "str", "ScalarType"):
        raise ValueError(f"lists of `{parsed.base}` are not supported")
    if parsed.is_list and parsed.base == "bool" and (parsed.optional or not 1 <= (parsed.length or 0) <= 4):
        raise ValueError("ATen's bool lists have a length of 1 to 4 and are not optional, as in `bool[3]`")
    if parsed.is_list and parsed.base == "Tensor" and (parsed.optional or parsed.length):
        raise ValueError("a tensor list has no length and is not optional: write `Tensor[]`")
    return parsed
