"""Types lists: those written item by item, subscripts, slices and comprehensions."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opspec.diagnostics import Span, fault
from opspec.lang import ir, types
from opspec.lang.builtins import NEVER, Builtin, BuiltinName, Sharing, Syntax, TupleMember
from opspec.lang.check import mappings
from opspec.lang.check.conversions import apply, built, common_type, convert
from opspec.lang.check.loop_heads import loop_head
from opspec.lang.check.syntax import MAX_DEPTH
from opspec.lang.notation import Header, call, member
from opspec.lang.records import record
from opspec.lang.types import Type

if TYPE_CHECKING:
    from opspec.lang.check.expressions import Typer


@record
class Part:
    """One item of a list, or a list that is unpacked into it."""

    value: ir.Expr
    unpacked: bool


def joined(parts: Sequence[Part], span: Span, hint: str) -> ir.Expr:
    """The list of these parts. `hint` is the help for a fault in it."""
    runs: list[list[Part]] = []  # each is one unpacked list, or the items between two
    for unpacked, run in itertools.groupby(parts, key=lambda part: part.unpacked):
        if not unpacked:
            runs.append(list(run))
            continue
        for part in run:
            if not part.value.type.is_list or part.value.type.optional:
                raise fault("type", f"only a list can be unpacked, not {part.value.type}", span, hint)
            runs.append([part])
    if len(runs) > MAX_DEPTH:
        raise fault("type", f"a list is made of at most {MAX_DEPTH} parts", span, hint)
    if not runs:
        return ir.ListOf(types.EMPTY_LIST, (), span=span)
    result = _run_as_list(runs[0], span, hint)
    for later in runs[1:]:
        longer = apply(BuiltinName.ADD, result, _run_as_list(later, span, hint), span=span)
        if longer is None:
            raise fault("type", "the parts of this list have different types", span, hint)
        result = longer
    return result


def _run_as_list(run: Sequence[Part], span: Span, hint: str) -> ir.Expr:
    if run[0].unpacked:
        return run[0].value
    items = [part.value for part in run]
    item_type = common_type(items)
    if item_type is None or not _can_be_item(item_type):
        found = " and ".join(sorted({str(item.type) for item in items}))
        raise fault("type", f"a list cannot hold {found}", span, hint)
    return ir.ListOf(types.list_of(item_type), tuple(convert(item, item_type) or item for item in items), span=span)


def _can_be_item(item_type: Type) -> bool:
    return types.list_of(item_type) in types.LISTS


def display(typer: Typer, node: ast.List | ast.Tuple) -> ir.Expr:
    """`[a, *b, c]`."""
    parts = []
    for item in node.elts:
        if isinstance(item, ast.Starred):
            parts.append(Part(typer.infer(item.value), unpacked=True))
        else:
            parts.append(Part(typer.infer(item), unpacked=False))
    return joined(parts, typer.span(node), "a list holds ints, floats, bools, Scalars or tensors")


def subscript(typer: Typer, node: ast.Subscript) -> ir.Expr:
    if isinstance(node.slice, ast.Slice):
        return _slice(typer, node, node.slice)
    if isinstance(node.value, ast.Dict):
        return mappings.lookup(typer, node, node.value, node.slice)
    items, index = typer.infer(node.value), typer.typed(node.slice, types.INT)
    if items.type.members:
        return _member_of_tuple(typer, node, items, index)
    if isinstance(items, ir.Apply) and items.builtin.name == BuiltinName.SHAPE:
        return built(BuiltinName.SIZE, items.args[0], index, span=typer.span(node))
    return typer.builtin(BuiltinName.ITEM, node, [node.value, node.slice], [items, index])


def _member_of_tuple(typer: Typer, node: ast.Subscript, results: ir.Expr, index: ir.Expr) -> ir.Expr:
    count = len(results.type.members)
    if not (isinstance(index, ir.Const) and isinstance(index.value, int) and -count <= index.value < count):
        raise typer.fault("type", f"the call has {count} results", node.slice, f"pick one from 0 to {count - 1}")
    builtin = _picking(results.type, index.value % count)
    return ir.Apply(builtin.result, builtin, (results,), span=typer.span(node))


@functools.cache
def _picking(results: Type, index: int) -> Builtin:
    return Builtin(
        name=f"[{index}]",
        params=(results,),
        result=results.members[index],
        syntax=Syntax.MADE,
        rule=member(f"{{0}}[{index}]"),
        cpp=call(f"opspec::pick<{index}>({{0}})", Header.RULES),
        python=member(f"{{0}}[{index}]"),
        raises=NEVER,
        sharing=Sharing.ITEMS,
        in_gradients=True,
        origin=TupleMember(index),
    )


def _slice(typer: Typer, node: ast.Subscript, bounds: ast.Slice) -> ir.Expr:
    items, lower, upper = node.value, bounds.lower, bounds.upper
    if bounds.step:
        if lower or upper or ast.unparse(bounds.step) != "-1":
            hint = "use a comprehension over `range`"
            raise typer.fault("syntax", "the only slice with a step is `[::-1]`", node, hint)
        return typer.builtin(BuiltinName.REVERSED, node, [items])
    if lower and upper:
        return typer.builtin(BuiltinName.SLICE, node, [items, lower, upper])
    if lower:
        return typer.builtin(BuiltinName.SLICE_FROM, node, [items, lower])
    if upper:
        return typer.builtin(BuiltinName.SLICE_UP_TO, node, [items, upper])
    return typer.infer(items)


def comprehension(typer: Typer, node: ast.ListComp | ast.GeneratorExp, reduction: ir.Reduction) -> ir.Comprehension:
    clause = node.generators[0]
    if len(node.generators) > 1 or len(clause.ifs) > 1 or clause.is_async:
        raise typer.fault("syntax", "a comprehension has one `for` and at most one `if`", node, "use a function")
    head = loop_head(typer, clause.target, clause.iter)
    gives_list = reduction is ir.Reduction.LIST
    outer_names = typer.loop_names
    typer.loop_names = outer_names | {head.variable.name: head.variable} | head.items
    try:
        test = typer.typed(clause.ifs[0], types.BOOL) if clause.ifs else None
        with typer.assuming(test or ir.TRUE, True):
            item = typer.infer(node.elt) if gives_list else typer.typed(node.elt, types.BOOL)
    finally:
        typer.loop_names = outer_names
    if item.type.required != types.TENSOR:
        typer.need_present(item, node.elt)
    if not _can_be_item(item.type):
        hint = "it holds ints, floats, bools, Scalars or tensors"
        raise typer.fault("type", f"a list cannot hold {item.type}", node.elt, hint)
    return ir.Comprehension(
        type=types.list_of(item.type) if gives_list else types.BOOL,
        reduction=reduction,
        name=head.variable.name,
        source=head.source,
        test=test,
        item=item,
        span=typer.span(node),
    )
