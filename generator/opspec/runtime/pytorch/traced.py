"""Symbolic numbers that let a contract's plain Python be run down both sides of a comparison."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def formula(value: Any) -> Any:
    """A value that compares and hashes with no guard."""
    return value.node.expr if isinstance(value, SYMBOLIC) else value


class OpenComparison(NamedTuple):
    """One that torch cannot answer without a guard. The operator is `eq` or `lt`, or `le` for floats."""

    operator: Callable[[Any, Any], Any]
    left: Any
    right: Any
    condition: torch.SymBool

    @property
    def is_backed(self) -> bool:
        """Whether torch knows its answer for the call that is being traced."""
        return not free_unbacked_symbols(self.condition)

    @property
    def likely(self) -> bool:
        """That answer, or else the one for sizes that are large and all different."""
        if self.is_backed and self.condition.node.hint is not None:
            return bool(self.condition.node.hint)
        return self.operator is not operator.eq and isinstance(self.right, SYMBOLIC)

    def outcome(self, answer: bool) -> Any:
        """The condition under which the comparison has this answer."""
        return self.condition if answer else torch.sym_not(self.condition)  # type: ignore[no-untyped-call]


class Decision(NamedTuple):
    """The answer that a run gave to a comparison."""

    comparison: OpenComparison
    answer: bool


class Trace:
    """Runs of one call. Each run gives the scripted answers to its first open comparisons, then the likely ones."""

    def __init__(self) -> None:
        self.asked: list[Decision] = []
        self._script: Sequence[bool] = ()
        self._answers: dict[Hashable, bool] = {}
        # Symbolic arithmetic is slow, and the runs repeat most of it.
        self._numbers: dict[Hashable, Any] = {}
        self._comparisons: dict[Hashable, OpenComparison | bool] = {}

    def restart(self, script: Sequence[bool]) -> None:
        self.asked = []
        self._script = script
        self._answers = {}

    def wrap(self, value: Any) -> Any:
        if isinstance(value, torch.SymInt):
            return TracedInt(value, self)
        if isinstance(value, torch.SymFloat):
            return TracedFloat(value, self)
        return value

    def compute(self, function: Callable[..., Any], *operands: Any) -> Any:
        if not all(isinstance(operand, Traced | int | float) for operand in operands):
            return NotImplemented
        key = _key(function, operands)
        if key not in self._numbers:
            self._numbers[key] = self.wrap(function(*map(unwrap, operands)))
        return self._numbers[key]

    def compare(self, how: Callable[[Any, Any], Any], left: Any, right: Any) -> bool:
        key = _key(how, (left, right))
        if key not in self._comparisons:
            self._comparisons[key] = _comparison(how, unwrap(left), unwrap(right))
        comparison = self._comparisons[key]
        if isinstance(comparison, bool):
            return comparison
        condition = formula(comparison.condition)
        question = getattr(condition, "canonical", condition)  # so that `a == b` and `b == a` get one answer
        if question not in self._answers:
            position = len(self.asked)
            answer = self._script[position] if position < len(self._script) else comparison.likely
            self._answers[question] = answer
            self.asked.append(Decision(comparison, answer))
        return self._answers[question]


def _key(function: Callable[..., Any], operands: Sequence[Any]) -> Hashable:
    return function, *map(_operand_key, operands)


def _operand_key(operand: object) -> tuple[type, object]:
    """The type is part of it, since 1 and 1.0 are equal but give different results."""
    return type(operand), operand.formula if isinstance(operand, Traced) else operand


def _is_not_finite(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def _comparison(how: Callable[[Any, Any], Any], left: Any, right: Any) -> OpenComparison | bool:
    """The answer, where it needs no guard."""
    # A symbol is finite, so it compares with an infinity or a NaN as zero does.
    if _is_not_finite(left) and isinstance(right, SYMBOLIC):
        return bool(how(left, 0.0))
    if _is_not_finite(right) and isinstance(left, SYMBOLIC):
        return bool(how(0.0, right))
    condition = how(left, right)
    if statically_known_true(condition):
        return True
    if statically_known_true(torch.sym_not(condition)):  # type: ignore[no-untyped-call]
        return False
    return OpenComparison(how, left, right, condition)


def unwrap(value: Any) -> Any:
    return value.value if isinstance(value, Traced) else value


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    """An operator's method, such as `__add__`."""
    return lambda self, *others: self.trace.compute(function, self, *others)


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    """An operator's method for its right operand, such as `__radd__`."""
    return lambda self, other: self.trace.compute(function, other, self)


class Traced:
    """Arithmetic stays symbolic. A comparison gives a plain bool, which the trace chooses where it is open."""

    def __init__(self, value: Any, trace: Trace) -> None:
        self.value = value
        self.trace = trace
        self.formula = formula(value)

    __add__, __radd__ = _forward(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _forward(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _forward(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _forward(operator.truediv), _reflected(operator.truediv)
    __floordiv__, __rfloordiv__ = _forward(operator.floordiv), _reflected(operator.floordiv)
    __mod__, __rmod__ = _forward(operator.mod), _reflected(operator.mod)
    __neg__, __abs__ = _forward(operator.neg), _forward(operator.abs)
    __floor__, __ceil__, __trunc__ = _forward(math.floor), _forward(math.ceil), _forward(torch.sym_int)
    __sym_min__, __sym_max__ = _forward(torch.sym_min), _forward(torch.sym_max)
    __sym_float__, __sym_sqrt__ = _forward(torch.sym_float), _forward(vars(torch)["sym_sqrt"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Traced | int | float) and self.trace.compare(operator.eq, self, other)

    def __lt__(self, other: Any) -> bool:
        return self.trace.compare(operator.lt, self, other)

    def __gt__(self, other: Any) -> bool:
        return self.trace.compare(operator.lt, other, self)

    def __bool__(self) -> bool:
        return self != 0

    def __repr__(self) -> str:
        return str(self.formula)


def _exclusive_or(left: Any, right: Any) -> Any:
    return (left | right) - (left & right)


class TracedInt(Traced):
    __and__, __rand__ = _forward(operator.and_), _reflected(operator.and_)
    __or__, __ror__ = _forward(operator.or_), _reflected(operator.or_)
    __xor__, __rxor__ = _forward(_exclusive_or), _reflected(_exclusive_or)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __index__(self) -> int:
        """An index, or the length of a list, has to be a constant."""
        return int(self.value)


class TracedFloat(Traced):
    def __le__(self, other: Any) -> bool:
        return self.trace.compare(operator.le, self, other)

    def __ge__(self, other: Any) -> bool:
        return self.trace.compare(operator.le, other, self)
