"""What registers an op's C++ in the stand-alone extension."""

from __future__ import annotations

from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.rules import CppRules
from opspec.emit.cpp.signatures import (
    boxed_names,
    for_releases,
    forwarded,
    input_type,
    parameters,
    result_type,
    signature,
    tuple_type,
    tuple_value,
)
from opspec.emit.cpp.tables import takes_cpu_scalars
from opspec.emit.python.package import has_aliases, hidden_name
from opspec.lang import ir, types
from opspec.lang.source_text import INDENT, wrapped
from opspec.lower.memory.helpers import as_output
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.op import Form, Op, Overload


def declarations(op: Op, route: Route, needs: Needs) -> list[str]:
    """Each generated function's declaration. A hand-written one is defined as a call to the vendor's op."""
    functions = []
    for overload, form in op.forms():
        backend = form.backends.get(route)
        if backend is None:
            continue
        if backend.hand_written:
            code = _call_vendor(op, overload, form, route, needs)
        else:
            code = signature(overload, form, ";")
        functions.append(for_releases(form, code))
    return functions


def _call_vendor(op: Op, overload: Overload, form: Form, route: Route, needs: Needs) -> str:
    printer = CppRules(needs, boxed=boxed_names(form.params))
    call_vendor = printer.helper("call_vendor")
    namespace = "aten" if op.aten else "npu"
    args = f'"{route}::{form.function_name}", "{namespace}::{form.name}", {forwarded(form)}'
    targets = [param.name for param in form.params if param.target]
    if targets:
        statements = [f"{call_vendor}<void>({args});", f"return {tuple_value(targets, 'std::tie')};"]
    elif overload.outputs:
        statements = _as_outputs(printer, overload, form, f"{call_vendor}<{result_type(overload, form)}>({args})")
    else:
        statements = [f"{call_vendor}<void>({args});"]
    lines = [line for statement in statements for line in wrapped(INDENT + statement)]
    return "\n".join([signature(overload, form), "{", *lines, "}"])


def _as_outputs(printer: CppRules, overload: Overload, form: Form, call: str) -> list[str]:
    """Statements that return the call's results as the fake describes them, which hand-written code may not."""
    names = [output.name for output in overload.outputs]
    statements = [f"at::Tensor {names[0]} = {call};" if len(names) == 1 else f"auto [{', '.join(names)}] = {call};"]
    others = [param.var for param in form.params if param.type.base is BaseType.TENSOR]
    for output in overload.outputs:
        if not output.alias:
            result = ir.Var(types.TENSOR, output.name, types.TENSOR)
            statements.append(f"{output.name} = {printer.expr(as_output(result, others))};")
            others.append(result)
    return [*statements, f"return {tuple_value(names)};"]


def registration(overload: Overload, form: Form, *, has_guard: bool) -> str:
    """The statement that registers a form. One that returns its inputs is registered as its hidden op."""
    name = hidden_name(form) if has_aliases(overload) else form.name
    result = result_type(overload, form)
    functions = {route: f"{route}::{form.function_name}" for route in form.backends}
    new_outputs = [index for index, output in enumerate(overload.outputs) if not output.alias]
    if has_aliases(overload) and new_outputs:
        result = tuple_type(["at::Tensor" for _ in new_outputs])
        functions = {route: _selecting(form, function, new_outputs) for route, function in functions.items()}

    fields = [f".{route} = {function}" for route, function in functions.items()]
    if has_guard:
        fields.append(f".guard = op_guards::{form.function_name}")
    if form.op_api is not None and form.op_api.internal_formats:
        fields.append(".internal_format_opapi = true")
    if takes_cpu_scalars(form):
        fields.append(".check_devices = false")
    fields.append(".autograd_fast_path = true")

    function_type = f"{result}({', '.join(input_type(form, param) for param in form.params)})"
    lines = wrapped(f"{INDENT}registry.add<{function_type}>(")
    lines += wrapped(f'{INDENT}{INDENT}"{name}", {{{", ".join(fields)}}});')
    return for_releases(form, "\n".join(lines))


def _selecting(form: Form, function: str, indices: list[int]) -> str:
    """A lambda that calls the function and returns only these of its results."""
    selected = tuple_value([f"std::get<{index}>(all_results_)" for index in indices])
    call = f"{function}({forwarded(form)})"
    return f"[]({', '.join(parameters(form))}) {{ auto all_results_ = {call}; return {selected}; }}"
