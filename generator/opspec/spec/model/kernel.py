"""Kernels, declared, listed in the table, or inferred from their launches."""

from __future__ import annotations

from dataclasses import field

from opspec.diagnostics import Finding, Span
from opspec.lang import types
from opspec.lang.ir import Rule
from opspec.lang.records import record
from opspec.lang.types import Type
from opspec.runtime.backports import StrEnum
from opspec.runtime.contracts.dtype_limits import DtypeLimit
from opspec.runtime.contracts.kinds import Role, is_aclnn

MISMATCH = "kernel-mismatch"  # the warning for a declaration or a launch that the table of kernels contradicts


class CType(StrEnum):
    """The type of a kernel's parameter, as a spec's prototype spells it."""

    TENSOR = "Tensor"
    TENSORS = "Tensor[]"
    SCALAR = "Scalar"
    SCALARS = "Scalar[]"
    BOOL = "bool"
    INT64 = "int64_t"
    INT8 = "int8_t"
    UINT8 = "uint8_t"
    INT32 = "int32_t"
    UINT32 = "uint32_t"
    UINT64 = "uint64_t"
    DOUBLE = "double"
    FLOAT = "float"
    STRING = "char*"
    INTS = "int[]"
    FLOATS = "float[]"
    BOOLS = "bool[]"
    DTYPE = "dtype"


# The rule type that a launch passes for each.
PARAM_TYPES = {
    CType.TENSOR: types.TENSOR,
    CType.TENSORS: types.TENSORS,
    CType.SCALAR: types.SCALAR,
    CType.SCALARS: types.list_of(types.SCALAR),
    CType.BOOL: types.BOOL,
    **dict.fromkeys((CType.INT64, CType.INT8, CType.UINT8, CType.INT32, CType.UINT32, CType.UINT64), types.INT),
    CType.DOUBLE: types.FLOAT,
    CType.FLOAT: types.FLOAT,
    CType.STRING: types.STR,
    CType.INTS: types.INTS,
    CType.FLOATS: types.FLOATS,
    CType.BOOLS: types.BOOLS,
    CType.DTYPE: types.DTYPE,
}
NULLABLE = frozenset(
    {CType.TENSOR, CType.TENSORS, CType.SCALAR, CType.SCALARS, CType.STRING, CType.INTS, CType.FLOATS, CType.BOOLS}
)
# What OpCommand can pass as an attribute.
ATTRIBUTE_TYPES = (CType.BOOL, CType.INT64, CType.FLOAT, CType.STRING, CType.INTS, CType.FLOATS, CType.DTYPE)


@record
class Code:
    """Python from a spec. opspec only parses it; generated files run it."""

    text: str
    reads: frozenset[str]  # names that it does not bind itself
    assigns: frozenset[str]
    span: Span = field(compare=False)


@record
class Param:
    """A parameter of a kernel's prototype."""

    name: str
    type: CType = CType.TENSOR
    role: Role = Role.IN
    optional: bool = False

    def __str__(self) -> str:
        """As a prototype spells it."""
        text = f"{self.name}?" if self.optional else self.name
        if self.type is not CType.TENSOR:
            text = f"{self.type} {text}"
        return text if self.role is Role.IN else f"{self.role} {text}"

    @property
    def rule_type(self) -> Type:
        return PARAM_TYPES[self.type].or_none if self.optional else PARAM_TYPES[self.type]

    @property
    def is_tensor(self) -> bool:
        return self.type in (CType.TENSOR, CType.TENSORS)


@record
class Kernel:
    """An aclnn or aclop kernel."""

    name: str
    params: tuple[Param, ...]
    span: Span = field(compare=False)
    declared: bool = True
    socs: tuple[str, ...] | None = None
    requires: tuple[Rule, ...] = ()
    model: Code | None = None
    named_slots: bool = False
    doc: str = ""
    cached: bool = True
    complete: bool = False  # it takes every launch that `socs` and `requires` allow
    unknown_socs: tuple[str, ...] = ()  # families on which it may run, though no source says so
    dtypes: tuple[DtypeLimit, ...] = ()
    listed: bool = False  # its facts come from the table of CANN's kernels
    probed: bool = False  # the op asks whether CANN has it, so `unknown_socs` holds those that lack it too
    mismatches: tuple[Finding, ...] = field(default=(), compare=False)  # of its declaration or launches with the table

    @property
    def is_aclnn(self) -> bool:
        return is_aclnn(self.name)

    def is_confirmed_on(self, family: str) -> bool:
        """Whether a declaration or the table says that it runs there."""
        return self.socs is not None and family in self.socs and family not in self.unknown_socs

    @property
    def socs_text(self) -> str:
        if self.socs is None:
            return "not known"
        known = ", ".join(family for family in self.socs if family not in self.unknown_socs) or "none"
        return f"{known}; not known for {', '.join(self.unknown_socs)}" if self.unknown_socs else known
