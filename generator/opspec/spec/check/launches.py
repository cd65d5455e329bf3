"""Fits the arguments of a launch to its kernel's prototype."""

from __future__ import annotations

import ast

from opspec.diagnostics import Fault
from opspec.lang import ir, types
from opspec.lang.check.conversions import convert
from opspec.lang.check.expressions import Typer
from opspec.lang.records import record
from opspec.runtime.contracts.kinds import Role
from opspec.spec.model.kernel import CType, Kernel, Param


@record
class LaunchArgument:
    """What a launch passes for one parameter."""

    param: Param
    value: ir.Expr
    node: ast.expr


def aclop_outputs(call: ast.Call) -> list[ast.expr]:
    """What `out=` holds: one tensor, or a list of them."""
    outputs: list[ast.expr] = []
    for keyword in call.keywords:
        if keyword.arg == "out":
            outputs += keyword.value.elts if isinstance(keyword.value, ast.List | ast.Tuple) else [keyword.value]
    return outputs


def aclop_keywords(call: ast.Call) -> list[ast.keyword]:
    """The arguments that are given by name, but for `out=`."""
    return [keyword for keyword in call.keywords if keyword.arg != "out"]


def fit_launch(typer: Typer, call: ast.Call, kernel: Kernel) -> list[LaunchArgument]:
    """An argument for each parameter of a declared kernel."""
    try:
        nodes = _match_aclnn(typer, call, kernel) if kernel.is_aclnn else _match_aclop(typer, call, kernel)
    except Fault as error:
        assert error.finding is not None
        raise Fault(error.finding._replace(rule="bad-launch", help=_prototype(kernel))) from None
    arguments = []
    for param in kernel.params:
        node = nodes.get(param.name)
        if node is None:
            if not param.optional:
                raise typer.fault("bad-launch", f"`{kernel.name}` needs `{param.name}`", call, _prototype(kernel))
            node = ast.copy_location(ast.Constant(None), call)
        elif kernel.is_aclnn:
            _refuse_misplaced(typer, call, kernel, param, nodes)
        arguments.append(LaunchArgument(param, fit_argument(typer, typer.infer(node), node, param, kernel), node))
    return arguments


def _prototype(kernel: Kernel) -> str:
    return f"the prototype is {kernel.name}({', '.join(map(str, kernel.params))})"


def _match_aclnn(typer: Typer, call: ast.Call, kernel: Kernel) -> dict[str, ast.expr]:
    names = [param.name for param in kernel.params]
    if not call.keywords and len(call.args) != len(names):
        message = f"`{kernel.name}` takes {len(names)} arguments, but is given {len(call.args)}"
        raise typer.fault("bad-call", message, call)
    return typer.snippet.match(call, kernel.name, names, call.args, call.keywords)


def _match_aclop(typer: Typer, call: ast.Call, kernel: Kernel) -> dict[str, ast.expr]:
    """The tensors that are not given by name fill the free slots in order: inputs by position, outputs from `out=`."""
    names = [param.name for param in kernel.params]
    nodes = typer.snippet.match(call, kernel.name, names, [], aclop_keywords(call))
    free = [param for param in kernel.params if param.is_tensor and param.name not in nodes]
    inputs = [param.name for param in free if param.role is Role.IN]
    outputs = [param.name for param in free if param.role is not Role.IN]
    nodes |= typer.snippet.match(call, kernel.name, inputs, call.args, [])
    nodes |= typer.snippet.match(call, kernel.name, outputs, aclop_outputs(call), [])
    return nodes


def _refuse_misplaced(typer: Typer, call: ast.Call, kernel: Kernel, param: Param, nodes: dict[str, ast.expr]) -> None:
    """A value in one slot that has the name of another is most likely in the wrong place, unless it is in both."""
    node = nodes[param.name]
    if not isinstance(node, ast.Name) or node.id == param.name:
        return
    if all(other.name != node.id for other in kernel.params) or any(each.arg == param.name for each in call.keywords):
        return
    in_own_slot = nodes.get(node.id)
    if not (isinstance(in_own_slot, ast.Name) and in_own_slot.id == node.id):
        message = f"`{node.id}` is passed as `{param.name}`, but `{kernel.name}` has a slot named `{node.id}`"
        advice = f"{_prototype(kernel)}; if this is meant, write `{param.name}={node.id}`"
        raise typer.fault("bad-launch", message, node, advice)


def fit_argument(typer: Typer, value: ir.Expr, node: ast.expr, param: Param, kernel: Kernel) -> ir.Expr:
    """The value as the parameter takes it."""
    if kernel.is_aclnn and param.type is CType.FLOATS:
        message = "torch_npu's EXEC_NPU_CMD cannot pass an aclFloatArray"
        raise typer.fault("bad-launch", message, node, "mark this backend `hand_written`")
    if _is_made_for(value, param, kernel):
        if isinstance(value, ir.Apply) and value.type == types.WRAPPED and not param.optional:
            typer.need_present(value.args[0], node.args[0] if isinstance(node, ast.Call) else node)
        return value
    wanted = param.rule_type
    if not kernel.is_aclnn and param.type is not CType.TENSOR and value.type != types.NONE:
        # OpCommand has no form for an attribute, or a host input, that is absent only at run time.
        wanted = wanted.required
    if converted := convert(value, wanted):
        return converted
    if value.type.required == wanted.required:
        typer.need_present(value, node)
    found = types.C_TYPES.get(value.type.kind, value.type)
    message = f"`{kernel.name}` takes {param.type} for `{param.name}`, but this is {found}"
    raise typer.fault("bad-launch", message, node, _prototype(kernel))


def _is_made_for(value: ir.Expr, param: Param, kernel: Kernel) -> bool:
    """Whether the value has one of the types that exist only to be passed to such a parameter."""
    if param.type is CType.TENSOR:
        return value.type == (types.WRAPPED if kernel.is_aclnn else types.HOST)
    if param.type is CType.TENSORS:
        return kernel.is_aclnn and value.type == types.WRAPPED_LIST
    if param.type is CType.DTYPE:
        return value.type == types.ACL_DTYPE
    return types.C_TYPES.get(value.type.kind) == param.type
