"""Kernels, declared or inferred from their launches."""

from __future__ import annotations

from typing import NamedTuple

from opspec.diagnostics import Span
from opspec.lang import types
from opspec.lang.ir import Rule
from opspec.lang.types import Type

# Each C type of a prototype, with the rule type that a launch passes for it.
PARAM_TYPES = {
    "Tensor": types.TENSOR,
    "Tensor[]": types.TENSORS,
    "Scalar": types.SCALAR,
    "Scalar[]": Type("list", "Scalar"),
    "bool": types.BOOL,
    "int64_t": types.INT,
    **dict.fromkeys(("int8_t", "uint8_t", "int32_t", "uint32_t", "uint64_t"), types.INT),
    "double": types.FLOAT,
    "float": types.FLOAT,
    "char*": types.STR,
    "int[]": types.INTS,
    "float[]": types.FLOATS,
    "bool[]": types.BOOLS,
    "dtype": types.DTYPE,
}
NULLABLE = frozenset({"Tensor", "Tensor[]", "Scalar", "Scalar[]", "char*", "int[]", "float[]", "bool[]"})


class Code(NamedTuple):
    """Python from a spec. opspec only parses it; generated files run it."""

    text: str
    reads: frozenset[str]  # names that it does not bind itself
    assigns: frozenset[str]
    span: Span


class Param(NamedTuple):
    name: str
    type: str = "Tensor"
    role: str = "in"  # or "out", "inout"
    optional: bool = False

    def __str__(self) -> str:
        words = ["" if self.role == "in" else self.role, "" if self.type == "Tensor" else self.type, self.name]
        return " ".join(filter(None, words)) + "?" * self.optional

    @property
    def rule_type(self) -> Type:
        return PARAM_TYPES[self.type].or_none if self.optional else PARAM_TYPES[self.type]

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith("Tensor")


class Kernel(NamedTuple):
    name: str
    params: tuple[Param, ...]
    span: Span
    declared: bool = True
    socs: tuple[str, ...] | None = None
    requires: tuple[Rule, ...] = ()
    model: Code | None = None
    named_slots: bool = False
    doc: str = ""
    cached: bool = True
    complete: bool = False  # it takes every launch that `socs` and `requires` allow

    @property
    def is_aclnn(self) -> bool:
        return self.name.startswith("aclnn")
