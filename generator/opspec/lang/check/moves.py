"""`x.cpu()` and `x.to(device)`, which are short for a call to ATen."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from opspec.lang import ir, types

if TYPE_CHECKING:
    from opspec.lang.check.expressions import Typer


def moved(typer: Typer, node: ast.Call, method: ast.Attribute) -> ir.Expr | None:
    """None for any other method."""
    match method.attr, node.args:
        case "cpu", []:
            device: ast.expr = ast.Call(ast.Name("cpu_device"), [], [])
        case "to", [argument] if _is_device(typer, argument):
            device = argument
        case _:
            return None
    tensor = method.value
    typer.typed(tensor, types.TENSOR)
    if not isinstance(tensor, ast.Name):  # ATen's op takes it twice
        raise typer.fault("type", "only a tensor with a name can be moved", tensor, "assign it to a name first")
    callee = ast.Attribute(ast.Attribute(ast.Name("aten"), "to"), "device")
    call = ast.Call(callee, [tensor, device, ast.Attribute(tensor, "dtype")], [])
    return typer.call(ast.fix_missing_locations(ast.copy_location(call, node)))


def _is_device(typer: Typer, node: ast.expr) -> bool:
    match node:
        case ast.Attribute(attr="device") | ast.Call(func=ast.Name(id="current_device" | "cpu_device")):
            return True
        case ast.Name():
            return typer.knows(node.id) and typer.infer(node).type == types.DEVICE
    return False
