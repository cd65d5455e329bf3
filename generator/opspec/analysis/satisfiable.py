"""Finds conditions that no call can meet, by trying each thing that they compare with constants at its boundaries."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from opspec.analysis.routes import FALSE, folded, on_soc
from opspec.lang import ir, types
from opspec.lower.socs import COMPARISONS
from opspec.spec.model.op import Input, Overload
from opspec.target.socs import Soc

_COUNTS = (".ndim", ".numel()", "len", "size")
_ANY_OTHER = object()
_MAX_WORK = 200_000  # nodes visited. Each candidate value is tried on a whole rule, which is quadratic.


def first_impossible(rules: Sequence[ir.Rule], overload: Overload) -> ir.Rule | None:
    """The first rule that cannot hold together with those before it and the inputs' domain. It may miss one."""
    lets = {name: rule.expr for name, rule in overload.lets.items()}
    inputs = {input.name: input for input in overload.inputs}
    constants: dict[ir.Expr, list[Any]] = {}
    for node in ir.walk(rule.expr for rule in rules):
        if found := _comparison(node):
            constants.setdefault(found[0], []).extend(found[1])
    open_values = {subject: list(_candidates(subject, each, inputs)) for subject, each in constants.items()}
    socs = list(Soc)
    work = 0
    for rule in rules:
        nodes = ir.walk([rule.expr])
        comparisons = list(filter(None, map(_comparison, nodes)))
        subjects = {subject for subject, _, _ in comparisons}
        size = len(nodes) + sum(len(values) for _, values, _ in comparisons)
        work += size * sum(len(open_values[subject]) for subject in subjects)
        if work > _MAX_WORK:
            return None
        if ir.reads_env([rule.expr]):
            socs = [soc for soc in socs if on_soc(rule.expr, soc, lets) != FALSE]
        for subject in subjects:
            open_values[subject] = [
                value
                for value in open_values[subject]
                if folded(rule.expr, functools.partial(_decide, subject, value)) != FALSE
            ]
        if not (socs and all(open_values.values())) or folded(rule.expr, _obvious) == FALSE:
            return rule
    return None


def _comparison(node: object) -> tuple[ir.Expr, list[Any], Callable[[Any], bool]] | None:
    """What the node compares with constants, the constants, and its answer for a value."""
    match node:
        case ir.Member(value=subject, options=options, negated=negated):
            values = [option.value for option in options]
            return subject, values, lambda value: (value in values) != negated
        case ir.IsNone(negated=negated):
            return replace(node, negated=False), [], lambda value: value != negated
        case ir.Var(type=types.BOOL):
            return node, [], bool
        case ir.Apply(builtin=builtin, args=(left, right)) if builtin.name in COMPARISONS and left.type != types.SOC:
            compare = COMPARISONS[builtin.name]
            if type(right) is ir.Const and type(left) is not ir.Const:
                return left, [right.value], lambda value: compare(value, right.value)
            if type(left) is ir.Const and type(right) is not ir.Const:
                return right, [left.value], lambda value: compare(left.value, value)
    return None


def _decide(subject: ir.Expr, value: Any, part: ir.Expr) -> bool | None:
    found = _comparison(part)
    return found[2](value) if found and found[0] == subject else _obvious(part)


def _obvious(part: ir.Expr) -> bool | None:
    match part:
        case ir.Apply(builtin=builtin, args=(left, right)) if builtin.name in COMPARISONS:
            if type(left) is ir.Const and type(right) is ir.Const:
                return COMPARISONS[builtin.name](left.value, right.value)
            if left == right and left.type != types.FLOAT:  # NaN differs from itself
                return COMPARISONS[builtin.name](0, 0)
    return None


def _candidates(subject: ir.Expr, constants: list[Any], inputs: dict[str, Input]) -> Iterator[Any]:
    """One value from each stretch that the constants mark off, as far as the domain allows."""
    reader = subject.builtin.name if type(subject) is ir.Apply else ""
    owner = subject.args[0] if type(subject) is ir.Apply and subject.args else subject
    input = inputs.get(owner.name) if type(owner) is ir.Var else None
    if subject.type == types.BOOL:
        yield from (False, True)
    elif input and not reader and input.values:
        yield from input.values
    elif input and reader == ".dtype" and input.domain.dtypes:
        yield from input.domain.dtypes
    elif subject.type == types.FLOAT:
        yield from (math.nextafter(each, towards) for each in constants for towards in (-math.inf, each, math.inf))
    elif subject.type == types.INT:
        rank = input.domain.rank if input and reader == ".ndim" else None
        least, exact = (rank.least, rank.exactly) if rank else (0, False)
        near = [least] if exact else [least, *(each + step for each in constants for step in (-1, 0, 1))]
        yield from (value for value in near if value >= least or reader not in _COUNTS)
    else:
        yield from (*constants, _ANY_OTHER)
