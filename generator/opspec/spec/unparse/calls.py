"""Writes launches and calls to other ops."""

from __future__ import annotations

from collections.abc import Mapping

from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import Kernel
from opspec.spec.model.op import Op
from opspec.spec.model.tensors import Input
from opspec.spec.unparse.drafts import CalleeParameter, Callees


def callees_of(kernels: Mapping[str, Kernel], ops: Mapping[str, Op]) -> Callees:
    forms = [form for op in ops.values() for _, form in op.forms()]
    return Callees(kernels, {form.name: [_parameter(param) for param in form.params] for form in forms})


def _parameter(param: Input) -> CalleeParameter:
    return CalleeParameter(name=param.name, keyword=param.keyword, default=param.default)


def call_text(callees: Callees, call: ir.Launch | ir.OpCall) -> str:
    if isinstance(call, ir.OpCall):
        namespace = "ops" if call.route in (None, callees.route) else call.route
        return f"{namespace}.{call.form}({', '.join(_op_arguments(call, callees))})"
    kernel = callees.kernels.get(call.kernel)
    options = "" if call.workspace is None else f", workspace={rule_text(call.workspace)}"
    if call.uncached:
        options += ", uncached=True"
    if kernel is not None and not kernel.is_aclnn:
        return f"aclop.{call.kernel}({', '.join(_aclop_arguments(call, kernel))})"
    if kernel is not None and kernel.declared:
        return f"{call.kernel}({', '.join(_declared_aclnn_arguments(call, kernel))}{options})"
    return f"{call.kernel}({', '.join(_argument_texts(call))}{options})"


def _argument_texts(launch: ir.Launch) -> list[str]:
    texts = map(rule_text, launch.args)
    return [f"resized({text})" if index in launch.resized else text for index, text in enumerate(texts)]


def _op_arguments(call: ir.OpCall, callees: Callees) -> list[str]:
    arguments = []
    by_name = False
    for param, arg in zip(callees.ops[call.form], call.args, strict=False):
        if arg == param.default:
            by_name = True
        elif by_name or param.keyword:
            arguments.append(f"{param.name}={rule_text(arg)}")
        else:
            arguments.append(rule_text(arg))
    return arguments


def _declared_aclnn_arguments(launch: ir.Launch, kernel: Kernel) -> list[str]:
    """By name from the first argument that has another slot's name, since `check` takes that for a slip."""
    slots = {param.name: text for param, text in zip(kernel.params, _argument_texts(launch), strict=True)}
    arguments = []
    by_name = False
    for slot, argument in slots.items():
        if argument in slots and slots[argument] != argument:
            by_name = True
        arguments.append(f"{slot}={argument}" if by_name else argument)
    return arguments


def _aclop_arguments(launch: ir.Launch, kernel: Kernel) -> list[str]:
    """The tensors that it reads, in order; then `out=` with those that it writes; then its attributes, by name."""
    inputs, outputs, attributes = [], [], []
    for param, arg, text in zip(kernel.params, launch.args, _argument_texts(launch), strict=False):
        is_absent = isinstance(arg, ir.Const) and arg.value is None
        if param.role is not Role.IN:
            outputs.append(text)
        elif param.is_tensor:
            inputs.append(text)
        elif not is_absent:
            attributes.append(f"{param.name}={text}")
    while kernel.declared and inputs[-1:] == ["None"]:
        inputs.pop()
    if not outputs:
        return inputs + attributes
    written = outputs[0] if len(outputs) == 1 else f"[{', '.join(outputs)}]"
    return [*inputs, f"out={written}", *attributes]
