"""A shared function's definition in C++."""

from __future__ import annotations

from opspec.emit.cpp.actions import CppActions
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.spelling import parameter_type, value_type
from opspec.emit.cpp.statements import declaration, declared_variable
from opspec.lang import ir
from opspec.lang.source_text import INDENT, wrapped
from opspec.lower.backends import function_statements
from opspec.spec.model.op import Op

EXTERNAL_FOLDER = "op_plugin/utils/opspec/external"
SIMULATION_MACRO = "OPSPEC_SIMULATE_EXTERNALS"


def cpp_function(function: ir.Function, op: Op, needs: Needs) -> str:
    """The function's body as C++. `op` is any that calls it."""
    names = [param.name for param in function.params]
    body = function_statements(op, function)
    printer = CppActions(needs, op, names, body, result=function.result, comments=function.comments)
    lines = printer.print_body()
    return _definition(function, lines, used=printer.used)


def external_call(function: ir.Function, external: ir.External) -> str:
    """The function as a call of the project's own C++."""
    names = [param.name for param in function.params]
    call = f"::{external.name}({', '.join(names)})"
    if function.result.is_list:
        call = f"{value_type(function.result)}({call})"
    return _definition(function, wrapped(f"{INDENT}return {call};"), used=set(names))


def _definition(function: ir.Function, lines: list[str], used: set[str]) -> str:
    params = [
        declared_variable(parameter_type(param.type), param.name, is_used=param.name in used)
        for param in function.params
    ]
    return "\n".join([declaration(f"inline {value_type(function.result)}", function.name, params), "{", *lines, "}"])
