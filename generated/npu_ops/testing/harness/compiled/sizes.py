"""The sizes of a test case, and the same call with one of them changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ....runtime.contracts.calls import format_call, samples
from ....runtime.contracts.schema_types import BaseType
from ....runtime.contracts.signature import items_of
from ...cases.case import Case
from ...cases.choices import Axis, axes, sizes_of
from ...cases.outputs import tensor_outputs
from ...cases.picks import redraw
from ...cases.replay import choices_for
from ..common.form import FormUnderTest

LEAST = 2  # torch compiles apart for the sizes 0 and 1


@dataclass(frozen=True)
class Size:
    """A named dimension, one axis of several, or a SymInt input."""

    axis: Axis
    value: int

    @property
    def name(self) -> str:
        return self.axis.name


def symbolic_inputs(form: FormUnderTest) -> set[str]:
    return {declared.name for declared in form.contract.inputs if declared.type.base == BaseType.SYM_INT}


def of(form: FormUnderTest, case: Case) -> list[Size]:
    return [Size(axis, axis.size(case.choices)) for axis in axes(case.choices, symbolic_inputs(form))]


def drawn_again(form: FormUnderTest, case: Case) -> Case | None:
    """A call like this one, which its choices describe in full. Those of examples and ATen's samples do not."""
    given = case.args[: sum(not declared.target for declared in form.contract.inputs)]
    return redraw(form.contract, case.env, case.choices or choices_for(form.contract, case.env, given))


def _with(form: FormUnderTest, case: Case, values: dict[Size, int]) -> Case | None:
    choices = case.choices
    for size, value in values.items():
        choices = size.axis.resized(choices, value)
    other = redraw(form.contract, case.env, choices)
    if other is None or any(other.choices.get(size.axis.choice) != choices[size.axis.choice] for size in values):
        return None
    is_new = format_call(form.contract, other.args) != format_call(form.contract, case.args)
    return other if is_new else None


def changed(form: FormUnderTest, case: Case, size: Size) -> Iterator[Case]:
    """Valid calls with other values of the size: alone if it can change alone, else with sizes that are tied to it."""
    old = max(size.value, 1)
    nearby = (2 * old, 3 * old, old + 1, old + 2, 4 * old, old // 2, old - 1, old // 4, 8 * old)
    values = [value for value in dict.fromkeys(nearby) if value >= LEAST]
    others = [other for other in of(form, case) if other != size]
    equal = [other for other in others if other.value == size.value]
    strategies = [[{size: value} for value in values], [dict.fromkeys([size, *equal], value) for value in values]]
    if size.value >= LEAST:
        strategies += [[{size: n * size.value, other: n * other.value} for n in (2, 3, 4)] for other in others]
    for strategy in strategies:
        found = filter(None, (_with(form, case, changes) for changes in strategy))
        if first := next(found, None):
            yield first
            yield from found
            return


def differing(form: FormUnderTest, case: Case, other: Case) -> set[str]:
    return {size.name for size in set(of(form, case)) - set(of(form, other))}


def alike(form: FormUnderTest, case: Case, size: Size) -> Iterator[Case]:
    """Those of the changed calls that one graph should serve."""
    outline = _outline(form, case)
    if size.value >= LEAST:
        yield from (other for other in changed(form, case, size) if _outline(form, other) == outline)


def _outline(form: FormUnderTest, case: Case) -> list[object]:
    """All that a graph may be special to, with the branches that the contract takes."""
    coverage = form.coverage
    coverage.trail.clear()
    outputs = coverage.contracts[form.name].infer(case.env, case.args)
    outline: list[object] = [
        set(coverage.trail),
        [output is None for output in outputs],
        [_clamped(output.shape) for output in tensor_outputs(outputs)],
    ]
    for declared, arg in zip(form.contract.inputs, case.args, strict=True):
        if tensors := samples([arg]):
            outline.append([(x.dtype, x.layout, x.same_as, _clamped(x.shape)) for x in tensors])
            outline.append([item is None for item in items_of(arg)])
        elif declared.name in symbolic_inputs(form) and arg is not None:
            outline.append(_clamped(sizes_of(arg)))
        else:
            outline.append(arg)
    return outline


def _clamped(shape: tuple[int, ...]) -> list[int]:
    """A graph tells only 0, 1 and more apart."""
    return [min(size, LEAST) for size in shape]
