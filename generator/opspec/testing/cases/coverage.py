"""Which way each condition of a contract goes, watched on a private copy of its module."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import NamedTuple, TypeVar

from ...runtime.contracts.contract import Contract
from ...runtime.contracts.errors import DomainError

MAX_LIMIT = 1 << 14  # no test has a size beyond it


T = TypeVar("T")


class Arm(NamedTuple):
    """One way through a condition."""

    condition: int  # Conditions and comparisons are numbered together, so no arm equals an edge.
    outcome: bool


class Edge(NamedTuple):
    """A value at or next to the number that a rule compares it with."""

    comparison: int
    distance: int  # -1, 0 or 1


@dataclass(frozen=True, kw_only=True)
class Branch:
    """An arm as a report names it."""

    line: int  # in the contract's module
    condition: str
    outcome: bool
    leads_to: str
    expression: str = ""  # the whole conditional expression, if it is of one and not of a statement


class Coverage:
    """`contracts` behave as the module's own, and append each arm that they take to `trail`.

    A value that is at or next to one of the `limits`, the numbers that rules compare with, is appended to `edges`.
    """

    def __init__(self, module: ModuleType) -> None:
        self.trail: list[Arm] = []
        self.edges: list[Edge] = []
        self.limits: set[int] = set()
        self._count = 0
        self._arms: dict[int, tuple[Arm, Arm]] = {}  # of each condition, made once since a search takes them very often
        self._branches: dict[Arm, Branch] = {}
        self._shared = f"{module.__package__}.functions"
        self._copies: dict[str, ModuleType] = {}
        self.contracts: dict[str, Contract] = self._copy(module).CONTRACTS

    def missed(self, taken: Iterable[Arm]) -> list[Branch]:
        """The module's own arms that are not among those taken, although their condition was evaluated."""
        arms = set(taken)
        # An output's rule is printed again wherever the steps allocate it, and there it may go only one way.
        covered = {(each.expression, each.outcome) for arm, each in self._branches.items() if arm in arms}
        return [
            branch
            for arm, branch in self._branches.items()
            if arm not in arms
            and Arm(arm.condition, not arm.outcome) in arms
            and not (branch.expression and (branch.expression, branch.outcome) in covered)
        ]

    def _watch(self, number: int, value: T) -> T:
        self.trail.append(self._arms[number][bool(value)])
        return value

    def _watch_edge(self, number: int, value: T, limit: int) -> T:
        if isinstance(value, int) and not isinstance(value, bool) and abs(value - limit) <= 1:
            self.edges.append(Edge(number, value - limit))
        return value

    def _copy(self, module: ModuleType) -> ModuleType:
        """The module with its conditions watched. It calls such copies of the shared functions."""
        if module.__name__ in self._copies:
            return self._copies[module.__name__]
        is_own = not self._copies
        copy = ModuleType(module.__name__)
        self._copies[module.__name__] = copy
        tree = ast.parse(inspect.getsource(module))
        self._add_watches(tree, _own_branches(tree) if is_own else {})
        names = vars(copy)
        names.update(__package__=module.__package__, _watch=self._watch, _watch_edge=self._watch_edge)
        exec(compile(ast.fix_missing_locations(tree), inspect.getfile(module), "exec"), names)
        for name, value in list(names.items()):
            if isinstance(value, FunctionType) and value.__module__.startswith(self._shared):
                names[name] = getattr(self._copy(sys.modules[value.__module__]), value.__name__)
            elif isinstance(value, ModuleType) and value.__name__.startswith(f"{self._shared}."):
                names[name] = self._copy(value)
        return copy

    def _add_watches(self, tree: ast.Module, branches: dict[ast.AST, list[Branch]]) -> None:
        for node in list(ast.walk(tree)):
            match node:
                case ast.If() | ast.IfExp():
                    node.test = self._watched(node.test, branches.get(node, ()))
                case ast.BoolOp():
                    node.values = [self._watched(value) for value in node.values]
                case ast.comprehension():
                    node.ifs = [self._watched(value) for value in node.ifs]
                case ast.Compare():
                    self._watch_limit(node)
                case ast.BinOp(op=ast.Mod()) if divisor := _limit(node.right):
                    self.limits.add(divisor)

    def _watch_limit(self, node: ast.Compare) -> None:
        def watched(value: ast.expr, limit: int) -> ast.expr:
            self._count += 1
            self.limits.add(limit)
            arguments = [ast.Constant(self._count), value, ast.Constant(limit)]
            return ast.Call(ast.Name("_watch_edge", ast.Load()), arguments, [])

        if len(node.ops) != 1 or isinstance(node.ops[0], ast.In | ast.NotIn):
            return
        if limit := _limit(node.comparators[0]):
            node.left = watched(node.left, limit)
        elif limit := _limit(node.left):
            node.comparators = [watched(node.comparators[0], limit)]

    def _watched(self, test: ast.expr, branches: Iterable[Branch] = ()) -> ast.expr:
        self._count += 1
        self._arms[self._count] = (Arm(self._count, False), Arm(self._count, True))
        self._branches |= {Arm(self._count, branch.outcome): branch for branch in branches}
        return ast.Call(ast.Name("_watch", ast.Load()), [ast.Constant(self._count), test], [])


def _limit(node: ast.expr) -> int | None:
    """0 is left out, since calls with empty tensors are drawn anyway."""
    if isinstance(node, ast.Constant) and type(node.value) is int and 0 < node.value <= MAX_LIMIT:
        return node.value
    return None


def _own_rules(tree: ast.Module) -> Iterator[ast.AST]:
    """The nodes outside the kernels' requirements, which a right spec may well never break."""
    keywords = (node for node in ast.walk(tree) if isinstance(node, ast.keyword))
    requirements = {ast.unparse(keyword.value) for keyword in keywords if keyword.arg == "requires"}
    for function in tree.body:
        if isinstance(function, ast.FunctionDef) and function.name not in requirements:
            yield from ast.walk(function)


def _own_branches(tree: ast.Module) -> dict[ast.AST, list[Branch]]:
    return {node: list(_branches(node)) for node in _own_rules(tree) if isinstance(node, ast.If | ast.IfExp)}


def _branches(node: ast.If | ast.IfExp) -> Iterator[Branch]:
    for outcome, body in ((True, node.body), (False, node.orelse)):
        first = next(iter(body), None) if isinstance(body, list) else body
        # One statement of the domain often implies another, whose error then cannot be reached.
        if not _raises_domain_error(first):
            leads_to = "" if first is None else ast.unparse(first).partition("\n")[0]
            expression = ast.unparse(node) if isinstance(node, ast.IfExp) else ""
            condition = ast.unparse(node.test)
            yield Branch(
                line=node.lineno, condition=condition, outcome=outcome, leads_to=leads_to, expression=expression
            )


def _raises_domain_error(node: ast.AST | None) -> bool:
    match node:
        case ast.Raise(exc=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name == DomainError.__name__
    return False
