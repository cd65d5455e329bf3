"""The C++ files of one op: its adapters, the rule functions that they call, and its part of the extension."""

from __future__ import annotations

from opspec.emit.cpp import extension
from opspec.emit.cpp.adapters import adapter
from opspec.emit.cpp.guards import guard
from opspec.emit.cpp.needs import Needs, function_header
from opspec.emit.cpp.signatures import for_releases
from opspec.emit.cpp.statements import cpp_function
from opspec.emit.render import Renderer
from opspec.lang import ir
from opspec.lang.notation import Header
from opspec.lang.source_text import comment
from opspec.lower.backends import statements
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Op

_SOURCE_PATHS = {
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
        for route, path in _SOURCE_PATHS.items():
            if source := self._source(op, route):
                files[path.format(stem=stem)] = source
        functions = ir.functions(root for overload in op.overloads for root in overload.roots())
        for name, function in functions.items():
            if name not in self._function_headers:
                self._function_headers[name] = self._function_header(function)
            files[function_header(name)] = self._function_headers[name]
        return files

    def _source(self, op: Op, route: Route) -> str | None:
        """None if no form has generated code for this backend."""
        needs = Needs()
        adapters = []
        for overload, form in op.forms():
            backend = form.backends.get(route)
            if backend is not None and not backend.hand_written:
                body = statements(op, overload, form, route)
                adapters.append(for_releases(form, adapter(op, overload, form, route, body, needs)))
        if not adapters:
            return None
        includes = [*_USUAL_INCLUDES[route], *needs.includes(route)]
        if needs.calls_acl_op:
            includes.insert(0, "op_plugin/AclOpsInterface.h")
        return self._renderer.render(
            "op_plugin/source.cpp.j2",
            op.span.source.path,
            includes=includes,
            namespace=route.value,
            uses_preparation=needs.uses_preparation,
            functions=adapters,
        )

    def _function_header(self, function: ir.Function) -> str:
        needs = Needs(headers={Header.RULES})
        definition = cpp_function(function, needs)
        return self._renderer.render(
            "op_plugin/function.h.j2",
            includes=needs.includes(Route.ACL_OP),  # OpSpecRules.h includes what an acl_op source does
            doc=comment(function.doc, "//"),
            function=definition,
        )

    def in_extension(self, op: Op) -> dict[str, str]:
        needs = Needs()
        namespaces = {route.value: extension.declarations(op, route, needs) for route in _SOURCE_PATHS}
        guards, registrations = [], []
        for overload, form in op.forms():
            definition = guard(overload, form, needs)
            if definition is not None:
                guards.append(for_releases(form, definition))
            registrations.append(extension.registration(overload, form, has_guard=definition is not None))
        namespaces["op_guards"] = guards
        text = self._renderer.render(
            "extension/op.cpp.j2",
            op.span.source.path,
            op=op.name,
            includes=["extension/domain.h", "extension/support/registration.h", *needs.includes(Route.OP_API)],
            namespaces={name: functions for name, functions in namespaces.items() if functions},
            registrations=registrations,
        )
        return {f"extension/ops/{op.name}.cpp": text}
