"""The C++ files of one op: its adapters, the rule functions that they call, and its part of the extension."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from opspec.emit.cpp import extension
from opspec.emit.cpp.adapters import adapters
from opspec.emit.cpp.functions import EXTERNAL_FOLDER, SIMULATION_MACRO, cpp_function, external_call
from opspec.emit.cpp.gradients import gradient_function
from opspec.emit.cpp.guards import guard
from opspec.emit.cpp.needs import Needs, function_header
from opspec.emit.cpp.signatures import for_releases
from opspec.emit.render import Renderer
from opspec.lang import ir
from opspec.lang.notation import Header
from opspec.lang.source_text import comment
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Op

SOURCE_PATHS = {
    Route.OP_API: "op_plugin/ops/opapi/{stem}KernelNpuOpApi.cpp",
    Route.ACL_OP: "op_plugin/ops/aclops/{stem}KernelNpu.cpp",
}
_USUAL_INCLUDES = {
    Route.OP_API: ("op_plugin/OpApiInterface.h", "op_plugin/utils/op_api_common.h"),
    Route.ACL_OP: ("op_plugin/AclOpsInterface.h", "op_plugin/utils/OpAdapter.h"),
}


class CppFiles:
    """Gives each file as its path under generated/, with its text."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._function_headers: dict[str, str] = {}  # by the function's name, since many ops call the same ones

    def in_op_plugin(self, op: Op, stem: str) -> dict[str, str]:
        files = {}
        for route, path in SOURCE_PATHS.items():
            if source := self.source(op, route):
                files[path.format(stem=stem)] = source
        return files | self.function_headers(op)

    def function_headers(self, op: Op) -> dict[str, str]:
        return self._headers_for(op, op.functions)

    def _headers_for(self, op: Op, functions: Mapping[str, ir.Function]) -> dict[str, str]:
        files = {}
        for name, function in functions.items():
            if name not in self._function_headers:
                self._function_headers[name] = self._function_header(op, function)
            files[function_header(name)] = self._function_headers[name]
        return files

    def source(self, op: Op, route: Route) -> str | None:
        """None if no form has generated code for this backend."""
        needs = Needs(op.name)
        functions = adapters(op, route, needs)
        if not functions:
            return None
        includes = dict.fromkeys([*needs.interfaces(), *_USUAL_INCLUDES[route], *needs.includes(route)])
        return self._renderer.render(
            "op_plugin/source.cpp.j2",
            op.span.source.path,
            includes=list(includes),
            namespace=route.value,
            uses_preparation=needs.uses_preparation,
            functions=[*needs.helpers.values(), *functions],
        )

    def _function_header(self, op: Op, function: ir.Function) -> str:
        external = function.external
        needs = Needs(headers={Header.RULES})
        definition = external_call(function, external) if external else cpp_function(function, op, needs)
        model = cpp_function(function, op, needs) if external and external.simulate_with_model else None
        # OpSpecRules.h includes what an acl_op source does.
        includes = [*needs.interfaces(), *needs.includes(Route.ACL_OP)]
        return self._renderer.render(
            "op_plugin/external.h.j2" if external else "op_plugin/function.h.j2",
            includes=includes,
            doc=comment(function.doc, "//"),
            function=definition,
            model=model,
            own_header=f"{EXTERNAL_FOLDER}/{external.header}" if external else None,
            macro=SIMULATION_MACRO,
        )

    def in_extension(self, op: Op) -> dict[str, str]:
        needs = Needs(op.name)
        namespaces = {route.value: extension.declarations(op, route, needs) for route in SOURCE_PATHS}
        gradient_needs = replace(needs, helpers={})  # its helpers go in another namespace, and its includes are shared
        guards, registrations = [], []
        for overload, form in op.forms():
            definition = guard(op, overload, form, needs)
            if definition is not None:
                guards.append(for_releases(form, definition))
            registrations.append(extension.registration(op, overload, form, has_guard=definition is not None))
        differentiated = [overload for overload in op.overloads if extension.has_gradient_function(overload)]
        gradients = [gradient_function(op, overload, gradient_needs) for overload in differentiated]
        namespaces["op_guards"] = [*needs.helpers.values(), *guards]
        namespaces["op_gradients"] = [*gradient_needs.helpers.values(), *gradients]
        text = self._renderer.render(
            "extension/op.cpp.j2",
            op.span.source.path,
            op=op.name,
            includes=["extension/domain.h", "extension/support/registration.h", *needs.includes(Route.OP_API)],
            namespaces={name: functions for name, functions in namespaces.items() if functions},
            registrations=registrations,
        )
        formulas = [each.value for overload in differentiated for each in overload.backward]
        return {f"extension/ops/{op.name}.cpp": text} | self._headers_for(op, ir.functions(formulas))
