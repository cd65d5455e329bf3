"""Which way each condition of a contract goes, watched on a private copy of its module."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ...runtime.contracts.contract import Contract

Arm = tuple[int, bool]  # a condition's number, and its outcome
Edge = tuple[int, int]  # a comparison's number, and by how much a value missed its limit: -1, 0 or 1
MAX_LIMIT = 1 << 14  # no test has a size beyond it


class Branch(NamedTuple):
    line: int  # in the contract's module
    condition: str
    outcome: bool
    leads_to: str


class Coverage:
    """`contracts` behave as the module's own, and append each arm that they take to `trail`.

    A value that is at or next to one of the `limits`, the numbers that rules compare with, is appended to `edges`.
    """

    def __init__(self, module: ModuleType) -> None:
        self.trail: list[Arm] = []
        self.edges: list[Edge] = []
        self.limits: set[int] = set()
        self._count = 0
        self._branches: dict[Arm, Branch] = {}
        self._shared = f"{module.__package__}.functions"
        self._copies: dict[str, ModuleType] = {}
        self.contracts: dict[str, Contract] = self._copy(module).CONTRACTS

    def missed(self, taken: Iterable[Arm]) -> list[Branch]:
        """The module's own arms that are not among those taken, although their condition was evaluated."""
        arms = set(taken)
        return [
            branch
            for (number, outcome), branch in self._branches.items()
            if (number, outcome) not in arms and (number, not outcome) in arms
        ]

    def _watch(self, number: int, value: Any) -> Any:
        self.trail.append((number, bool(value)))
        return value

    def _watch_edge(self, number: int, value: Any, limit: int) -> Any:
        if type(value) is int and abs(value - limit) <= 1:
            self.edges.append((number, value - limit))
        return value

    def _copy(self, module: ModuleType) -> ModuleType:
        if module.__name__ in self._copies:
            return self._copies[module.__name__]
        own = not self._copies
        copy = self._copies[module.__name__] = ModuleType(module.__name__)
        tree = ast.parse(inspect.getsource(module))
        for node in _own_rules(tree) if own else ():
            if isinstance(node, ast.If | ast.IfExp):
                self._name_arms(node)
        for node in list(ast.walk(tree)):
            if isinstance(node, ast.If | ast.IfExp):
                node.test = self._watched(node.test, vars(node).get("arms", ()))
            elif isinstance(node, ast.BoolOp):
                node.values = [self._watched(value, ()) for value in node.values]
            elif isinstance(node, ast.comprehension):
                node.ifs = [self._watched(value, ()) for value in node.ifs]
            elif isinstance(node, ast.Compare):
                self._watch_limit(node)
            elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and (divisor := _limit(node.right)):
                self.limits.add(divisor)
        names = vars(copy)
        names.update(__package__=module.__package__, _watch=self._watch, _watch_edge=self._watch_edge)
        exec(compile(ast.fix_missing_locations(tree), inspect.getfile(module), "exec"), names)
        for name, value in list(names.items()):
            if isinstance(value, FunctionType) and value.__module__.startswith(self._shared):
                names[name] = getattr(self._copy(sys.modules[value.__module__]), value.__name__)
            elif isinstance(value, ModuleType) and value.__name__.startswith(f"{self._shared}."):
                names[name] = self._copy(value)
        return copy

    def _name_arms(self, node: ast.If | ast.IfExp) -> None:
        arms = []
        for outcome, body in ((True, node.body), (False, node.orelse)):
            first = (body[0] if body else None) if isinstance(body, list) else body
            leads_to = ast.unparse(first).partition("\n")[0] if first else ""
            # One statement of the domain often implies another, whose error then cannot be reached.
            if "DomainError" not in leads_to:
                arms.append(Branch(node.lineno, ast.unparse(node.test), outcome, leads_to))
        vars(node)["arms"] = arms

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

    def _watched(self, test: ast.expr, arms: Iterable[Branch]) -> ast.expr:
        self._count += 1
        self._branches |= {(self._count, arm.outcome): arm for arm in arms}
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
