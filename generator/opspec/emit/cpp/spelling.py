"""How C++ spells the rule language's types and constants."""

from __future__ import annotations

from opspec.lang import ir, types
from opspec.lang.source_text import cpp_string
from opspec.lang.types import Kind, Type
from opspec.target.dtypes import ACL_DTYPES, DTYPES
from opspec.target.formats import FORMATS
from opspec.target.layouts import LAYOUTS, MEMORY_FORMATS
from opspec.target.socs import UNNAMED_IN_OLDER_HEADERS

_VALUE_TYPES = {
    Kind.INT: "int64_t",
    Kind.FLOAT: "double",
    Kind.BOOL: "bool",
    Kind.STR: "std::string",
    Kind.DTYPE: "at::ScalarType",
    Kind.ACL_DTYPE: "aclDataType",
    Kind.FORMAT: "aclFormat",
    Kind.SCALAR: "at::Scalar",
    Kind.TENSOR: "at::Tensor",
    Kind.GENERATOR: "at::Generator",
    Kind.MEMORY_FORMAT: "at::MemoryFormat",
    Kind.LAYOUT: "at::Layout",
    Kind.DEVICE: "at::Device",
    Kind.VOID: "void",
}
_LIST_VIEWS = {Kind.INT: "at::IntArrayRef", Kind.TENSOR: "at::TensorList"}


def is_opspec_list(kind: Type) -> bool:
    """Whether the type that owns such a value is OpSpecRules.h's own list. ATen has one for ints."""
    return (kind.item is not None and kind.item is not Kind.INT) or any(map(is_opspec_list, kind.members))


def value_type(kind: Type) -> str:
    """The type that owns a value. An absent tensor is an undefined one."""
    if kind.members:
        return f"std::tuple<{', '.join(map(value_type, kind.members))}>"
    if kind.item is not None and is_opspec_list(kind):
        return f"opspec::List<{_VALUE_TYPES[kind.item]}>"
    if kind.is_list:
        return "at::DimVector"
    name = _VALUE_TYPES[kind.kind]
    if kind.optional and kind.kind is not Kind.TENSOR:
        return f"c10::optional<{name}>"
    return name


def parameter_type(kind: Type) -> str:
    """The type that a function takes a value as, which does not copy a list or a tensor."""
    if kind == types.INTS.or_none:
        return "at::OptionalIntArrayRef"
    if kind.item is not None:
        view = _LIST_VIEWS.get(kind.item, f"at::ArrayRef<{_VALUE_TYPES[kind.item]}>")
        return f"c10::optional<{view}>" if kind.optional else view
    if kind.kind is Kind.STR:
        return "c10::optional<c10::string_view>" if kind.optional else "c10::string_view"
    if kind.kind in (Kind.TENSOR, Kind.SCALAR):
        return f"const {value_type(kind)}&"
    return value_type(kind)


def constant(node: ir.Const) -> str:
    value = node.value
    if value is None:
        return f"{_absent_type(node.type)}()"
    match node.type.kind:
        case Kind.BOOL:
            return "true" if value else "false"
        case Kind.STR:
            return cpp_string(str(value))
        case Kind.DTYPE:
            return f"at::k{DTYPES[str(value)].aten}"
        case Kind.ACL_DTYPE:
            return ACL_DTYPES[str(value)].constant
        case Kind.FORMAT:
            return FORMATS[str(value)].constant
        case Kind.MEMORY_FORMAT:
            return MEMORY_FORMATS[str(value)]
        case Kind.LAYOUT:
            return LAYOUTS[str(value)]
        case Kind.SOC:
            if value in UNNAMED_IN_OLDER_HEADERS:
                return f"c10_npu::SocVersion({UNNAMED_IN_OLDER_HEADERS[value]} /* {value} */)"
            return f"c10_npu::SocVersion::{value}"
        case _:
            return repr(value)


def _absent_type(kind: Type) -> str:
    """The type whose default value stands for None."""
    if kind == types.NONE:
        return value_type(types.TENSOR)
    return parameter_type(kind) if kind.is_list or kind.kind is Kind.STR else value_type(kind)
