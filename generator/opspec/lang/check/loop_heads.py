"""Types the `for ... in ...` of a loop or a comprehension.

The IR has only loops over one list. One over `zip`, `enumerate` or `chunks` becomes a loop over positions.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check import overflow
from opspec.lang.check.conversions import built
from opspec.lang.records import record

if TYPE_CHECKING:
    from opspec.lang.check.expressions import Typer

LOOP_HELPERS = ("zip", "enumerate", "chunks")


@record
class LoopHead:
    """What a loop runs over."""

    source: ir.Expr
    variable: ir.Var
    items: dict[str, ir.Expr]  # the other names that each turn gives a value, in terms of the variable
    lists: frozenset[str] = frozenset()  # the names of the lists that those are taken from


def loop_head(typer: Typer, target: ast.expr, over: ast.expr) -> LoopHead:
    if isinstance(over, ast.Call) and isinstance(over.func, ast.Name):
        helper = over.func.id
        if helper in LOOP_HELPERS and not typer.scope.function(helper):
            return _over_positions(typer, target, over, helper)
    if not isinstance(target, ast.Name):
        raise typer.fault("syntax", "a loop over a list has one variable", target, "use `zip` or `enumerate`")
    _introduce(typer, target)
    source = _list(typer, over)
    item_type = source.type.item_type
    return LoopHead(source, ir.Var(item_type, target.id, item_type, span=typer.span(target)), {})


def _introduce(typer: Typer, target: ast.Name) -> None:
    if target.id != "_":
        typer.new_name(target.id, target)
        if typer.knows(target.id):
            raise typer.fault("bad-name", f"`{target.id}` already has a meaning", target, "pick another name")


def _list(typer: Typer, node: ast.expr) -> ir.Expr:
    source = typer.infer(node)
    typer.need_present(source, node)
    if source.type.item is None:
        raise typer.fault("type", f"a loop runs over a list, but this is {source.type}", node, "use `range(...)`")
    return source


def _over_positions(typer: Typer, target: ast.expr, call: ast.Call, helper: str) -> LoopHead:
    span = typer.span(call)
    list_nodes = call.args[1:] if helper == "chunks" else call.args
    if call.keywords or not list_nodes or (helper == "enumerate" and len(list_nodes) != 1):
        hint = "write `zip(xs, ys)`, `enumerate(xs)` or `chunks(12, xs, ys)`"
        raise typer.fault("bad-call", f"`{helper}` cannot take these arguments", call, hint)
    names = _names(typer, target, len(list_nodes) + (1 if helper == "enumerate" else 0))
    sources = [_named_list(typer, node, helper) for node in list_nodes]
    if helper == "enumerate" and names[0] != "_":
        position = ir.Var(types.INT, names[0], types.INT, span=span)
    else:
        position = ir.Var(
            types.INT, _free_name(typer, "start" if helper == "chunks" else "index"), types.INT, span=span
        )
    count: ir.Expr = built(BuiltinName.LEN, sources[0])
    for other in sources[1:]:
        count = built(BuiltinName.MIN, count, built(BuiltinName.LEN, other))
    if helper == "chunks":
        size = _chunk_size(typer, call.args[0])
        positions = built(BuiltinName.RANGE, ir.Const(types.INT, 0, span=span), count, size, span=span)
        end = overflow.guarded(built(BuiltinName.ADD, position, size))
        values = [built(BuiltinName.SLICE, source, position, end) for source in sources]
    else:
        positions = built(BuiltinName.RANGE, count, span=span)
        values = [built(BuiltinName.ITEM, source, position) for source in sources]
    pairs = zip(names[-len(values) :], values, strict=True)
    items: dict[str, ir.Expr] = {name: value for name, value in pairs if name != "_"}
    return LoopHead(positions, position, items, frozenset(source.name for source in sources))


def _names(typer: Typer, target: ast.expr, count: int) -> list[str]:
    nodes: Sequence[ast.expr] = target.elts if isinstance(target, ast.Tuple) else [target]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    if len(nodes) != count or len(names) != count:
        raise typer.fault("syntax", f"each turn of this loop gives {count} values", target, "write a name for each")
    seen = set()
    for name in names:
        _introduce(typer, name)
        if name.id in seen and name.id != "_":
            raise typer.fault("bad-name", f"`{name.id}` already has a meaning", name, "pick another name")
        seen.add(name.id)
    return [name.id for name in names]


def _named_list(typer: Typer, node: ast.expr, helper: str) -> ir.Var:
    source = _list(typer, node)
    if not isinstance(source, ir.Var):
        raise typer.fault(
            "type",
            f"`{helper}` takes the names of lists",
            node,
            "give this one a name first, in `let` or in a statement",
        )
    return source


def _chunk_size(typer: Typer, node: ast.expr) -> ir.Expr:
    size = typer.typed(node, types.INT)
    is_positive = isinstance(size, ir.Const) and isinstance(size.value, int) and size.value > 0
    if not (is_positive or isinstance(size, ir.Var)):
        raise typer.fault("type", "a chunk's size is a positive number, or a name", node, "write `chunks(12, xs)`")
    return size


def _free_name(typer: Typer, wanted: str) -> str:
    name, number = wanted, 1
    while name in typer.snippet.words or typer.knows(name):
        number += 1
        name = f"{wanted}{number}"
    return name
