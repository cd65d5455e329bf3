"""Plans calls on a copy of a contract that records what its rules compare."""

import ast
from dataclasses import dataclass, field
from types import ModuleType
from typing import NamedTuple, TypeVar

from opspec.runtime.contracts.contract import Contract
from opspec.runtime.contracts.errors import RuleError, SpecError
from opspec.runtime.contracts.signature import Argument
from opspec.runtime.contracts.unpredicted import PlanEnds
from opspec.target.env import Env
from opspec.testing.cases.private_copies import PrivateCopies

Args = tuple[Argument, ...]
_T = TypeVar("_T")
_MOST_WORK = 200_000  # plans and comparisons, for one op


class OutOfWork(Exception):
    """The search has done all that it may for this op."""


class Comparison(NamedTuple):
    place: int
    left: object
    right: object


@dataclass
class Trial:
    """What one call did."""

    args: Args
    compared: list[Comparison] = field(default_factory=list)
    passed: set[int] = field(default_factory=set)  # the checks
    arms: set[tuple[int, bool]] = field(default_factory=set)  # of the conditions that are no checks
    failure: str = ""  # empty if the call is valid and launches
    has_no_value: bool = False  # a rule could not be evaluated

    @property
    def progress(self) -> tuple[bool, int, int]:
        return not self.failure, len(self.passed), len({each.place for each in self.compared})

    @property
    def behaviour(self) -> tuple[str, str]:
        """Two calls with the same differ only in what no rule has read."""
        return repr(self.compared), self.failure


class Watched:
    def __init__(self, module: ModuleType) -> None:
        self.divisors: set[int] = set()
        self._count = 0
        self._work = 0
        self._trial = Trial(())
        self._left: list[object] = []
        watches = {"_check": self._check, "_arm": self._arm, "_left": self._note_left, "_right": self._note_right}
        copies = PrivateCopies(str(module.__package__), watches, self._add_watches)
        self.contracts: dict[str, Contract] = copies.of(module.__name__).CONTRACTS

    def run(self, contract: Contract, env: Env, args: Args) -> Trial:
        self._work += 1
        if self._work > _MOST_WORK:
            raise OutOfWork
        trial = self._trial = Trial(args)
        try:
            plan = contract.plan(env, *args)
        except SpecError:
            raise OutOfWork from None
        self._work += len(trial.compared) + len(args)
        if isinstance(plan.error, RuleError) and isinstance(plan.error.cause, PlanEnds):
            return trial  # only ATen knows its outputs, and nothing has refused it so far
        if isinstance(plan.error, RuleError):
            trial.has_no_value = True
            trial.failure = _place_of(plan.error.cause)
        elif plan.error is not None:
            trial.failure = str(plan.error) or "it raises"
        elif contract.kernels and not (plan.launches or plan.unknown_after):
            trial.failure = "it launches nothing"
        return trial

    def _check(self, place: int, fails: _T) -> _T:
        if not fails:
            self._trial.passed.add(place)
        return fails

    def _arm(self, place: int, outcome: _T) -> _T:
        self._trial.arms.add((place, bool(outcome)))
        return outcome

    def _note_left(self, value: _T) -> _T:
        self._left.append(value)
        return value

    def _note_right(self, place: int, value: _T) -> _T:
        left = self._left.pop()
        is_plain = isinstance(left, int | float | str | tuple | None) and not _holds_tensors(left)
        self._trial.compared.append(Comparison(place, left if is_plain else "a tensor", value))
        return value

    def _add_watches(self, tree: ast.Module, module: str) -> None:
        for node in list(ast.walk(tree)):
            if isinstance(node, ast.If | ast.IfExp):
                is_check = isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise)
                node.test = self._watched("_check" if is_check else "_arm", node.test)
            elif isinstance(node, ast.Compare):
                node.left = ast.Call(ast.Name("_left", ast.Load()), [node.left], [])
                node.comparators[0] = self._watched("_right", node.comparators[0])
            elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
                self._note_divisor(node.right)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("mod") and node.args:
                self._note_divisor(node.args[-1])

    def _note_divisor(self, node: ast.expr) -> None:
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            self.divisors.add(node.value)

    def _watched(self, watch: str, value: ast.expr) -> ast.expr:
        self._count += 1
        return ast.Call(ast.Name(watch, ast.Load()), [ast.Constant(self._count), value], [])


def _holds_tensors(value: object) -> bool:
    return isinstance(value, tuple) and not all(isinstance(item, int | float) for item in value)


def _place_of(error: BaseException) -> str:
    """The instructions that led to it, since several parts of one line may have no value."""
    places, frame = [], error.__traceback__
    while frame is not None:
        places.append(frame.tb_lasti)
        frame = frame.tb_next
    return f"{type(error).__name__} at {places}"
