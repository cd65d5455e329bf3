"""Which way each condition of a contract goes, watched on a private copy of its module."""

from __future__ import annotations

import ast
import functools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import NamedTuple, TypeVar

from ...runtime.contracts.contract import HAND_WRITTEN, Contract
from ...runtime.contracts.errors import DomainError
from ...runtime.contracts.run import Run
from .private_copies import PrivateCopies

MAX_LIMIT = 1 << 14  # no test has a size beyond it


T = TypeVar("T")


# One way through a condition: twice the condition's number, and one more if it holds.
Arm = int


class Edge(NamedTuple):
    """A value at or next to the number that a rule compares it with."""

    comparison: int
    distance: int  # -1, 0 or 1


_edge = functools.cache(Edge)  # Finding a named tuple is several times quicker than making it.


@dataclass(frozen=True, kw_only=True)
class Branch:
    """An arm as a report names it."""

    place: str  # the file under generated/, with the line and the column
    condition: str
    outcome: bool
    leads_to: str
    is_of_fallback: bool  # the condition only decides whether to hand the call to the other backend
    expression: str = ""  # the whole conditional expression, if it is of one and not of a statement

    def __str__(self) -> str:
        text = f"generated/{self.place}: `{self.condition}` is {str(self.outcome).lower()}"
        return f"{text}, which leads to `{self.leads_to}`" if self.leads_to else text


class _Function(NamedTuple):
    """A function of a contract's module, or a shared one."""

    branches: dict[Arm, Branch]
    calls: list[tuple[str, ...]]  # each as a name, or as a module and a name


class Coverage:
    """`contracts` behave as the module's own, and append each arm that they take to `trail`.

    A value that is at or next to one of the `limits`, the numbers that rules compare with, is appended to `edges`.
    """

    def __init__(self, module: ModuleType) -> None:
        self.trail: list[Arm] = []
        self.edges: list[Edge] = []
        self.limits: set[int] = set()
        self._count = 0
        self._functions: dict[tuple[str, str], _Function] = {}  # by module and name
        self._in_steps: dict[str, dict[Arm, Branch]] = {}
        self._own = module.__name__
        watches = {"_take": self.trail.append, "_watch_edge": self._watch_edge}
        self._copies = PrivateCopies(str(module.__package__), watches, self._add_watches)
        self.contracts: dict[str, Contract] = self._copies.of(module.__name__).CONTRACTS

    def missed(self, taken: Iterable[Arm]) -> list[Branch]:
        """The module's own arms that are not among those taken, although their condition was evaluated."""
        arms = set(taken)
        functions = [function for (module, _), function in self._functions.items() if module == self._own]
        own = {arm: branch for function in functions for arm, branch in function.branches.items()}
        # An output's rule is printed again wherever the steps allocate it, and there it may go only one way.
        covered = {(each.expression, each.outcome) for arm, each in own.items() if arm in arms}
        return [
            branch
            for arm, branch in own.items()
            if arm not in arms
            and _other_way(arm) in arms
            and not (branch.expression and (branch.expression, branch.outcome) in covered)
        ]

    def in_steps(self, form: str) -> dict[Arm, Branch]:
        """The arms of the form's generated backends and of all that they call, but for those to hand-written code."""
        if form not in self._in_steps:
            contract = self.contracts[form]
            self._in_steps[form] = {
                arm: branch
                for function in self._with_callees([contract.op_api, contract.acl_op])
                for arm, branch in _with_repeats_joined(function.branches)
                if not (branch.is_of_fallback and contract.acl_op == HAND_WRITTEN)
            }
        return self._in_steps[form]

    def _with_callees(self, roots: Iterable[object]) -> Iterable[_Function]:
        """Whatever is no function of the copied modules is passed over."""
        found: dict[tuple[str, str], _Function] = {}
        pending = deque(roots)
        while pending:
            value = pending.popleft()
            if not isinstance(value, FunctionType):
                continue
            key = (value.__module__, value.__name__)
            if key in self._functions and key not in found:
                found[key] = self._functions[key]
                pending += [_look_up(self._copies.of(value.__module__), path) for path in found[key].calls]
        return found.values()

    def _watch_edge(self, number: int, value: T, limit: int) -> T:
        if isinstance(value, int) and -1 <= value - limit <= 1 and not isinstance(value, bool):
            self.edges.append(_edge(number, value - limit))
        return value

    def _add_watches(self, tree: ast.Module, module: str) -> None:
        branches: dict[ast.AST, tuple[_Function, list[Branch]]] = {}
        for definition in _rules(tree):
            nodes = list(ast.walk(definition))
            function = self._functions[module, definition.name] = _Function({}, _calls(nodes))
            for node in nodes:
                if isinstance(node, ast.If | ast.IfExp):
                    branches[node] = function, list(_branches(node, module))

        for node in list(ast.walk(tree)):
            match node:
                case ast.If() | ast.IfExp():
                    node.test = self._watched(node.test)
                    if node in branches:
                        function, ways = branches[node]
                        function.branches.update({_arm(self._count, way.outcome): way for way in ways})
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

    def _watched(self, test: ast.expr) -> ast.expr:
        """`_take(arm) is None if test else _take(other) is not None`, which gives its truth and calls no Python."""
        self._count += 1

        def taking(outcome: bool) -> ast.expr:
            call = ast.Call(ast.Name("_take", ast.Load()), [ast.Constant(_arm(self._count, outcome))], [])
            return ast.Compare(call, [ast.Is() if outcome else ast.IsNot()], [ast.Constant(None)])

        return ast.IfExp(test, taking(True), taking(False))


def _arm(condition: int, outcome: bool) -> Arm:
    return 2 * condition + outcome


def _other_way(arm: Arm) -> Arm:
    return arm ^ 1


def _limit(node: ast.expr) -> int | None:
    """0 is left out, since calls with empty tensors are drawn anyway."""
    if isinstance(node, ast.Constant) and type(node.value) is int and 0 < node.value <= MAX_LIMIT:
        return node.value
    return None


def _rules(tree: ast.Module) -> list[ast.FunctionDef]:
    """The functions other than the kernels' requirements, which a right spec may well never break."""
    keywords = (node for node in ast.walk(tree) if isinstance(node, ast.keyword))
    requirements = {ast.unparse(keyword.value) for keyword in keywords if keyword.arg == "requires"}
    return [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name not in requirements]


def _calls(nodes: Iterable[ast.AST]) -> list[tuple[str, ...]]:
    paths: list[tuple[str, ...]] = []
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id=name)):
                paths.append((name,))
            case ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr=name)):
                paths.append((owner, name))
    return paths


def _with_repeats_joined(branches: dict[Arm, Branch]) -> Iterator[tuple[Arm, Branch]]:
    """The arms of a conditional expression that is printed several times all stand for those of the first."""
    first: dict[tuple[str, bool], Branch] = {}
    for arm, branch in branches.items():
        yield arm, first.setdefault((branch.expression or branch.place, branch.outcome), branch)


def _look_up(module: ModuleType, path: Iterable[str]) -> object:
    value: object = module
    for name in path:
        value = getattr(value, name, None)
    return value


def _branches(node: ast.If | ast.IfExp, module: str) -> Iterator[Branch]:
    place = f"{module.replace('.', '/')}.py:{node.test.lineno}:{node.test.col_offset + 1}"
    condition = ast.unparse(node.test)
    expression = ast.unparse(node) if isinstance(node, ast.IfExp) else ""
    is_of_fallback = isinstance(node, ast.If) and not node.orelse and _falls_back(node.body[0])
    for outcome, body in ((True, node.body), (False, node.orelse)):
        first = next(iter(body), None) if isinstance(body, list) else body
        # One statement of the domain often implies another, whose error then cannot be reached.
        if not _raises_domain_error(first):
            leads_to = "" if first is None else ast.unparse(first).partition("\n")[0]
            yield Branch(
                place=place,
                condition=condition,
                outcome=outcome,
                leads_to=leads_to,
                is_of_fallback=is_of_fallback,
                expression=expression,
            )


def _falls_back(node: ast.stmt) -> bool:
    match node:
        case ast.Return(value=ast.Call(func=ast.Attribute(attr=name))):
            return name == Run.fall_back.__name__
    return False


def _raises_domain_error(node: ast.AST | None) -> bool:
    match node:
        case ast.Raise(exc=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name == DomainError.__name__
    return False
