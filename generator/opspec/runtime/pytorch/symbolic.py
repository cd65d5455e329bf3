"""Evaluates a contract for symbolic sizes, assuming no more about them than the op needs.

Run as it is, a contract would guard on every comparison, and fail on one whose answer depends on data. So it is run
once for each way that its comparisons can go. The ways that raise become one guard, or one assertion at run time, and
the shapes of the others are merged into formulas that hold for them all.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch.fx.experimental.symbolic_shapes import expect_true

from ..contracts.errors import RULE_ERRORS, ContractError
from ..contracts.signature import Output, Outputs
from ..contracts.tensor import Tensor
from .choices import arithmetic_choice, is_broadcast, simple_choice
from .traced import Decision, OpenComparison, Trace, formula, unwrap

MAX_RUNS = 256  # after which each comparison that is left is assumed to go the likely way

_A_SHAPE, _A_SIZE = "shape", "size"

Rules = Callable[[Sequence[Any]], Outputs]
Conditions = dict[Any, Any]  # SymBools that must all hold, by their formulas


class _Answer(NamedTuple):
    """Outputs, and what must hold for the op to give them."""

    outputs: Outputs
    conditions: Conditions


def infer(rules: Rules, args: Sequence[Any]) -> Outputs:
    """What `rules(args)` gives."""
    search = _Search(rules, args)
    answer = search.explore([])
    if answer is not None and all(map(expect_true, answer.conditions.values())):
        return answer.outputs
    # The call is refused. It is refused for these sizes, which a caller that catches the error must be guarded on.
    for decision in search.likely_path:
        if decision.comparison.is_backed:
            expect_true(decision.comparison.outcome(decision.answer))
    if search.likely_error is None:
        return rules(args)
    raise search.likely_error


def call(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """What a function of numbers gives, where that is a size or a shape."""

    def as_output(given: Sequence[Any]) -> Outputs:
        # The search merges outputs, so the result goes as one. Its dtype says which of the two it is.
        result = function(*given)
        if isinstance(result, tuple):
            return (Output(result, _A_SHAPE),)
        return (Output((result,), _A_SIZE),)

    (output,) = infer(as_output, args)
    assert output is not None
    return output.shape if output.dtype == _A_SHAPE else output.shape[0]


class _Search:
    """Runs the rules down every path through their comparisons, the likely one first."""

    def __init__(self, rules: Rules, args: Sequence[Any]) -> None:
        self.rules = rules
        self.trace = Trace()
        self.args = [self._wrapped(arg) for arg in args]
        self.runs = 0
        self.likely_path: list[Decision] = []
        self.likely_error: Exception | None = None

    def _wrapped(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.replace(shape=self._wrapped(value.shape))
        if isinstance(value, tuple):
            return tuple(map(self._wrapped, value))
        return self.trace.wrap(value)

    def explore(self, script: list[bool]) -> _Answer | None:
        """The answer for every way that starts with these outcomes, or None if the op refuses them all."""
        answer = self._run(script)
        path = self.trace.asked
        for position in reversed(range(len(script), len(path))):
            decision = path[position]
            # The search goes on for longer while it has found no way that works.
            limit = 2 * MAX_RUNS if answer is None else MAX_RUNS
            other = None
            if self.runs < limit:
                before = [earlier.answer for earlier in path[:position]]
                other = self.explore([*before, not decision.answer])
            if decision.answer:
                answer = _join(decision.comparison, yes=answer, no=other)
            else:
                answer = _join(decision.comparison, yes=other, no=answer)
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
        return _Answer(tuple(map(_unwrapped, outputs)), conditions={})


def _unwrapped(output: Output | None) -> Output | None:
    if output is None:
        return None
    return output._replace(shape=tuple(map(unwrap, output.shape)))


def _with(condition: Any, others: Conditions) -> Conditions:
    return {formula(condition): condition} | others


def _join(test: OpenComparison, yes: _Answer | None, no: _Answer | None) -> _Answer | None:
    """One answer from those for the two outcomes of a comparison."""
    if yes is None or no is None:
        outcome = yes is not None
    elif all(map(_is_same_kind, yes.outputs, no.outputs)):
        return _merge(test, yes, no)
    else:
        # No formula stands for two ranks or dtypes, so the graph is for the likely outcome.
        outcome = test.likely
    kept = yes if outcome else no
    if kept is None:
        return None
    return _Answer(kept.outputs, _with(test.outcome(outcome), kept.conditions))


def _is_same_kind(a: Output | None, b: Output | None) -> bool:
    if a is None or b is None:
        return a is b
    return len(a.shape) == len(b.shape) and a.dtype == b.dtype


def _merge(test: OpenComparison, yes: _Answer, no: _Answer) -> _Answer:
    conditions_if_yes = yes.conditions
    outputs: list[Output | None] = []
    for if_yes, if_no in zip(yes.outputs, no.outputs, strict=True):
        if if_yes is None or if_no is None:
            outputs.append(None)
            continue
        shape = []
        for a, b in zip(if_yes.shape, if_no.shape, strict=True):
            size = simple_choice(test, a, b)
            if size is not None:
                shape.append(size)
            elif is_broadcast(test, a, b):
                shape.append(b)
                conditions_if_yes = _with(a == b, conditions_if_yes)
            else:
                shape.append(arithmetic_choice(test, a, b))
        outputs.append(Output(tuple(shape), if_no.dtype, written=if_yes.written and if_no.written))
    return _Answer(tuple(outputs), _merge_conditions(test, conditions_if_yes, no.conditions))


def _merge_conditions(test: OpenComparison, if_yes: Conditions, if_no: Conditions) -> Conditions:
    """What both outcomes need, and for each that needs more, that it implies the rest."""
    conditions = {key: condition for key, condition in if_yes.items() if key in if_no}
    for outcome, own in ((True, if_yes), (False, if_no)):
        rest = [condition for key, condition in own.items() if key not in conditions]
        if rest:
            implication = test.outcome(not outcome) | functools.reduce(operator.and_, rest)
            conditions[formula(implication)] = implication
    return conditions
