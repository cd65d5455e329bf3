"""The last passes, which every rule and statement goes through before it is written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from opspec.importer.cpp.vocabulary import vocabulary
from opspec.importer.passes.body import Body, is_pure
from opspec.importer.passes.dead_code import with_checks_kept
from opspec.importer.passes.names import free_name, local_names, usable_name, with_names
from opspec.importer.passes.presence import guarded_block
from opspec.importer.passes.tidying import tidied
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.failures import failures
from opspec.lang.types import Type

_Tree = TypeVar("_Tree", bound=ir.Node | tuple[ir.Node, ...])


def finished_function(
    name: str, body: Body, params: Sequence[ir.Var], result: Type, writes: tuple[int, ...]
) -> ir.Function:
    block = body.block if result != types.VOID else without_last_return(body.block)
    block = shortened(_returning_at_once(tidied(with_checks_kept(block), body), body))
    names: dict[str, str] = {}
    for param in params:
        names[param.name] = free_name(usable_name(body.hints[param.name]), [*names.values(), *ir.functions(block)])
    block = with_names(block, names)
    block = guarded_block(with_names(block, local_names(block, body.hints, list(names.values()))))
    return ir.Function(
        name=name,
        doc="",
        params=tuple(ir.Parameter(names[param.name], param.type) for param in params),
        result=result,
        body=block,
        reads_env=ir.reads_env(block),
        reads_requires_grad=ir.reads_requires_grad(block),
        raises=failures(block),
        depth=1 + max((each.depth for each in ir.functions(block).values()), default=0),
        acts=ir.acts(block),
        writes=writes,
        comments=body.comments_in(block),
    )


def _returning_at_once(block: ir.Block, body: Body) -> ir.Block:
    """`size = value; return size` as `return value`."""
    match block[-2:]:
        case (ir.Assign(name=name, value=value) as named, ir.Return(value=ir.Var() as result) as last):
            is_plain = is_pure(value) and value.type == result.type and last.span not in body.comments
            if result.name == name and is_plain:
                return (*block[:-2], ir.Return(value, span=named.span))
    return block


def without_last_return(block: ir.Block) -> ir.Block:
    """With no `return` where the block would end anyway. `if a: x; return` before `y` becomes `if a: x` `else: y`."""
    if block and block[-1] in (ir.Return(None), ir.Finish(())):
        return without_last_return(block[:-1])
    if block and isinstance(last := block[-1], ir.If):
        arms = without_last_return(last.then), without_last_return(last.otherwise)
        return (*block[:-1], replace(last, then=arms[0], otherwise=arms[1]))
    match block[-2:]:
        case (ir.If(then=(*steps, ir.Return(value=None) | ir.Finish(empty=False)), otherwise=()) as branch, last) if (
            steps
        ):
            if isinstance(last, ir.Launch | ir.Effect) and not ir.hands_to_aten(last):
                return (*block[:-2], replace(branch, then=tuple(steps), otherwise=(last,)))
    return block


def shortened(tree: _Tree) -> _Tree:
    """With the vocabulary's shorter spellings."""
    return ir.rewrite(tree, _shorter)


def _shorter(node: ir.Node) -> ir.Node:
    for rewrite in vocabulary().rewrites:
        parts: dict[str, ir.Expr] = {}
        if _matches(rewrite.pattern, node, parts):
            node = rule(rewrite.template, **parts)
    return node


def _matches(pattern: ir.Node, node: ir.Node, parts: dict[str, ir.Expr]) -> bool:
    """Notes in `parts` what each of the pattern's variables stands for."""
    if isinstance(pattern, ir.Var):
        return isinstance(node, ir.Expr) and node.type == pattern.type and parts.setdefault(pattern.name, node) == node
    if not _same_operation(pattern, node):
        return False
    wanted, found = ir.children(pattern), ir.children(node)
    return len(wanted) == len(found) and all(_matches(a, b, parts) for a, b in zip(wanted, found, strict=True))


def _same_operation(pattern: ir.Node, node: ir.Node) -> bool:
    if isinstance(pattern, ir.Apply) and isinstance(node, ir.Apply):
        return pattern.builtin.name == node.builtin.name  # whether or not it is checked for overflow
    if isinstance(pattern, ir.Call) and isinstance(node, ir.Call):
        return pattern.function.name == node.function.name
    if isinstance(pattern, ir.Conditional):
        return isinstance(node, ir.Conditional)
    return pattern == node
