"""The module that gives the simulator every kernel's prototype, refusals and model."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.emit.python.contracts import kernel_definition, kernel_name
from opspec.emit.python.imports import contract_imports, function_name, names_in, private_name
from opspec.emit.python.rules import definition, literal, python_function
from opspec.emit.render import Renderer
from opspec.emit.text import INDENT
from opspec.lang import ir
from opspec.runtime.contracts.kinds import FormKind, Role
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Op


def _whole_op_models(op: Op) -> dict[str, list[object]]:
    """For each kernel that is a whole overload: that form's name, and the parameter that takes each output."""
    models: dict[str, list[object]] = {}
    for overload, form in op.forms():
        for backend in form.backends.values() if overload.reference else ():
            launched = {node.kernel for node in ir.walk(backend.steps or ()) if isinstance(node, ir.Launch)}
            if len(launched) != 1:
                continue
            kernel = op.kernels[launched.pop()]
            names = {param.name for param in kernel.params}
            made = [output.name for output in overload.outputs if not output.alias]
            receivers = [overload.inputs[0].name] if form.kind is FormKind.INPLACE and made[0] not in names else made
            if names >= {*receivers, *(input.name for input in overload.inputs)}:
                models.setdefault(kernel.name, [form.name, receivers])
    return models


def kernels_module(renderer: Renderer, kernels: Sequence[Kernel], ops: Sequence[Op]) -> str:
    whole_ops = {name: model for op in reversed(ops) for name, model in _whole_op_models(op).items()}
    rules = ir.functions(rule.expr for kernel in kernels for rule in kernel.requires)
    code = [*map(python_function, rules.values()), *map(kernel_definition, kernels)]
    used = names_in(code)
    code += [
        f"{private_name(name)} = {name}" for name in rules if private_name(name) in used and function_name(name) == name
    ]
    imports = contract_imports(used, (), "opspec.", "")
    models = {name: f"whole_op(PACKAGE, *{literal(whole_op)})" for name, whole_op in whole_ops.items()}
    for kernel in kernels:
        if kernel.model:
            models[kernel.name] = f"_{kernel_name(kernel)}_model"
            body = [*(INDENT + line for line in kernel.model.text.split("\n")), f"{INDENT}return _builtins.locals()"]
            assigned = [
                p.name
                for p in kernel.params
                if p.role is Role.INOUT or (p.role is Role.OUT and p.name in kernel.model.assigns)
            ]
            code.append(
                definition(models[kernel.name], ["env", *(param.name for param in kernel.params)], "dict", body)
            )
            models[kernel.name] = f"assigning({models[kernel.name]}, {literal(assigned)})"
    entries = [(kernel.name, kernel_name(kernel), models.get(kernel.name, "None")) for kernel in kernels]
    return renderer.render("simulator_kernels.py.j2", imports=imports, functions=code, entries=entries)
