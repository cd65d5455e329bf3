"""What registers an op's C++ in the stand-alone extension."""

from __future__ import annotations

from opspec.emit.cpp.rules import CppRules
from opspec.emit.cpp.signatures import forwarded, guarded, input_type, result_type, signature, tuple_type
from opspec.emit.cpp.tables import takes_cpu_scalars
from opspec.emit.python.package import has_aliases, hidden_name
from opspec.emit.text import INDENT, wrapped
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import Route
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.check.memory import as_output
from opspec.spec.model.op import Form, Op, Overload


def declarations(op: Op, route: Route) -> list[str]:
    """Each generated function's declaration. A hand-written one is defined as a call to the vendor's op."""
    found = []
    for overload, form in op.forms():
        if backend := form.backends.get(route):
            generated = backend.body is not None
            found.append(
                guarded(form, signature(overload, form, ";") if generated else _call_vendor(op, overload, form, route))
            )
    return found


def _call_vendor(op: Op, overload: Overload, form: Form, route: Route) -> str:
    args = f'"{route}::{form.function_name}", "{"aten" if op.aten else "npu"}::{form.name}", {forwarded(form)}'
    targets = [param.name for param in form.params if param.target]
    if targets:
        returned = targets[0] if len(targets) == 1 else f"std::tie({', '.join(targets)})"
        body = [f"opspec::call_vendor<void>({args});", f"return {returned};"]
    elif not overload.outputs:
        body = [f"opspec::call_vendor<void>({args});"]
    else:
        body = _as_outputs(overload, form, f"opspec::call_vendor<{result_type(overload, form)}>({args})")
    return "\n".join([signature(overload, form), "{", *(part for line in body for part in wrapped(INDENT + line)), "}"])


def _as_outputs(overload: Overload, form: Form, call: str) -> list[str]:
    """Statements that return the call's results as the fake describes them, which hand-written code may not."""
    names = [output.name for output in overload.outputs]
    lines = [f"at::Tensor {names[0]} = {call};" if len(names) == 1 else f"auto [{', '.join(names)}] = {call};"]
    tensors = [param for param in form.params if param.type.base is BaseType.TENSOR]
    printer = CppRules(boxed=(param.name for param in tensors if param.type.optional))
    others = [param.var for param in tensors]
    for output in overload.outputs:
        if not output.alias:
            result = ir.Var(types.TENSOR, output.name, types.TENSOR)
            lines.append(f"{output.name} = {printer.expr(as_output(result, others))};")
            others.append(result)
    return [*lines, f"return {names[0]};" if len(names) == 1 else f"return std::make_tuple({', '.join(names)});"]


def registration(overload: Overload, form: Form, *, has_guard: bool) -> str:
    name, result = form.name, result_type(overload, form)
    functions = {route: f"{route}::{form.function_name}" for route in form.backends}
    made = [index for index, output in enumerate(overload.outputs) if not output.alias]
    if has_aliases(overload):
        name = hidden_name(form)
    if has_aliases(overload) and made:
        result = tuple_type(["at::Tensor"] * len(made))
        functions = {route: _selecting(form, function, made) for route, function in functions.items()}
    fields = [f".{route} = {function}" for route, function in functions.items()]
    if has_guard:
        fields.append(f".guard = op_guards::{form.function_name}")
    fields += [".internal_format_opapi = true"] * bool(form.op_api and form.op_api.internal_formats)
    fields += [".check_devices = false"] * takes_cpu_scalars(form) + [".autograd_fast_path = true"]
    kind = f"{result}({', '.join(input_type(param) for param in form.params)})"
    lines = wrapped(f"{INDENT}registry.add<{kind}>(") + wrapped(f'{INDENT * 2}"{name}", {{{", ".join(fields)}}});')
    return guarded(form, "\n".join(lines))


def _selecting(form: Form, function: str, indices: list[int]) -> str:
    params = ", ".join(f"{input_type(param)} {param.name}" for param in form.params)
    items = [f"std::get<{index}>(all_results_)" for index in indices]
    returned = items[0] if len(items) == 1 else f"std::make_tuple({', '.join(items)})"
    call = f"{function}({forwarded(form)})"
    return f"[]({params}) {{ auto all_results_ = {call}; return {returned}; }}"
