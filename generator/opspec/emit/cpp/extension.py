"""What registers an op's C++ in the stand-alone extension."""

from __future__ import annotations

from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.signatures import (
    for_releases,
    forwarded,
    input_type,
    output_type,
    parameters,
    result_type,
    signature,
    tuple_type,
    tuple_value,
)
from opspec.emit.cpp.vendor_calls import vendor_call
from opspec.emit.python.package import has_aliases, hidden_name
from opspec.lang.source_text import INDENT, wrapped
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Form, Op, Overload


def declarations(op: Op, route: Route, needs: Needs) -> list[str]:
    """Each generated function's declaration. A hand-written one is defined as a call to the vendor's op."""
    functions = []
    for overload, form in op.forms():
        backend = form.backends.get(route)
        if backend is None:
            continue
        if backend.hand_written:
            functions.append(for_releases(form, vendor_call(op, overload, form, route, needs)))
        else:
            functions.append(for_releases(form, signature(overload, form, ";")))
    return functions


def registration(overload: Overload, form: Form, *, has_guard: bool) -> str:
    """The statement that registers a form. One that returns its inputs is registered as its hidden op."""
    name = hidden_name(form) if has_aliases(overload) else form.name
    result = result_type(overload, form)
    functions = {route: f"{route}::{form.function_name}" for route in form.backends}
    new_outputs = [index for index, output in enumerate(overload.outputs) if not output.alias]
    if has_aliases(overload) and new_outputs:
        result = tuple_type([output_type(form, overload.outputs[index]) for index in new_outputs])
        functions = {route: _selecting(form, function, new_outputs) for route, function in functions.items()}

    fields = [f".{route} = {function}" for route, function in functions.items()]
    if has_guard:
        fields.append(f".guard = op_guards::{form.function_name}")
    if form.op_api is not None and form.op_api.internal_formats:
        fields.append(".internal_format_opapi = true")
    if any(param.cpu_scalar for param in form.params):
        fields.append(".check_devices = false")
    fields.append(".autograd_fast_path = true")

    function_type = f"{result}({', '.join(input_type(form, param) for param in form.params)})"
    lines = wrapped(f"{INDENT}registry.add<{function_type}>(")
    args = [f'"{name}"', f"{{{', '.join(fields)}}}"]
    if on_host := [str(position) for position, param in enumerate(form.params) if param.on_host]:
        args.append(f"/*on_host=*/{{{', '.join(on_host)}}}")
    lines += wrapped(f"{INDENT}{INDENT}{', '.join(args)});")
    return for_releases(form, "\n".join(lines))


def _selecting(form: Form, function: str, indices: list[int]) -> str:
    """A lambda that calls the function and returns only these of its results."""
    selected = tuple_value([f"std::get<{index}>(all_results_)" for index in indices])
    call = f"{function}({forwarded(form)})"
    return f"[]({', '.join(parameters(form))}) {{ auto all_results_ = {call}; return {selected}; }}"
