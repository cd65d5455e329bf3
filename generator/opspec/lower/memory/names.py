"""Names for the locals that lowering adds, and the means to make statements read them."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from opspec.lang import ir

_Tree = TypeVar("_Tree", ir.Expr, ir.Block)


class FreshNames:
    """Gives out names that neither the given ones nor anything in the roots has."""

    def __init__(self, given: Sequence[str], roots: Sequence[ir.Node]) -> None:
        self._given = given
        self._roots = roots

    @functools.cached_property
    def _taken(self) -> set[str]:
        """Most backends need no new name, so the roots are walked only for one that does."""
        named = ir.Var | ir.For | ir.Comprehension
        used = {node.name for node in ir.walk(self._roots) if isinstance(node, named)}
        used.update(name for node in ir.walk(self._roots) for name in ir.bound_by(node))
        return {*self._given, *used, *ir.functions(self._roots)}

    def fresh(self, wanted: str) -> str:
        name, count = wanted, 1
        while name in self._taken:
            count += 1
            name = f"{wanted}{count}"
        self._taken.add(name)
        return name


def renamed(tree: _Tree, names: Mapping[str, str]) -> _Tree:
    """An expression or a block that reads the new names in place of the old."""

    def rename(node: ir.Node) -> ir.Node:
        return replace(node, name=names[node.name]) if isinstance(node, ir.Var) and node.name in names else node

    return ir.rewrite(tree, rename)
