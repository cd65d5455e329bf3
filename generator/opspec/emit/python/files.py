"""The Python files that one op's spec gives: its contract, its registration and its tests."""

from __future__ import annotations

from opspec.emit.python.contract_rules import StepRules
from opspec.emit.python.contracts import ContractModule
from opspec.emit.python.imports import from_import, function_imports, grouped, library_imports, runtime_imports
from opspec.emit.python.kernels import kernel_definition
from opspec.emit.python.op_tests import OpTestModule
from opspec.emit.python.package import PackageModule
from opspec.emit.render import Renderer
from opspec.lang import ir
from opspec.lang.python_rules import function_definition
from opspec.lang.source_text import docstring
from opspec.lower.backends import function_statements
from opspec.spec.model.op import Op


class PythonFiles:
    """Each method gives a map of path to text. A rule function's module is made once, however many ops call it."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._package = renderer.settings.package
        self._function_modules: dict[str, str] = {}

    def contract_files(self, op: Op) -> dict[str, str]:
        module = ContractModule(op)
        functions = _rule_functions(op)
        text = self._renderer.render(
            "package/contract.py.j2",
            op.span.source.path,
            doc=docstring(f"The contract of {op.name}."),
            imports=[*runtime_imports(module.uses, ".."), *function_imports(module.uses, functions, ".functions.")],
            functions=module.functions,
            entries=module.entries,
        )
        files = {f"{self._package}/contracts/{op.name}.py": text}
        for name, function in functions.items():
            files[f"{self._package}/contracts/functions/{name}.py"] = self._function_module(op, function)
        return files

    def _function_module(self, op: Op, function: ir.Function) -> str:
        if function.name not in self._function_modules:
            uses: set[str] = set()
            body = function_statements(op, function)
            launched = dict.fromkeys(
                op.kernels[node.kernel].name for node in ir.walk(body) if isinstance(node, ir.Launch)
            )
            kernels = [op.kernels[name] for name in launched]
            definitions = [kernel_definition(kernel, uses) for kernel in kernels]
            code = "\n\n\n".join([*definitions, function_definition(function, body, StepRules(uses, op))])
            called = ir.functions([*body, *(rule.expr for kernel in kernels for rule in kernel.requires)])
            imports = [*runtime_imports(uses, "..."), *function_imports(uses, called, ".")]
            text = self._renderer.render("package/function.py.j2", imports=imports, function=code)
            self._function_modules[function.name] = text
        return self._function_modules[function.name]

    def torch_files(self, op: Op) -> dict[str, str]:
        return {
            f"{self._package}/ops/{op.name}.py": self._registration(op),
            f"tests/test_{op.name}.py": self._tests(op),
        }

    def _registration(self, op: Op) -> str:
        module = PackageModule(op)
        uses = module.uses | _package_names(module.reads)
        own = [
            *function_imports(module.uses, module.rule_functions, "..contracts.functions."),
            f"from ..contracts.{op.name} import CONTRACTS",
            *runtime_imports(uses - {"Env"}, ".."),
            *from_import("..runtime.contracts.kinds", uses & {"Autocast"}),
            *from_import("..runtime.pytorch.backward", uses & {"Backward", "Written"}),
            *from_import("..runtime.pytorch.device", uses & {"get_env"}),
            "from ..runtime.pytorch.library import register",
            *from_import("..runtime.pytorch.namespace", uses & {"TORCH_OPS"}),
            *from_import("..runtime.pytorch.reference", uses & {"aten_reference", "only_reads", "reference"}),
            *from_import("..runtime.pytorch.sizes", uses & {"rules_on_sizes"}),
            *from_import("..runtime.pytorch.twins", uses & {"overload_for"}),
            *from_import("..target.env", uses & {"Env"}),
        ]
        return self._renderer.render(
            "package/op.py.j2",
            op.span.source.path,
            doc=docstring(f"{op.name}: its reference, gradients and registration."),
            imports=grouped(*library_imports(module.reads), own),
            functions=module.functions,
            entries=module.entries,
        )

    def _tests(self, op: Op) -> str:
        module = OpTestModule(op)
        own = [
            *from_import(self._package, _package_names(module.reads)),
            f"from {self._package}.testing.harness.common.form import FormUnderTest",
        ]
        return self._renderer.render(
            "tests/test_op.py.j2",
            op.span.source.path,
            op=op.name,
            imports=grouped(*library_imports(module.reads), own).split("\n"),
            functions=module.functions,
            forms=module.forms,
        )


def _package_names(reads: set[str]) -> set[str]:
    """What a spec's Python needs of the generated package, given the names that it reads."""
    names = reads & {"reference"}
    if "env" in reads:
        names.add("get_env")
    return names


def _rule_functions(op: Op) -> dict[str, ir.Function]:
    """Every shared function that the op's Python calls, directly or not."""
    roots = op.roots()
    roots += [rule.expr for kernel in op.kernels.values() for rule in kernel.requires]
    for overload in op.overloads:
        roots += [each.when.expr for form in overload.forms for each in form.differences if each.when]
        roots += [gradient.value for gradient in overload.backward]
        roots += [each.on_device.when.expr for each in overload.tensors() if each.on_device and each.on_device.when]
    return ir.functions(roots)
