"""An op's C++ signature, as op-plugin's generator declares it from the table."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.emit.cpp.spelling import parameter_type, value_type
from opspec.emit.cpp.statements import declaration
from opspec.lang import types
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import NEWEST, OLDEST, Form, Overload, Version
from opspec.spec.model.tensors import Input, Output

_SYMBOLIC_TYPES = {
    types.INT: "c10::SymInt",
    types.INT.or_none: "c10::optional<c10::SymInt>",
    types.INTS: "c10::SymIntArrayRef",
    types.INTS.or_none: "at::OptionalSymIntArrayRef",
}


def is_symbolic(form: Form, argument: Input | Output) -> bool:
    return form.symint and argument.type.base is BaseType.SYM_INT


def input_type(form: Form, param: Input) -> str:
    kind = param.type.rule_type
    if is_symbolic(form, param):
        return _SYMBOLIC_TYPES[kind]
    if kind.required == types.BOOLS:
        mask = f"std::array<bool, {param.type.length}>"
        return f"c10::optional<{mask}>" if kind.optional else mask
    if kind == types.OPTIONAL_TENSORS:
        return "const c10::List<c10::optional<at::Tensor>>&"
    if kind == types.TENSOR.or_none:
        return "const c10::optional<at::Tensor>&"
    if kind == types.TENSOR and param.type.annotated:
        return "at::Tensor&"
    return parameter_type(kind)


def output_type(form: Form, output: Output) -> str:
    if form.kind is not FormKind.FUNCTIONAL or output.type.annotated:
        return "at::Tensor&"
    if is_symbolic(form, output):
        return "c10::SymInt"
    if output.type.is_list:
        return "std::vector<at::Tensor>"
    return value_type(output.type.rule_type)


def needs_plain_result(overload: Overload, form: Form) -> bool:
    """Whether some result has another type than a local of the steps would."""
    return any(each.type.is_list or is_symbolic(form, each) for each in overload.results(form))


def boxed_names(params: Sequence[Input]) -> list[str]:
    """The tensors that a function receives as c10::optional."""
    return [param.name for param in params if param.type.rule_type == types.TENSOR.or_none]


def tuple_type(items: Sequence[str]) -> str:
    """The type of a function with these results."""
    if not items:
        return "void"
    if len(items) == 1:
        return items[0]
    return f"std::tuple<{', '.join(items)}>"


def tuple_value(items: Sequence[str], maker: str = "std::make_tuple") -> str:
    """What a function with one or more results returns."""
    return items[0] if len(items) == 1 else f"{maker}({', '.join(items)})"


def result_type(overload: Overload, form: Form) -> str:
    return tuple_type([output_type(form, output) for output in overload.results(form)])


def parameters(form: Form) -> list[str]:
    return [f"{input_type(form, param)} {param.name}" for param in form.params]


def signature(overload: Overload, form: Form, end: str = "") -> str:
    return declaration(result_type(overload, form), form.function_name, parameters(form), end)


def forwarded(form: Form) -> str:
    """The arguments of a call that passes on every parameter."""
    return ", ".join(param.name for param in form.params)


def for_releases(form: Form, code: str) -> str:
    """The code, compiled only for the torch releases that have the form."""
    if form.versions == (OLDEST, NEWEST):
        return code
    first, last = form.versions
    return f"#if VERSION_BETWEEN({_release_macro(first)}, {_release_macro(last)})\n{code}\n#endif"


def _release_macro(release: Version) -> str:
    major, minor = release
    return "VERSION_NEWEST" if release == NEWEST else f"V{major}R{minor}"
