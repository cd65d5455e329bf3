"""Every file that one op's spec gives, and what the project-wide files need to know of it."""

from __future__ import annotations

from dataclasses import dataclass

from opspec.analysis import routes
from opspec.emit.cpp import extension, tables
from opspec.emit.cpp.adapters import adapter
from opspec.emit.cpp.guards import guard
from opspec.emit.cpp.signatures import guarded
from opspec.emit.cpp.statements import cpp_function
from opspec.emit.docs import pages
from opspec.emit.docs.description import describe
from opspec.emit.python.contracts import ContractModule
from opspec.emit.python.imports import contract_imports, from_import, function_imports, grouped, names_in, torch_imports
from opspec.emit.python.package import PackageModule, TestModule
from opspec.emit.python.rules import python_function
from opspec.emit.render import Renderer
from opspec.emit.summary import OpSummary
from opspec.emit.text import comment, docstring
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Route
from opspec.spec.model.op import Op

_SOURCES = {
    Route.OP_API: "op_plugin/ops/opapi/{}KernelNpuOpApi.cpp",
    Route.ACL_OP: "op_plugin/ops/aclops/{}KernelNpu.cpp",
}


@dataclass(frozen=True)
class Unit:
    files: dict[str, str]
    summary: OpSummary


class Emitter:
    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self.package = renderer.settings.package
        self._function_files: dict[str, str] = {}

    def unit(self, op: Op, stem: str, *, only_cpp: bool) -> Unit:
        files = self.cpp_files(op, stem)
        sources = [path for path in files if path.endswith(".cpp")]
        usual_routes = {}
        if not only_cpp:
            files |= self.contract_files(op) | self._package_files(op) | self._extension_files(op)
            routings = routes.routings(op)
            files |= pages.page(self.renderer, describe(op, routings))
            usual_routes = {form: list(routes.by_family(routing).values()) for form, routing in routings.items()}
        summary = OpSummary(
            spec=op.span.source.path,
            aten=op.aten,
            doc=op.doc.partition("\n")[0],
            sources=sources,
            needs=sorted(op.callees),
            table_entries=tables.table_entries(op),
            derivative_entries=tables.derivative_entries(op),
            routes=usual_routes,
        )
        return Unit(files, summary)

    def cpp_files(self, op: Op, stem: str) -> dict[str, str]:
        files = {}
        rules = ir.functions(root for overload in op.overloads for root in overload.roots())
        for route, path in _SOURCES.items():
            backends = [(overload, form, form.backends.get(route)) for overload, form in op.forms()]
            code = [guarded(f, adapter(op, o, f, route, b.body)) for o, f, b in backends if b and b.body is not None]
            if code:
                text = "\n".join(code)
                interfaces = ["AclOpsInterface.h"] * ("acl_op::" in text or route == "acl_op")
                interfaces += (
                    ["OpApiInterface.h", "utils/op_api_common.h"] if route == "op_api" else ["utils/OpAdapter.h"]
                )
                files[path.format(stem)] = self.renderer.render(
                    "op_plugin/source.cpp.j2",
                    op.span.source.path,
                    includes=[f"op_plugin/{name}" for name in interfaces] + _includes(text, rules, route),
                    namespace=route,
                    uses_preparation="npu_preparation::" in text,
                    functions=code,
                )
        for name, function in rules.items():
            path = f"op_plugin/utils/opspec/{name}.h"
            if path not in self._function_files:
                text = cpp_function(function)
                self._function_files[path] = self.renderer.render(
                    "op_plugin/function.h.j2",
                    includes=_includes(f"opspec::\n{text}", ir.functions(function.body), "acl_op"),
                    doc=comment(function.doc, "//"),
                    function=text,
                )
            files[path] = self._function_files[path]
        return files

    def contract_files(self, op: Op) -> dict[str, str]:
        module = ContractModule(op)
        roots = [root for overload in op.overloads for root in overload.roots()]
        roots += [rule.expr for kernel in op.kernels.values() for rule in kernel.requires]
        roots += [each.when.expr for _, form in op.forms() for each in form.differences if each.when]
        roots += [gradient.value for overload in op.overloads for gradient in overload.backward]
        roots += [t.on_device.when.expr for o in op.overloads for t in o.tensors() if t.on_device and t.on_device.when]
        rules = ir.functions(roots)
        used = names_in([*module.functions, *(line for entry in module.entries for line in entry.lines), "Contract"])
        files = {
            f"{self.package}/contracts/{op.name}.py": self.renderer.render(
                "package/contract.py.j2",
                op.span.source.path,
                doc=docstring(f"The contract of {op.name}."),
                imports=contract_imports(used, rules, "..", ".functions."),
                functions=module.functions,
                entries=module.entries,
            )
        }
        for name, function in rules.items():
            path = f"{self.package}/contracts/functions/{name}.py"
            if path not in self._function_files:
                text = python_function(function)
                imports = contract_imports(names_in([text]), ir.functions(function.body), "...", ".")
                self._function_files[path] = self.renderer.render(
                    "package/function.py.j2", imports=imports, function=text
                )
            files[path] = self._function_files[path]
        return files

    def _package_files(self, op: Op) -> dict[str, str]:
        module, tests = PackageModule(op, self.package), TestModule(op)
        used = names_in(line for entry in module.entries for line in entry.lines)
        rules = names_in(module.functions) if any(overload.backward for overload in op.overloads) else set()
        own = [
            *function_imports(rules, module.rule_functions, "..contracts.functions."),
            f"from ..contracts.{op.name} import CONTRACTS",
            *contract_imports(rules & {"rules", "Tensor", "Number"}, (), "..", ""),
            *from_import("..runtime.pytorch.backward", used & {"Backward", "Written"}),
            *from_import("..runtime.pytorch.device", ["get_env"] * ("env" in module.reads)),
            "from ..runtime.pytorch.library import register",
            *from_import("..runtime.pytorch.reference", used & {"aten_reference"} | module.reads & {"reference"}),
            *from_import("..runtime.pytorch.sizes", rules & {"rules_on_sizes"}),
            *from_import("..target.env", rules & {"Env"}),
        ]
        helpers = from_import(
            self.package, tests.reads & {"reference"} | ({"get_env"} if "env" in tests.reads else set())
        )
        standard, third_party = torch_imports(tests.reads)
        spec = op.span.source.path
        return {
            f"{self.package}/ops/{op.name}.py": self.renderer.render(
                "package/op.py.j2",
                spec,
                doc=docstring(f"{op.name}: its reference, gradients and registration."),
                imports=grouped(*torch_imports(module.reads), own),
                functions=module.functions,
                entries=module.entries,
            ),
            f"tests/test_{op.name}.py": self.renderer.render(
                "tests/test_op.py.j2",
                spec,
                op=op.name,
                imports=grouped(
                    standard,
                    third_party,
                    [*helpers, f"from {self.package}.testing.harness.common.form import FormUnderTest"],
                ).split("\n"),
                functions=tests.functions,
                forms=tests.forms,
            ),
        }

    def _extension_files(self, op: Op) -> dict[str, str]:
        namespaces: dict[str, list[str]] = {route: extension.declarations(op, route) for route in _SOURCES}
        namespaces["op_guards"] = []
        registrations = []
        for overload, form in op.forms():
            if code := guard(overload, form):
                namespaces["op_guards"].append(guarded(form, code))
            registrations.append(extension.registration(overload, form, has_guard=code is not None))
        rules = ir.functions(root for overload in op.overloads for root in overload.roots(steps=False))
        code = "\n".join(function for functions in namespaces.values() for function in functions)
        text = self.renderer.render(
            "extension/op.cpp.j2",
            op.span.source.path,
            op=op.name,
            includes=["extension/domain.h", "extension/support/registration.h", *_includes(code, rules, "op_api")],
            namespaces={name: functions for name, functions in namespaces.items() if functions},
            registrations=registrations,
        )
        return {f"extension/ops/{op.name}.cpp": text}


def _includes(code: str, rules: dict[str, ir.Function], route: str) -> list[str]:
    """The headers that the code needs beyond a backend's usual ones."""
    needs = {
        "op_plugin/utils/op_api_common.h": route != "op_api" and "check_aclnn_kernel_available(" in code,
        "op_plugin/utils/OpSpecMemory.h": "opspec::memory::" in code,
        "op_plugin/utils/OpSpecRules.h": "opspec::" in code or "at::native::result_type" in code,
        **{f"op_plugin/utils/opspec/{name}.h": f"op_rules::{name}(" in code for name in sorted(rules)},
        "torch_npu/csrc/aten/CustomFunctions.h": route == "op_api" and "custom_ops::" in code,
        "torch_npu/csrc/core/npu/GetCANNInfo.h": "IsGteCANNVersion(" in code,
        "torch_npu/csrc/core/npu/NpuVariables.h": route != "op_api" and "GetSocVersion" in code,
        "torch_npu/csrc/framework/interface/EnvVariables.h": "CheckJitDisable" in code,
    }
    return [header for header, needed in needs.items() if needed]
