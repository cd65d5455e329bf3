"""An op's C++ signature, as op-plugin's generator declares it from the table."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.emit.cpp.spelling import parameter_type
from opspec.emit.cpp.statements import declaration
from opspec.lang import types
from opspec.runtime.contracts.kinds import FormKind
from opspec.spec.model.op import NEWEST, OLDEST, Form, Overload, Version
from opspec.spec.model.tensors import Input


def input_type(param: Input) -> str:
    kind = param.type.rule_type
    if kind == types.BOOLS:
        return f"std::array<bool, {param.type.length}>"
    if kind == types.TENSOR.or_none:
        return "const c10::optional<at::Tensor>&"
    if kind == types.TENSOR and param.type.annotated:
        return "at::Tensor&"
    return parameter_type(kind)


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
    tensor = "at::Tensor" if form.kind is FormKind.FUNCTIONAL else "at::Tensor&"
    return tuple_type([tensor for _ in overload.outputs])


def parameters(form: Form) -> list[str]:
    return [f"{input_type(param)} {param.name}" for param in form.params]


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
