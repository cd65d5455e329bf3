"""The module that gives the simulator every kernel's prototype, refusals and model."""

from __future__ import annotations

from collections.abc import Sequence

from opspec.emit.python.imports import runtime_imports
from opspec.emit.python.kernels import kernel_definition, kernel_name
from opspec.emit.render import Renderer
from opspec.lang import ir
from opspec.lang.python_rules import python_function
from opspec.lang.python_text import definition, function_name, literal, private_name
from opspec.lang.source_text import INDENT
from opspec.runtime.contracts.kinds import FormKind, Role
from opspec.spec.check.views import viewed
from opspec.spec.model.kernel import Code, Kernel
from opspec.spec.model.op import Op


def kernels_module(renderer: Renderer, kernels: Sequence[Kernel], ops: Sequence[Op]) -> str:
    uses: set[str] = set()
    functions = ir.functions(rule.expr for kernel in kernels for rule in kernel.requires)
    code = [python_function(function, uses) for function in functions.values()]
    code += [kernel_definition(kernel, uses) for kernel in kernels]
    for name in functions:
        if private_name(name) in uses and function_name(name) == name:
            code.append(f"{private_name(name)} = {name}")
    references: dict[str, str] = {}
    for op in ops:
        references = _whole_op_models(op) | references
    models: dict[str, str] = {}
    for kernel in kernels:
        if kernel.model:
            function = f"_{kernel_name(kernel)}_model"
            code.append(_model_definition(function, kernel, kernel.model))
            models[kernel.name] = f"assigning({function}, {literal(_assigned(kernel, kernel.model))})"
    entries = [
        (kernel.name, kernel_name(kernel), models.get(kernel.name, "None"), references.get(kernel.name, "None"))
        for kernel in kernels
    ]
    imports = runtime_imports(uses, "opspec.")
    return renderer.render("simulator_kernels.py.j2", imports=imports, functions=code, entries=entries)


def _whole_op_models(op: Op) -> dict[str, str]:
    """For each kernel that is a whole overload, the code of a model that calls the overload's reference."""
    models: dict[str, str] = {}
    for overload, form in op.forms():
        if overload.reference is None:
            continue
        for backend in form.backends.values():
            launched = {node.kernel: node for node in ir.walk(backend.steps or ()) if isinstance(node, ir.Launch)}
            if len(launched) != 1:
                continue
            (launch,) = launched.values()
            kernel = op.kernels[launch.kernel]
            slots = _slots(kernel, launch)
            receivers = [output.name for output in overload.outputs if not output.alias]
            if form.kind is FormKind.INPLACE and receivers[0] not in slots:
                receivers = [overload.inputs[0].name]
            if slots.keys() >= {*receivers, *(each.name for each in overload.inputs)}:
                args = f"{literal(form.name)}, {literal(receivers)}, {literal(slots)}"
                models.setdefault(kernel.name, f"whole_op(PACKAGE, {args})")
    return models


def _slots(kernel: Kernel, launch: ir.Launch) -> dict[str, str]:
    """The parameter for each of the op's names. CANN's names need not be the op's, so there the launch pairs them."""
    if not kernel.listed:
        return {param.name: param.name for param in kernel.params}
    passed = zip(map(viewed, launch.args), kernel.params, strict=True)
    return {value.name: param.name for value, param in passed if isinstance(value, ir.Var)}


def _model_definition(name: str, kernel: Kernel, model: Code) -> str:
    body = [*(INDENT + line for line in model.text.split("\n")), f"{INDENT}return _builtins.locals()"]
    return definition(name, ["env", *(param.name for param in kernel.params)], "dict", body)


def _assigned(kernel: Kernel, model: Code) -> list[str]:
    """The parameters whose values are taken from the model."""
    return [
        param.name
        for param in kernel.params
        if param.role is Role.INOUT or (param.role is Role.OUT and param.name in model.assigns)
    ]
