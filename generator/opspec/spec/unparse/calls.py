"""Writes launches and calls to other ops."""

from __future__ import annotations

from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import Kernel
from opspec.spec.unparse.drafts import Callees


def call_text(callees: Callees, call: ir.Launch | ir.OpCall) -> str:
    if isinstance(call, ir.OpCall):
        return f"ops.{call.form}({', '.join(_op_arguments(call, callees))})"
    kernel = callees.kernels.get(call.kernel)
    if kernel is not None and not kernel.is_aclnn:
        return f"aclop.{call.kernel}({', '.join(_aclop_arguments(call, kernel))})"
    if kernel is not None and kernel.declared:
        return f"{call.kernel}({', '.join(_declared_aclnn_arguments(call, kernel))})"
    return f"{call.kernel}({', '.join(rule_text(arg) for arg in call.args)})"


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
    slots = {param.name: rule_text(arg) for param, arg in zip(kernel.params, launch.args, strict=True)}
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
    for param, arg in zip(kernel.params, launch.args, strict=True):
        is_absent = isinstance(arg, ir.Const) and arg.value is None
        if param.role is not Role.IN:
            outputs.append(rule_text(arg))
        elif param.is_tensor:
            inputs.append(rule_text(arg))
        elif not is_absent:
            attributes.append(f"{param.name}={rule_text(arg)}")
    if not outputs:
        return inputs + attributes
    written = outputs[0] if len(outputs) == 1 else f"[{', '.join(outputs)}]"
    return [*inputs, f"out={written}", *attributes]
