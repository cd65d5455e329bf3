"""Finds conditions that no call can meet, by trying each thing that they compare with constants at its boundaries."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto

from opspec.analysis.oracle import Oracle, Program
from opspec.analysis.soc_groups import SocGroup
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.records import record
from opspec.lower.socs import COMPARISONS
from opspec.spec.model.op import Overload
from opspec.spec.model.tensors import Input
from opspec.target.env import Env

_COUNTS = (BuiltinName.NDIM, BuiltinName.NUMEL, BuiltinName.LEN, BuiltinName.SIZE)  # they are never negative
_MAX_WORK = 200_000  # nodes visited. Each candidate value is tried on a whole rule, which is quadratic.


class _Other(Enum):
    VALUE = auto()  # one that no rule names


_Candidate = ir.Value | _Other


@record
class _Comparison:
    """A part of a rule that compares something with constants."""

    subject: ir.Expr
    constants: Sequence[ir.Value]
    holds_for: Callable[[_Candidate], bool]


def first_impossible(rules: Sequence[ir.Rule], overload: Overload, groups: Sequence[SocGroup]) -> ir.Rule | None:
    """The first rule that cannot hold together with those before it and the inputs' domain. It may miss one."""
    open_values = _candidates_by_subject(rules, overload)
    program = Program()
    oracles = [Oracle(program, Env(socs[0]), settings_open=True) for socs in groups]
    work = 0
    for rule in rules:
        nodes = ir.walk([rule.expr])
        comparisons = [comparison for comparison in map(_comparison, nodes) if comparison]
        subjects = {comparison.subject for comparison in comparisons}
        size = len(nodes) + sum(len(comparison.constants) for comparison in comparisons)
        work += size * sum(len(open_values[subject]) for subject in subjects)
        if work > _MAX_WORK:
            return None
        lets = list(overload.values().needed_by(rule.expr))
        if ir.reads_env([rule.expr, *lets]):
            oracles = [each for each in oracles if each.value_if_any(rule.expr, each.scope_after(lets)) is not False]
        for subject in subjects:
            values = open_values[subject]
            open_values[subject] = [value for value in values if _truth(rule.expr, {subject: value}) is not False]
        if not oracles or not all(open_values.values()) or _truth(rule.expr, {}) is False:
            return rule
    return None


def _comparison(node: ir.Node) -> _Comparison | None:
    match node:
        case ir.Member(value=subject, options=options, negated=negated):
            values = [option.value for option in options]
            return _Comparison(subject, values, lambda value: (value in values) != negated)
        case ir.IsNone(negated=negated):
            return _Comparison(replace(node, negated=False), [], lambda value: value != negated)
        case ir.Var(type=types.BOOL):
            return _Comparison(node, [], bool)
        case ir.Apply(builtin=builtin, args=(left, right)) if builtin.name in COMPARISONS and left.type != types.SOC:
            compare = COMPARISONS[builtin.name]
            if isinstance(right, ir.Const) and not isinstance(left, ir.Const):
                return _Comparison(left, [right.value], lambda value: compare(value, right.value))
            if isinstance(left, ir.Const) and not isinstance(right, ir.Const):
                return _Comparison(right, [left.value], lambda value: compare(left.value, value))
    return None


def _truth(rule: ir.Expr, assumed: Mapping[ir.Expr, _Candidate]) -> bool | None:
    """Whether the rule holds where subjects have the assumed values, or None if that does not settle it."""
    if isinstance(rule, ir.Const):
        return bool(rule.value)
    if isinstance(rule, ir.Logic):
        decisive = rule.operator is ir.Connective.OR
        truths = [_truth(operand, assumed) for operand in rule.operands]
        if decisive in truths:
            return decisive
        return None if None in truths else not decisive
    if isinstance(rule, ir.Apply) and rule.builtin.name == BuiltinName.NOT:
        inner = _truth(rule.args[0], assumed)
        return None if inner is None else not inner
    if isinstance(rule, ir.Conditional) and (test := _truth(rule.test, assumed)) is not None:
        return _truth(rule.then if test else rule.otherwise, assumed)
    comparison = _comparison(rule)
    if comparison and comparison.subject in assumed:
        return comparison.holds_for(assumed[comparison.subject])
    return _obvious(rule)


def _obvious(rule: ir.Expr) -> bool | None:
    """The answer of a comparison of two constants, or of something with itself."""
    if not isinstance(rule, ir.Apply) or rule.builtin.name not in COMPARISONS:
        return None
    compare = COMPARISONS[rule.builtin.name]
    left, right = rule.args
    if isinstance(left, ir.Const) and isinstance(right, ir.Const):
        return compare(left.value, right.value)
    if left == right and left.type != types.FLOAT:  # NaN differs from itself
        return compare(0, 0)
    return None


def _candidates_by_subject(rules: Sequence[ir.Rule], overload: Overload) -> dict[ir.Expr, list[_Candidate]]:
    constants: dict[ir.Expr, list[ir.Value]] = {}
    for node in ir.walk(rule.expr for rule in rules):
        if comparison := _comparison(node):
            constants.setdefault(comparison.subject, []).extend(comparison.constants)
    inputs = {each.name: each for each in overload.inputs}
    return {subject: list(_candidates(subject, values, inputs)) for subject, values in constants.items()}


def _candidates(subject: ir.Expr, constants: list[ir.Value], inputs: Mapping[str, Input]) -> Iterator[_Candidate]:
    """One value from each stretch that the constants mark off, as far as the domain allows."""
    reader, owner = None, subject  # the subject may be `x`, or something read of it such as `x.ndim`
    if isinstance(subject, ir.Apply) and subject.args:
        reader, owner = subject.builtin.name, subject.args[0]
    declared = inputs.get(owner.name) if isinstance(owner, ir.Var) else None
    if subject.type == types.BOOL:
        yield from (False, True)
    elif declared and reader is None and declared.values:
        yield from declared.values
    elif declared and reader == BuiltinName.DTYPE and declared.domain.dtypes:
        yield from declared.domain.dtypes
    elif subject.type == types.FLOAT:
        for number in (constant for constant in constants if isinstance(constant, int | float)):
            yield from (math.nextafter(number, -math.inf), number, math.nextafter(number, math.inf))
    elif subject.type == types.INT:
        rank = declared.domain.rank if declared and reader == BuiltinName.NDIM else None
        least = rank.least if rank else 0
        yield least
        if rank is None or not rank.exactly:
            near = (each + step for each in constants if isinstance(each, int) for step in (-1, 0, 1))
            yield from (value for value in near if value >= least or reader not in _COUNTS)
    else:
        yield from (*constants, _Other.VALUE)
