"""The sizes of a test case, and the same call with one of them changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .form import Form
from .subject import calls, drawing, picks

LEAST = 2  # torch compiles apart for the sizes 0 and 1


class Size(NamedTuple):
    """A named dimension, one axis of several, or a SymInt input."""

    key: tuple[str, str]  # among the case's choices
    axis: int | None
    value: int

    @property
    def name(self) -> str:
        return self.key[1] if self.axis is None else f"{self.key[1]}[{self.axis}]"


def symbolic_inputs(form: Form) -> set[str]:
    return {input.name for input in form.contract.inputs if input.type.startswith("SymInt")}


def of(form: Form, case: drawing.Case) -> list[Size]:
    found = []
    for key, value in case.choices.items():
        what, name = key
        if what in ("size", "sizes") or (what == "value" and name in symbolic_inputs(form)):
            if isinstance(value, tuple):
                found += [Size(key, axis, item) for axis, item in enumerate(value)]
            elif value is not None:
                found.append(Size(key, None, value))
    return found


def drawn_again(form: Form, case: drawing.Case) -> drawing.Case | None:
    """A call like this one, which its choices describe in full. Those of examples and ATen's samples do not."""
    given = case.args[: sum(not input.target for input in form.contract.inputs)]
    return drawing.redraw(form.contract, case.env, case.choices or picks.explain(form.contract, case.env, given))


def _with(form: Form, case: drawing.Case, sizes: list[Size], value: int) -> drawing.Case | None:
    choices = dict(case.choices)
    for key, axis, _ in sizes:
        choices[key] = value if axis is None else (*choices[key][:axis], value, *choices[key][axis + 1 :])
    other = drawing.redraw(form.contract, case.env, choices)
    if other is None or any(other.choices.get(size.key) != choices[size.key] for size in sizes):
        return None
    return (
        other if calls.format_call(form.contract, other.args) != calls.format_call(form.contract, case.args) else None
    )


def changed(form: Form, case: drawing.Case, size: Size) -> Iterator[drawing.Case]:
    """Valid calls with other values of the size. Where it cannot change alone, the sizes equal to it change too."""
    old = max(size.value, 1)
    values = dict.fromkeys((2 * old, 3 * old, old + 1, old + 2, 4 * old, old // 2, old - 1, old // 4, 8 * old))
    equal = [other for other in of(form, case) if other.value == size.value]
    for value in values:
        if value >= LEAST and (other := _with(form, case, [size], value) or _with(form, case, equal, value)):
            yield other


def alike(form: Form, case: drawing.Case, size: Size) -> Iterator[drawing.Case]:
    """Those of the changed calls that one graph should serve."""
    outline = _outline(form, case)
    if size.value >= LEAST:
        yield from (other for other in changed(form, case, size) if _outline(form, other) == outline)


def _outline(form: Form, case: drawing.Case) -> list[Any]:
    """All that a graph may be special to, with the branches that the contract takes."""
    coverage = form.coverage
    coverage.trail.clear()
    outputs = coverage.contracts[form.name].infer(case.env, case.args)
    outline: list[Any] = [set(coverage.trail), [output and _ones(output.shape) for output in outputs]]
    for input, arg in zip(form.contract.inputs, case.args, strict=True):
        if tensors := calls.samples([arg]):
            outline.append([(x.dtype, x.layout, x.same_as, _ones(x.shape)) for x in tensors])
        elif input.name in symbolic_inputs(form) and arg is not None:
            outline.append(_ones(arg if isinstance(arg, tuple) else (arg,)))
        else:
            outline.append(arg)
    return outline


def _ones(shape: tuple[int, ...]) -> list[int]:
    return [min(size, LEAST) for size in shape]
