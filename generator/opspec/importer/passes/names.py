"""Gives the numbered names of a translated function the names that the C++ had for them."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from opspec.importer.passes.body import blocks_of, head_of, is_numbered
from opspec.importer.passes.descriptions import description
from opspec.importer.templates import standard_library
from opspec.kernel_table.names import snake_case
from opspec.lang import ir
from opspec.lang.check.names import why_not
from opspec.lang.types import Kind, Type
from opspec.target.dtypes import ACL_CODES, find_dtype
from opspec.target.layouts import LAYOUTS, MEMORY_FORMATS

_Tree = TypeVar("_Tree", bound=ir.Node | tuple[ir.Node, ...])
_WORDS = frozenset({"aten", "options", "empty", "op_api", "acl_op", "require", "warn", "true", "false", "workspace"})
_BY_KIND = {Kind.TENSOR: "tensor", Kind.LIST: "items", Kind.BOOL: "holds", Kind.DTYPE: "dtype"}
_VAGUE = ("", "value", *_BY_KIND.values())


def usable_name(cpp_name: str) -> str:
    name = "_".join(filter(None, snake_case(cpp_name).lower().split("_"))) or "value"
    is_constant = find_dtype(name) or name in ACL_CODES or name in LAYOUTS or name in MEMORY_FORMATS
    if name.startswith(("aclnn", "aclop_")):
        return f"for_{name}"
    return f"{name}_value" if why_not(name) or is_constant or name in _WORDS else name


def vague_name(kind: Type) -> str:
    """For a value of which only the type is known."""
    return _BY_KIND.get(kind.kind, "value")


def with_names(tree: _Tree, names: Mapping[str, str]) -> _Tree:
    def changed(node: ir.Node) -> ir.Node:
        if isinstance(node, ir.Var | ir.Assign | ir.For | ir.Comprehension) and node.name in names:
            return replace(node, name=names[node.name])
        if isinstance(node, ir.Unpack | ir.OpCall):
            return replace(node, targets=tuple(names.get(name, name) for name in node.targets))
        return node

    return ir.rewrite(tree, changed)


def free_name(wanted: str, taken: Collection[str]) -> str:
    return next(name for name in _variants(wanted) if name not in taken and not standard_library().function(name))


def _variants(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" if name[-1].isdigit() else f"{name}{number}" for number in itertools.count(2))


@dataclass
class _Life:
    """Where a name is in use, in the order of the text."""

    type: Type | None  # None for a loop's variable
    first: int
    last: int
    value: ir.Expr | None = None  # that it is first assigned


def local_names(roots: Iterable[ir.Node], hints: Mapping[str, str], taken: Collection[str]) -> dict[str, str]:
    """A name for each numbered one. Two may share one if the first is not read again once the second is set."""
    roots = tuple(roots)
    taken = {*taken, *ir.functions(roots)}
    lives = _Lives()
    lives.visit(roots)
    holders: dict[str, _Life] = {}
    names: dict[str, str] = {}
    for numbered, life in lives.lives.items():
        for name in _candidates(numbered, life, hints, names):
            holder = holders.get(name)
            is_over = holder is None or (holder.type == life.type and holder.last <= life.first)
            if is_over and name not in taken and not standard_library().function(name):
                names[numbered], holders[name] = name, life
                break
    return names


def _candidates(numbered: str, life: _Life, hints: Mapping[str, str], names: Mapping[str, str]) -> Iterator[str]:
    """The best first. A number is the last resort. `names` are those that have been given."""
    hint = hints.get(numbered, "")
    wanted = usable_name(hint or ("item" if life.type is None else vague_name(life.type)))
    if life.value is not None:
        described = description(life.value, lambda read: names.get(read.name, read.name))
        if described and hint in _VAGUE:
            wanted = usable_name(described)
        elif hint and any(usable_name(hints.get(read, read)) == wanted for read in ir.reads([life.value])):
            yield wanted
            wanted = usable_name(described if described.startswith(wanted) else f"new_{wanted}")
    yield from _variants(wanted)


class _Lives:
    def __init__(self) -> None:
        self.lives: dict[str, _Life] = {}
        self.position = 0

    def visit(self, nodes: Iterable[ir.Node]) -> None:
        for node in nodes:
            self.position += 2
            start = self.position
            self.read(ir.walk(head_of(node) if isinstance(node, ir.Statement) else [node]))
            for name, kind in ir.bound_by(node).items():
                self.use(name, kind, node.value if isinstance(node, ir.Assign) else None)
            if isinstance(node, ir.If | ir.For):
                if isinstance(node, ir.For):
                    self.use(node.name, None)
                for block in blocks_of(node):
                    self.visit(block)
            if isinstance(node, ir.For):
                # A later turn may read what was set before the loop.
                for name, life in self.lives.items():
                    if life.last >= start and (life.first <= start or name == node.name):
                        life.last = self.position + 1

    def read(self, nodes: Iterable[ir.Node]) -> None:
        for node in nodes:
            if isinstance(node, ir.Comprehension) and is_numbered(node.name):
                self.use(node.name, None)
                self.lives[node.name].last += 1
            elif isinstance(node, ir.Var) and node.name in self.lives:
                self.lives[node.name].last = max(self.lives[node.name].last, self.position)

    def use(self, name: str, kind: Type | None, value: ir.Expr | None = None) -> None:
        if is_numbered(name):
            life = self.lives.setdefault(name, _Life(kind, self.position, self.position, value))
            life.last = max(life.last, self.position + (0 if kind is None else 1))
