"""Fits a launch to its kernel's prototype, or infers the prototype from it."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Callable
from dataclasses import replace

from opspec.diagnostics import Fault, fault
from opspec.lang import ir, types
from opspec.lang.check.conversions import convert
from opspec.lang.check.expressions import Typer
from opspec.lang.types import Kind
from opspec.runtime.contracts.kinds import Role
from opspec.spec.check.kernels import ATTRIBUTE_TYPES
from opspec.spec.model.kernel import NULLABLE, PARAM_TYPES, CType, Kernel, Param

Arguments = list[tuple[ir.Expr, ast.expr]]
_C_TYPES = {kind: c_type for c_type, kind in reversed(PARAM_TYPES.items())} | {
    **{types.Type(Kind(name)): CType(c_type) for name, c_type in types.C_TYPES.items()},
    **{types.NONE: CType.TENSOR, types.WRAPPED: CType.TENSOR, types.HOST: CType.TENSOR},
    **{types.EMPTY_LIST: CType.INTS, types.ACL_DTYPE: CType.DTYPE},
}


def viewed(value: ir.Expr) -> ir.Expr:
    """The tensor whose memory a view shares."""
    while isinstance(value, ir.Apply) and value.builtin.is_view:
        value = value.args[0]
    return value


def _aclop_outputs(call: ast.Call) -> tuple[list[ast.expr], list[ast.keyword]]:
    """What `out=` holds, and the other keywords."""
    outputs = [each.value for each in call.keywords if each.arg == "out"]
    listed = [item for node in outputs for item in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node])]
    return listed, [each for each in call.keywords if each.arg != "out"]


def fit(typer: Typer, call: ast.Call, kernel: Kernel) -> Arguments:
    """An argument for each parameter of a declared kernel."""
    names = [param.name for param in kernel.params]
    prototype = f"the prototype is {kernel.name}({', '.join(map(str, kernel.params))})"
    try:
        if kernel.is_aclnn:
            if not call.keywords and len(call.args) != len(names):
                message = f"`{kernel.name}` takes {len(names)} arguments, but is given {len(call.args)}"
                raise typer.fault("bad-call", message, call)
            nodes = typer.snippet.match(call, kernel.name, names, call.args, call.keywords)
        else:
            outputs, keywords = _aclop_outputs(call)
            nodes = typer.snippet.match(call, kernel.name, names, [], keywords)
            for given, is_input in ((call.args, True), (outputs, False)):
                slots = [
                    p.name
                    for p in kernel.params
                    if p.is_tensor and (p.role is Role.IN) == is_input and p.name not in nodes
                ]
                nodes |= typer.snippet.match(call, kernel.name, slots, given, [])
    except Fault as error:
        assert error.finding is not None
        raise Fault(error.finding._replace(rule="bad-launch", help=prototype)) from None
    by_name = {each.arg for each in call.keywords}
    arguments: Arguments = []
    for param in kernel.params:
        node = nodes.get(param.name)
        if node is None and not param.optional:
            raise typer.fault("bad-launch", f"`{kernel.name}` needs `{param.name}`", call, prototype)
        node = node or ast.copy_location(ast.Constant(None), call)
        if isinstance(node, ast.Name) and node.id != param.name and node.id in names and param.name not in by_name:
            rightful = nodes.get(node.id)
            if kernel.is_aclnn and not (isinstance(rightful, ast.Name) and rightful.id == node.id):
                message = f"`{node.id}` is passed as `{param.name}`, but `{kernel.name}` has a slot named `{node.id}`"
                raise typer.fault(
                    "bad-launch", message, node, f"{prototype}; if this is meant, write `{param.name}={node.id}`"
                )
        arguments.append((_argument(typer, typer.infer(node), node, param, kernel), node))
    return arguments


def _argument(typer: Typer, value: ir.Expr, node: ast.expr, param: Param, kernel: Kernel) -> ir.Expr:
    if kernel.is_aclnn and param.type is CType.FLOATS:
        message = "torch_npu's EXEC_NPU_CMD cannot pass an aclFloatArray"
        raise typer.fault("bad-launch", message, node, "mark this backend `hand_written`")
    special = types.WRAPPED if kernel.is_aclnn else types.HOST
    if (param.type, value.type) in (("Tensor", special), ("dtype", types.ACL_DTYPE)):
        return value
    if types.C_TYPES.get(value.type.kind) == param.type:
        return value
    # OpCommand has no form for an attribute, or a host input, that is absent only at run time.
    wanted = (
        param.rule_type
        if kernel.is_aclnn or param.type is CType.TENSOR or value.type == types.NONE
        else param.rule_type.required
    )
    if converted := convert(value, wanted):
        return converted
    if value.type.required == wanted.required:
        typer.need_present(value, node)
    found = types.C_TYPES.get(value.type.kind, value.type)
    message = f"`{kernel.name}` takes {param.type} for `{param.name}`, but this is {found}"
    raise typer.fault(
        "bad-launch", message, node, f"the prototype is {kernel.name}({', '.join(map(str, kernel.params))})"
    )


def infer(typer: Typer, call: ast.Call, name: str, role: Callable[[ir.Expr], Role]) -> tuple[Kernel, Arguments]:
    is_aclnn = name.startswith("aclnn")
    outputs, keywords = ([], call.keywords) if is_aclnn else _aclop_outputs(call)
    if is_aclnn and keywords:
        help = "declare it under `kernels:`, or pass the arguments in order"
        raise typer.fault(
            "bad-launch", f"`{name}` has no declared prototype to give its slots names", keywords[0], help
        )
    slots: list[tuple[str | None, ast.expr]] = [(None, node) for node in (*call.args, *outputs)]
    slots += [(each.arg or "", each.value) for each in keywords]
    kernel = Kernel(name, (), typer.snippet.span(call.func), declared=False)
    params: dict[str, Param] = {}
    arguments: Arguments = []
    for index, (attribute, node) in enumerate(slots):
        value = typer.infer(node)
        c_type = _C_TYPES.get(value.type.required)
        c_type = CType.FLOAT if c_type is CType.DOUBLE and not is_aclnn else c_type
        if not c_type or not (is_aclnn or (c_type in ATTRIBUTE_TYPES if attribute is not None else "Tensor" in c_type)):
            help = "pass tensors in order, lists as `host(values, dtype)`, and attributes by name"
            if attribute is not None and value.type == types.SCALAR:
                help = f"an attribute has one C type: write `float({ast.unparse(node)})` or `int(...)`"
            raise typer.fault("bad-launch", f"`{name}` cannot take {value.type} here", node, help)
        base = viewed(value)
        own = attribute or (base.name if isinstance(base, ir.Var) else "")
        if attribute is not None and (not attribute.isascii() or not attribute or attribute in params):
            raise typer.fault("bad-launch", "this attribute needs an ASCII name of its own", node, "rename it")
        if not own or own in params or keyword.iskeyword(own) or any(own == other for other, _ in slots[index + 1 :]):
            own = f"arg{index}"
        kind = role(value) if is_aclnn else Role.OUT if node in outputs else Role.IN
        params[own] = Param(own, c_type, kind, value.type.optional and c_type in NULLABLE)
        arguments.append((_argument(typer, value, node, params[own], kernel), node))
    return replace(kernel, params=tuple(params.values())), arguments


def agreed(first: Kernel, second: Kernel) -> Kernel:
    """One inferred prototype that fits the launches of both."""
    before, now = (", ".join(param.type for param in kernel.params) for kernel in (first, second))
    if before != now:
        message = f"`{first.name}` is launched with ({now}) here, but with ({before}) at {first.span}"
        raise fault("bad-launch", message, second.span, "make them agree, or declare the kernel's prototype")
    pairs = zip(first.params, second.params, strict=True)
    merged = [
        replace(a, optional=a.optional or b.optional, role=b.role if a.role is Role.IN else a.role) for a, b in pairs
    ]
    return replace(first, params=tuple(merged))
