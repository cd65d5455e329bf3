"""Evaluates a contract for symbolic sizes, assuming no more about them than the op needs.

Run as it is, a contract would guard on every comparison, and fail on one whose answer depends on data. So it is run
once for each way that its comparisons can go. The ways that raise become one guard, or one assertion at run time, and
the shapes of the others are merged into formulas that hold for them all.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from torch.fx.experimental.symbolic_shapes import expect_true

from ..contracts.errors import RULE_ERRORS, ContractError
from ..contracts.results import NewSize, tensors_of
from ..contracts.signature import Output, OutputList, OutputNumber, Outputs, Result
from ..contracts.tensor import Tensor
from .choices import arithmetic_choice, is_broadcast, simple_choice
from .inference import Rules
from .traced import Decision, OpenComparison, Trace, formula, unwrap

MAX_RUNS = 256  # after which each comparison that is left is assumed to go the likely way

_A_SHAPE, _A_SIZE = "shape", "size"

# Gives the `new_size` for one run, from the function that the sizes must go through.
SizeMaker = Callable[[Callable[[Any], Any]], NewSize]
Conditions = dict[Any, Any]  # SymBools that must all hold, by their formulas


class _Answer(NamedTuple):
    """Outputs, and what must hold for the op to give them."""

    outputs: Outputs
    conditions: Conditions


def infer(rules: Rules, args: Sequence[Any], maker: SizeMaker | None = None) -> Outputs:
    """What the rules give for the arguments."""
    search = _Search(rules, args, maker)
    answer = search.explore([])
    if answer is not None and all(map(expect_true, answer.conditions.values())):
        return answer.outputs
    # The call is refused. It is refused for these sizes, which a caller that catches the error must be guarded on.
    for decision in search.likely_path:
        if decision.comparison.is_backed:
            expect_true(decision.comparison.outcome(decision.answer))
    if search.likely_error is None:
        return rules(args, maker(unwrap) if maker else None)
    raise search.likely_error


def call(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """What a function of numbers gives, where that is a size or a shape."""

    def as_output(given: Sequence[Any], new_size: NewSize | None) -> Outputs:
        # The search merges outputs, so the result goes as one. Its dtype says which of the two it is.
        result = function(*given)
        if isinstance(result, tuple):
            return (Output(result, _A_SHAPE),)
        return (Output((result,), _A_SIZE),)

    (output,) = infer(as_output, args)
    assert isinstance(output, Output)
    return output.shape if output.dtype == _A_SHAPE else output.shape[0]


class _Search:
    """Runs the rules down every path through their comparisons, the likely one first."""

    def __init__(self, rules: Rules, args: Sequence[Any], maker: SizeMaker | None) -> None:
        self.rules = rules
        self.maker = maker
        self.trace = Trace()
        self.args = [self._wrapped(arg) for arg in args]
        self.runs = 0
        self.likely_path: list[Decision] = []
        self.likely_error: Exception | None = None

    def _wrapped(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            fields = ("shape", "given_strides", "storage_offset", "value")
            return value.replace(**{name: self._wrapped(getattr(value, name)) for name in fields})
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
            outputs = self.rules(self.args, self.maker(self.trace.wrap) if self.maker else None)
        except (ContractError, *RULE_ERRORS) as error:
            if not script:
                self.likely_error = error
            return None
        return _Answer(tuple(map_numbers(result, unwrap) for result in outputs), conditions={})


def map_numbers(result: Result, change: Callable[[Any], Any]) -> Result:
    """The result with each of its sizes and strides changed, or the number that it is."""
    if isinstance(result, OutputNumber):
        return OutputNumber(change(result.value))

    def changed(output: Output) -> Output:
        strides = output.strides and tuple(map(change, output.strides))
        return output._replace(shape=tuple(map(change, output.shape)), strides=strides)

    return _with_tensors(result, [changed(output) for output in tensors_of(result)])


def _with_tensors(result: Result, tensors: Sequence[Output]) -> Result:
    if isinstance(result, OutputList):
        return OutputList(tuple(tensors))
    return tensors[0] if isinstance(result, Output) else result


def _with(condition: Any, others: Conditions) -> Conditions:
    return {formula(condition): condition} | others


def _join(test: OpenComparison, yes: _Answer | None, no: _Answer | None) -> _Answer | None:
    """One answer from those for the two outcomes of a comparison."""
    if yes is None or no is None:
        outcome = yes is not None
    elif list(map(_kind, yes.outputs)) == list(map(_kind, no.outputs)):
        return _merge(test, yes, no)
    else:
        # No formula stands for two ranks, dtypes or layouts, so the graph is for the likely outcome.
        outcome = test.likely
    kept = yes if outcome else no
    if kept is None:
        return None
    return _Answer(kept.outputs, _with(test.outcome(outcome), kept.conditions))


def _kind(result: Result) -> Hashable:
    """All that two results must have in common to be merged."""
    if isinstance(result, OutputNumber):
        return OutputNumber, formula(result.value)
    if isinstance(result, OutputList):
        return OutputList, *map(_kind, result.items)
    if result is None:
        return None
    return len(result.shape), result.dtype, result.strides and tuple(map(formula, result.strides))


def _merge(test: OpenComparison, yes: _Answer, no: _Answer) -> _Answer:
    conditions_if_yes = dict(yes.conditions)

    def merged_size(a: Any, b: Any) -> Any:
        size = simple_choice(test, a, b)
        if size is not None:
            return size
        if is_broadcast(test, a, b):
            conditions_if_yes[formula(a == b)] = a == b
            return b
        return arithmetic_choice(test, a, b)

    def merged(if_yes: Output, if_no: Output) -> Output:
        shape = tuple(map(merged_size, if_yes.shape, if_no.shape))
        return if_no._replace(shape=shape, written=if_yes.written and if_no.written)

    outputs = tuple(
        _with_tensors(if_no, list(map(merged, tensors_of(if_yes), tensors_of(if_no))))
        for if_yes, if_no in zip(yes.outputs, no.outputs, strict=True)
    )
    return _Answer(outputs, _merge_conditions(test, conditions_if_yes, no.conditions))


def _merge_conditions(test: OpenComparison, if_yes: Conditions, if_no: Conditions) -> Conditions:
    """What both outcomes need, and for each that needs more, that it implies the rest."""
    conditions = {key: condition for key, condition in if_yes.items() if key in if_no}
    for outcome, own in ((True, if_yes), (False, if_no)):
        rest = [condition for key, condition in own.items() if key not in conditions]
        if rest:
            implication = test.outcome(not outcome) | functools.reduce(operator.and_, rest)
            conditions[formula(implication)] = implication
    return conditions
