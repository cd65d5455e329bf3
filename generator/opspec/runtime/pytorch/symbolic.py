"""Evaluates a contract for symbolic sizes, assuming no more about them than the op needs.

Run as it is, a contract would guard on every comparison, and fail on one whose answer depends on data. So it is run
once for each way that its comparisons can go. The ways that raise become one guard, or one assertion at run time, and
the shapes of the others are merged into formulas that hold for them all.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import expect_true, statically_known_true

from ..contracts.errors import RULE_ERRORS, ContractError
from ..contracts.numbers import maximum, minimum
from ..contracts.signature import Output
from ..contracts.tensor import Tensor
from .traced import SYMBOLIC, Comparison, Trace, formula, unwrap

MAX_RUNS = 256  # after which each comparison that is left is assumed to go the likely way

Outputs = tuple[Output | None, ...]
Rules = Callable[[Sequence[Any]], Outputs]
Conditions = dict[Any, Any]  # SymBools that must all hold, by their formulas


class _Answer(NamedTuple):
    outputs: Outputs
    conditions: Conditions


def infer(rules: Rules, args: Sequence[Any]) -> Outputs:
    """What `rules(args)` gives."""
    search = _Search(rules, args)
    answer = search.explore([])
    if answer is not None and all(map(expect_true, answer.conditions.values())):
        return answer.outputs
    # The call is refused. It is refused for these sizes, which a caller that catches the error must be guarded on.
    for comparison, outcome in search.likely_path:
        if comparison.is_backed:
            expect_true(comparison.outcome(outcome))
    if search.likely_error is None:
        return rules(args)
    raise search.likely_error


def call(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """What a function of numbers gives, where that is a size or a shape."""

    def as_output(given: Sequence[Any]) -> Outputs:
        result = function(*given)
        return (Output(result, "shape") if isinstance(result, tuple) else Output((result,), "size"),)

    (output,) = infer(as_output, args)
    assert output is not None
    return output.shape if output.dtype == "shape" else output.shape[0]


class _Search:
    def __init__(self, rules: Rules, args: Sequence[Any]) -> None:
        self.rules = rules
        self.trace = Trace()
        self.args = [self._wrapped(arg) for arg in args]
        self.runs = 0
        self.likely_path: list[tuple[Comparison, bool]] = []
        self.likely_error: Exception | None = None

    def _wrapped(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.replace(shape=self._wrapped(value.shape))
        return tuple(map(self._wrapped, value)) if isinstance(value, tuple) else self.trace.wrap(value)

    def explore(self, script: list[bool]) -> _Answer | None:
        """The answer for every way that starts with these outcomes, or None if the op refuses them all."""
        answer = self._run(script)
        path = self.trace.asked
        for position in reversed(range(len(script), len(path))):
            comparison, outcome = path[position]
            other = None
            if self.runs < (MAX_RUNS if answer else 2 * MAX_RUNS):
                other = self.explore([*(taken for _, taken in path[:position]), not outcome])
            answer = _join(comparison, answer, other) if outcome else _join(comparison, other, answer)
        return answer

    def _run(self, script: list[bool]) -> _Answer | None:
        self.runs += 1
        self.trace.restart(script)
        if not script:
            self.likely_path = self.trace.asked
        try:
            outputs = self.rules(self.args)
        except (ContractError, *RULE_ERRORS) as error:
            if not script:
                self.likely_error = error
            return None
        return _Answer(tuple(out and out._replace(shape=tuple(map(unwrap, out.shape))) for out in outputs), {})


def _with(condition: Any, others: Conditions) -> Conditions:
    return {formula(condition): condition} | others


def _join(test: Comparison, yes: _Answer | None, no: _Answer | None) -> _Answer | None:
    """One answer from those for the two outcomes of a comparison."""
    if yes and no and _kinds(yes.outputs) == _kinds(no.outputs):
        return _merge(test, yes, no)
    # No formula stands for two ranks or dtypes, so where both outcomes work, the graph is for the likely one.
    outcome = test.likely if yes and no else yes is not None
    kept = yes if outcome else no
    return kept and kept._replace(conditions=_with(test.outcome(outcome), kept.conditions))


def _kinds(outputs: Outputs) -> list[tuple[int, str] | None]:
    return [(len(output.shape), output.dtype) if output else None for output in outputs]


def _merge(test: Comparison, yes: _Answer, no: _Answer) -> _Answer:
    if_yes = yes.conditions
    outputs: list[Output | None] = []
    for first, second in zip(yes.outputs, no.outputs, strict=True):
        if first is None or second is None:
            outputs.append(None)
            continue
        shape = []
        for a, b in zip(first.shape, second.shape, strict=True):
            size = _simple_choice(test, a, b)
            if size is None and _is_broadcast(test, a, b):
                size, if_yes = b, _with(a == b, if_yes)
            shape.append(_choice(test, a, b) if size is None else size)
        outputs.append(second._replace(shape=tuple(shape), written=first.written and second.written))
    conditions = {key: each for key, each in if_yes.items() if key in no.conditions}
    for outcome, own in ((True, if_yes), (False, no.conditions)):
        if rest := [each for key, each in own.items() if key not in conditions]:
            implied = test.outcome(not outcome) | functools.reduce(operator.and_, rest)
            conditions = conditions | _with(implied, {})
    return _Answer(tuple(outputs), conditions)


def _is_of_ints(test: Comparison) -> bool:
    return all(isinstance(side, int | torch.SymInt) for side in (test.left, test.right))


def _simple_choice(test: Comparison, a: Any, b: Any) -> Any:
    """`a if test else b`, where that is one of the two, their least or their greatest. Otherwise None."""
    if formula(a) == formula(b):
        return b
    if not _is_of_ints(test):
        return None
    gap, gain = formula(test.right) - formula(test.left), formula(a) - formula(b)
    if test.operator is operator.eq:
        return b if gain in (gap, -gap) or _vanishes(gain, test) else None
    if gain in (gap, gap - 1):
        return maximum(a, b)
    return minimum(a, b) if -gain in (gap, gap - 1) else None


def _vanishes(gain: Any, equality: Comparison) -> bool:
    if isinstance(gain, int):
        return False
    sides = sorted((equality.left, equality.right), key=lambda side: not isinstance(side, SYMBOLIC))
    try:
        return bool(gain.subs(*map(formula, sides)) == 0)
    except ZeroDivisionError:
        return False


def _is_broadcast(test: Comparison, a: Any, b: Any) -> bool:
    """Whether this chooses between two sizes by whether one is 1. ATen takes an unbacked size not to broadcast."""
    is_one = test.operator is operator.eq and formula(test.right) == 1 and not test.is_backed
    return is_one and isinstance(a, SYMBOLIC) and formula(b) == formula(test.left)


def _choice(test: Comparison, a: Any, b: Any) -> Any:
    """`a if test else b` as arithmetic. Every backend has min and max, which is not so of `torch.sym_ite`."""
    # An index taken from a size has made it constant since the comparison was put.
    for outcome, size in ((True, a), (False, b)):
        if statically_known_true(test.outcome(outcome)):
            return size
    gap = test.right - test.left
    if test.operator is operator.lt:
        holds = _is_positive(gap)
    elif test.operator is operator.le:
        holds = 1 - _is_positive(-gap)
    else:
        holds = 1 - _is_positive(maximum(gap, -gap))
    return holds * a + (1 - holds) * b


def _is_positive(number: Any) -> Any:
    """1 or 0."""
    whole = math.ceil(number) if isinstance(number, torch.SymFloat) else number
    return minimum(maximum(whole, 0), 1)
