"""The sizes of a test case, and the same call with one of them changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ....runtime.contracts.calls import format_call, samples
from ....runtime.contracts.schema_types import BaseType
from ...cases.drawing import Case, redraw
from ...cases.picks import explain
from ..common.form import FormUnderTest

LEAST = 2  # torch compiles apart for the sizes 0 and 1


class Size(NamedTuple):
    """A named dimension, one axis of several, or a SymInt input."""

    key: tuple[str, str]  # among the case's choices
    axis: int | None
    value: int

    @property
    def name(self) -> str:
        return self.key[1] if self.axis is None else f"{self.key[1]}[{self.axis}]"


def symbolic_inputs(form: FormUnderTest) -> set[str]:
    return {input.name for input in form.contract.inputs if input.type.base == BaseType.SYM_INT}


def of(form: FormUnderTest, case: Case) -> list[Size]:
    found = []
    for key, value in case.choices.items():
        what, name = key
        if what in ("size", "sizes") or (what == "value" and name in symbolic_inputs(form)):
            if isinstance(value, tuple):
                found += [Size(key, axis, item) for axis, item in enumerate(value)]
            elif value is not None:
                found.append(Size(key, None, value))
    return found


def drawn_again(form: FormUnderTest, case: Case) -> Case | None:
    """A call like this one, which its choices describe in full. Those of examples and ATen's samples do not."""
    given = case.args[: sum(not input.target for input in form.contract.inputs)]
    return redraw(form.contract, case.env, case.choices or explain(form.contract, case.env, given))


def _with(form: FormUnderTest, case: Case, values: dict[Size, int]) -> Case | None:
    choices = dict(case.choices)
    for (key, axis, _), value in values.items():
        choices[key] = value if axis is None else (*choices[key][:axis], value, *choices[key][axis + 1 :])
    other = redraw(form.contract, case.env, choices)
    if other is None or any(other.choices.get(size.key) != choices[size.key] for size in values):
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
    plans = [[{size: value} for value in values], [dict.fromkeys([size, *equal], value) for value in values]]
    if size.value >= LEAST:
        plans += [[{size: n * size.value, other: n * other.value} for n in (2, 3, 4)] for other in others]
    for plan in plans:
        found = filter(None, (_with(form, case, changes) for changes in plan))
        if first := next(found, None):
            yield first
            yield from found
            return


def differing(form: FormUnderTest, case: Case, other: Case) -> set[str]:
    return {size.name for size in set(of(form, case)) - set(of(form, other))}


def without_axes(case: Case) -> list[str]:
    """The `...names` and free shapes that stand for no axis here."""
    return [name for (what, name), value in case.choices.items() if what == "sizes" and not value]


def alike(form: FormUnderTest, case: Case, size: Size) -> Iterator[Case]:
    """Those of the changed calls that one graph should serve."""
    outline = _outline(form, case)
    if size.value >= LEAST:
        yield from (other for other in changed(form, case, size) if _outline(form, other) == outline)


def _outline(form: FormUnderTest, case: Case) -> list[Any]:
    """All that a graph may be special to, with the branches that the contract takes."""
    coverage = form.coverage
    coverage.trail.clear()
    outputs = coverage.contracts[form.name].infer(case.env, case.args)
    outline: list[Any] = [set(coverage.trail), [output and _ones(output.shape) for output in outputs]]
    for input, arg in zip(form.contract.inputs, case.args, strict=True):
        if tensors := samples([arg]):
            outline.append([(x.dtype, x.layout, x.same_as, _ones(x.shape)) for x in tensors])
        elif input.name in symbolic_inputs(form) and arg is not None:
            outline.append(_ones(arg if isinstance(arg, tuple) else (arg,)))
        else:
            outline.append(arg)
    return outline


def _ones(shape: tuple[int, ...]) -> list[int]:
    return [min(size, LEAST) for size in shape]
