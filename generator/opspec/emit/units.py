"""Every file that one op's spec gives, and what the project-wide files need to know of it."""

from __future__ import annotations

from dataclasses import dataclass

from opspec.analysis import routes
from opspec.emit.cpp import tables
from opspec.emit.cpp.files import CppFiles
from opspec.emit.docs import pages
from opspec.emit.docs.description import describe
from opspec.emit.python.contracts import ContractModule
from opspec.emit.python.imports import contract_imports, from_import, function_imports, grouped, names_in, torch_imports
from opspec.emit.python.package import PackageModule, TestModule
from opspec.emit.python.rules import python_function
from opspec.emit.render import Renderer
from opspec.emit.summary import OpSummary
from opspec.emit.text import docstring
from opspec.lang import ir
from opspec.spec.model.op import Op


@dataclass(frozen=True)
class Unit:
    files: dict[str, str]
    summary: OpSummary


class Emitter:
    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self.package = renderer.settings.package
        self.cpp = CppFiles(renderer)
        self._function_files: dict[str, str] = {}

    def unit(self, op: Op, stem: str, *, only_cpp: bool) -> Unit:
        files = self.cpp.in_op_plugin(op, stem)
        sources = [path for path in files if path.endswith(".cpp")]
        usual_routes = {}
        if not only_cpp:
            files |= self.contract_files(op) | self._package_files(op) | self.cpp.in_extension(op)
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
