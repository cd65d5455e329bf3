"""What registers an op's C++ in the stand-alone extension."""

from __future__ import annotations

from opspec.emit.backward import is_recorded_in_cpp
from opspec.emit.cpp.gradients import gradient_function_name
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.signatures import for_releases, input_type, result_type, signature
from opspec.emit.cpp.vendor_calls import vendor_call
from opspec.emit.python.package import has_aliases, hidden_name
from opspec.lang.source_text import INDENT, wrapped
from opspec.runtime.contracts.kinds import FormKind, Route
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


def has_gradient_function(overload: Overload) -> bool:
    """The functional form and the in-place one share it."""
    is_recorded = any(form.kind is not FormKind.OUT for form in overload.forms)
    return bool(overload.backward) and is_recorded and is_recorded_in_cpp(overload)


def registration(op: Op, overload: Overload, form: Form, *, has_guard: bool) -> str:
    """The statement that registers a form."""
    fields = [f".{route} = {route}::{form.function_name}" for route in form.backends]
    if has_guard:
        fields.append(f".guard = op_guards::{form.function_name}")
    if form.op_api is not None and form.op_api.internal_formats:
        fields.append(".internal_format_opapi = true")
    if any(param.cpu_scalar for param in form.params):
        fields.append(".check_devices = false")

    function_type = f"{result_type(overload, form)}({', '.join(input_type(form, param) for param in form.params)})"
    lines = wrapped(f"{INDENT}registry.add<{function_type}>(")
    args = [f'"{form.name}"', _braced(fields)]
    if particulars := _particulars(op, overload, form):
        args.append(_braced(particulars))
    lines += wrapped(f"{INDENT}{INDENT}{', '.join(args)});")
    return for_releases(form, "\n".join(lines))


def _particulars(op: Op, overload: Overload, form: Form) -> list[str]:
    """The fields of registration.h's `Particulars`."""
    fields = []
    if on_host := [str(position) for position, param in enumerate(form.params) if param.on_host]:
        fields.append(f".on_host = {_braced(on_host)}")
    if has_gradient_function(overload) and form.kind is not FormKind.OUT:
        fields.append(f".gradients = op_gradients::{gradient_function_name(op, overload)}")
    if form.kind is FormKind.INPLACE:
        fields.append(".in_place = true")
    if has_aliases(overload):
        # The members of an `Alias` that follow its own position.
        sources = {each.name: f"{position}, true" for position, each in enumerate(overload.outputs)}
        sources |= {param.name: str(position) for position, param in enumerate(form.params)}
        pairs = [f"{{{index}, {sources[each.alias]}}}" for index, each in enumerate(overload.outputs) if each.alias]
        fields += [f'.hidden = "{hidden_name(form)}"', f".aliases = {_braced(pairs)}"]
        is_hand_written = any(backend.hand_written for backend in form.backends.values())
        if is_hand_written and any(output.alias and output.present_if for output in overload.outputs):
            fields.append(".only_hidden = true")
    return fields


def _braced(items: list[str]) -> str:
    return f"{{{', '.join(items)}}}"
