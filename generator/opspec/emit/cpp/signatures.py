"""An op's C++ signature, as op-plugin's generator declares it from the table."""

from __future__ import annotations

from collections.abc import Container, Sequence

from opspec.emit.cpp.rules import parameter_type
from opspec.emit.cpp.statements import declaration
from opspec.runtime.contracts.kinds import FormKind
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import NEWEST, OLDEST, Form, Input, Overload


def input_type(input: Input) -> str:
    kind = input.type
    if kind.base is BaseType.BOOL and kind.is_list:
        return f"std::array<bool, {kind.length}>"
    if kind.base is BaseType.TENSOR and kind.optional:
        return "const c10::optional<at::Tensor>&"
    return "at::Tensor&" if kind.annotated and not kind.is_list else parameter_type(kind.rule_type)


def tuple_type(items: Sequence[str]) -> str:
    return "void" if not items else items[0] if len(items) == 1 else f"std::tuple<{', '.join(items)}>"


def result_type(overload: Overload, form: Form) -> str:
    return tuple_type(["at::Tensor" if form.kind is FormKind.FUNCTIONAL else "at::Tensor&"] * len(overload.outputs))


def parameters(form: Form, used: Container[str] | None = None) -> list[str]:
    """`used` holds the names that the function's body reads."""
    declared = []
    for param in form.params:
        attribute = "[[maybe_unused]] " if used is not None and param.name not in used else ""
        declared.append(f"{attribute}{input_type(param)} {param.name}")
    return declared


def signature(overload: Overload, form: Form, end: str = "") -> str:
    return declaration(result_type(overload, form), form.function_name, parameters(form), end)


def forwarded(form: Form) -> str:
    return ", ".join(param.name for param in form.params)


def guarded(form: Form, code: str) -> str:
    """Compiled only for the torch releases that have the form."""
    if form.versions == (OLDEST, NEWEST):
        return code
    first, last = ("VERSION_NEWEST" if release == NEWEST else "V{}R{}".format(*release) for release in form.versions)
    return f"#if VERSION_BETWEEN({first}, {last})\n{code}\n#endif"
